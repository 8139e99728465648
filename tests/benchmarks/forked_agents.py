"""Runs `rota` once for each line of a file, in processes that are forked after the agent's imports.

Those imports are most of an agent's start, and would take two cores over a minute for 200.
"""

import gc
import os
import shlex
import sys
import time
from importlib import import_module
from pathlib import Path

from portal.cli.commands import main

# Seconds between starts, so that no enrolment times out behind the others.
GAP = 0.06

if __name__ == "__main__":
    import_module("portal.cli.agent")
    gc.freeze()
    lines = Path(sys.argv[1]).read_text().splitlines()
    for line in lines:
        if not os.fork():
            main(shlex.split(line))  # which exits
        time.sleep(GAP)
    for _ in lines:
        os.wait()
