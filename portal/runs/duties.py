"""What runs need done in the background, apart from running their payloads."""

from portal.clock import utcnow
from portal.engine.consumer import consume
from portal.engine.heartbeats import Heartbeat
from portal.engine.loops import Loops
from portal.jobs import bulk, lifecycle
from portal.runs import backfills, dependants, planner, signals, sweeps

TASKS = {backfills.TASK: backfills.work, bulk.TASK: bulk.work}


def start_scheduling(loops: Loops, heartbeat: Heartbeat) -> None:
    def follow_changes() -> None:
        lifecycle.end_pauses(utcnow())
        lifecycle.follow_calendars(utcnow())

    def sweep() -> None:
        sweeps.declare_lost(heartbeat.silent, utcnow())
        sweeps.note_waiting(utcnow())
        sweeps.end_unanswered(utcnow())
        sweeps.release_calls(utcnow())

    loops.start("planner", lambda: 0.012 if planner.plan_due(utcnow()) else 0.5)
    loops.start("pauses and calendars", follow_changes, every=0.5)
    loops.start("sweep", sweep)
    loops.start("box sweep", sweeps.nudge_boxes, every=15)


def start_working(loops: Loops) -> None:
    def act() -> None:
        while dependants.act_on_next(utcnow()):
            pass

    loops.start(
        "conditions",
        lambda: consume([signals.WAKE.queue], {signals.WAKE.task: act}, loops.stopping),
    )
    loops.start("conditions sweep", act)
