"""What follows from a run's end, however it came about.

The job's status is updated, triage and the job's dependants are told, the job's next queued run is
released, and a fixed delay gets its next slot. All of it commits with the end itself.
"""

import uuid
from collections import defaultdict
from collections.abc import Collection, Sequence
from datetime import datetime
from itertools import takewhile
from typing import Protocol

import sqlalchemy as sa

from portal.db import db, table
from portal.scheduler.jobs.models import Dependency, Job, JobState
from portal.scheduler.runs import signals
from portal.scheduler.runs.failure_status import FailureStatus
from portal.scheduler.runs.job_status import jobs, status_of
from portal.scheduler.runs.models import (
    FAILURES,
    RunNotice,
    RunRow,
    RunState,
    WaitsFor,
    correlation_of,
    in_a_backfill,
    is_in_a_backfill,
    runs,
)
from portal.scheduler.runs.signals import Signal, SignalKind
from portal.scheduler.runs.transitions import Ending, Transitions

# This many slots in a row that were skipped or missed for one reason are merged into one run.
LONG_STRETCH = 10


class _JobRow(Protocol):
    """A row of `_JOBS`."""

    id: uuid.UUID
    chained: bool
    results: int
    failed_run_id: int | None
    failed_due_at: datetime | None
    succeeded_at: datetime | None
    has_queue: bool
    has_dependants: bool


_QUEUED = runs.c.waits_for == WaitsFor.PREVIOUS_RUN
_JOBS = sa.select(
    jobs.c.id,
    jobs.c.chained,
    jobs.c.results,
    *(jobs.c[name] for name in FailureStatus._fields),
    sa.exists().where(runs.c.job_id == jobs.c.id, _QUEUED).label("has_queue"),
    sa.exists().where(Dependency.upstream_id == jobs.c.id).label("has_dependants"),
).where(jobs.c.id.in_(sa.bindparam("ids", expanding=True)))
_UPDATE_STATUS = jobs.update().where(jobs.c.id == sa.bindparam("job"))


def apply(transitions: Transitions) -> None:
    """Writes these transitions, and all that follows from the runs that they end."""
    transitions.write()
    after_runs_end(transitions.endings, transitions.now)


def after_runs_end(endings: Sequence[Ending], now: datetime) -> None:
    if not endings:
        return
    by_job = defaultdict(list)
    for ending in endings:
        by_job[ending.run.job_id].append(ending)
    connection = db.session.connection()
    concerned: Sequence[_JobRow] = connection.execute(_JOBS, {"ids": list(by_job)}).all()
    updates = defaultdict(list)  # one statement serves all those that set the same columns
    for job in concerned:
        if update := _status_update(job, by_job[job.id]):
            updates[frozenset(update)].append(update | {"job": job.id})
    for batch in updates.values():
        connection.execute(_UPDATE_STATUS, batch)
    notify_triage([ending.run.id for ending in endings if _needs_triage(ending)])
    wake_next_queued([job.id for job in concerned if job.has_queue], now)
    for job in concerned:
        _signal_dependants(job, by_job[job.id])
        if slots := [(each, each.run.slot) for each in by_job[job.id] if each.run.slot]:
            ending, slot = slots[-1]
            # The planner creates each outage's missed slots as one run, which is left as it is.
            if ending.state in (RunState.SKIPPED, RunState.MISSED) and not ending.was_created_ended:
                _merge_stretch(job.id, slot)
            if job.chained:
                set_next_slot(job.id, max(ending.at, slot))


def notify_triage(run_ids: Collection[int]) -> None:
    if run_ids:
        db.session.execute(table(RunNotice).insert(), [{"run_id": each} for each in run_ids])


def _counts_for_dependants(ending: Ending) -> bool:
    has_result = ending.run.started_at or ending.state in (RunState.SUCCEEDED, RunState.FAILED)
    return ending.run.counts_for_dependants and bool(has_result)


def _needs_triage(ending: Ending) -> bool:
    """It does if it went wrong, or if it may settle the dead letter of a run that did."""
    run = ending.run
    is_marked = run.requested_by and not run.attempts
    may_settle = run.replay_of or run.state is RunState.LOST or is_marked
    return ending.state in FAILURES or ending.state is RunState.MISSED or bool(may_settle)


def _status_update(job: _JobRow, endings: list[Ending]) -> dict[str, object]:
    """Returns the columns of the job's status that these ends change."""
    status = before = FailureStatus(job.failed_run_id, job.failed_due_at, job.succeeded_at)
    update: dict[str, object] = {}
    results = job.results
    for ending in endings:
        run, state, at, exit_code = ending
        status = status.after(run, state, at)
        if run.slot and run.started_at:
            update["busy_until"] = run.slot + (at - run.started_at)
        if _counts_for_dependants(ending):
            results += 1
            update.update(results=results, result=state, result_code=exit_code, result_at=at)
    return update | status._asdict() if update or status != before else {}


def _signal_dependants(job: _JobRow, endings: list[Ending]) -> None:
    results = job.results
    for ending in endings:
        run, counts = ending.run, _counts_for_dependants(ending)
        results += counts
        # A run that was created already ended changes nothing that a condition can see. If it
        # records a failure to evaluate one, a signal would only start that failure over again.
        if (job.has_dependants or run.box_run_id) and not ending.was_created_ended:
            signal = Signal(
                kind=SignalKind.RESULT if counts else SignalKind.IDLE,
                job_id=job.id,
                result=ending.state,
                code=ending.exit_code,
                count=results,
                correlation=correlation_of(run),
            )
            signals.send(signal)


def wake_next_queued(job_ids: Collection[uuid.UUID], now: datetime) -> None:
    """Makes the first run in each job's queue ready, so that a worker considers it again."""
    transitions = Transitions(now)
    for job_id in job_ids:
        queue = runs.select().where(runs.c.job_id == job_id, _QUEUED)
        first = queue.order_by(runs.c.due_at, runs.c.id).limit(1)
        # Two queries, as an order that put backfills last could not use the index.
        run: RunRow | None = db.session.execute(first).first()
        if run and is_in_a_backfill(run):
            run = db.session.execute(first.where(~in_a_backfill())).first() or run
        if run:
            transitions.set(run, waits_for=None, ready_at=now)
    transitions.write()


def set_next_slot(job_id: uuid.UUID, ended_at: datetime) -> None:
    """A fixed delay counts from the end of the last scheduled run."""
    job = db.session.get_one(Job, job_id, populate_existing=True)
    status, schedule = status_of(job), job.live and job.live.spec.schedule
    if not (schedule and status.chained and job.state is JobState.ACTIVE):
        return
    open_slot = (runs.c.job_id == job_id) & runs.c.finished_at.is_(None) & runs.c.slot.is_not(None)
    if not db.session.scalar(sa.select(sa.exists().where(open_slot))):
        status.anchor_at = ended_at
        status.next_slot_at = schedule.slots(ended_at).next(ended_at)


def _merge_stretch(job_id: uuid.UUID, slot: datetime) -> None:
    """Merges the run of this slot with those just before it that ended for the very same reason."""
    before = runs.select().where(runs.c.job_id == job_id, runs.c.slot <= slot)
    newest_first = before.order_by(runs.c.slot.desc()).limit(5 * LONG_STRETCH)
    recent: Sequence[RunRow] = db.session.execute(newest_first).all()
    alike = (recent[0].state, recent[0].reason)
    reruns = sa.select(runs.c.replay_of).where(
        runs.c.job_id == job_id, runs.c.due_at.between(recent[-1].due_at, slot)
    )
    kept = set(db.session.scalars(reruns))  # a run that has been rerun keeps its own row
    *later, first = stretch = [
        recent[0],
        *takewhile(lambda run: (run.state, run.reason) == alike and run.id not in kept, recent[1:]),
    ]
    size = sum(run.slots for run in stretch)
    if later and size >= LONG_STRETCH:
        merged = [run.id for run in later]
        db.session.execute(runs.delete().where(runs.c.id.in_(merged)))
        last = later[0]
        whole = runs.update().where(runs.c.id == first.id)
        db.session.execute(
            whole.values(
                slots=size, last_slot=last.last_slot or last.slot, finished_at=last.finished_at
            )
        )
        # A missed slot must still raise its alert, though its own row has gone.
        notices = table(RunNotice)
        db.session.execute(
            notices.update().where(notices.c.run_id.in_(merged)).values(run_id=first.id)
        )
