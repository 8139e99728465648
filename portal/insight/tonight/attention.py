"""Finds the runs and alerts of some teams that need a person."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from typing import Any, Generic, NamedTuple, TypeVar

import sqlalchemy as sa
from sqlalchemy.orm import InstrumentedAttribute, aliased, selectinload

from portal.alerts.models import DESK_KINDS, Incident, IncidentKind
from portal.db import count, db
from portal.scheduler.jobs.models import Dependency, Job, JobState, Mode
from portal.scheduler.runs.backfills import in_a_backfill
from portal.scheduler.runs.history import WITH_THEIR_JOBS
from portal.scheduler.runs.job_status import IS_FAILING, JobStatus
from portal.scheduler.runs.models import Run, RunEvent, RunState, WaitsFor

T = TypeVar("T")

SHOWN, SHOWN_MEMBERS = 10, 3  # of each kind of trouble; of the failed members of one box
LATE_AFTER = timedelta(minutes=1)
_MOST_MEMBERS = 200
STALLED_AFTER = timedelta(hours=1)
# These waits are part of a night that goes well.
_ORDINARY_WAITS = (WaitsFor.CONDITION, WaitsFor.OTHER_ITEMS, WaitsFor.RUN_WINDOW)
DEADLINE_KINDS = (IncidentKind.AT_RISK, IncidentKind.DEADLINE_MISSED)
_FAILURE_KINDS = (IncidentKind.FAILED, IncidentKind.LOST)

_other = aliased(Run)
_FAILED_IDS = sa.select(JobStatus.failed_run_id).where(IS_FAILING)


@dataclass(frozen=True)
class Truncated(Generic[T]):
    shown: Sequence[T]
    total: int


@dataclass
class Failure:
    """A job's newest failure, which no success has made up for."""

    run: Run
    failed_members: list[Run] = field(default_factory=list)  # of a box, at any depth
    alert: Incident | None = None

    @property
    def shown_runs(self) -> list[Run]:
        return [self.run, *self.failed_members[:SHOWN_MEMBERS]]


def failures(teams: Collection[int]) -> Truncated[Failure]:
    """A member is listed under its box if that has failed too."""

    def of_its_failure(column: InstrumentedAttribute[Any]) -> sa.ScalarSelect[Any]:
        """PostgreSQL would make a join into a scan of all runs, once many jobs are failing."""
        return sa.select(column).where(Run.id == JobStatus.failed_run_id).scalar_subquery()

    parent = sa.func.coalesce(of_its_failure(Run.box_run_id), 0)
    stands_alone = (IS_FAILING, Job.team_id.in_(teams), parent.not_in(_FAILED_IDS.correlate(None)))
    newest = sa.select(JobStatus.failed_run_id).where(*stands_alone)
    newest = newest.order_by(of_its_failure(Run.finished_at).desc(), JobStatus.failed_run_id)
    ids = db.session.scalars(newest.limit(SHOWN)).all()
    runs = WITH_THEIR_JOBS.where(Run.id.in_(ids)).order_by(Run.finished_at.desc(), Run.id)
    shown = [Failure(run) for run in db.session.scalars(runs)]
    within = {each.run.id: each for each in shown if not each.run.attempts}
    while within:
        inside = WITH_THEIR_JOBS.where(
            Run.id.in_(_FAILED_IDS), Run.box_run_id.in_(within)
        ).order_by(Run.finished_at)
        outer, within = within, {}
        for run in db.session.scalars(inside.limit(_MOST_MEMBERS)):
            failure = outer[run.box_run_id or 0]
            if run.job.is_box:
                within[run.id] = failure
            else:
                failure.failed_members.append(run)
    by_job = {each.run.job_id: each for each in shown}
    alerts = sa.select(Incident).where(Incident.closed_at.is_(None), Incident.job_id.in_(by_job))
    for alert in db.session.scalars(alerts.where(Incident.kind.in_(_FAILURE_KINDS))):
        assert alert.job_id
        by_job[alert.job_id].alert = alert
    return Truncated(shown, count(*stands_alone))


class Late(NamedTuple):
    run: Run  # the first of its job's
    runs: int


def _is_stuck(teams: Collection[int], now: datetime) -> sa.ColumnElement[bool]:
    """Selects the runs that wait for a condition which does not look like coming true by itself.

    An upstream job of these teams that is failing, or has a run on hold, is listed itself instead.
    """
    awaited = sa.exists().where(
        Dependency.job_id == Run.job_id, Dependency.follows, Job.id == Dependency.upstream_id
    )
    needs_a_person = IS_FAILING | Job.mode.is_not_distinct_from(Mode.HOLD)
    cannot_run = (Job.state != JobState.ACTIVE) | Job.live_version.is_(None)
    is_open = sa.exists().where(_other.job_id == Job.id, _other.finished_at.is_(None))
    is_known = is_open.correlate(Job) | (IS_FAILING & Job.team_id.in_(teams))
    return (Run.waits_for == WaitsFor.CONDITION) & sa.or_(
        awaited.where(cannot_run | (needs_a_person & Job.team_id.not_in(teams))).correlate(Run),
        (Run.due_at < now - STALLED_AFTER) & ~awaited.where(is_known).correlate(Run),
    )


def late(teams: Collection[int], now: datetime) -> Truncated[Late]:
    """Finds the jobs that have a run which should have started, and has not."""
    edge = now - LATE_AFTER
    # A member has its box's due time, and a rerun that of the run before. Neither says when it became
    # ready, so such a run is late only if nothing has happened to it for a while.
    has_moved = sa.exists().where(RunEvent.run_id == Run.id, RunEvent.at >= edge)
    is_late = sa.and_(
        Run.state.in_([RunState.SCHEDULED, RunState.WAITING]),
        Run.due_at < edge,
        Run.team_id.in_(teams),
        Run.waits_for.is_(None) | Run.waits_for.not_in(_ORDINARY_WAITS) | _is_stuck(teams, now),
        Run.waits_for.is_not(None) | (Run.ready_at < edge),  # so not its jitter, or a retry's delay
        ~in_a_backfill(),
        (Run.slot.is_not(None) & Run.box_run_id.is_(None)) | ~has_moved,
    )
    first = sa.func.min(Run.id)
    by_job = sa.select(first, sa.func.count(), sa.func.count().over()).where(is_late)
    rows = db.session.execute(by_job.group_by(Run.job_id).order_by(first).limit(SHOWN)).all()
    counts = {run_id: its_runs for run_id, its_runs, _ in rows}
    runs = db.session.scalars(WITH_THEIR_JOBS.where(Run.id.in_(counts)).order_by(Run.id))
    return Truncated([Late(run, counts[run.id]) for run in runs], rows[0][2] if rows else 0)


def deadline_alerts(visible: sa.Select[Incident]) -> Truncated[Incident]:
    return _unacknowledged_first(visible.where(Incident.kind.in_(DEADLINE_KINDS)))


def other_alerts(visible: sa.Select[Incident]) -> Truncated[Incident]:
    """The alert of a failing job is shown with its failure, and the desk has its own pages."""
    failing = sa.select(JobStatus.job_id).where(IS_FAILING)
    is_of_a_failure = Incident.kind.in_(_FAILURE_KINDS) & Incident.job_id.in_(failing)
    others = Incident.kind.not_in([*DEADLINE_KINDS, *DESK_KINDS]) & ~is_of_a_failure
    return _unacknowledged_first(visible.where(others))


def _unacknowledged_first(query: sa.Select[Incident]) -> Truncated[Incident]:
    in_order = query.order_by(Incident.acknowledged_by.is_not(None), Incident.id.desc())
    total = db.session.scalar(query.with_only_columns(sa.func.count(Incident.id))) or 0
    return Truncated(db.session.scalars(in_order.limit(SHOWN)).all(), total)


def running(teams: Collection[int], limit: int) -> Truncated[Run]:
    """Those that started first come first."""
    which = (Run.state == RunState.RUNNING, Run.team_id.in_(teams))
    query = WITH_THEIR_JOBS.where(*which).options(selectinload(Run.attempt_rows))
    oldest = query.order_by(Run.started_at, Run.id).limit(limit)
    return Truncated(db.session.scalars(oldest).all(), count(*which))
