"""A job's running state: how far its schedule has got, and how its runs have ended."""

import uuid
from collections.abc import Iterable
from datetime import date, datetime
from typing import ClassVar

import sqlalchemy as sa
from sqlalchemy.engine.default import DefaultExecutionContext
from sqlalchemy.orm import Mapped, column_property, mapped_column

from portal.db import Model, db, partial_index, table
from portal.scheduler.jobs.models import Job, JobState
from portal.timetable.slots import END_OF_TIME

jobs = table(Job)
_DEFINITION = [column.key for column in jobs.c if not column.primary_key]


def _created_at(context: DefaultExecutionContext) -> object:
    return context.get_current_parameters()["created_at"]  # type: ignore[no-untyped-call]


class JobStatus(Model):
    """These columns share a row with the job's definition, so that one lock covers both.

    A query can therefore mix the columns of `Job` and `JobStatus` with no join.
    """

    __tablename__ = "jobs"
    __table_args__ = (
        partial_index("ix_jobs_cursor", "next_slot_at", where="next_slot_at IS NOT NULL"),
        partial_index("ix_jobs_failing", "failed_run_id", where="failed_run_id IS NOT NULL"),
        {"extend_existing": True},
    )
    __mapper_args__: ClassVar = {"exclude_properties": _DEFINITION}  # type: ignore[misc]

    job_id: Mapped[uuid.UUID] = column_property(jobs.c.id)

    # What a fixed rate or a fixed delay counts from.
    anchor_at: Mapped[datetime] = mapped_column(default=_created_at)
    next_slot_at: Mapped[datetime | None]  # the cursor: the first slot that has no run yet
    chained: Mapped[bool] = mapped_column(default=False)  # each run's end sets the next slot
    busy_until: Mapped[datetime | None]  # see admission/overlap.py

    # Until a success makes up for them: the newest run that failed, and the due time and date of the
    # newest run that failed or was missed. See failure_status.py.
    failed_run_id: Mapped[int | None]
    failed_due_at: Mapped[datetime | None]
    failed_date: Mapped[date | None]
    succeeded_at: Mapped[datetime | None]

    # Its current result, which conditions see, and how many it has had. See `RunDate.is_current`.
    result: Mapped[str | None]
    result_code: Mapped[int | None]
    result_at: Mapped[datetime | None]
    result_run_id: Mapped[int | None]
    results: Mapped[int] = mapped_column(default=0)
    # The date of that result, and the moment that it was due. A box's start moves its members' on.
    newest_date: Mapped[date | None]
    newest_due_at: Mapped[datetime | None]
    last_result_number: Mapped[int] = mapped_column(server_default="0")  # of any date


IS_FAILING = JobStatus.failed_run_id.is_not(None)


def statuses_of(job_ids: Iterable[uuid.UUID]) -> dict[uuid.UUID, JobStatus]:
    """These are always read afresh, as the hot path updates them without the ORM."""
    db.session.flush()  # even where autoflush is off, or the read would discard unsaved changes
    query = sa.select(JobStatus).where(JobStatus.job_id.in_(list(job_ids)))
    found = db.session.scalars(query.execution_options(populate_existing=True))
    return {status.job_id: status for status in found}


def status_of(job: Job) -> JobStatus:
    return statuses_of([job.id])[job.id]


def next_runs(
    job: Job, status: JobStatus, now: datetime, count: int, until: datetime = END_OF_TIME
) -> list[datetime]:
    schedule = job.live and job.live.spec.schedule
    start = job.paused_until if job.state is JobState.PAUSED else now
    if not schedule or not start or job.state is JobState.DELETED or job.box_id:
        return []
    return schedule.upcoming(status.anchor_at, max(start, now), count, until)
