"""The record of a backfill, and the test for whether a run belongs to one."""

import uuid
from datetime import datetime

import sqlalchemy as sa
from sqlalchemy.orm import Mapped, mapped_column, relationship

from portal.db import Model
from portal.scheduler.jobs.models import Job
from portal.scheduler.runs.models import RunRow, Trigger, runs


class Backfill(Model):
    """One request to run a job for the slots of a past range."""

    __tablename__ = "backfills"
    __table_args__ = ({"sqlite_autoincrement": True},)

    id: Mapped[int] = mapped_column(primary_key=True)
    job_id: Mapped[uuid.UUID] = mapped_column(sa.ForeignKey("jobs.id"), index=True)
    requested_by: Mapped[str]
    created_at: Mapped[datetime]
    first_slot: Mapped[datetime]
    last_slot: Mapped[datetime]
    total: Mapped[int]
    task_id: Mapped[int | None]  # a long backfill's runs are made by a task
    stop_reason: Mapped[str | None]

    job: Mapped[Job] = relationship()


def in_a_backfill(rows: sa.FromClause = runs) -> sa.ColumnElement[bool]:
    """`rows` may be an alias of the runs table. Release 0.1.0's backfills have only the trigger."""
    return sa.or_(rows.c.trigger == Trigger.BACKFILL, rows.c.backfill_id.is_not(None))


def is_in_a_backfill(run: RunRow) -> bool:
    return run.trigger is Trigger.BACKFILL or run.backfill_id is not None
