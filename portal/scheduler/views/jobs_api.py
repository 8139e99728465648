"""The API for jobs."""

import uuid
from datetime import datetime
from typing import Any, Self

import sqlalchemy as sa
from flask import Response
from pydantic import BaseModel, Field, RootModel, model_validator
from sqlalchemy.orm import joinedload

from portal.accounts import access
from portal.accounts.models import Right
from portal.clock import utcnow
from portal.db import get
from portal.errors import Invalid
from portal.fields import Address, Input, Moment, Slug
from portal.scheduler.actions import approval_decisions, bulk, editing, lifecycle
from portal.scheduler.jobs import approvals, job_search, owners, preview, references, versions
from portal.scheduler.jobs.body import JobBody
from portal.scheduler.jobs.job_access import own_job
from portal.scheduler.jobs.models import Job, JobState, Mode, Version
from portal.scheduler.jobs.spec import JobName
from portal.scheduler.runs.job_status import JobStatus, next_runs, status_of, statuses_of
from portal.tasks.models import Task
from portal.tasks.views.tasks import accepted
from portal.timetable.schedule import Schedule
from portal.web.access import actor, developers, operators, viewers
from portal.web.api import Output, api_blueprint, list_of, may_be_a_task
from portal.web.idempotency import idempotent
from portal.web.paging import Paging, paged

api = api_blueprint("jobs")


class JobSummary(BaseModel):
    """All that is shown of another team's job."""

    id: uuid.UUID
    name: str
    team: str
    schedule: Schedule | None
    state: JobState
    version: int
    next_runs: list[Moment]


class JobDetail(JobBody, JobSummary):
    owner: str = Field(description="The email address of the person who hears of its failures.")
    live_version: int | None
    paused_by: str | None
    pause_reason: str | None
    paused_until: Moment | None
    mode: Mode | None
    result: str | None = Field(description="Its last result, as conditions see it.")
    unmapped: str | None = Field(description="Why an imported job cannot be resumed yet.")


class AnyJob(RootModel[JobDetail | JobSummary]):
    pass


class DeletedJob(JobDetail):
    dependants: list[str] = Field(description="The jobs whose conditions name it.")
    approval_id: int | None = Field(description="Set, with 202, if the delete waits for approval.")


class RestoredJob(JobDetail):
    warnings: list[str] = Field(description="What it needs that has been deleted meanwhile.")


class NewJob(JobBody):
    team: Slug | None = None
    confirm: bool = False

    @model_validator(mode="before")
    @classmethod
    def _as_it_was_read(cls, body: Any) -> Any:
        """A job that was read from the API can be sent back whole."""
        if not isinstance(body, dict) or "id" not in body:
            return body
        read_only = RestoredJob.model_fields.keys() - cls.model_fields.keys()
        return {name: value for name, value in body.items() if name not in read_only}

    def job_body(self) -> JobBody:
        return JobBody.model_construct(
            **{name: getattr(self, name) for name in JobBody.model_fields}
        )


class _UncheckedBody(JobBody):
    @model_validator(mode="after")
    def _is_consistent(self) -> Self:
        """A change is checked once it is applied, and an unreadable version has no payload."""
        return self


class JobChange(_UncheckedBody, NewJob):
    name: JobName = ""
    version: int | None = Field(None, description="The version that this change was made from.")


class JobQuery(job_search.Filter, Paging):
    failing: bool = Field(False, description="Only jobs with a failure that no success has mended.")


def matching(asked: JobQuery) -> sa.Select[Job]:
    query = job_search.search(asked)
    return query.where(JobStatus.failed_run_id.is_not(None)) if asked.failing else query


class Revert(Input):
    version: int = Field(ge=1, le=2**31)
    confirm: bool = False


class Copy(Input):
    name: JobName
    team: Slug | None = None
    confirm: bool = False


class Several(Input):
    ids: list[uuid.UUID]


class PauseSeveral(Several, lifecycle.Pause):
    pass


class Approve(Input):
    version: int | None = Field(None, description="The version that you read; 409 if it is stale.")


class Reject(Approve, approval_decisions.Rejection):
    pass


class JobVersion(_UncheckedBody):
    version: int
    author: str
    created_at: Moment


class Count(BaseModel):
    count: int = Field(10, ge=1, le=500)


class NextRun(Output):
    at: Moment
    note: str | None


def annotated_next_runs(job: Job, now: datetime, count: int) -> list[preview.NextRun]:
    schedule = job.live and job.live.spec.schedule
    return (
        preview.annotated(schedule, next_runs(job, status_of(job), now, count)) if schedule else []
    )


def shown(job: Job, status: JobStatus | None = None) -> AnyJob:
    status = status or status_of(job)
    job_body = versions.readable(job)
    fields: dict[str, Any] = {
        "id": job.id,
        "team": job.team.name,
        "state": job.shown_state,
        "version": job.version,
        "next_runs": next_runs(job, status, utcnow(), 3),
    }
    if not access.acts_for(actor(), job.team_id, Right.READ):
        return AnyJob.model_construct(
            JobSummary(name=job.name, schedule=job_body.schedule, **fields)
        )
    for name in (
        "live_version",
        "paused_by",
        "pause_reason",
        "paused_until",
        "mode",
    ):
        fields[name] = getattr(job, name)
    return AnyJob.model_construct(
        JobDetail.model_construct(
            **dict(job_body),
            **fields,
            owner=job.owner.email,
            result=status.result,
            unmapped=job.not_ready,
        )
    )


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
    return RestoredJob.model_construct(**dict(shown(job).root), warnings=references.warnings(job))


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
