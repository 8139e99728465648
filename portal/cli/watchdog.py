"""Lets `rota up` detect a part whose process is alive but stuck.

Each process of a part sends a pulse down a pipe every few seconds, except while it holds SQLite's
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
PULSE = 3


class Watchdog:
    pipe_of_this_part: ClassVar[int | None] = None

    def __init__(self) -> None:
        self._reading, self._writing = os.pipe()
        os.set_blocking(self._reading, False)
        os.set_blocking(self._writing, False)
        self._silent_for: dict[int, float] = {}
        self._processes: dict[int, psutil.Process] = {}  # kept because a process id can be reused
        self._checked_at = time.monotonic()

    def attach_to_child(self) -> int:
        """Returns the descriptor that the child must keep open."""
        Watchdog.pipe_of_this_part = self._writing
        return self._writing

    def is_stuck(self) -> bool:
        """Call this often. A process is watched from its first pulse, so Redis never is."""
        # After a long gap the supervisor was frozen itself, and the part probably was too.
        elapsed, self._checked_at = min(time.monotonic() - self._checked_at, 2), time.monotonic()
        self._silent_for = {pid: seconds + elapsed for pid, seconds in self._silent_for.items()}
        with suppress(BlockingIOError):
            for pid in map(int, os.read(self._reading, 65536).split()):
                self._silent_for[pid] = 0
                if pid not in self._processes:
                    with suppress(psutil.Error):
                        self._processes[pid] = psutil.Process(pid)
        for pid in [pid for pid, seconds in self._silent_for.items() if seconds > STUCK_AFTER]:
            if (process := self._processes.pop(pid, None)) and process_tree.lives(process):
                return True
            del self._silent_for[pid]
        return False

    def close(self) -> None:
        os.close(self._reading)
        os.close(self._writing)


def send_pulses(loops: "Loops") -> None:
    """Starts sending this process's pulses. Outside `rota up`, this only logs long writes."""
    from portal.db import seconds_in_write_lock  # the supervisor starts without the database's code

    def pulse() -> None:
        seconds = seconds_in_write_lock()
        if STUCK_AFTER / 2 <= seconds < STUCK_AFTER / 2 + PULSE:
            log.error("A transaction has held SQLite's write lock for %d s. Its threads:", seconds)
            faulthandler.dump_traceback()
        if seconds < 1 and Watchdog.pipe_of_this_part:
            with suppress(OSError):
                os.write(Watchdog.pipe_of_this_part, b"%d\n" % os.getpid())

    loops.start("pulse", pulse, every=PULSE)
