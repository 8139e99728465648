"""The tables for staffing: advisors, their rotas, drafts, and the results of backtests."""

from datetime import date, datetime
from enum import StrEnum
from typing import Any

import sqlalchemy as sa
from sqlalchemy.orm import Mapped, mapped_column, relationship

from portal.accounts.models import User
from portal.db import Model


class Presence(StrEnum):
    """Whether an advisor follows their rota, or has overridden it."""

    ROTA = "rota"
    ON = "on"
    AWAY = "away"


class Advisor(Model):
    __tablename__ = "advisors"

    user_id: Mapped[int] = mapped_column(sa.ForeignKey("users.id"), primary_key=True)
    rota: Mapped[dict[str, Any]]
    capacity: Mapped[int] = mapped_column(default=1)
    presence: Mapped[Presence] = mapped_column(default=Presence.ROTA)
    presence_since: Mapped[datetime]
    # When the presence "on" gives way to the rota. It is None if no shift is planned.
    on_duty_until: Mapped[datetime | None]
    free_since: Mapped[datetime]
    rota_news: Mapped[str | None]  # the published changes that the advisor has not seen yet
    feed_hash: Mapped[str | None]  # of the token in the address of their calendar feed

    user: Mapped[User] = relationship()


class OneOff(Model):
    """An extra shift, or time off."""

    __tablename__ = "one_offs"

    id: Mapped[int] = mapped_column(primary_key=True)
    advisor_id: Mapped[int] = mapped_column(sa.ForeignKey("users.id"))
    working: Mapped[bool]
    starts_at: Mapped[datetime]
    ends_at: Mapped[datetime] = mapped_column(index=True)


class PublishedRota(Model):
    """Shifts that take the place of an advisor's weekly rota for one week, or from that week on."""

    __tablename__ = "published_rotas"

    advisor_id: Mapped[int] = mapped_column(sa.ForeignKey("users.id"), primary_key=True)
    monday: Mapped[date] = mapped_column(primary_key=True, index=True)
    repeats: Mapped[bool] = mapped_column(primary_key=True)
    rota: Mapped[dict[str, Any]]


class RotaDraft(Model):
    """Changes to one week that a manager is trying out. Nothing follows from it until published."""

    __tablename__ = "rota_drafts"
    __table_args__ = ({"sqlite_autoincrement": True},)

    id: Mapped[int] = mapped_column(primary_key=True)
    monday: Mapped[date]
    created_at: Mapped[datetime]
    # For each advisor whom it changes, by id: their `rota`, and the `days` of it that were changed.
    rotas: Mapped[dict[str, Any]]
    demand: Mapped[dict[str, Any]]  # a `DemandChange`
    # Arrivals from a file, to use in place of the desk's own: each one's time and length.
    arrivals: Mapped[list[list[float]] | None] = mapped_column(
        sa.JSON(none_as_null=True), deferred=True
    )


class BacktestResult(Model):
    __tablename__ = "backtest_results"

    id: Mapped[int] = mapped_column(
        sa.ForeignKey("tasks.id", ondelete="CASCADE"), primary_key=True, autoincrement=False
    )
    summary: Mapped[dict[str, Any]]
