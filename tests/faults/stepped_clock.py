"""`rota`, on a clock that is out by the seconds in the file that CLOCK_FILE names."""

import os
import threading
import time
from pathlib import Path

import time_machine

from portal.cli.commands import main


def follow(traveller, file):
    offset = 0.0
    while True:
        wanted = float(file.read_text() or offset)
        if wanted != offset:
            traveller.shift(wanted - offset)
            offset = wanted
        time.sleep(0.02)


if __name__ == "__main__":
    with time_machine.travel(time.time(), tick=True) as traveller:
        time.time()  # it ticks from its first use
        threading.Thread(
            target=follow, args=(traveller, Path(os.environ["CLOCK_FILE"])), daemon=True
        ).start()
        main()
