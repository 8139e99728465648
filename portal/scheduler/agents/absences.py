"""Acts on a machine's runs in the cases that cannot wait until its agent asks for them."""

from collections.abc import Callable, Sequence
from datetime import datetime, timedelta
from functools import partial

import sqlalchemy as sa

from portal.db import db, table
from portal.executor.attempt import AttemptState
from portal.isolation import in_one_batch
from portal.machines import status
from portal.machines.models import Machine
from portal.machines.status import MachineState, MachineStatus
from portal.scheduler.jobs.body import shared_spec
from portal.scheduler.jobs.models import Job, Version
from portal.scheduler.runs import completion
from portal.scheduler.runs.admission import candidates, maintenance_windows
from portal.scheduler.runs.admission.checks import Admission
from portal.scheduler.runs.attempts import claims
from portal.scheduler.runs.models import Attempt, RunRow, RunState, lock_jobs_of, run_rows, runs
from portal.scheduler.runs.placement import EVERY_MACHINE, Claimer
from portal.scheduler.runs.reasons import Reason, ReasonCode, could_not_start
from portal.scheduler.runs.transitions import Transitions

# An agent that is up has this long to open a fan-out itself.
HEAD_START = timedelta(seconds=1)
BATCH = 200
_NOT_WAITED_FOR = (MachineState.DRAINED, MachineState.REFUSED)

_READY = runs.c.machine.is_not(None) & runs.c.ready_at.is_not(None)
_NOW = sa.bindparam("now", type_=runs.c.ready_at.type)
_IS_IN_MAINTENANCE = maintenance_windows.covering_the_run(_NOW).is_not(None)
_OBEYS_A_MODE = sa.and_(
    runs.c.attempts == 0,
    runs.c.item.is_(None),
    runs.c.requested_by.is_(None),
    ~runs.c.forced,
    sa.exists().where(Job.id == runs.c.job_id, Job.mode.is_not(None)),
)
_TO_KEEP_BACK = (
    sa.select(runs.c.id)
    .where(_READY, runs.c.ready_at <= _NOW, _OBEYS_A_MODE | _IS_IN_MAINTENANCE)
    .limit(BATCH)
)
_versions = table(Version)
# The rule of `placement.stands_for_a_machine`.
_STANDS_FOR_A_MACHINE = (runs.c.machine == runs.c.item) & ~sa.exists().where(
    _versions.c.job_id == runs.c.job_id,
    _versions.c.number == runs.c.version,
    _versions.c.body["machine"].as_string() == runs.c.item,
)
_IS_A_DUE_ITEM = sa.and_(
    _READY, runs.c.ready_at <= _NOW, _STANDS_FOR_A_MACHINE, ~_IS_IN_MAINTENANCE
)
HAS_WORK = sa.exists().where(_READY) | sa.select(Machine.name).exists()


def open_fan_outs(now: datetime) -> None:
    late = (runs.c.machine == EVERY_MACHINE) & (runs.c.ready_at <= now - HEAD_START)
    query = sa.select(runs.c.id, runs.c.pool).where(_READY, late).limit(BATCH)
    if pools := dict(db.session.execute(query).all()):
        claimer = Claimer("scheduler", set(pools.values()), only_opens_fan_outs=True)
        claims.claim(claimer, list(pools), now)


def keep_back(now: datetime) -> None:
    """Applies hold, ice, no-exec and maintenance windows, which people use when a machine is down."""
    if run_ids := db.session.scalars(_TO_KEEP_BACK, {"now": now}).all():
        in_one_batch(run_ids, partial(_keep_back, now=now), lambda *_: None)


def _keep_back(run_ids: Sequence[int], now: datetime) -> None:
    lock_jobs_of(run_ids)
    batch = [(run, shared_spec(run.body)) for run in candidates.ready(run_ids, now)]
    transitions = Transitions(now)
    admission = Admission(batch, transitions)
    for run, spec in batch:
        admission.keep_back(run, spec)
    admission.finish()
    completion.apply(transitions)
    completion.wake_next_queued(admission.jobs_to_wake, now)


def fail_items(expired: Callable[[set[str]], set[str]], now: datetime) -> None:
    """Fails the due items of machines that are down, drained or gone.

    An item goes on waiting for a machine that is only full, restarting, or cut off by the portal's
    outage. Call this about once a second, with `expired` from a `LeaseMonitor` of its own, so that
    a machine which has been down for a lease already is not waited for again.
    """
    machines = status.enrolled()
    gone = expired({_process_of(each) for each in machines.values()})
    places = sa.select(runs.c.machine, runs.c.pool).where(_IS_A_DUE_ITEM).distinct()
    for name, pool in db.session.execute(places, {"now": now}).all():
        its = machines.get(name)
        may_return = its and its.machine.pool == pool and its.state not in _NOT_WAITED_FOR
        if its and may_return and _process_of(its) not in gone:
            continue
        if why := status.obstacle(machines, name, pool):
            theirs = sa.select(runs.c.id).where(_IS_A_DUE_ITEM).filter_by(machine=name, pool=pool)
            ids = db.session.scalars(theirs.limit(BATCH), {"now": now}).all()
            in_one_batch(ids, partial(_fail, why=why, now=now), lambda *_: None)


def _process_of(its: MachineStatus) -> str:
    return its.machine.process_id or f"none on {its.machine.name}"


def _fail(run_ids: Sequence[int], why: str, now: datetime) -> None:
    lock_jobs_of(run_ids)
    transitions = Transitions(now)
    for run in run_rows(runs.c.id.in_(run_ids), runs.c.ready_at <= now):
        transitions.move(run, *_ending(run, why))
    completion.apply(transitions)


def _ending(run: RunRow, why: str) -> tuple[RunState, Reason]:
    """An item whose last attempt was lost is lost too, so that its true outcome can still count."""
    last = sa.select(Attempt.state, Attempt.reason).filter_by(run_id=run.id, number=run.attempts)
    if not (attempt := db.session.execute(last).first()):
        return RunState.FAILED, could_not_start(why)
    state, reason = attempt
    text = f"{reason or ''} Attempt {run.attempts + 1} could not start. {why}".lstrip()
    ended = RunState.LOST if state is AttemptState.LOST else RunState.FAILED
    return ended, Reason(ReasonCode.ATTEMPT_RESULT, text)
