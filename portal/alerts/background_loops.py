"""What this package does in the background."""

from portal.alerts import dead_letters, monitors, triage
from portal.clock import utcnow
from portal.db import wipe_log
from portal.ops import retention
from portal.runtime.loops import Loops

TASKS = {dead_letters.TASK: dead_letters.work}


def start_in_scheduler(loops: Loops) -> None:
    loops.start("triage", lambda: 0.05 if triage.triage_pending(utcnow()) else 1)
    loops.start("watch", lambda: monitors.check(utcnow()), every=5)


def start_in_worker(loops: Loops) -> None:
    def clean_up() -> float:
        if retention.clean_up(utcnow()):
            return 0.1
        wipe_log()
        return 300

    loops.start("clean-up", clean_up)
