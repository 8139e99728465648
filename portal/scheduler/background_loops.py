"""The background loops for jobs and runs, apart from the executor's."""

from portal.clock import utcnow
from portal.machines.models import pools_by_machine
from portal.runtime import heartbeats
from portal.runtime.consumer import consume
from portal.runtime.heartbeats import Heartbeat, ProcessKind
from portal.runtime.loops import Loops
from portal.runtime.silence import Silence
from portal.scheduler.actions import backfills, bulk, lifecycle
from portal.scheduler.agents import absences
from portal.scheduler.runs import enqueue, planner, signals
from portal.scheduler.runs.admission import circuit_breakers, wait_reasons
from portal.scheduler.runs.attempts import recovery
from portal.scheduler.runs.resources import dispatch
from portal.scheduler.workflow import engine, parents

TASKS = {backfills.TASK: backfills.work, bulk.TASK: bulk.work}


def start_in_scheduler(loops: Loops, heartbeat: Heartbeat) -> None:
    silent, silent_machines = Silence(heartbeat), Silence(heartbeat)

    def follow_changes() -> None:
        lifecycle.end_pauses(utcnow())
        lifecycle.follow_calendars(utcnow())

    def recover() -> None:
        recovery.declare_lost(silent, utcnow())
        wait_reasons.record_late_runs(utcnow())
        recovery.end_unanswered(utcnow())
        parents.signal_timeouts(utcnow())
        circuit_breakers.release_recovered(utcnow())

    def act_for_machines() -> None:
        absences.open_fan_outs(utcnow())
        absences.keep_back(utcnow())
        absences.fail_items(silent_machines, utcnow())

    def discard_unread_messages() -> None:
        served = {pool for each in heartbeats.alive(ProcessKind.WORKER) for pool in each.pools}
        for pool in set(pools_by_machine().values()) - served:
            enqueue.discard_messages(pool)

    loops.start("planner", lambda: 0.012 if planner.plan_due(utcnow()) else 0.5)
    loops.start("pauses and calendars", follow_changes, every=0.5)
    loops.start("recovery", recover)
    loops.start("machines", act_for_machines)
    loops.start("unread messages", discard_unread_messages, every=10)
    loops.start("resources sweep", lambda: dispatch.sweep(utcnow()))


def start_in_worker(loops: Loops) -> None:
    def act() -> None:
        while engine.act_on_next(utcnow()):
            pass

    loops.start(
        "conditions",
        lambda: consume([signals.WAKE.queue], {signals.WAKE.task: act}, loops.stopping),
    )
    loops.start("conditions sweep", act)
