"""The other side of an asynchronous call reports how it is getting on."""

from datetime import datetime
from typing import Annotated, Literal

import sqlalchemy as sa
from pydantic import Field

from portal.accounts.credentials import digest
from portal.db import db, transaction
from portal.errors import Conflict, NotFound
from portal.fields import AnyCase, Input, Line
from portal.jobs import secrets
from portal.jobs.models import Version, lock_jobs
from portal.runs.finishing import Outcome, finish
from portal.runs.masking import Masker
from portal.runs.models import Attempt, Run, State


class Report(Input):
    state: Annotated[Literal["running", "succeeded", "failed"], AnyCase] = "running"
    progress: float | None = Field(None, ge=0, le=100, description="Per cent.")
    message: Annotated[Line, Field(max_length=1000)] = ""


@transaction()
def report(key: str, given: Report, now: datetime) -> Run:
    """Any attempt's link speaks for the run, as a retry may have been taken for a duplicate."""
    run_id = db.session.scalar(sa.select(Attempt.run_id).filter_by(callback=digest(key)))
    if run_id is None:
        raise NotFound("There is no such callback.")
    lock_jobs(sa.select(Run.job_id).filter_by(id=run_id))
    run = db.session.get_one(Run, run_id)
    attempt = run.tries[-1]
    if attempt.state not in (State.RUNNING, State.LOST):
        if attempt.state is State(given.state):  # the same report, sent again
            return run
        raise Conflict(f"This attempt is over: {attempt.state.replace('_', ' ')}.")
    names = db.session.get_one(Version, (run.job_id, run.version)).spec.secret_names
    message = Masker(secrets.reveal(run.team_id, names).values()).text(given.message)
    if given.state == "running":
        percent = "" if given.progress is None else f"{given.progress:g}% "
        attempt.progress = f"{percent}{message}".strip()
    else:
        reason = message or f"The other side reported that it {given.state}."
        finish([Outcome(attempt.id, State(given.state), now, reason)], now)
        db.session.refresh(run)
    return run
