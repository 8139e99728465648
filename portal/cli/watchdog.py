"""Lets `rota up` detect a part whose process is alive but stuck.

Each process of a part sends a pulse down a pipe every second, except while it holds SQLite's
write lock. So the pulses stop if the process is frozen, or if it holds up every other writer.
"""

import faulthandler
import logging
import os
import time
from contextlib import suppress
from typing import TYPE_CHECKING, ClassVar

import psutil

from portal.executor import process_tree

if TYPE_CHECKING:
    from portal.runtime.loops import Loops

log = logging.getLogger(__name__)

# In seconds. Slots count as missed after a minute, so the part must be back before that.
STUCK_AFTER = 30


class Watchdog:
    pipe_of_this_part: ClassVar[int | None] = None

    def __init__(self) -> None:
        self._reading, self._writing = os.pipe()
        os.set_blocking(self._reading, False)
        os.set_blocking(self._writing, False)
        self._silent_for: dict[psutil.Process, float] = {}
        self._checked_at = time.monotonic()

    def attach_to_child(self) -> int:
        """Returns the descriptor that the child must keep open."""
        Watchdog.pipe_of_this_part = self._writing
        return self._writing

    def is_stuck(self) -> bool:
        """Call this often. A process is watched from its first pulse, so Redis never is."""
        # After a long gap the supervisor was frozen itself, and the part probably was too.
        elapsed, self._checked_at = min(time.monotonic() - self._checked_at, 1), time.monotonic()
        self._silent_for = {
            process: seconds + elapsed
            for process, seconds in self._silent_for.items()
            if process_tree.lives(process)
        }
        with suppress(BlockingIOError):
            for pid in set(os.read(self._reading, 65536).split()):
                with suppress(psutil.Error):
                    self._silent_for[psutil.Process(int(pid))] = 0
        return any(seconds > STUCK_AFTER for seconds in self._silent_for.values())

    def close(self) -> None:
        os.close(self._reading)
        os.close(self._writing)


def send_pulses(loops: "Loops") -> None:
    """Starts sending this process's pulses. Outside `rota up`, this only logs long writes."""
    from portal.db import seconds_in_write_lock  # the supervisor starts without the database's code

    def pulse() -> None:
        seconds = seconds_in_write_lock()
        if STUCK_AFTER / 2 <= seconds < STUCK_AFTER / 2 + 1:
            log.error("A transaction has held SQLite's write lock for %d s. Its threads:", seconds)
            faulthandler.dump_traceback()
        if seconds < 1 and Watchdog.pipe_of_this_part:
            with suppress(OSError):
                os.write(Watchdog.pipe_of_this_part, b"%d\n" % os.getpid())

    loops.start("pulse", pulse)
