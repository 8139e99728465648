"""Finds the runs and alerts of some teams that need a person."""

import uuid
from collections import defaultdict
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from typing import Generic, NamedTuple, TypeVar

import sqlalchemy as sa
from sqlalchemy.orm import joinedload, selectinload

from portal.alerts.models import DESK_KINDS, Incident, IncidentKind
from portal.db import db
from portal.scheduler.jobs.models import Dependency, Job, JobState
from portal.scheduler.runs.backfills import in_a_backfill
from portal.scheduler.runs.job_status import JobStatus
from portal.scheduler.runs.models import Run, RunEvent, RunState, WaitsFor

T = TypeVar("T")

SHOWN = 10  # of each kind
LATE_AFTER = timedelta(minutes=1)
_MOST_CAUSES = 200
# These waits are part of a night that goes well. A deadline is what says that one is too long.
_ORDINARY_WAITS = (WaitsFor.CONDITION, WaitsFor.OTHER_ITEMS, WaitsFor.RUN_WINDOW)
DEADLINE_KINDS = (IncidentKind.AT_RISK, IncidentKind.DEADLINE_MISSED)
_FAILURE_KINDS = (IncidentKind.FAILED, IncidentKind.LOST)

RUNS = sa.select(Run).options(
    joinedload(Run.job).joinedload(Job.team), joinedload(Run.job).joinedload(Job.live)
)
_FAILED_IDS = sa.select(JobStatus.failed_run_id).where(JobStatus.failed_run_id.is_not(None))


@dataclass(frozen=True)
class Some(Generic[T]):
    shown: Sequence[T]
    total: int


def _count(*where: sa.ColumnElement[bool]) -> int:
    return db.session.scalar(sa.select(sa.func.count()).where(*where)) or 0


@dataclass
class Failure:
    """A job's newest failure, which no success has made up for."""

    run: Run
    causes: list[Run] = field(default_factory=list)  # of a box: the members that failed in it
    alert: Incident | None = None


def failures(teams: Collection[int]) -> Some[Failure]:
    """A member is listed under its box if that has failed too."""
    is_failing = Run.id.in_(_FAILED_IDS.where(Job.team_id.in_(teams)))
    stands_alone = Run.box_run_id.is_(None) | Run.box_run_id.not_in(_FAILED_IDS)
    newest = RUNS.where(is_failing, stands_alone).order_by(Run.finished_at.desc(), Run.id)
    shown = [Failure(run) for run in db.session.scalars(newest.limit(SHOWN))]
    within = {each.run.id: each for each in shown if not each.run.attempts}
    while within:
        inside = RUNS.where(is_failing, Run.box_run_id.in_(within)).order_by(Run.finished_at)
        outer, within = within, {}
        for run in db.session.scalars(inside.limit(_MOST_CAUSES)):
            failure = outer[run.box_run_id or 0]
            if run.job.is_box:
                within[run.id] = failure
            else:
                failure.causes.append(run)
    by_job = {each.run.job_id: each for each in shown}
    alerts = sa.select(Incident).where(Incident.closed_at.is_(None), Incident.job_id.in_(by_job))
    for alert in db.session.scalars(alerts.where(Incident.kind.in_(_FAILURE_KINDS))):
        assert alert.job_id
        by_job[alert.job_id].alert = alert
    return Some(shown, _count(is_failing, stands_alone))


class Late(NamedTuple):
    run: Run  # the first of its job's
    runs: int


def late(teams: Collection[int], now: datetime) -> Some[Late]:
    """Finds the jobs that have a run which should have started, and has not."""
    edge = now - LATE_AFTER
    # A member or a rerun has the due time of other work, so it is late only once it has stood still.
    has_moved = sa.exists().where(RunEvent.run_id == Run.id, RunEvent.at >= edge)
    is_late = sa.and_(
        Run.state.in_([RunState.SCHEDULED, RunState.WAITING]),
        Run.due_at < edge,
        Run.team_id.in_(teams),
        Run.waits_for.is_(None) | Run.waits_for.not_in(_ORDINARY_WAITS),
        Run.waits_for.is_not(None) | (Run.ready_at < edge),  # so not its jitter, or a retry's delay
        ~in_a_backfill(),
        (Run.slot.is_not(None) & Run.box_run_id.is_(None)) | ~has_moved,
    )
    first = sa.func.min(Run.id)
    by_job = sa.select(first, sa.func.count(), sa.func.count().over()).where(is_late)
    rows = db.session.execute(by_job.group_by(Run.job_id).order_by(first).limit(SHOWN)).all()
    counts = {run_id: count for run_id, count, _ in rows}
    runs = db.session.scalars(RUNS.where(Run.id.in_(counts)).order_by(Run.id))
    return Some([Late(run, counts[run.id]) for run in runs], rows[0][2] if rows else 0)


def alerts(visible: sa.Select[Incident], of_deadlines: bool) -> Some[Incident]:
    """Returns those of deadlines, or else the others that are not of a listed failure or the desk."""
    failing = sa.select(JobStatus.job_id).where(JobStatus.failed_run_id.is_not(None))
    is_listed = Incident.kind.in_(_FAILURE_KINDS) & Incident.job_id.in_(failing)
    others = Incident.kind.not_in([*DEADLINE_KINDS, *DESK_KINDS]) & ~is_listed
    query = visible.where(Incident.kind.in_(DEADLINE_KINDS) if of_deadlines else others)
    in_order = query.order_by(Incident.acknowledged_by.is_not(None), Incident.id.desc())
    total = db.session.scalar(query.with_only_columns(sa.func.count(Incident.id))) or 0
    return Some(db.session.scalars(in_order.limit(SHOWN)).all(), total)


def running(teams: Collection[int], count: int) -> Some[Run]:
    """Those that started first come first."""
    which = (Run.state == RunState.RUNNING, Run.team_id.in_(teams))
    query = RUNS.where(*which).options(selectinload(Run.attempt_rows))
    oldest = query.order_by(Run.started_at, Run.id).limit(count)
    return Some(db.session.scalars(oldest).all(), _count(*which))


def count_waiting(teams: Collection[int]) -> int:
    return _count(Run.state == RunState.WAITING, Run.team_id.in_(teams))


def followers(job_ids: Collection[uuid.UUID]) -> dict[uuid.UUID, list[Job]]:
    """Returns the jobs whose conditions follow each of these, which a fix may therefore start."""
    query = sa.select(Dependency.upstream_id, Job).join(Job, Job.id == Dependency.job_id)
    query = query.where(Dependency.upstream_id.in_(job_ids), Dependency.follows)
    query = query.where(Job.state != JobState.DELETED).options(joinedload(Job.team))
    found: dict[uuid.UUID, list[Job]] = defaultdict(list)
    for upstream_id, job in db.session.execute(query.order_by(Job.name_key).limit(1000)):
        if upstream_id and job not in found[upstream_id]:
            found[upstream_id].append(job)
    return found
