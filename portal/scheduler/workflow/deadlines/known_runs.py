"""Reads the runs that deadlines rest on: each job's recent runs, and a job's successes."""

import uuid
from collections import Counter
from collections.abc import Sequence
from datetime import datetime, timedelta
from functools import cache, partial
from typing import Any

import sqlalchemy as sa

from portal.db import db
from portal.scheduler.jobs.references import id_of
from portal.scheduler.runs import history, members
from portal.scheduler.runs.backfills import in_a_backfill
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
from portal.scheduler.workflow.deadlines.goals import Goal
from portal.scheduler.workflow.deadlines.state import (
    Items,
    KnownJob,
    KnownRun,
    State,
)
from portal.scheduler.workflow.evaluator.state import name_of

Row = Any  # a row of a query of jobs or of runs

RECENT = 4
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


def add_recent(known: dict[str, KnownJob], rows: dict[uuid.UUID, Row], now: datetime) -> None:
    """Gives the jobs that have these rows their `runs`, and their `current` result."""
    ids = list(rows)
    # Runs for older dates, or a stretch of skipped slots, may have come after those that matter.
    current = runs.c.id.in_([row.result_run_id for row in rows.values() if row.result])
    begun = runs.c.started_at.is_not(None) & runs.c.finished_at.is_(None)
    query = sa.union(
        _RUNS.where(history.latest(ids, RECENT, *COUNTS)),
        _RUNS.where(current, *COUNTS),
        _RUNS.where(runs.c.job_id.in_(ids), begun, *COUNTS),
    )
    found: list[Row] = sorted(db.session.execute(query), key=lambda row: row.id)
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


def _run(row: Row) -> KnownRun:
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
