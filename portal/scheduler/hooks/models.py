"""The tables that hold a job's private URLs, and what was delivered to them."""

import uuid
from datetime import datetime
from enum import StrEnum

import sqlalchemy as sa
from sqlalchemy.orm import Mapped, mapped_column, relationship

from portal.db import Model, partial_index
from portal.scheduler.jobs.models import Job


class HookKind(StrEnum):
    TRIGGER = "trigger"
    PING = "ping"


class Hook(Model):
    __tablename__ = "hooks"
    __table_args__ = ({"sqlite_autoincrement": True},)

    id: Mapped[int] = mapped_column(primary_key=True)
    job_id: Mapped[uuid.UUID] = mapped_column(sa.ForeignKey("jobs.id"), index=True)
    kind: Mapped[HookKind]
    label: Mapped[str]
    digest: Mapped[str] = mapped_column(unique=True)  # of the private part of its URL
    issued_by: Mapped[str]  # who made its present URL
    issued_at: Mapped[datetime]

    # `managing.HookSettings` says what a trigger's settings mean.
    sealed: Mapped[bytes | None]  # its secret, encrypted
    parameters: Mapped[dict[str, str]] = mapped_column(sa.JSON)
    filter: Mapped[dict[str, list[str]]] = mapped_column(sa.JSON)
    business_date: Mapped[str | None]
    release_dependants: Mapped[bool]

    job: Mapped[Job] = relationship()

    @property
    def has_secret(self) -> bool:
        return self.sealed is not None


class Outcome(StrEnum):
    STARTED = "started"
    RECORDED = "recorded"  # a ping's result or output
    REPEATED = "repeated"
    IGNORED = "ignored"
    REFUSED = "refused"
    RATE_LIMITED = "rate_limited"


class Delivery(Model):
    """One request to a URL, and what became of it. Its body is not kept."""

    __tablename__ = "deliveries"
    __table_args__ = (
        sa.Index(None, "hook_id", "id"),
        partial_index("uq_deliveries_key", "hook_id", "key", where="key IS NOT NULL", unique=True),
        partial_index("ix_deliveries_keyed", "at", where="key IS NOT NULL"),
        partial_index("ix_deliveries_unkeyed", "hook_id", "id", where="key IS NULL"),
        {"sqlite_autoincrement": True},
    )

    id: Mapped[int] = mapped_column(primary_key=True)
    hook_id: Mapped[int] = mapped_column(sa.ForeignKey("hooks.id", ondelete="CASCADE"))
    at: Mapped[datetime]
    event: Mapped[str]  # as its sender names it, such as "push"
    outcome: Mapped[Outcome]
    detail: Mapped[str]
    run_id: Mapped[int | None]
    key: Mapped[str | None]  # by which a repeat of it is recognised

    hook: Mapped[Hook] = relationship()
