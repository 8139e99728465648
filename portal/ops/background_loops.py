"""The background loop that deletes old records."""

from portal.clock import utcnow
from portal.db import wipe_log
from portal.ops import retention
from portal.runtime.loops import Loops


def start_in_worker(loops: Loops) -> None:
    loops.start("clean-up", _clean_up)


def _clean_up() -> float:
    """Deletes one batch, and returns the seconds to wait before the next."""
    if retention.clean_up(utcnow()):
        return 0.1
    wipe_log()
    return 300
