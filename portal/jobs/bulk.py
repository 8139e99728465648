"""One action on many jobs: a few at once and all or none, or any number as a task."""

import uuid
from collections.abc import Sequence
from datetime import datetime
from typing import Any

import sqlalchemy as sa

from portal.accounts import access
from portal.accounts.models import User
from portal.clock import utcnow
from portal.db import db, get, transaction
from portal.errors import Invalid
from portal.fields import parse
from portal.jobs import decisions, lifecycle
from portal.jobs.approvals import Approval, Verdict
from portal.jobs.models import Job, JobState, lock_jobs
from portal.tasks.models import INLINE, Task, submit
from portal.tasks.working import Progress, summary
from portal.timetable.words import plural

TASK = "bulk"
MAX_JOBS = 50_000


def _apply(actor: User, job: Job, verb: str, fields: dict[str, Any], now: datetime) -> None:
    if verb == "pause":
        access.require_team(actor, job.team_id)
        if job.state is not JobState.PAUSED:  # someone else's pause keeps its reason and its end
            lifecycle.pause(actor, job, parse(lifecycle.Pause, fields), now)
    elif verb == "resume":
        lifecycle.resume(actor, job, now)
    else:
        asked = sa.select(Approval).filter_by(
            job_id=job.id, verdict=Verdict.PENDING, batch=fields["batch"]
        )
        for approval in db.session.scalars(asked).all():
            if verb == "approve":
                decisions.approve(actor, approval, now)
            else:
                decisions.reject(actor, approval, decisions.Rejection(reason=fields["reason"]), now)


@transaction()
def start(
    actor: User, ids: Sequence[uuid.UUID], verb: str, fields: dict[str, Any], now: datetime
) -> Task | None:
    """`verb` is pause or resume or, for the versions of one import, approve or reject."""
    ids = list(dict.fromkeys(ids))
    if not 1 <= len(ids) <= MAX_JOBS:
        raise Invalid(f"Choose from 1 to {MAX_JOBS:,} jobs.")
    if len(ids) > INLINE:
        args = {"ids": list(map(str, ids)), "verb": verb, "fields": fields}
        title = f"{verb.capitalize()} {plural(len(ids), 'job')}"
        return submit(actor, TASK, title, args, now, total=len(ids), link="/jobs")
    lock_jobs(ids)
    for job_id in ids:
        _apply(actor, get(Job, job_id, "job"), verb, fields, now)
    return None


def work(progress: Progress) -> str:
    args = progress.task.args
    refused = progress.each(
        [uuid.UUID(each) for each in args["ids"]],
        lambda job_id: _apply(
            progress.task.owner, get(Job, job_id, "job"), args["verb"], args["fields"], utcnow()
        ),
    )
    return f"Done for {plural(len(args['ids']) - len(refused), 'job')}. {summary(refused)}".strip()
