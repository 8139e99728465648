"""The tables that say who holds each resource, and who waits for it."""

from datetime import datetime

import sqlalchemy as sa
from sqlalchemy.orm import Mapped, mapped_column

from portal.db import Model, partial_index, table


class Allocation(Model):
    """Units that a run holds.

    A run within a box also has a row of no units for each of the box's resources that it does not
    name. That keeps the box's units taken for as long as the run goes.
    """

    __tablename__ = "resource_allocations"
    __table_args__ = (sa.Index(None, "team_id"), sa.Index(None, "lender_id"))

    run_id: Mapped[int] = mapped_column(
        sa.ForeignKey("runs.id", ondelete="CASCADE"), primary_key=True
    )
    name: Mapped[str] = mapped_column(primary_key=True)
    team_id: Mapped[int]
    lender_id: Mapped[int]  # the box's run that they come from, or `rules.TEAM`
    units: Mapped[int]
    safe_to_repeat: Mapped[bool]
    # The newest run when this one was lost. Only a rerun that is newer still settles it.
    lost_after_run_id: Mapped[int | None]


class Request(Model):
    """A waiting run's place in the line for one resource. It changes only under its job's lock."""

    __tablename__ = "resource_requests"
    __table_args__ = (
        sa.Index(
            "ix_resource_requests_line",
            *("team_id", "name", "lender_id", "within_id", "is_backfill", "due_at", "run_id"),
        ),
        sa.Index(None, "within_id"),
        partial_index("ix_resource_requests_called", "team_id", where="called_at IS NOT NULL"),
        partial_index("ix_resource_requests_box", "team_id", where="for_box_id IS NOT NULL"),
    )

    run_id: Mapped[int] = mapped_column(
        sa.ForeignKey("runs.id", ondelete="CASCADE"), primary_key=True
    )
    name: Mapped[str] = mapped_column(primary_key=True)
    team_id: Mapped[int]
    lender_id: Mapped[int]
    units: Mapped[int]
    within_id: Mapped[int]  # the nearest box's run around it that holds units, or `rules.TEAM`
    for_box_id: Mapped[int | None]  # set if it asks on behalf of its box's reopened run
    is_backfill: Mapped[bool]
    due_at: Mapped[datetime]
    called_at: Mapped[datetime | None]  # when its turn came, and it was made ready
    is_passed_over: Mapped[bool] = mapped_column(default=False)  # no worker then came for it


class ResourceChange(Model):
    """Says that a team's lines may be able to move.

    It is written with the change, and deleted as the next runs are called, so no crash loses it.
    """

    __tablename__ = "resource_changes"
    # Two dispatchers may delete the same id, which must not have come round again meanwhile.
    __table_args__ = ({"sqlite_autoincrement": True},)

    id: Mapped[int] = mapped_column(primary_key=True)
    team_id: Mapped[int]


allocations, requests, changes = table(Allocation), table(Request), table(ResourceChange)
