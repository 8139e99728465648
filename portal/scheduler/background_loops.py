"""What runs need done in the background, apart from running their payloads."""

from portal.clock import utcnow
from portal.runtime.consumer import consume
from portal.runtime.heartbeats import Heartbeat
from portal.runtime.loops import Loops
from portal.scheduler.actions import backfills, bulk, lifecycle
from portal.scheduler.runs import planner, signals
from portal.scheduler.runs.attempts import recovery
from portal.scheduler.workflow import triggers

TASKS = {backfills.TASK: backfills.work, bulk.TASK: bulk.work}


def start_in_scheduler(loops: Loops, heartbeat: Heartbeat) -> None:
    def follow_changes() -> None:
        lifecycle.end_pauses(utcnow())
        lifecycle.follow_calendars(utcnow())

    def sweep() -> None:
        recovery.declare_lost(heartbeat.silent, utcnow())
        recovery.note_waiting(utcnow())
        recovery.end_unanswered(utcnow())
        recovery.release_calls(utcnow())

    loops.start("planner", lambda: 0.012 if planner.plan_due(utcnow()) else 0.5)
    loops.start("pauses and calendars", follow_changes, every=0.5)
    loops.start("sweep", sweep)
    loops.start("box sweep", recovery.nudge_boxes, every=15)


def start_in_worker(loops: Loops) -> None:
    def act() -> None:
        while triggers.act_on_next(utcnow()):
            pass

    loops.start(
        "conditions",
        lambda: consume([signals.WAKE.queue], {signals.WAKE.task: act}, loops.stopping),
    )
    loops.start("conditions sweep", act)
