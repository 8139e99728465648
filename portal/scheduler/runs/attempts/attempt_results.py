"""Records how attempts ended, and decides between a retry and the run's end."""

from collections.abc import Sequence
from dataclasses import asdict, replace
from datetime import datetime, timedelta
from functools import partial
from typing import Any

import sqlalchemy as sa

from portal.db import db, table, transaction
from portal.executor.messages import AttemptResult
from portal.isolation import in_one_batch, isolated
from portal.runtime import breakers
from portal.scheduler.jobs.models import Job, lock_jobs
from portal.scheduler.runs import completion
from portal.scheduler.runs.attempts.retries import delay_before_retry
from portal.scheduler.runs.failed_steps import Step, record_failed_step
from portal.scheduler.runs.models import OPEN, Attempt, RunState, is_in_a_backfill
from portal.scheduler.runs.transitions import Transitions, runs
from portal.timetable import words

attempts, jobs = table(Attempt), table(Job)

_ENDING = (
    sa.select(
        runs,
        attempts.c.id.label("attempt_id"),
        attempts.c.number,
        attempts.c.state.label("attempt_state"),
        attempts.c.started_at.label("attempt_started_at"),
        attempts.c.finished_at.label("attempt_finished_at"),
        jobs.c.state.label("job_state"),
    )
    .join_from(attempts, runs)
    .join(jobs)
    .where(attempts.c.id.in_(sa.bindparam("ids", expanding=True)))
)
_END_ATTEMPT = attempts.update().where(attempts.c.id == sa.bindparam("attempt"))


def record_each(outcomes: Sequence[AttemptResult], now: datetime) -> None:
    """As `finish`, for loops: an outcome that cannot be recorded holds up no other."""
    if outcomes:
        in_one_batch(outcomes, lambda some: record(some, now), partial(set_aside, now=now))


def set_aside(outcome: AttemptResult, cause: str, now: datetime) -> None:
    """The run is lost for now. A replay of the step brings its true outcome, as a worker would."""
    lock_jobs(sa.select(runs.c.job_id).join(attempts).where(attempts.c.id == outcome.attempt_id))
    run = db.session.execute(_ENDING, {"ids": [outcome.attempt_id]}).first()
    if run is None:
        return  # it has been removed for its age
    record_failed_step(
        Step.RECORD_OUTCOME, cause, run.job_id, **asdict(replace(outcome, circuit=None))
    )
    if run.attempt_state is RunState.RUNNING:
        reason = "Rota failed to record how it ended. Replay its dead letter to try that again."
        ended = {"state": RunState.LOST, "reason": reason, "finished_at": now}
        db.session.execute(attempts.update().where(attempts.c.id == run.attempt_id).values(ended))
        # Little follows from this end, as that may be the very thing that fails. But the job goes on.
        transitions = Transitions(now)
        if run.state is RunState.RUNNING and run.number == run.attempts:
            transitions.move(run, RunState.LOST, reason, run_seconds=_run_seconds(run, now))
        transitions.write()
        completion.release_next([run.job_id], now)
        if run.slot:
            with isolated():  # a replay of the step tries this again
                completion.set_next_slot(run.job_id, now)


@transaction()
def record(outcomes: Sequence[AttemptResult], now: datetime) -> None:
    """Safe to repeat: an attempt takes only its first outcome, or a true one after `lost`."""
    if not outcomes:
        return
    by_attempt = {outcome.attempt_id: outcome for outcome in outcomes}
    lock_jobs(sa.select(runs.c.job_id).join(attempts).where(attempts.c.id.in_(by_attempt)))
    connection, transitions, ended = db.session.connection(), Transitions(now), []
    resting = set()  # jobs whose other runs need not wait for a backfill's retry
    for run in connection.execute(_ENDING, {"ids": list(by_attempt)}).all():
        outcome = by_attempt[run.attempt_id]
        returned = run.attempt_state is RunState.LOST and outcome.state is not RunState.LOST
        if run.attempt_state is not RunState.RUNNING and not returned:
            continue
        if outcome.state is RunState.RUNNING:
            if not returned:
                connection.execute(
                    _END_ATTEMPT, {"attempt": run.attempt_id, "answer_by": outcome.at}
                )
                transitions.move(run, RunState.RUNNING, outcome.reason)
            continue
        result: dict[str, Any] = {"finished_at": outcome.at, "exit_code": outcome.exit_code}
        ended.append(
            {"attempt": run.attempt_id, "state": outcome.state, "reason": outcome.reason, **result}
        )
        if run.number != run.attempts or run.state not in (*OPEN, RunState.LOST):
            continue  # a newer attempt, a callback or a person has the last word
        result["run_seconds"] = _run_seconds(run, outcome.at)
        if (delay := delay_before_retry(run, outcome)) is None:
            transitions.move(run, outcome.state, outcome.reason, **result)
        else:
            wait = f" after {words.duration(delay)}" if delay else ""
            reason = f"{outcome.reason} Attempt {run.number + 1} follows{wait}."
            ready_at = outcome.at + timedelta(seconds=delay)
            result["finished_at"] = None
            if is_in_a_backfill(run):
                resting.add(run.job_id)
            transitions.move(run, RunState.WAITING, reason, ready_at=ready_at, **result)
    if ended:
        connection.execute(_END_ATTEMPT, ended)
    completion.apply(transitions)
    completion.release_next(resting, now)
    found = [outcome.circuit for outcome in outcomes if outcome.circuit]
    for circuit, is_up in sorted(found, key=lambda each: each[0]):  # always locked in one order
        if is_up:
            breakers.worked(circuit)
        else:
            breakers.failed(circuit, now)


def _run_seconds(run: Any, ended_at: datetime) -> float:
    """An attempt that was given up for lost has been counted up to that moment already."""
    more: timedelta = ended_at - (run.attempt_finished_at or run.attempt_started_at)
    return max(0.0, (run.run_seconds or 0.0) + more.total_seconds())
