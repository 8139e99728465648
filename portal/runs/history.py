"""Reading runs back."""

import uuid
from collections import defaultdict
from collections.abc import Sequence
from datetime import datetime

import sqlalchemy as sa

from portal.accounts import access
from portal.accounts.models import User
from portal.db import db, get
from portal.errors import NotFound
from portal.runs.models import Attempt, Run, State

STRIP = 10


def own_run(user: User, run_id: int) -> Run:
    run = get(Run, run_id, "run")
    access.require_team(user, run.team_id)
    return run


def attempt_of(run: Run, number: int | None) -> Attempt | None:
    """The last one, unless a number is given."""
    if number is None:
        return run.tries[-1] if run.tries else None
    if not 1 <= number <= len(run.tries):
        raise NotFound(f"The run has no attempt {number}.")
    return run.tries[number - 1]


def strips(job_ids: Sequence[uuid.UUID], now: datetime) -> dict[uuid.UUID, list[Run]]:
    """Each job's last few runs, oldest first, in one statement that reads only those."""
    found: dict[uuid.UUID, list[Run]] = defaultdict(list)
    recent = sa.select(Run.id).where(Run.due_at <= now, Run.state != State.SCHEDULED)
    recent = recent.order_by(Run.due_at.desc(), Run.id.desc()).limit(STRIP)
    ids = [sa.select(recent.where(Run.job_id == job_id).subquery()) for job_id in job_ids]
    if ids:
        query = sa.select(Run).where(Run.id.in_(sa.union_all(*ids))).order_by(Run.due_at, Run.id)
        for run in db.session.scalars(query):
            found[run.job_id].append(run)
    return found
