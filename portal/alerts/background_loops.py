"""The background loops and task handlers for alerts and dead letters."""

from portal.alerts import dead_letters, deadline_monitor, incidents, monitors, triage
from portal.clock import utcnow
from portal.runtime.loops import Loops

TASKS = {dead_letters.TASK: dead_letters.work}


def start_in_scheduler(loops: Loops) -> None:
    loops.start_sweep(
        "triage", lambda: 0.05 if triage.triage_pending(utcnow()) else None, triage.HAS_WORK
    )
    loops.start_sweep("monitors", lambda: monitors.check(utcnow()), monitors.HAS_WORK, every=5)
    loops.start_sweep(
        "silences", lambda: incidents.send_withheld(utcnow()), incidents.WITHHELD.exists(), every=5
    )
    loops.start_sweep("deadlines", deadline_monitor.Monitor().step, deadline_monitor.HAS_WORK)
