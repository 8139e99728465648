"""What follows an import: approving it, giving conditions a history, and resuming its jobs."""

import uuid
from collections.abc import Sequence
from datetime import datetime

import sqlalchemy as sa
from sqlalchemy.orm import aliased, joinedload

from portal.accounts.models import User
from portal.db import db, get, transaction
from portal.errors import Conflict
from portal.fields import parse
from portal.importers.models import ImportedJob
from portal.scheduler.actions import approval_decisions, bulk, operator_actions
from portal.scheduler.jobs.approvals import Approval, Verdict
from portal.scheduler.jobs.models import Dependency, Job, JobState, Version
from portal.scheduler.jobs.references import id_of
from portal.scheduler.runs.job_status import JobStatus
from portal.tasks.models import Task


def job_ids(task: Task) -> sa.Select[uuid.UUID]:
    return sa.select(ImportedJob.job_id).filter_by(task_id=task.id)


def waiting(task: Task) -> sa.Select[Approval]:
    asked = sa.select(Approval).filter_by(batch=task.id, verdict=Verdict.PENDING)
    return asked.where(~Approval.job.has(Job.state == JobState.DELETED))


def _cannot_run(team_id: int, held_back: set[uuid.UUID]) -> set[uuid.UUID]:
    """Returns the team's jobs that are not ready, and the boxes that would go wrong without them."""
    is_ready = Job.unmapped.is_(None) & Job.incomplete.is_(None) & Job.live_version.is_not(None)
    # A job that has never been live has no `box_id`.
    current = (Version.job_id == Job.id) & (Version.number == Job.version)
    query = sa.select(Job.id, is_ready, Version.body["in_box"].as_string()).join(Version, current)
    rows = db.session.execute(
        query.where(Job.team_id == team_id, Job.state != JobState.DELETED)
    ).all()
    box_of = {job_id: id_of(box) for job_id, _, box in rows if box}
    found: set[uuid.UUID] = set()
    for job_id in (job_id for job_id, is_ready, _ in rows if not is_ready or job_id in held_back):
        each: uuid.UUID | None = job_id
        while each and each not in found:
            found.add(each)
            each = box_of.get(each)
    return found


def resumable(task: Task) -> list[uuid.UUID]:
    """Dependants come first, since a job that is still paused would miss its upstream job's end."""
    paused = sa.select(Job.id).where(Job.id.in_(job_ids(task)), Job.state == JobState.PAUSED)
    paused = paused.where(Job.version == Job.live_version)
    follows = sa.exists().where(Dependency.job_id == Job.id, Dependency.follows)
    found = db.session.scalars(paused.order_by(Job.box_id.is_(None), ~follows)).all()
    held_back = set(map(uuid.UUID, task.args.get("held_back", ())))
    left_out = _cannot_run(task.args["team"], held_back) if found else set()
    return [job_id for job_id in found if job_id not in left_out]


@transaction()
def act(actor: User, task: Task, verb: bulk.Verb, reason: str, now: datetime) -> Task | str:
    """Resumes, approves or rejects its jobs. Returns a task if they are many, or else the outcome."""
    asked = (
        [] if verb == "resume" else db.session.scalars(waiting(task).order_by(Approval.id)).all()
    )
    ids = resumable(task) if verb == "resume" else [each.job_id for each in asked if each.job_id]
    if not (ids or asked):
        raise Conflict(f"This import has no job to {verb} just now.")
    rejection = (
        parse(approval_decisions.Rejection, {"reason": reason}) if verb == "reject" else None
    )
    for approval in asked:
        approval_decisions.require_open(
            actor, approval, Verdict.REJECTED if rejection else Verdict.APPROVED
        )
    for approval in (each for each in asked if not each.job_id):  # a global's first value
        if rejection:
            approval_decisions.reject(actor, approval, rejection, now)
        else:
            approval_decisions.approve(actor, approval, now)
    if not ids:
        return "Rejected." if rejection else "Approved."
    return bulk.start(actor, ids, verb, {"batch": task.id, "reason": reason}, now)


def without_history(task: Task) -> Sequence[Job]:
    """Returns the jobs that this import's conditions name, and that have no result for them yet."""
    waiter = aliased(Job)
    named = (
        sa.select(Dependency.upstream_id)
        .join(waiter, waiter.id == Dependency.job_id)
        .where(waiter.id.in_(job_ids(task)), Dependency.follows)
    )
    # A box's start resets its members, so for each other they need none.
    named = named.where(
        Dependency.upstream_id == Job.id,
        waiter.box_id.is_(None) | Job.box_id.is_distinct_from(waiter.box_id),
    )
    found = sa.select(Job).where(
        named.exists(), JobStatus.result.is_(None), Job.state != JobState.DELETED
    )
    return db.session.scalars(
        found.options(joinedload(Job.team)).order_by(Job.name_key).limit(500)
    ).all()


@transaction()
def mark_succeeded(actor: User, ids: Sequence[uuid.UUID], now: datetime) -> None:
    for job_id in sorted(set(ids)):
        given = operator_actions.Mark(state="succeeded")
        operator_actions.mark(actor, get(Job, job_id, "job"), given, now)
