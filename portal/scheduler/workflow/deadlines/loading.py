"""Reads the jobs upstream of some deadlines, in a number of queries that their size does not set."""

import uuid
from collections.abc import Callable, Collection, Iterator, Sequence
from datetime import datetime
from functools import cache
from typing import Any, TypeVar

import sqlalchemy as sa

from portal.accounts.models import Team
from portal.calendars.editing import days_of
from portal.db import db
from portal.scheduler.jobs.body import read_stored
from portal.scheduler.jobs.models import (
    Dependency,
    DependencyKind,
    Job,
    JobState,
    Period,
    Version,
)
from portal.scheduler.jobs.references import id_of
from portal.scheduler.jobs.spec import JobSpec
from portal.scheduler.jobs.team_values import Global
from portal.scheduler.runs import history
from portal.scheduler.runs.admission import maintenance_windows
from portal.scheduler.runs.job_status import jobs
from portal.scheduler.runs.signals import SignalRow
from portal.scheduler.workflow.deadlines import known_runs
from portal.scheduler.workflow.deadlines.state import (
    KnownJob,
    Maintenance,
    ScheduleSpan,
    State,
)
from portal.scheduler.workflow.evaluator.state import name_of
from portal.timetable.days import Days
from portal.timetable.schedule import Schedule

T = TypeVar("T")
Row = Any  # a row of one of the queries below

_CHUNK = 2000

_JOBS = sa.select(
    *jobs.c["id", "name", "team_id", "state", "mode", "paused_until", "box_id", "is_box"],
    *jobs.c["version", "live_version", "created_at", "anchor_at", "next_slot_at"],
    *jobs.c["results", "result", "result_run_id", "last_result_number", "succeeded_at"],
    sa.select(sa.func.max(Period.since))
    .where(Period.job_id == jobs.c.id)
    .scalar_subquery()
    .label("changed_at"),
    sa.select(Team.name).where(Team.id == jobs.c.team_id).scalar_subquery().label("team"),
)
_HAS_SIGNAL = sa.or_(
    Dependency.upstream_id.in_(sa.select(SignalRow.job_id)),
    sa.tuple_(Job.team_id, Dependency.name).in_(sa.select(SignalRow.team_id, SignalRow.name)),
)
_DEPENDENCIES = (
    sa.select(Dependency.job_id, Dependency.use, Dependency.name, Dependency.seen)
    .add_columns(_HAS_SIGNAL.label("has_signal"))
    .join(Job, Job.id == Dependency.job_id)
    .where(Dependency.use.in_([DependencyKind.JOB, DependencyKind.VARIABLE]))
)

# A version never changes, and a usual duration changes little, so each process keeps them.
_MAX_KEPT = 20_000
_specs: dict[uuid.UUID, tuple[int, JobSpec]] = {}
_usual: dict[uuid.UUID, tuple[object, float | None]] = {}


def load(job_ids: Collection[uuid.UUID], now: datetime) -> State:
    """Runs are read last, so a slot that has passed or a signal that has gone is seen with its run."""
    rows, dependencies = _graph(job_ids)
    days = cache(days_of)
    specs, usual = _specs_of(rows), _usual_of(rows, now)
    known = {name_of(key): _job(row, specs[key], usual[key], days) for key, row in rows.items()}
    for name, job in known.items():
        if job.box and job.state is not JobState.DELETED:
            known[job.box].members.append(name)
    for dependency in dependencies:
        known[name_of(dependency.job_id)].seen[dependency.name] = dependency.seen
        known[name_of(dependency.job_id)].has_news |= bool(dependency.has_signal)
    for ids in _chunks(rows):
        known_runs.add_recent(known, {key: rows[key] for key in ids}, now)
    variables = {
        dependency.name for dependency in dependencies if dependency.use is DependencyKind.VARIABLE
    }
    values = sa.select(Global.team_id, Global.name, Global.value).where(Global.name.in_(variables))
    windows = maintenance_windows.coming(now)

    def earlier_spans(name: str) -> Sequence[ScheduleSpan]:
        row = rows[id_of(name)]
        return _earlier_spans(row.id, days) if row.changed_at != row.created_at else ()

    return State(
        now,
        known,
        {(a, b): value for a, b, value in db.session.execute(values)} if variables else {},
        [Maintenance(it.pool, it.starts_at, it.ends_at, it.after_restore) for it in windows],
        days,
        cache(earlier_spans),
    )


def with_days(schedule: Schedule, days: Callable[[str], Days]) -> Schedule:
    """Returns the schedule with this look-up for its calendars, which reads each only once."""
    if schedule.calendars:
        schedule = schedule.model_copy()
        schedule.use_calendars(days)
    return schedule


def _chunks(items: Collection[T]) -> Iterator[list[T]]:
    listed = list(items)
    for start in range(0, len(listed), _CHUNK):
        yield listed[start : start + _CHUNK]


def _graph(job_ids: Collection[uuid.UUID]) -> tuple[dict[uuid.UUID, Row], list[Row]]:
    """Returns these jobs, all that their conditions lead to, and the whole of each box met."""
    rows: dict[uuid.UUID, Row] = {}
    dependencies: list[Row] = []
    wanted = set(job_ids)
    while wanted:
        found = {row.id: row for ids in _chunks(wanted) for row in _around(ids)}
        new = found.keys() - rows.keys()
        rows |= found
        more = [
            dependency
            for ids in _chunks(new)
            for dependency in db.session.execute(_DEPENDENCIES.where(Dependency.job_id.in_(ids)))
        ]
        dependencies += more
        wanted = {
            id_of(dependency.name) for dependency in more if dependency.use is DependencyKind.JOB
        }
        wanted |= {rows[key].box_id for key in new if rows[key].box_id}
        wanted -= rows.keys()
    return rows, dependencies


def _around(job_ids: list[uuid.UUID]) -> Sequence[Row]:
    """Selects these jobs, those upstream of them, and the members of any of those."""
    start = sa.select(Job.id).where(Job.id.in_(job_ids)).cte("upstream", recursive=True)
    named = sa.select(Dependency.upstream_id).join(start, Dependency.job_id == start.c.id)
    upstream = start.union(named.where(Dependency.use == DependencyKind.JOB))
    tree = sa.select(upstream.c.id).cte("tree", recursive=True)
    tree = tree.union(sa.select(Job.id).join(tree, Job.box_id == tree.c.id))
    return db.session.execute(_JOBS.where(jobs.c.id.in_(sa.select(tree.c.id)))).all()


def _specs_of(rows: dict[uuid.UUID, Row]) -> dict[uuid.UUID, JobSpec]:
    numbers = {key: row.live_version or row.version for key, row in rows.items()}
    found = {key: it for key in rows if (it := _specs.get(key)) and it[0] == numbers[key]}
    for ids in _chunks(rows.keys() - found.keys()):
        bodies = sa.select(Version.job_id, Version.number, Version.body).where(
            Version.job_id.in_(ids), Version.number.in_({numbers[key] for key in ids})
        )
        for key, number, body in db.session.execute(bodies):
            if number == numbers[key]:
                found[key] = (number, read_stored(body).spec())
    _keep(_specs, found)
    return {key: spec for key, (_, spec) in found.items()}


def _usual_of(rows: dict[uuid.UUID, Row], now: datetime) -> dict[uuid.UUID, float | None]:
    # A backfill's success changes neither column, so all are read again every ten minutes.
    stamps = {
        key: (row.last_result_number, row.succeeded_at, now.timestamp() // 600)
        for key, row in rows.items()
    }
    found = {key: it for key in rows if (it := _usual.get(key)) and it[0] == stamps[key]}
    for ids in _chunks(rows.keys() - found.keys()):
        usual = history.usual_durations(ids)
        found |= {key: (stamps[key], usual[key].seconds if key in usual else None) for key in ids}
    _keep(_usual, {key: it for key, it in found.items() if it[1] is not None})
    return {key: seconds for key, (_, seconds) in found.items()}


def _keep(kept: dict[uuid.UUID, T], more: dict[uuid.UUID, T]) -> None:
    if len(kept) > _MAX_KEPT:
        kept.clear()
    kept.update(more)


def _span(
    spec: JobSpec, since: datetime, anchor_at: datetime, days: Callable[[str], Days]
) -> ScheduleSpan:
    schedule = with_days(spec.schedule, days) if spec.schedule else None
    return ScheduleSpan(since, schedule, anchor_at, spec.date_offset)


def _job(row: Row, spec: JobSpec, usual: float | None, days: Callable[[str], Days]) -> KnownJob:
    is_unapproved = row.live_version is None and row.state is not JobState.DELETED
    return KnownJob(
        row.name,
        row.team_id,
        row.team,
        spec,
        _span(spec, row.changed_at or row.created_at, row.anchor_at, days),
        JobState.PENDING_APPROVAL if is_unapproved else row.state,
        row.mode,
        row.paused_until,
        row.next_slot_at,
        name_of(row.box_id) if row.box_id else None,
        usual=usual,
        results=row.results,
        last_result_number=row.last_result_number,
    )


def _earlier_spans(job_id: uuid.UUID, days: Callable[[str], Days]) -> list[ScheduleSpan]:
    its_version = (Version.job_id == Period.job_id) & (Version.number == Period.version)
    query = sa.select(Period.since, Period.anchor_at, Version).join(Version, its_version)
    newest = query.where(Period.job_id == job_id).order_by(Period.since.desc(), Period.id.desc())
    found = db.session.execute(newest.limit(50))
    return [_span(version.spec, since, anchor_at, days) for since, anchor_at, version in found]
