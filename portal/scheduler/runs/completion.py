"""What follows from a run's end, however it came: for its job, and for the runs behind it."""

import uuid
from collections import defaultdict
from collections.abc import Collection
from datetime import datetime
from itertools import takewhile
from typing import Any

import sqlalchemy as sa

from portal.db import db, table
from portal.scheduler.jobs.models import Dependency, Job, JobState
from portal.scheduler.runs import signals
from portal.scheduler.runs.job_status import FailureStatus
from portal.scheduler.runs.models import (
    FAILURES,
    RunNotice,
    RunState,
    WaitsFor,
    correlation_of,
    in_a_backfill,
    is_in_a_backfill,
)
from portal.scheduler.runs.transitions import Transitions, runs

# From this many slots, a stretch that was skipped for one reason becomes one entry.
LONG_STRETCH = 10

jobs = table(Job)
Ended = tuple[Any, dict[str, Any]]


def _if_given(column: str) -> Any:
    return sa.func.coalesce(
        sa.bindparam(f"new_{column}", type_=jobs.c[column].type), jobs.c[column]
    )


_RAN = (
    jobs.update()
    .where(jobs.c.id == sa.bindparam("job"))
    .values(
        busy_until=_if_given("busy_until"), results=jobs.c.results + sa.bindparam("more_results")
    )
)
_HELD = runs.c.hold == WaitsFor.PREVIOUS_RUN
_JOBS = sa.select(
    jobs.c.id,
    jobs.c.chained,
    jobs.c.results,
    *(jobs.c[name] for name in FailureStatus._fields),
    sa.exists().where(runs.c.job_id == jobs.c.id, _HELD).label("has_queue"),
    sa.exists().where(Dependency.upstream_id == jobs.c.id).label("watched"),
).where(jobs.c.id.in_(sa.bindparam("ids", expanding=True)))


def apply(transitions: Transitions) -> None:
    """Write these changes, and all that follows from them."""
    transitions.write()
    if not transitions.ended:
        return
    by_job = defaultdict(list)
    for ended in transitions.ended:
        by_job[ended[0].job_id].append(ended)
    connection = db.session.connection()
    concerned = connection.execute(_JOBS, {"ids": list(by_job)}).all()
    notes = defaultdict(list)  # by the columns that they set, as one statement serves each kind
    for job in concerned:
        if note := _note(job, by_job[job.id]):
            notes[frozenset(note)].append(note)
    for batch in notes.values():
        connection.execute(_RAN, batch)
    notify_triage([run.id for run, values in transitions.ended if _is_news(run, values["state"])])
    release_next([job.id for job in concerned if job.has_queue], transitions.now)
    for job in concerned:
        _signal(job, by_job[job.id])
        if slots := [(run, values) for run, values in by_job[job.id] if run.slot]:
            run, values = slots[-1]
            if values["state"] in (RunState.SKIPPED, RunState.MISSED):
                _fold(job.id, run.slot)
            if job.chained:
                set_next_slot(job.id, max(values["finished_at"], run.slot))


def notify_triage(run_ids: Collection[int]) -> None:
    if run_ids:
        db.session.execute(table(RunNotice).insert(), [{"run_id": each} for each in run_ids])


def _has_result(ended: Ended) -> bool:
    return bool(ended[0].started_at) or ended[1]["state"] in (RunState.SUCCEEDED, RunState.FAILED)


def _is_news(run: Any, state: RunState) -> bool:
    settles_another = (
        run.replay_of or run.state is RunState.LOST or (run.requested_by and not run.attempts)
    )
    return state in FAILURES or state is RunState.MISSED or bool(settles_another)


def _note(job: Any, ended: list[Ended]) -> dict[str, Any] | None:
    """What these ends change in their job's row, if anything."""
    status = before = FailureStatus.of(job)
    note: dict[str, Any] = {"job": job.id, "new_busy_until": None, "more_results": 0}
    for run, values in ended:
        state, at = values["state"], values["finished_at"]
        status = status.after(run, state, at)
        if run.slot and run.started_at:
            note["new_busy_until"] = run.slot + (at - run.started_at)
        if run.releases and _has_result((run, values)):
            note["more_results"] += 1
            note |= {"result": state, "result_code": values.get("exit_code"), "result_at": at}
    return note | status._asdict() if status != before or any(map(_has_result, ended)) else None


def _signal(job: Any, ended: list[Ended]) -> None:
    count = job.results
    for run, values in ended:
        counts = run.releases and _has_result((run, values))
        count += counts
        if job.watched or run.box_run_id:
            signals.send(
                signals.SignalKind.RESULT if counts else signals.SignalKind.IDLE,
                job_id=job.id,
                result=values["state"],
                code=values.get("exit_code"),
                count=count,
                correlation=correlation_of(run),
            )


def release_next(job_ids: Collection[uuid.UUID], now: datetime) -> None:
    """Have a worker look at the first run in each job's queue."""
    transitions = Transitions(now)
    for job_id in job_ids:
        held = runs.select().where(runs.c.job_id == job_id, _HELD)
        first = held.order_by(runs.c.due_at, runs.c.id).limit(1)
        run = db.session.execute(first).first()
        if run and is_in_a_backfill(run):
            run = db.session.execute(first.where(~in_a_backfill(runs.c))).first() or run
        if run:
            transitions.set(run, hold=None, ready_at=now)
    transitions.write()


def set_next_slot(job_id: uuid.UUID, ended_at: datetime) -> None:
    """A fixed delay counts from the end of the last scheduled run."""
    job = db.session.get_one(Job, job_id, populate_existing=True)
    another = sa.exists().where(
        runs.c.job_id == job_id, runs.c.finished_at.is_(None), runs.c.slot.is_not(None)
    )
    schedule = job.live and job.live.spec.schedule
    if (
        schedule
        and job.chained
        and job.state is JobState.ACTIVE
        and not db.session.scalar(sa.select(another))
    ):
        job.anchor_at = ended_at
        job.next_slot_at = schedule.slots(ended_at).next(ended_at)


def _fold(job_id: uuid.UUID, slot: datetime) -> None:
    before = runs.select().where(runs.c.job_id == job_id, runs.c.slot <= slot)
    recent = db.session.execute(before.order_by(runs.c.slot.desc()).limit(5 * LONG_STRETCH)).all()
    alike = (recent[0].state, recent[0].reason)
    *later, first = stretch = list(takewhile(lambda run: (run.state, run.reason) == alike, recent))
    size = sum(run.slots for run in stretch)
    if later and size >= LONG_STRETCH:
        db.session.execute(runs.delete().where(runs.c.id.in_([run.id for run in later])))
        whole = {"slots": size, "last_slot": later[0].last_slot or later[0].slot}
        db.session.execute(runs.update().where(runs.c.id == first.id).values(whole))
