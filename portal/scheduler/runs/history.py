"""Looks up past runs and their attempts."""

import uuid
from collections import defaultdict
from collections.abc import Sequence
from datetime import datetime
from typing import NamedTuple

import sqlalchemy as sa
from sqlalchemy.orm import aliased, joinedload

from portal.accounts import access
from portal.accounts.models import Right, User
from portal.db import db, get, on_sqlite
from portal.errors import NotFound
from portal.scheduler.jobs.models import Job
from portal.scheduler.runs.models import Attempt, Run, RunState

STRIP = 10
# A usual duration is taken from the successes among this many runs, if there are enough.
RECENT, ENOUGH = 30, 3
# A run that stands for its whole job, and whose time has come.
IS_A_JOBS_OWN_RUN = (Run.state != RunState.SCHEDULED, Run.item.is_(None))
WITH_THEIR_JOBS = sa.select(Run).options(
    joinedload(Run.job).joinedload(Job.team), joinedload(Run.job).joinedload(Job.live)
)


class RecentRun(NamedTuple):
    id: int
    state: RunState


class UsualDuration(NamedTuple):
    seconds: float  # the median
    unusual_after: float
    runs: int


def own_run(user: User, run_id: int) -> Run:
    """The person may read it. An action on it checks for itself that they may do more."""
    run = get(Run, run_id, "run")
    access.require_team(user, run.team_id, Right.READ)
    return run


def attempt_of(run: Run, number: int | None) -> Attempt | None:
    """Returns the attempt with this number or, with no number, the last one."""
    if number is None:
        return run.attempt_rows[-1] if run.attempt_rows else None
    if not 1 <= number <= len(run.attempt_rows):
        raise NotFound(f"The run has no attempt {number}.")
    return run.attempt_rows[number - 1]


def is_not_just_planned(now: datetime) -> sa.ColumnElement[bool]:
    """A slot gets its run a few seconds early. Until it is due, pages show it as a next run."""
    return Run.slot.is_(None) | (Run.state != RunState.SCHEDULED) | (Run.due_at <= now)


def latest(
    job_ids: Sequence[uuid.UUID], count: int, *where: sa.ColumnElement[bool]
) -> sa.ColumnElement[bool]:
    """Picks each job's last few runs, reading only those."""
    recent = sa.select(Run.id).where(Run.job_id == Job.id, *where).correlate(Job)
    recent = recent.order_by(Run.due_at.desc(), Run.id.desc()).limit(count)
    if on_sqlite():  # SQLite has no LATERAL, but gives this query the same plan
        run = aliased(Run)
        return Run.id.in_(
            sa.select(run.id).join_from(Job, run, run.id.in_(recent)).where(Job.id.in_(job_ids))
        )
    each = recent.lateral()
    return Run.id.in_(
        sa.select(each.c.id).join_from(Job, each, sa.true()).where(Job.id.in_(job_ids))
    )


def usual_durations(job_ids: Sequence[uuid.UUID]) -> dict[uuid.UUID, UsualDuration]:
    """A job with too few successes is left out. A fan-out counts as a whole, not by its items."""
    taken = defaultdict(list)
    recent = sa.select(Run.job_id, Run.run_seconds, Run.state)
    for job_id, length, state in db.session.execute(
        recent.where(latest(job_ids, RECENT, Run.item.is_(None)), Run.run_seconds.is_not(None))
    ):
        if state is RunState.SUCCEEDED:
            taken[job_id].append(length or 0.0)
    found = {}
    for job_id, lengths in taken.items():
        if len(lengths) >= ENOUGH:
            middle, high = (sorted(lengths)[int(share * len(lengths))] for share in (0.5, 0.9))
            found[job_id] = UsualDuration(
                round(middle, 3), round(max(1.5 * high, high + 10), 3), len(lengths)
            )
    return found


def strips(job_ids: Sequence[uuid.UUID], now: datetime) -> dict[uuid.UUID, list[RecentRun]]:
    """Returns each job's last few runs, oldest first, for the strip that the job list shows."""
    found = defaultdict(list)
    recent = latest(job_ids, STRIP, Run.due_at <= now, *IS_A_JOBS_OWN_RUN)
    for run in db.session.execute(
        sa.select(Run.id, Run.job_id, Run.state).where(recent).order_by(Run.due_at, Run.id)
    ):
        found[run.job_id].append(RecentRun(run.id, run.state))
    return found
