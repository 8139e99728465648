from datetime import datetime
from enum import StrEnum

import sqlalchemy as sa
from sqlalchemy.orm import Mapped, mapped_column, relationship

from portal.accounts.models import User
from portal.db import Model, partial_index


class QueryState(StrEnum):
    WAITING = "waiting"
    OFFERED = "offered"
    IN_PROGRESS = "in_progress"
    RESOLVED = "resolved"


class AssignmentState(StrEnum):
    OFFERED = "offered"
    IN_PROGRESS = "in_progress"
    RESOLVED = "resolved"
    HANDED_BACK = "handed_back"
    WITHDRAWN = "withdrawn"


class Presence(StrEnum):
    ROTA = "rota"
    ON = "on"
    AWAY = "away"


class Query(Model):
    __tablename__ = "queries"
    __table_args__ = (sa.Index(None, "state", "number"), {"sqlite_autoincrement": True})

    number: Mapped[int] = mapped_column(primary_key=True)  # its place in line, for good
    key: Mapped[str] = mapped_column(unique=True)
    name: Mapped[str]
    email: Mapped[str]
    subject: Mapped[str]
    body: Mapped[str]
    answer: Mapped[str | None]
    state: Mapped[QueryState]
    posted_at: Mapped[datetime]


class Advisor(Model):
    __tablename__ = "advisors"

    user_id: Mapped[int] = mapped_column(sa.ForeignKey("users.id"), primary_key=True)
    presence: Mapped[Presence]
    free_since: Mapped[datetime]


class Assignment(Model):
    __tablename__ = "assignments"
    __table_args__ = (
        partial_index("uq_assignments_open", "query_number", where="ended_at IS NULL", unique=True),
    )

    id: Mapped[int] = mapped_column(primary_key=True)
    query_number: Mapped[int] = mapped_column(sa.ForeignKey("queries.number"), index=True)
    advisor_id: Mapped[int] = mapped_column(sa.ForeignKey("users.id"), index=True)
    state: Mapped[AssignmentState]
    offered_at: Mapped[datetime]
    started_at: Mapped[datetime | None]
    ended_at: Mapped[datetime | None]

    query: Mapped[Query] = relationship()
    advisor: Mapped[User] = relationship()
