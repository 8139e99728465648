"""Reads the jobs upstream of some deadlines, in a number of queries that their size does not set."""

import uuid
from collections import Counter
from collections.abc import Callable, Collection, Iterator, Sequence
from datetime import datetime, timedelta
from functools import cache, partial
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
from portal.scheduler.runs import history, members
from portal.scheduler.runs.admission import maintenance_windows
from portal.scheduler.runs.backfills import in_a_backfill
from portal.scheduler.runs.job_status import jobs
from portal.scheduler.runs.models import (
    FAILURES,
    ROTA,
    UNSUCCESSFUL,
    RunEvent,
    RunState,
    Trigger,
    WaitsFor,
    is_manual,
    runs,
)
from portal.scheduler.runs.resources import leftovers
from portal.scheduler.runs.run_date import RunDate
from portal.scheduler.runs.signals import SignalRow
from portal.scheduler.workflow.deadlines.goals import Goal
from portal.scheduler.workflow.deadlines.state import (
    Items,
    KnownJob,
    KnownRun,
    Maintenance,
    ScheduleSpan,
    State,
)
from portal.scheduler.workflow.evaluator.state import name_of
from portal.timetable.days import Days
from portal.timetable.schedule import Schedule

T = TypeVar("T")
Row = Any  # a row of one of the queries below

RECENT = 4
_CHUNK = 2000
# How long triage may take to start a repair job, or to replay the failed run after it.
_TRIAGE_TIME = timedelta(seconds=10)
# With no slot, a success is looked for among the runs that fell due this long before the period.
_LONGEST_RUN = timedelta(days=7)
_SUCCESSES_SEARCHED = 200

COUNTS = (runs.c.counts_for_dependants, runs.c.item.is_(None), ~in_a_backfill())
_RUNS = sa.select(
    *runs.c["id", "job_id", "state", "trigger", "due_at", "ready_at", "started_at", "finished_at"],
    *runs.c["business_date", "date_is_chosen", "future_until", "origin_slot", "along_from"],
    *runs.c["waits_for", "reason_code", "exit_code", "box_run_id", "attempts", "item_count"],
    *runs.c["requested_by", "forced", "condition_met", "last_slot"],
)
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
_NEEDS = (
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
    rows, needs = _graph(job_ids)
    days = cache(days_of)
    specs, usual = _specs_of(rows), _usual_of(rows, now)
    known = {name_of(key): _job(row, specs[key], usual[key], days) for key, row in rows.items()}
    for name, job in known.items():
        if job.box and job.state is not JobState.DELETED:
            known[job.box].members.append(name)
    for need in needs:
        known[name_of(need.job_id)].seen[need.name] = need.seen
        known[name_of(need.job_id)].has_news |= bool(need.has_signal)
    _add_runs(known, rows, now)
    variables = {need.name for need in needs if need.use is DependencyKind.VARIABLE}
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


def successes_for(goal: Goal, name: str, state: State) -> Sequence[KnownRun]:
    """Returns runs among which are the successes for this goal, if there are any."""
    recent = state.jobs[name].runs
    due = sorted(run.due_at for run in recent)
    if len(due) < RECENT or due[-RECENT] < goal.earliest.at:
        return recent
    return _successes(runs.c.job_id == id_of(name), *_after(goal))


def _after(goal: Goal) -> list[sa.ColumnElement[bool]]:
    if goal.due:
        return [runs.c.due_at >= goal.due.oldest.at]
    return [runs.c.due_at > goal.since.at - _LONGEST_RUN, runs.c.finished_at > goal.since.at]


def successes_since(job_id: uuid.UUID, result_number: int) -> list[KnownRun]:
    """The index of results finds these without reading any older run."""
    new = sa.select(runs.c.id).where(runs.c.job_id == job_id, runs.c.result_number > result_number)
    return _successes(runs.c.id.in_(new))


def _successes(*where: sa.ColumnElement[bool]) -> list[KnownRun]:
    # With no cast, SQLite would go by an index of states, and read every job's successes.
    has_succeeded = sa.cast(runs.c.state, sa.String) == RunState.SUCCEEDED.value
    found = _RUNS.where(has_succeeded, *COUNTS, *where)
    first = found.order_by(runs.c.due_at, runs.c.id).limit(_SUCCESSES_SEARCHED)
    return [_run(row) for row in db.session.execute(first)]


def _chunks(items: Collection[T]) -> Iterator[list[T]]:
    listed = list(items)
    for start in range(0, len(listed), _CHUNK):
        yield listed[start : start + _CHUNK]


def _graph(job_ids: Collection[uuid.UUID]) -> tuple[dict[uuid.UUID, Row], list[Row]]:
    """Returns these jobs, all that their conditions lead to, and the whole of each box met."""
    rows: dict[uuid.UUID, Row] = {}
    needs: list[Row] = []
    wanted = set(job_ids)
    while wanted:
        found = {row.id: row for ids in _chunks(wanted) for row in _around(ids)}
        new = found.keys() - rows.keys()
        rows |= found
        more = [
            need
            for ids in _chunks(new)
            for need in db.session.execute(_NEEDS.where(Dependency.job_id.in_(ids)))
        ]
        needs += more
        wanted = {id_of(need.name) for need in more if need.use is DependencyKind.JOB}
        wanted |= {rows[key].box_id for key in new if rows[key].box_id}
        wanted -= rows.keys()
    return rows, needs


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


def _run(row: Any) -> KnownRun:
    return KnownRun(
        row.id,
        row.state,
        RunDate.of(row)._replace(origin_slot=row.last_slot or row.origin_slot),
        row.due_at,
        row.ready_at,
        row.started_at,
        row.finished_at,
        row.waits_for,
        row.reason_code,
        row.exit_code,
        row.box_run_id,
        is_rerun=row.trigger is Trigger.REPLAY,
        is_manual=is_manual(row),
        is_forced=row.forced,
        condition_met=row.condition_met,
    )


def _add_runs(known: dict[str, KnownJob], rows: dict[uuid.UUID, Row], now: datetime) -> None:
    found: list[Row] = []
    for ids in _chunks(rows):
        # Runs for older dates, or a stretch of skipped slots, may have come after those that matter.
        current = runs.c.id.in_([rows[key].result_run_id for key in ids if rows[key].result])
        begun = runs.c.started_at.is_not(None) & runs.c.finished_at.is_(None)
        found += db.session.execute(
            sa.union(
                _RUNS.where(history.latest(ids, RECENT, *COUNTS)),
                _RUNS.where(current, *COUNTS),
                _RUNS.where(runs.c.job_id.in_(ids), begun, *COUNTS),
            )
        )
    found.sort(key=lambda row: row.id)
    running = [row for row in found if row.state is RunState.RUNNING]
    restarts = _restarts([row.id for row in running if row.attempts > 1 or row.item_count])
    items = _items([row for row in running if row.item_count])
    stuck = leftovers.waiting_for_a_person(
        [row.id for row in found if row.waits_for is WaitsFor.RESOURCE]
    )
    is_being_repaired = cache(partial(_is_being_repaired, now))
    for row in found:
        job, run = known[name_of(row.job_id)], _run(row)
        if row.id in stuck:
            run = run._replace(lacks_units=True)
        if row.id in restarts:
            run = run._replace(started_at=restarts[row.id], items=items.get(row.id))
        if row.state in FAILURES and job.spec.repair_job and row.requested_by != ROTA:
            may_repeat = row.state is not RunState.LOST or job.spec.safe_to_repeat
            is_repaired = may_repeat and is_being_repaired(job.spec.repair_job, row.finished_at)
            run = run._replace(is_being_repaired=is_repaired)
        job.runs.append(run)
        if rows[row.job_id].result and row.id == rows[row.job_id].result_run_id:
            job.current = run


def _restarts(run_ids: list[int]) -> dict[int, datetime]:
    """Returns when each run last began to run: as a retry, or as a fan-out that was reopened."""
    last = sa.select(RunEvent.run_id, sa.func.max(RunEvent.at)).group_by(RunEvent.run_id)
    last = last.where(RunEvent.run_id.in_(run_ids), RunEvent.state == RunState.RUNNING)
    return dict(db.session.execute(last).all()) if run_ids else {}


def _items(parents: list[Row]) -> dict[int, Items]:
    if not parents:
        return {}
    by = (runs.c.box_run_id, runs.c.state)
    ended = sa.select(*by, sa.func.count()).group_by(*by)
    ended = ended.where(runs.c.box_run_id.in_([row.id for row in parents]), members.IS_LATEST)
    counts = Counter({(key, state): count for key, state, count in db.session.execute(ended)})
    return {
        row.id: Items(
            row.item_count,
            counts[row.id, RunState.SUCCEEDED],
            sum(counts[row.id, state] for state in UNSUCCESSFUL),
        )
        for row in parents
    }


def _is_being_repaired(now: datetime, repair_job: str, failed_at: datetime) -> bool:
    if now - failed_at < _TRIAGE_TIME:
        return True
    just_succeeded = (runs.c.state == RunState.SUCCEEDED) & (
        runs.c.finished_at > now - _TRIAGE_TIME
    )
    repairs = sa.exists().where(
        history.latest([id_of(repair_job)], RECENT),
        runs.c.requested_by == ROTA,
        runs.c.finished_at.is_(None) | just_succeeded,
    )
    return bool(db.session.scalar(sa.select(repairs)))
