"""Applies one action to many jobs. A few are done at once, all or none, and more become a task."""

import uuid
from collections.abc import Sequence
from datetime import datetime
from typing import Any, Literal

import sqlalchemy as sa

from portal.accounts.models import User
from portal.clock import utcnow
from portal.db import db, get, transaction
from portal.errors import Invalid
from portal.fields import parse
from portal.scheduler.actions import approval_decisions, lifecycle
from portal.scheduler.jobs.approvals import Approval, Verdict
from portal.scheduler.jobs.models import Job, JobState, lock_jobs
from portal.tasks.models import MAX_INLINE_ITEMS, Task, submit
from portal.tasks.runner import Progress, describe_refusals
from portal.timetable.words import plural

TASK = "bulk"
# "approve" and "reject" decide on the versions that one import has proposed.
Verb = Literal["pause", "resume", "approve", "reject"]
MAX_JOBS = 50_000
# The words for the jobs that changed, and for those that did not need to.
_WORDS = {
    "pause": ("Paused", "paused already"),
    "resume": ("Resumed", "not paused"),
    "approve": ("Approved", "not waiting for approval"),
    "reject": ("Rejected", "not waiting for approval"),
}


def _apply(actor: User, job: Job, verb: Verb, fields: dict[str, Any], now: datetime) -> bool:
    """Returns whether anything changed."""
    if verb == "pause":
        # Someone else's pause keeps its reason and its end.
        given = {} if job.state is JobState.PAUSED else fields
        return lifecycle.pause(actor, job, parse(lifecycle.Pause, given), now)
    if verb == "resume":
        return lifecycle.resume(actor, job, now)
    asked = sa.select(Approval).filter_by(
        job_id=job.id, verdict=Verdict.PENDING, batch=fields["batch"]
    )
    pending = db.session.scalars(asked).all()
    for approval in pending:
        if verb == "approve":
            approval_decisions.approve(actor, approval, now)
        else:
            approval_decisions.reject(
                actor, approval, approval_decisions.Rejection(reason=fields["reason"]), now
            )
    return bool(pending)


def _outcome(verb: Verb, changed: int, unchanged: int) -> str:
    done, already = _WORDS[verb]
    text = f"{done} {plural(changed, 'job')}." if changed else "Nothing was changed."
    if unchanged:
        text += f" {plural(unchanged, 'job')} {'was' if unchanged == 1 else 'were'} {already}."
    return text


@transaction()
def start(
    actor: User, ids: Sequence[uuid.UUID], verb: Verb, fields: dict[str, Any], now: datetime
) -> Task | str:
    """Returns a summary if the jobs were few enough to do at once, and otherwise the task."""
    ids = list(dict.fromkeys(ids))
    if not 1 <= len(ids) <= MAX_JOBS:
        raise Invalid(f"Choose from 1 to {MAX_JOBS:,} jobs.")
    if len(ids) > MAX_INLINE_ITEMS:
        args = {"ids": list(map(str, ids)), "verb": verb, "fields": fields}
        title = f"{verb.capitalize()} {plural(len(ids), 'job')}"
        return submit(actor, TASK, title, args, now, total=len(ids), link="/jobs")
    lock_jobs(ids)
    changed = sum(_apply(actor, get(Job, job_id, "job"), verb, fields, now) for job_id in ids)
    return _outcome(verb, changed, len(ids) - changed)


def work(progress: Progress) -> str:
    task, args = progress.task, progress.task.args

    def one(job_id: uuid.UUID) -> None:
        if not _apply(task.owner, get(Job, job_id, "job"), args["verb"], args["fields"], utcnow()):
            task.unchanged += 1

    refused = progress.each([uuid.UUID(each) for each in args["ids"]], one)
    changed = len(args["ids"]) - len(refused) - task.unchanged
    return f"{_outcome(args['verb'], changed, task.unchanged)} {describe_refusals(refused)}".strip()
