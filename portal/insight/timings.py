"""Stores timing events, which arrive by way of the buffer in runtime/timing.py."""

from collections.abc import Sequence
from datetime import UTC, datetime, timedelta
from typing import Annotated, Any, Literal

import sqlalchemy as sa
from pydantic import Field
from sqlalchemy.exc import DBAPIError
from sqlalchemy.orm import Mapped, mapped_column

from portal.clock import utcnow
from portal.db import Model, db, partial_index, table, transaction
from portal.errors import TooMany
from portal.fields import AnyCase, Input, Line, Moment, Required, Text
from portal.ops import retention
from portal.runtime import timing
from portal.writes import Writes

Short = Annotated[Line, Field(max_length=200)]


class Timing(Model):
    __tablename__ = "timings"
    __table_args__ = (
        partial_index("ix_timings_trail", "correlation", where="correlation IS NOT NULL"),
    )

    id: Mapped[int] = mapped_column(primary_key=True)
    at: Mapped[datetime] = mapped_column(index=True)
    team_id: Mapped[int | None]  # None for Rota's own events, which admins see
    environment: Mapped[str]
    source: Mapped[str]
    component: Mapped[str]
    operation: Mapped[str]
    stage: Mapped[str | None]
    duration: Mapped[float | None]
    work_item: Mapped[str | None]
    level: Mapped[str]
    message: Mapped[str | None]
    error: Mapped[str | None]
    trace: Mapped[str | None]
    correlation: Mapped[str | None]


class Loss(Model):
    """A count of timing events that were dropped, such as by a full buffer."""

    __tablename__ = "timing_losses"

    id: Mapped[int] = mapped_column(primary_key=True)
    at: Mapped[datetime]
    count: Mapped[int]


class Event(Input):
    at: Moment | None = None
    environment: Short | None = None
    source: Short = "api"
    component: Annotated[Short, Required]
    operation: Annotated[Short, Required]
    stage: Short | None = None
    duration: float | None = Field(None, ge=0, le=1e9)
    work_item: Short | None = None
    level: Annotated[Literal["debug", "info", "warning", "error"], AnyCase] = "info"
    message: Annotated[Text, Field(max_length=2000)] | None = None
    error: Annotated[Text, Field(max_length=2000)] | None = None
    trace: Annotated[Text, Field(max_length=10_000)] | None = None
    correlation_id: Annotated[Line, Field(max_length=64)] | None = None


def accept(events: Sequence[Event], team_id: int | None, correlation: str | None = None) -> None:
    # Half of the buffer is reserved for Rota's own events.
    if timing.room() - len(events) < timing.BUFFER // 2:
        raise TooMany("Events are arriving faster than they can be stored.")
    for event in events:
        fields = event.model_dump(exclude_none=True, exclude={"at", "correlation_id"})
        fields |= {"at": event.at.timestamp()} if event.at else {}
        timing.record(**fields, team_id=team_id, correlation=event.correlation_id or correlation)


_BLANK = {column.name: None for column in table(Timing).c if column.name != "id"} | {
    "level": "info"
}


def store(events: list[dict[str, Any]], lost: int) -> None:
    writes = Writes()
    for event in events:
        at = datetime.fromtimestamp(event["at"], UTC)
        writes.insert(
            table(Timing),
            {name: event.get(name, blank) for name, blank in _BLANK.items()} | {"at": at},
        )
    try:
        with transaction():
            writes.write()
            if lost:
                db.session.add(Loss(at=utcnow(), count=lost))
    except DBAPIError:
        timing.count_lost(len(events) + lost)


def lost_since(since: datetime) -> int:
    return int(db.session.scalar(sa.select(sa.func.sum(Loss.count)).where(Loss.at >= since)) or 0)


def clean_up(now: datetime) -> int:
    days = retention.current().timings
    if not days:
        return 0
    return sum(
        retention.delete_batch(each.id, each.at < now - timedelta(days)) for each in (Timing, Loss)
    )
