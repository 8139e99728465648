"""Chooses the signals to act on next, so that no workflow waits for another.

Each lane's signals go in order, and the lanes take turns. A batch has a bounded number of jobs, so
a signal that concerns thousands is acted on in steps, between which other lanes go on.
"""

import uuid
from collections.abc import Sequence
from dataclasses import fields
from typing import Any, NamedTuple

import sqlalchemy as sa

from portal.db import db, list_parameter, on_sqlite, try_locks
from portal.scheduler.jobs.models import Dependency, DependencyKind, Job, JobState, tree_of
from portal.scheduler.runs import members
from portal.scheduler.runs.models import OPEN, runs
from portal.scheduler.runs.signals import Signal, SignalKind, signal_rows

SIGNALS_IN_A_BATCH = 200
JOBS_IN_A_STEP = 200
JOBS_IN_A_BATCH = 2 * JOBS_IN_A_STEP

_FIELDS = [field.name for field in fields(Signal)]
_ANY = sa.select(signal_rows.c.id).limit(1)
HAS_WORK = _ANY.exists()
_LANE = sa.func.coalesce(signal_rows.c.lane, "")
_TURN = sa.func.row_number().over(partition_by=_LANE, order_by=signal_rows.c.id).label("turn")
_TURNS = sa.select(signal_rows, _LANE.label("lane_name"), _TURN).subquery()
# A box whose run has no members stands for all the jobs in it, as none of those has a run. So does
# an inner box's new run, which may have opened by the time that the news of it is read.
_STANDS_FOR_MEMBERS = sa.exists().where(
    runs.c.id == _TURNS.c.run_id,
    ~runs.c.members_created | (_TURNS.c.kind == SignalKind.MENDING),
    Job.id == runs.c.job_id,
    Job.is_box,
)
_NEXT = (
    sa.select(_TURNS, _STANDS_FOR_MEMBERS.label("stands_for_members"))
    .order_by(_TURNS.c.turn, _TURNS.c.steps, _TURNS.c.id)
    .limit(sa.bindparam("most"))
)
_NEXT_IN_LANES = _NEXT.where(_TURNS.c.lane_name.in_(list_parameter("lanes")))
_DELETE = signal_rows.delete().where(signal_rows.c.id.in_(list_parameter("ids")))
# A worker of release 0.1.0 knows no lanes. It holds this lock alone while it acts on a signal, and
# goes on doing so during an upgrade, until its last run ends.
_KEEP_OUT_OLD_WORKERS = sa.select(
    sa.func.pg_advisory_xact_lock_shared(sa.func.hashtext("conditions"))
)


class Step(NamedTuple):
    signal_id: int
    signal: Signal
    job_ids: Sequence[uuid.UUID]  # the dependants or members that this step is for
    is_first: bool = True
    is_last: bool = True


def has_any() -> bool:
    return db.session.scalar(_ANY) is not None


def take() -> list[Step]:
    """Returns the next batch. Its lanes are locked until the transaction ends."""
    values: dict[str, object] = {"most": SIGNALS_IN_A_BATCH}
    rows = db.session.connection().execute(_NEXT, values).all()
    if not on_sqlite():  # another worker may be acting on some of these lanes
        db.session.execute(_KEEP_OUT_OLD_WORKERS)
        lanes = try_locks("signals", {row.lane_name for row in rows})
        rows = db.session.execute(_NEXT_IN_LANES, values | {"lanes": lanes}).all() if lanes else []
    steps, room = [], JOBS_IN_A_BATCH
    ended_lanes: set[str] = set()
    with_news: set[object] = set()
    for row in rows:
        signal = Signal(**{name: row._mapping[name] for name in _FIELDS})
        subject = signal.job_id or (signal.team_id, signal.name)
        is_news = signal.kind in (SignalKind.RESULT, SignalKind.VALUE)
        if row.lane_name in ended_lanes or (is_news and subject in with_news):
            ended_lanes.add(row.lane_name)  # each of a job's results has a batch of its own
            continue
        with_news |= {subject} if is_news else set()
        most = min(room, JOBS_IN_A_STEP)
        job_ids = _concerned(signal, row.stands_for_members, row.done_up_to, most + 1)
        steps.append(Step(row.id, signal, job_ids[:most], not row.steps, len(job_ids) <= most))
        # Whom a later signal concerns can depend on the members' runs that an opening creates.
        if len(job_ids) > most or signal.kind is SignalKind.OPEN:
            ended_lanes.add(row.lane_name)
        if (room := room - len(job_ids[:most])) <= 0:
            break
    return steps


def mark_done(steps: Sequence[Step]) -> None:
    if finished := [step.signal_id for step in steps if step.is_last]:
        db.session.execute(_DELETE, {"ids": finished})
    for step in steps:
        if not step.is_last:
            its = signal_rows.update().where(signal_rows.c.id == step.signal_id)
            db.session.execute(
                its.values(done_up_to=step.job_ids[-1], steps=signal_rows.c.steps + 1)
            )


def is_pending(box_run_id: int) -> bool:
    pending = _ANY.where(signal_rows.c.box_run_id == box_run_id)
    return db.session.scalar(pending) is not None


def _page(key: Any, *where: sa.ColumnElement[bool]) -> sa.Select[uuid.UUID]:
    found = sa.select(key).distinct().where(key > sa.bindparam("after"), *where)
    return found.order_by(key).limit(sa.bindparam("limit"))


_IN_THE_PARENT = runs.c.box_run_id == sa.bindparam("run")
_TESTS_A_JOB = Dependency.use == DependencyKind.JOB
_DEPENDANTS = _page(Dependency.job_id, _TESTS_A_JOB, Dependency.upstream_id == sa.bindparam("job"))
_CUT_SHORT = sa.select(runs.c.job_id).where(_IN_THE_PARENT, members.CUT_SHORT, members.IS_LATEST)
_CONCERNED = {
    SignalKind.VALUE: _page(
        Dependency.job_id,
        Dependency.use == DependencyKind.VARIABLE,
        Dependency.name == sa.bindparam("name"),
        sa.exists().where(Job.id == Dependency.job_id, Job.team_id == sa.bindparam("team")),
    ),
    SignalKind.OPEN: _page(
        Job.id, Job.box_id == sa.bindparam("job"), Job.state != JobState.DELETED
    ),
    SignalKind.CLOSE: _page(runs.c.job_id, _IN_THE_PARENT, runs.c.state.in_(OPEN)),
}


def _concerned(
    signal: Signal, stands_for_members: bool, after: uuid.UUID | None, limit: int
) -> Sequence[uuid.UUID]:
    if signal.kind is SignalKind.REEVALUATE:
        return []
    query = _CONCERNED.get(signal.kind, _DEPENDANTS)
    if signal.kind is SignalKind.REOPEN and signal.job_id:
        # Any job within it may have been held up by a member that was mended while it was stopped.
        inside = sa.select(Job.id).where(Job.box_id.in_(tree_of([signal.job_id])))
        query = _page(sa.union(_CUT_SHORT, inside).subquery().c[0])
    elif query is _DEPENDANTS and stands_for_members and signal.job_id:
        tree = tree_of([signal.job_id])
        query = _page(Dependency.job_id, _TESTS_A_JOB, Dependency.upstream_id.in_(tree))
    values = {
        "job": signal.job_id,
        "run": signal.run_id,
        "team": signal.team_id,
        "name": signal.name,
        "after": after or uuid.UUID(int=0),
        "limit": limit,
    }
    return db.session.connection().scalars(query, values).all()
