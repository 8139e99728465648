"""What this package does in the background."""

from portal.clock import utcnow
from portal.db import wipe_log
from portal.engine.loops import Loops
from portal.repair import dead_letters, keeping, triage, watch

TASKS = {dead_letters.TASK: dead_letters.work}


def start_scheduling(loops: Loops) -> None:
    loops.start("triage", lambda: 0.05 if triage.attend(utcnow()) else 1)
    loops.start("watch", lambda: watch.look(utcnow()), every=5)


def start_working(loops: Loops) -> None:
    def clean_up() -> float:
        if keeping.clean_up(utcnow()):
            return 0.1
        wipe_log()
        return 300

    loops.start("clean-up", clean_up)
