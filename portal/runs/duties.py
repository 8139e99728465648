"""What a scheduler process does for runs."""

from portal.db import utcnow
from portal.engine.heartbeats import Heartbeat
from portal.engine.loops import Loops
from portal.jobs import lifecycle
from portal.runs import planner, sweeps


def start_scheduling(loops: Loops, heartbeat: Heartbeat) -> None:
    def plan() -> float:
        lifecycle.end_pauses(utcnow())
        return 0 if planner.plan_due(utcnow()) else 0.5

    def sweep() -> None:
        sweeps.note_waiting(utcnow())
        sweeps.end_unanswered(utcnow())
        if heartbeat.may_judge:
            sweeps.declare_lost(utcnow())

    loops.start("planner", plan)
    loops.start("sweep", sweep)
