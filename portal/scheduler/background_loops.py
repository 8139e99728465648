"""The background loops for jobs and runs, apart from the executor's."""

import sqlalchemy as sa

from portal.clock import utcnow
from portal.db import db
from portal.machines.models import pools_by_machine
from portal.runtime import heartbeats
from portal.runtime.consumer import consume
from portal.runtime.heartbeats import Heartbeat, ProcessKind
from portal.runtime.lease_monitor import LeaseMonitor
from portal.runtime.loops import Loops
from portal.scheduler.actions import backfills, bulk, lifecycle
from portal.scheduler.agents import absences
from portal.scheduler.runs import enqueue, older_processes, planner, signals
from portal.scheduler.runs.admission import circuit_breakers, wait_reasons
from portal.scheduler.runs.attempts import recovery
from portal.scheduler.runs.resources import dispatch
from portal.scheduler.workflow import engine, inbox, parents

TASKS = {backfills.TASK: backfills.work, bulk.TASK: bulk.work}


def start_in_scheduler(loops: Loops, heartbeat: Heartbeat) -> None:
    leases, machine_leases = LeaseMonitor(heartbeat), LeaseMonitor(heartbeat)

    planning = planner.Planner()

    def follow_changes() -> float | None:
        lifecycle.end_pauses(utcnow())
        lifecycle.follow_calendars(utcnow())
        return 0.25 if db.session.scalar(sa.select(lifecycle.HAS_WORK)) else None

    def recover() -> None:
        recovery.declare_lost(leases.expired, utcnow())
        wait_reasons.record_late_runs(utcnow())
        recovery.end_unanswered(utcnow())
        parents.signal_timeouts(utcnow())
        circuit_breakers.release_recovered(utcnow())

    def act_for_machines() -> None:
        absences.open_fan_outs(utcnow())
        absences.keep_back(utcnow())
        absences.fail_items(machine_leases.expired, utcnow())

    def discard_unread_messages() -> None:
        served = {pool for each in heartbeats.alive(ProcessKind.WORKER) for pool in each.pools}
        for pool in set(pools_by_machine().values()) - served:
            enqueue.discard_messages(pool)

    may_need_recovery = sa.or_(
        recovery.HAS_WORK,
        wait_reasons.HAS_LATE_RUNS,
        parents.HAS_TIMEOUTS,
        circuit_breakers.HAS_WAITING_RUNS,
    )
    loops.start_sweep(
        "planner", lambda: 0.012 if planning.plan_due(utcnow()) else None, planner.HAS_WORK
    )
    loops.start_sweep("pauses and calendars", follow_changes, lifecycle.HAS_WORK)
    loops.start_sweep("recovery", recover, may_need_recovery)
    loops.start_sweep("machines", act_for_machines, absences.HAS_WORK)
    # Only a pool that has machines can have messages that nobody reads.
    loops.start_sweep("unread messages", discard_unread_messages, absences.HAS_WORK, every=10)
    loops.start_sweep("resources sweep", lambda: dispatch.sweep(utcnow()), dispatch.HAS_WORK)
    loops.start_sweep(
        "older processes",
        lambda: older_processes.catch_up(utcnow()),
        older_processes.ANY_IS_RUNNING,
    )


def start_in_worker(loops: Loops) -> None:
    def act() -> None:
        while engine.act_on_next(utcnow()):
            pass

    loops.start(
        "conditions",
        lambda: consume([signals.WAKE.queue], {signals.WAKE.task: act}, loops.stopping),
    )
    loops.start_sweep("conditions sweep", act, inbox.HAS_WORK)
