"""The API's calls for jobs. Their models are in `job_schemas.py`."""

import uuid
from typing import Any

import sqlalchemy as sa
from flask import Response
from sqlalchemy.orm import joinedload

from portal.accounts import access
from portal.accounts.models import Right
from portal.clock import utcnow
from portal.db import get
from portal.errors import Invalid
from portal.fields import Address
from portal.scheduler.actions import approval_decisions, bulk, editing, lifecycle
from portal.scheduler.jobs import approvals, owners, references, resources, versions
from portal.scheduler.jobs.body import JobBody
from portal.scheduler.jobs.job_access import own_job
from portal.scheduler.jobs.models import Job, Version
from portal.scheduler.runs.job_status import statuses_of
from portal.scheduler.views.job_schemas import (
    AnyJob,
    Approve,
    Copy,
    Count,
    DeletedJob,
    JobChange,
    JobQuery,
    JobVersion,
    NewJob,
    NextRun,
    PauseSeveral,
    Reject,
    RestoredJob,
    Revert,
    Several,
    annotated_next_runs,
    matching,
    shown,
)
from portal.tasks.models import Task
from portal.tasks.views.tasks import accepted
from portal.web.access import actor, developers, operators, viewers
from portal.web.api import api_blueprint, list_of, may_be_a_task
from portal.web.idempotency import idempotent
from portal.web.paging import Paging, paged

api = api_blueprint("jobs")


@api.post("/jobs")
@developers
@api.input(NewJob, arg_name="body")
@idempotent
@api.output(AnyJob, 201)
def create_job(body: NewJob) -> AnyJob:
    team = access.chosen_team(actor(), body.team)
    return shown(editing.create(actor(), team, body.job_body(), utcnow(), body.confirm))


@api.get("/jobs")
@viewers
@api.input(JobQuery, location="query", arg_name="asked")
@api.output(list_of(AnyJob))
def list_jobs(asked: JobQuery) -> dict[str, Any]:
    found = paged(matching(asked), asked, Job.created_at, Job.id)
    statuses = statuses_of(job.id for job in found.rows)
    return found.json(lambda job: shown(job, statuses[job.id]))


@api.get("/jobs/<uuid:job_id>")
@viewers
@api.output(AnyJob)
def read_job(job_id: uuid.UUID) -> AnyJob:
    return shown(get(Job, job_id, "job"))


@api.patch("/jobs/<uuid:job_id>")
@developers
@api.input(JobChange, arg_name="body")
@api.output(AnyJob)
def edit_job(job_id: uuid.UUID, body: JobChange) -> AnyJob:
    job = own_job(actor(), job_id)
    if body.team not in (None, job.team.name):
        raise Invalid("A job stays in its team. Copy it to the other one instead.", "team")
    changes = body.model_dump(include=body.model_fields_set & JobBody.model_fields.keys())
    editing.edit(actor(), job, changes, utcnow(), based_on=body.version, confirm=body.confirm)
    return shown(job)


@api.delete("/jobs/<uuid:job_id>")
@developers
@api.output(DeletedJob)
@api.also(202, "It waits for a second person's approval", DeletedJob)
def delete_job(job_id: uuid.UUID) -> tuple[DeletedJob, int]:
    job = own_job(actor(), job_id)
    approval = lifecycle.delete(actor(), job, utcnow())
    dependants = [each.full_name for each in references.dependants(job)]
    more: dict[str, Any] = {"dependants": dependants, "approval_id": approval and approval.id}
    return DeletedJob.model_construct(**dict(shown(job).root), **more), 202 if approval else 200


@api.post("/jobs/<uuid:job_id>/restore")
@developers
@api.input(lifecycle.Undelete, arg_name="body")
@api.output(RestoredJob)
def restore_job(job_id: uuid.UUID, body: lifecycle.Undelete) -> RestoredJob:
    job = own_job(actor(), job_id)
    lifecycle.undelete(actor(), job, body, utcnow())
    warnings = [*references.warnings(job), *resources.shortages(job)]
    return RestoredJob.model_construct(**dict(shown(job).root), warnings=warnings)


@api.put("/jobs/<uuid:job_id>/owner")
@developers
@api.input(Address, arg_name="body")
@api.output(AnyJob)
def change_owner(job_id: uuid.UUID, body: Address) -> AnyJob:
    job = own_job(actor(), job_id)
    owners.change(actor(), job, body, utcnow())
    return shown(job)


@api.post("/jobs/<uuid:job_id>/pause")
@operators
@api.input(lifecycle.Pause, arg_name="body")
@api.output(AnyJob)
def pause_job(job_id: uuid.UUID, body: lifecycle.Pause) -> AnyJob:
    job = own_job(actor(), job_id, Right.OPERATE)
    lifecycle.pause(actor(), job, body, utcnow())
    return shown(job)


@api.post("/jobs/<uuid:job_id>/resume")
@operators
@api.output(AnyJob)
def resume_job(job_id: uuid.UUID) -> AnyJob:
    job = own_job(actor(), job_id, Right.OPERATE)
    lifecycle.resume(actor(), job, utcnow())
    return shown(job)


@api.post("/jobs/pause")
@operators
@api.input(PauseSeveral, arg_name="body")
@api.output(Several)
@may_be_a_task
def pause_jobs(body: PauseSeveral) -> Several | Response:
    task = bulk.start(
        actor(), body.ids, "pause", body.model_dump(mode="json", exclude={"ids"}), utcnow()
    )
    return accepted(task) if isinstance(task, Task) else Several(ids=body.ids)


@api.post("/jobs/resume")
@operators
@api.input(Several, arg_name="body")
@api.output(Several)
@may_be_a_task
def resume_jobs(body: Several) -> Several | Response:
    task = bulk.start(actor(), body.ids, "resume", {}, utcnow())
    return accepted(task) if isinstance(task, Task) else body


@api.post("/jobs/<uuid:job_id>/copy")
@developers
@api.input(Copy, arg_name="body")
@idempotent
@api.output(AnyJob, 201)
def copy_job(job_id: uuid.UUID, body: Copy) -> AnyJob:
    job = own_job(actor(), job_id)
    team = access.chosen_team(actor(), body.team or job.team.name)
    job_body = versions.readable(job).model_copy(update={"name": body.name})
    return shown(editing.create(actor(), team, job_body, utcnow(), body.confirm))


@api.post("/jobs/<uuid:job_id>/revert")
@developers
@api.input(Revert, arg_name="body")
@api.output(AnyJob)
def revert_job(job_id: uuid.UUID, body: Revert) -> AnyJob:
    job = own_job(actor(), job_id)
    editing.revert(actor(), job, body.version, utcnow(), body.confirm)
    return shown(job)


@api.post("/jobs/<uuid:job_id>/approve")
@developers
@api.input(Approve, arg_name="body")
@api.output(AnyJob)
def approve_job(job_id: uuid.UUID, body: Approve) -> AnyJob:
    job = own_job(actor(), job_id)
    approval_decisions.approve(actor(), approvals.waiting_change(job, body.version), utcnow())
    return shown(job)


@api.post("/jobs/<uuid:job_id>/reject")
@developers
@api.input(Reject, arg_name="body")
@api.output(AnyJob)
def reject_job(job_id: uuid.UUID, body: Reject) -> AnyJob:
    job = own_job(actor(), job_id)
    approval_decisions.reject(actor(), approvals.waiting_change(job, body.version), body, utcnow())
    return shown(job)


@api.get("/jobs/<uuid:job_id>/versions")
@viewers
@api.input(Paging, location="query", arg_name="paging")
@api.output(list_of(JobVersion))
def list_versions(job_id: uuid.UUID, paging: Paging) -> dict[str, Any]:
    job = own_job(actor(), job_id, Right.READ)
    query = sa.select(Version).filter_by(job_id=job.id)
    return paged(query.options(joinedload(Version.author)), paging, Version.number).json(
        lambda row: JobVersion.model_construct(
            **dict(versions.readable(job, row)),
            version=row.number,
            author=row.author.email,
            created_at=row.created_at,
        )
    )


@api.get("/jobs/<uuid:job_id>/next")
@viewers
@api.input(Count, location="query", arg_name="asked")
@api.output(list_of(NextRun))
def list_next_runs(job_id: uuid.UUID, asked: Count) -> dict[str, Any]:
    return {"items": annotated_next_runs(get(Job, job_id, "job"), utcnow(), asked.count)}
