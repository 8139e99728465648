"""Ends the attempts that no worker will report on: lost ones, and callbacks that never came."""

from collections.abc import Callable
from datetime import datetime

import sqlalchemy as sa

from portal.db import db
from portal.executor.attempt import AttemptResult, AttemptState
from portal.scheduler.runs.attempts.attempt_results import record_each
from portal.scheduler.runs.models import Attempt, Run, open_attempts_in

WORKER_SILENT = "The worker {} stopped answering, so the outcome is unknown."
_NO_CALLBACK = "No outcome was reported within the time limit."

_ON_WORKERS = sa.select(Attempt.id, Attempt.worker).where(open_attempts_in(AttemptState.RUNNING))
HAS_WORK = sa.exists().where(Attempt.finished_at.is_(None))


def declare_lost(
    silent: Callable[[set[str]], set[str]], now: datetime, reason: str = WORKER_SILENT
) -> None:
    """`silent` is given some workers' ids, and returns those whose leases have ended."""
    running = db.session.execute(_ON_WORKERS).all()
    dead = silent({worker for _, worker in running})
    lost = [
        AttemptResult(attempt_id, AttemptState.LOST, now, reason.format(worker))
        for attempt_id, worker in running
        if worker in dead
    ]
    record_each(lost, now)


def end_unanswered(now: datetime) -> None:
    """An attempt that awaits its callback has no worker to time it out or to cancel it."""
    query = sa.select(Attempt.id, Run.stop_reason).join_from(Attempt, Run)
    query = query.where(
        open_attempts_in(AttemptState.AWAITING_CALLBACK),
        (Attempt.callback_due_at <= now) | Run.stop_reason.is_not(None),
    )
    results = [
        AttemptResult(attempt_id, AttemptState.CANCELLED, now, stop_reason)
        if stop_reason
        else AttemptResult(attempt_id, AttemptState.TIMED_OUT, now, _NO_CALLBACK)
        for attempt_id, stop_reason in db.session.execute(query)
    ]
    record_each(results, now)
