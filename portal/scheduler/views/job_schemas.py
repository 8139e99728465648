"""The models of what the API for jobs takes and returns. The job pages use some of them too."""

import uuid
from datetime import datetime
from typing import Any, Self

import sqlalchemy as sa
from pydantic import BaseModel, Field, RootModel, model_validator

from portal.accounts import access
from portal.accounts.models import Right
from portal.clock import utcnow
from portal.fields import Input, Moment, Slug
from portal.scheduler.actions import approval_decisions, lifecycle
from portal.scheduler.jobs import job_search, preview, versions
from portal.scheduler.jobs.body import JobBody
from portal.scheduler.jobs.models import Job, JobState, Mode
from portal.scheduler.jobs.spec import JobName
from portal.scheduler.runs.job_status import IS_FAILING, JobStatus, next_runs, status_of
from portal.timetable.schedule import Schedule
from portal.web.access import actor
from portal.web.api import Output
from portal.web.paging import Paging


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
    warnings: list[str] = Field(
        description="What it needs that has been deleted, or made too small, meanwhile."
    )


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
        """Turns off the check of the whole body, which a partial body would fail.

        A change is checked once it is applied to its job, and an unreadable version has no payload.
        """
        return self


class JobChange(_UncheckedBody, NewJob):
    name: JobName = ""
    version: int | None = Field(None, description="The version that this change was made from.")


class JobQuery(job_search.Filter, Paging):
    failing: bool = Field(False, description="Only jobs with a failure that no success has mended.")


def matching(asked: JobQuery) -> sa.Select[Job]:
    query = job_search.search(asked)
    return query.where(IS_FAILING) if asked.failing else query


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
    """Returns the whole job if the caller may read its team, and otherwise only its summary."""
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
    for name in ("live_version", "paused_by", "pause_reason", "paused_until", "mode"):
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
