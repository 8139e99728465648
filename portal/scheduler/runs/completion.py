"""What follows from a run's end, however it came about.

The job's status is updated, triage and the job's dependants are told, the run's resources and the
job's next queued run are released, and a fixed delay gets its next slot. All of it commits with the
end itself.
"""

import uuid
from collections import defaultdict
from collections.abc import Collection, Sequence
from datetime import date, datetime
from itertools import takewhile
from typing import Protocol

import sqlalchemy as sa

from portal.db import db, list_parameter, table
from portal.scheduler.jobs.models import Dependency, Job, JobState
from portal.scheduler.runs import signals
from portal.scheduler.runs.backfills import in_a_backfill, is_in_a_backfill
from portal.scheduler.runs.failure_status import FailureStatus
from portal.scheduler.runs.job_status import jobs, status_of
from portal.scheduler.runs.models import (
    FAILURES,
    RunRow,
    RunState,
    WaitsFor,
    begun,
    correlation_of,
    has_a_result,
    has_begun,
    runs,
)
from portal.scheduler.runs.notices import RunNotice, SuccessWatch, notify_triage
from portal.scheduler.runs.reasons import ReasonCode
from portal.scheduler.runs.resources import release
from portal.scheduler.runs.run_date import Newest, RunDate
from portal.scheduler.runs.signals import Signal, SignalKind
from portal.scheduler.runs.transitions import Ending, Transitions
from portal.writes import Writes

# This many slots in a row that were skipped or missed for one reason are merged into one run.
LONG_STRETCH = 10


class _JobRow(Protocol):
    """A row of `_JOBS`."""

    id: uuid.UUID
    box_id: uuid.UUID | None
    chained: bool
    results: int
    last_result_number: int
    newest_date: date | None
    newest_due_at: datetime | None
    newest_running_date: date | None
    failed_run_id: int | None
    failed_due_at: datetime | None
    failed_date: date | None
    succeeded_at: datetime | None
    has_queue: bool
    has_dependants: bool
    is_watched: bool


_QUEUED = runs.c.waits_for == WaitsFor.PREVIOUS_RUN
_NEWEST_RUNNING_DATE = sa.select(sa.func.max(runs.c.business_date)).where(
    has_begun(begun.c.job_id == jobs.c.id),
    runs.c.counts_for_dependants,
    runs.c.future_until.is_(None),
)
_IS_WATCHED = sa.exists().where(
    sa.func.coalesce(SuccessWatch.team_id, jobs.c.team_id) == jobs.c.team_id,
    sa.func.coalesce(SuccessWatch.job_id, jobs.c.id) == jobs.c.id,
)
_JOBS = sa.select(
    *jobs.c["id", "box_id", "chained", "results", "last_result_number"],
    *jobs.c["newest_date", "newest_due_at"],
    *jobs.c[FailureStatus._fields],
    _NEWEST_RUNNING_DATE.label("newest_running_date"),
    sa.exists().where(runs.c.job_id == jobs.c.id, _QUEUED).label("has_queue"),
    sa.exists().where(Dependency.upstream_id == jobs.c.id).label("has_dependants"),
    _IS_WATCHED.label("is_watched"),
).where(jobs.c.id.in_(list_parameter("ids")))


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
    effects = _Effects()
    for job in concerned:
        effects.add(job, by_job[job.id])
    effects.write()
    release.after_runs_end(endings, now)
    wake_next_queued([job.id for job in concerned if job.has_queue], now)
    for job in concerned:
        if slots := [(each, each.run.slot) for each in by_job[job.id] if each.run.slot]:
            ending, slot = slots[-1]
            # The planner creates each outage's missed slots as one run, which is left as it is.
            # So is a run that was skipped on ice, if it is the result that dependants go on from.
            is_kept = ending.was_created_ended or (job.has_dependants and _is_a_result(ending))
            if ending.state in (RunState.SKIPPED, RunState.MISSED) and not is_kept:
                _merge_stretch(job.id, slot)
            if job.chained:
                set_next_slot(job.id, max(ending.at, slot))


def newest_of(job_id: uuid.UUID) -> Newest:
    job: _JobRow = db.session.execute(_JOBS, {"ids": [job_id]}).one()
    return Newest(job.newest_date, job.newest_due_at, job.newest_running_date)


def _is_a_result(ending: Ending) -> bool:
    started = ending.run.started_at is not None
    has_one = has_a_result(ending.state, started, ending.reason_code)
    return ending.run.counts_for_dependants and has_one


def _has_been_made_up_for(lost: RunRow) -> bool:
    """Whether a person has had a lost run's work redone, so its true outcome starts nothing."""
    is_manual_or_rerun = (
        runs.c.requested_by.is_not(None) | runs.c.forced | runs.c.replay_of.is_not(None)
    )
    later = sa.exists().where(
        runs.c.job_id == lost.job_id,
        runs.c.business_date == lost.business_date,
        runs.c.id > lost.id,
        runs.c.result_number > (lost.result_number or 0),
        is_manual_or_rerun,
    )
    return lost.item is None and bool(db.session.scalar(sa.select(later)))


def _leaves_failure_standing(ending: Ending, failures: FailureStatus) -> bool:
    """An outsider's run neither makes up for a failure of the team's own work, nor replaces it."""
    if not ending.run.from_outside or failures.failed_due_at is None:
        return False
    failed = sa.select(runs.c.from_outside).where(runs.c.id == failures.failed_run_id)
    return not db.session.scalar(failed)


def _needs_triage(job: _JobRow, ending: Ending) -> bool:
    """Whether the run went wrong, may settle a dead letter, or is a success that a rule awaits."""
    run = ending.run
    may_settle = (
        run.replay_of or run.state is RunState.LOST or ending.reason_code is ReasonCode.MARKED
    )
    is_awaited = job.is_watched and ending.state is RunState.SUCCEEDED and run.item is None
    return ending.state in (*FAILURES, RunState.MISSED) or bool(may_settle) or is_awaited


class _Effects:
    """Collects what these ends change, so that it is written together."""

    def __init__(self) -> None:
        self._writes = Writes()
        self._signals: list[Signal] = []
        self._for_triage: list[int] = []

    def add(self, job: _JobRow, endings: list[Ending]) -> None:
        failures = before = FailureStatus(*(getattr(job, name) for name in FailureStatus._fields))
        update: dict[str, object] = {}
        results, last_number = job.results, job.last_result_number
        newest, newest_due_at = job.newest_date, job.newest_due_at
        for ending in endings:
            run, state, at, exit_code, _ = ending
            if run.state is RunState.LOST and _has_been_made_up_for(run):
                self._signal(job, ending, 0, 0)
                # A success settles any dead letter that is left. A failure needs no new one.
                self._for_triage += [run.id] if state is RunState.SUCCEEDED else []
                continue
            if not _leaves_failure_standing(ending, failures):
                failures = failures.after(run, state, at, newest)
            if run.slot and run.started_at and not run.date_is_chosen:
                update["busy_until"] = run.slot + (at - run.started_at)
            if _needs_triage(job, ending):
                self._for_triage.append(run.id)
            count = number = 0
            if _is_a_result(ending):
                update["last_result_number"] = number = last_number = last_number + 1
                self._writes.update(runs, {"id": run.id}, {"result_number": number})
                its = RunDate.of(run)
                reached = Newest(newest, newest_due_at, job.newest_running_date)
                if its.becomes_current(run.due_at, reached, at):
                    count = results = results + 1
                    newest, newest_due_at = its.day, its.origin_slot or run.due_at
                    update.update(result=state, result_code=exit_code, result_at=at, results=count)
                    update.update(
                        result_run_id=run.id, newest_date=newest, newest_due_at=newest_due_at
                    )
            self._signal(job, ending, count, number)
        if update or failures != before:
            self._writes.update(jobs, {"id": job.id}, update | failures._asdict())

    def _signal(self, job: _JobRow, ending: Ending, count: int, number: int) -> None:
        run = ending.run
        # A run that was created already ended, with no result, changes nothing outside a box. If it
        # records a failure to evaluate a condition, a signal would only start that over again.
        matters_outside = job.has_dependants and (number or not ending.was_created_ended)
        if matters_outside or run.box_run_id:
            signal = Signal(
                SignalKind.RESULT if number else SignalKind.IDLE,
                job.id,
                run.id,
                run.box_run_id,
                result=ending.state,
                code=ending.exit_code,
                count=count,
                number=number,
                mends=run.state is RunState.LOST and run.box_run_id is not None,
                correlation=correlation_of(run),
                lane=signals.lane_of(job.id, job.box_id),
            )
            self._signals.append(signal)

    def write(self) -> None:
        self._writes.write()
        notify_triage(self._for_triage)
        signals.send(*self._signals)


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
