"""The tables that say which deadlines are in force, and how past ones turned out."""

import uuid
from datetime import datetime
from functools import cache
from typing import Any

import sqlalchemy as sa
from pydantic import TypeAdapter
from sqlalchemy.orm import Mapped, mapped_column

from portal.db import Model, partial_index
from portal.scheduler.workflow.deadlines.goals import Goal


class Deadline(Model):
    """There is one row for each job that is not deleted, and whose live version has a deadline."""

    __tablename__ = "deadlines"
    __table_args__ = (
        partial_index("ix_deadlines_unsettled", "job_id", where="results_seen IS NOT NULL"),
    )

    job_id: Mapped[uuid.UUID] = mapped_column(sa.ForeignKey("jobs.id"), primary_key=True)
    set_at: Mapped[datetime]  # no earlier time is judged, and a fixed rate counts from here
    next_at: Mapped[datetime | None] = mapped_column(index=True)  # the first time not yet judged
    # While a missed time awaits its late success: the job's `last_result_number` at the last look.
    results_seen: Mapped[int | None]


class Outcome(Model):
    """How one time of a deadline turned out."""

    __tablename__ = "deadline_outcomes"
    __table_args__ = (partial_index("ix_deadline_outcomes_new", "job_id", where="is_new"),)

    job_id: Mapped[uuid.UUID] = mapped_column(sa.ForeignKey("jobs.id"), primary_key=True)
    at: Mapped[datetime] = mapped_column(primary_key=True)
    stored_goal: Mapped[dict[str, Any]]
    run_id: Mapped[int | None]  # the success that was for it, in time or late
    succeeded_at: Mapped[datetime | None]
    is_new: Mapped[bool] = mapped_column(default=True)  # alerts have yet to see its last change
    is_announced: Mapped[bool] = mapped_column(default=False)  # as a miss

    @property
    def is_met(self) -> bool:
        return self.succeeded_at is not None and self.succeeded_at <= self.at

    @property
    def goal(self) -> Goal:
        return _goals().validate_python(self.stored_goal)

    @goal.setter
    def goal(self, goal: Goal) -> None:
        self.stored_goal = _goals().dump_python(goal, mode="json")


@cache
def _goals() -> TypeAdapter[Goal]:
    return TypeAdapter(Goal)
