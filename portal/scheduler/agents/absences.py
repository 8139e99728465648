"""Gives each machine a result in a run on every machine, though its agent cannot claim it."""

from collections.abc import Sequence
from datetime import datetime, timedelta
from functools import partial

import sqlalchemy as sa

from portal.db import db
from portal.isolation import in_one_batch
from portal.machines import status
from portal.machines.status import MachineState, MachineStatus
from portal.runtime.silence import Silence
from portal.scheduler.jobs.models import lock_jobs
from portal.scheduler.runs import completion
from portal.scheduler.runs.attempts import claims
from portal.scheduler.runs.models import RunState, run_rows, runs
from portal.scheduler.runs.placement import EVERY_MACHINE, Claimer
from portal.scheduler.runs.reasons import Reason, ReasonCode
from portal.scheduler.runs.transitions import Transitions

# An agent that is up has this long to open a fan-out itself.
HEAD_START = timedelta(seconds=1)
BATCH = 200

_READY = runs.c.machine.is_not(None) & runs.c.ready_at.is_not(None)


def open_fan_outs(now: datetime) -> None:
    late = (runs.c.machine == EVERY_MACHINE) & (runs.c.ready_at <= now - HEAD_START)
    query = sa.select(runs.c.id, runs.c.pool).where(_READY, late).limit(BATCH)
    if pools := dict(db.session.execute(query).all()):
        claimer = Claimer("scheduler", set(pools.values()), only_opens_fan_outs=True)
        claims.claim(claimer, list(pools), now)


def fail_items(silent: Silence, now: datetime) -> None:
    """An item waits for a machine that is only full, restarting, or cut off by the portal's outage.

    Call this about once a second, with a `Silence` of its own, so that a machine which has been down
    for a lease already is not waited for again.
    """
    machines = status.enrolled()
    gone = silent({_process_of(each) for each in machines.values()})
    is_item = (runs.c.machine == runs.c.item) & (runs.c.ready_at <= now)
    places = sa.select(runs.c.machine, runs.c.pool).where(_READY, is_item).distinct()
    for name, pool in db.session.execute(places).all():
        its = machines.get(name)
        may_return = its and its.machine.pool == pool and its.state is not MachineState.DRAINED
        if its and may_return and _process_of(its) not in gone:
            continue
        if why := status.obstacle(machines, name, pool):
            theirs = sa.select(runs.c.id).where(_READY, is_item).filter_by(machine=name, pool=pool)
            ids = db.session.scalars(theirs.limit(BATCH)).all()
            in_one_batch(ids, partial(_fail, why=why, now=now), lambda *_: None)


def _process_of(its: MachineStatus) -> str:
    return its.machine.process_id or f"none on {its.machine.name}"


def _fail(run_ids: Sequence[int], why: str, now: datetime) -> None:
    lock_jobs(sa.select(runs.c.job_id).where(runs.c.id.in_(run_ids)))
    transitions = Transitions(now)
    for run in run_rows(runs.c.id.in_(run_ids), runs.c.ready_at <= now):
        reason = Reason(ReasonCode.COULD_NOT_START, f"It could not start. {why}")
        transitions.move(run, RunState.FAILED, reason)
    completion.apply(transitions)
