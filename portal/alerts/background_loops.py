"""The background loops and task handlers for alerts and dead letters."""

from portal.alerts import dead_letters, deadline_monitor, incidents, monitors, triage
from portal.clock import utcnow
from portal.runtime.loops import Loops

TASKS = {dead_letters.TASK: dead_letters.work}


def start_in_scheduler(loops: Loops) -> None:
    loops.start("triage", lambda: 0.05 if triage.triage_pending(utcnow()) else 1)
    loops.start("monitors", lambda: monitors.check(utcnow()), every=5)
    loops.start("silences", lambda: incidents.send_withheld(utcnow()), every=5)
    loops.start("deadlines", deadline_monitor.Monitor().step)
