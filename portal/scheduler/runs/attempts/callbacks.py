"""A running payload reports how it is getting on; an asynchronous call's other side, how it ended."""

import hmac
import re
from datetime import datetime
from typing import Annotated, Literal

import sqlalchemy as sa
from pydantic import Field

from portal.accounts.credentials import digest
from portal.db import db, transaction
from portal.errors import Conflict, Forbidden, NotFound
from portal.executor.masking import Masker
from portal.executor.messages import AttemptResult
from portal.fields import AnyCase, Input, Line
from portal.scheduler.jobs import secrets
from portal.scheduler.jobs.models import Version, lock_jobs
from portal.scheduler.runs import completion
from portal.scheduler.runs.attempts.attempt_results import record
from portal.scheduler.runs.attempts.preparation import progress_key
from portal.scheduler.runs.models import Attempt, Run, RunState
from portal.scheduler.runs.transitions import Transitions


class Report(Input):
    state: Annotated[Literal["running", "succeeded", "failed"], AnyCase] = "running"
    progress: float | None = Field(None, ge=0, le=100, description="Per cent.")
    message: Annotated[Line, Field(max_length=1000)] = ""


def attempt_for(key: str) -> Attempt:
    signed = re.fullmatch(r"([0-9]{1,18})\.[0-9a-f]{32}", key)
    if signed and hmac.compare_digest(key, progress_key(int(signed[1]))):
        attempt = db.session.get(Attempt, int(signed[1]))
    else:
        attempt = db.session.scalar(sa.select(Attempt).filter_by(callback=digest(key)))
    if attempt is None:
        raise NotFound("There is no such callback.")
    return attempt


@transaction()
def report(key: str, given: Report, now: datetime) -> Run:
    attempt, state = attempt_for(key), RunState(given.state)
    lock_jobs(sa.select(Run.job_id).filter_by(id=attempt.run_id))
    db.session.expire_all()
    run = db.session.get_one(Run, attempt.run_id)
    if state is not RunState.RUNNING and not attempt.callback:
        raise Forbidden("A command reports only its progress. Its exit code is its outcome.")
    message = _masked(run, key, given.message)
    reason = message or f"The other side reported that it {state}."
    if state is RunState.SUCCEEDED and run.is_open:
        # The work is done, whichever attempt's request the other side acted on.
        attempt = run.tries[-1]
    if attempt.state in (RunState.RUNNING, RunState.LOST) and state is RunState.RUNNING:
        attempt.progress = (
            f"{'' if given.progress is None else f'{given.progress:g}% '}{message}".strip()
        )
    elif attempt.state in (RunState.RUNNING, RunState.LOST):
        record([AttemptResult(attempt.id, state, now, reason)], now)
    elif state is RunState.SUCCEEDED and run.is_open:
        transitions = Transitions(now)
        transitions.move(run, state, reason)
        completion.apply(transitions)
    elif state not in (attempt.state, run.state):  # or else it is the same report, sent again
        raise Conflict(f"This attempt is over: {attempt.state.replace('_', ' ')}.")
    db.session.refresh(run)
    return run


def _masked(run: Run, key: str, message: str) -> str:
    try:
        return message and masker_for(run, key).text(message)
    except Conflict as refusal:
        return f"Its message is not shown. {refusal.message}"


def masker_for(run: Run, key: str) -> Masker:
    """For whatever a payload says of itself."""
    names = db.session.get_one(Version, (run.job_id, run.version)).spec.secret_names
    values = secrets.unchanged_since(run.team_id, names, attempt_for(key).started_at)
    if len(values) < len(names):
        raise Conflict("A secret of this run has been changed or deleted, so it cannot be masked.")
    return Masker(values, [key])
