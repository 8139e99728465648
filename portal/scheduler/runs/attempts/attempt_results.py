"""Records the result of each attempt, and then either ends its run or schedules a retry."""

from collections.abc import Sequence
from dataclasses import replace
from datetime import datetime, timedelta
from functools import partial
from typing import Protocol

import sqlalchemy as sa

from portal.db import db, list_parameter, transaction
from portal.executor.attempt import AttemptResult, AttemptState
from portal.isolation import in_one_batch, isolated
from portal.scheduler.jobs.models import JobState
from portal.scheduler.runs import completion
from portal.scheduler.runs.admission import circuit_breakers
from portal.scheduler.runs.attempts import artifacts, retries
from portal.scheduler.runs.backfills import is_in_a_backfill
from portal.scheduler.runs.failed_steps import Step, record_failed_step
from portal.scheduler.runs.job_status import jobs
from portal.scheduler.runs.models import (
    ATTEMPT_MOVES,
    OPEN,
    Attempt,
    RunRow,
    RunState,
    attempts,
    runs,
    spec_of,
)
from portal.scheduler.runs.reasons import Reason, ReasonCode
from portal.scheduler.runs.transitions import RunUpdate, Transitions
from portal.timetable import words
from portal.timetable.slots import END_OF_TIME


class AttemptedRun(RunRow, Protocol):
    """A row of `QUERY`: a run, with one of its attempts."""

    attempt_id: int
    attempt_number: int
    attempt_state: AttemptState
    attempt_started_at: datetime
    attempt_finished_at: datetime | None
    job_state: JobState


QUERY = (
    sa.select(
        runs,
        attempts.c.id.label("attempt_id"),
        attempts.c.number.label("attempt_number"),
        Attempt.state.label("attempt_state"),
        attempts.c.started_at.label("attempt_started_at"),
        attempts.c.finished_at.label("attempt_finished_at"),
        jobs.c.state.label("job_state"),
    )
    .join_from(attempts, runs)
    .join(jobs)
    .where(attempts.c.id.in_(list_parameter("ids")))
)
# The job is named first, so it is locked first. PostgreSQL reads each of the locked rows again if
# it has had to wait for them, so one statement can both lock and read.
_LOCKING_QUERY = QUERY.order_by(jobs.c.id).with_for_update(
    of=[jobs.c.id, runs.c.id, attempts.c.id], key_share=True
)


def _lock_and_read(attempt_ids: list[int]) -> Sequence[AttemptedRun]:
    return db.session.connection().execute(_LOCKING_QUERY, {"ids": attempt_ids}).all()


def _can_take(run: AttemptedRun, result: AttemptResult) -> bool:
    return result.state in ATTEMPT_MOVES.get(run.attempt_state, ())


@transaction()
def record(results: Sequence[AttemptResult], now: datetime) -> None:
    """An attempt takes only its first outcome, or a true one after `lost`, so a repeat is safe."""
    if not results:
        return
    by_attempt = {result.attempt_id: result for result in results}
    transitions, taken, findings = Transitions(now), [], []
    jobs_to_wake = set()  # their other runs need not wait for a backfill's retry
    for run in _lock_and_read(list(by_attempt)):
        result = by_attempt[run.attempt_id]
        is_new = _can_take(run, result)
        # A failure counts against its host once. News that the host is up is welcome at any time.
        if result.host_is_up or (is_new and result.host_is_up is not None):
            circuit = circuit_breakers.circuit_of(spec_of(run), run.team_id, run.pool)
            findings += [(circuit, result.host_is_up)] if circuit else []
        if is_new:
            taken.append(result)
            _update_attempt(transitions, result)
            is_retried = _move_run(transitions, run, result)
            if is_retried and is_in_a_backfill(run):
                jobs_to_wake.add(run.job_id)
    artifacts.add(taken)
    completion.apply(transitions)
    completion.wake_next_queued(jobs_to_wake, now)
    circuit_breakers.record(findings, now)


def _update_attempt(transitions: Transitions, result: AttemptResult) -> None:
    values: dict[str, object]
    if result.state is AttemptState.AWAITING_CALLBACK:
        values = {"callback_due_at": result.callback_due_at or END_OF_TIME}
    else:
        values = {
            "shown_state": RunState(result.state),
            "reason": result.reason,
            "finished_at": result.at,
            "exit_code": result.exit_code,
        }
    transitions.writes.update(attempts, {"id": result.attempt_id}, values)


def _move_run(transitions: Transitions, run: AttemptedRun, result: AttemptResult) -> bool:
    """Returns whether the run is to be retried."""
    code = ReasonCode.COULD_NOT_START if result.could_not_start else ReasonCode.ATTEMPT_RESULT
    reason = Reason(code, result.reason) if result.reason else None
    if result.state is AttemptState.AWAITING_CALLBACK:
        transitions.move(run, RunState.RUNNING, reason)
        return False
    if run.attempt_number != run.attempts or run.state not in (*OPEN, RunState.LOST):
        return False  # a newer attempt, a callback or a person has decided the run already
    values = RunUpdate(exit_code=result.exit_code, run_seconds=_run_seconds(run, result.at))
    if result.outputs or run.outputs:  # only the last attempt's count
        values["outputs"] = result.outputs
    if (delay := _retry_delay(run, result)) is None:
        values["finished_at"] = result.at
        transitions.move(run, RunState(result.state), reason, **values)
        return False
    wait = f" after {words.duration(delay)}" if delay else ""
    reason = Reason(code, f"{result.reason} Attempt {run.attempt_number + 1} follows{wait}.")
    values["ready_at"] = result.at + timedelta(seconds=delay)
    transitions.move(run, RunState.WAITING, reason, **values)
    return True


def _retry_delay(run: AttemptedRun, result: AttemptResult) -> float | None:
    """A run that was cancelled, deleted or already given up for lost is not retried."""
    is_over = run.stop_reason or run.job_state is JobState.DELETED or run.state is RunState.LOST
    if is_over or result.state not in retries.MAY_BE_RETRIED:
        return None
    return retries.delay_before_retry(spec_of(run), result.state, run.attempt_number)


def _run_seconds(run: AttemptedRun, ended_at: datetime) -> float:
    """An attempt that was given up for lost has been counted up to that moment already."""
    more = ended_at - (run.attempt_finished_at or run.attempt_started_at)
    return max(0.0, (run.run_seconds or 0.0) + more.total_seconds())


def record_each(results: Sequence[AttemptResult], now: datetime) -> None:
    """As `record`, except that a result which cannot be recorded holds up no other."""
    if results:
        in_one_batch(results, lambda some: record(some, now), partial(quarantine, now=now))


def quarantine(result: AttemptResult, cause: str, now: datetime) -> None:
    """Keeps a result that could not be recorded, as a failed step, and marks its run as lost.

    A replay of the step then brings the true outcome, as a worker that had come back would.
    """
    text = "Rota failed to record how it ended. Replay its dead letter to try that again."
    lost = AttemptResult(result.attempt_id, AttemptState.LOST, now, text)
    for run in _lock_and_read([result.attempt_id]):  # none, if it has been removed for its age
        stored = replace(result, host_is_up=None)  # which will be old news by the replay
        record_failed_step(Step.RECORD_OUTCOME, cause, run.job_id, **vars(stored))
        if not _can_take(run, lost):
            continue
        transitions = Transitions(now)
        _update_attempt(transitions, lost)
        if run.state is RunState.RUNNING and run.attempt_number == run.attempts:
            reason = Reason(ReasonCode.INTERNAL_ERROR, text)
            transitions.move(run, RunState.LOST, reason, run_seconds=_run_seconds(run, now))
        # Completion may be the very thing that fails, so only enough is done for the job to go on.
        transitions.write()
        completion.wake_next_queued([run.job_id], now)
        if run.slot:
            with isolated():  # a replay of the step tries this again
                completion.set_next_slot(run.job_id, now)
