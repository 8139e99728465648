"""The machines that run agents, and the one-time tokens with which they enrol."""

from datetime import datetime

import sqlalchemy as sa
from sqlalchemy.orm import Mapped, mapped_column

from portal.db import Model, db, partial_index


class Machine(Model):
    """Jobs and runs refer to a machine by its name, which never changes.

    So one that is rebuilt takes its jobs back by enrolling under the same name.
    """

    __tablename__ = "machines"
    __table_args__ = (
        partial_index("ix_machines_name", "name", where="revoked_at IS NULL", unique=True),
        {"sqlite_autoincrement": True},  # its id is a part of its processes' ids
    )

    id: Mapped[int] = mapped_column(primary_key=True)
    name: Mapped[str]
    pool: Mapped[str]
    digest: Mapped[str] = mapped_column(unique=True)  # of its agent's credential
    enrolled_at: Mapped[datetime]
    drained: Mapped[bool] = mapped_column(default=False)
    revoked_at: Mapped[datetime | None]
    process_id: Mapped[str | None]  # of the agent that started on it last
    refusal: Mapped[str | None]  # why the portal cannot serve its agent's version


class EnrolmentToken(Model):
    __tablename__ = "enrolment_tokens"

    id: Mapped[int] = mapped_column(primary_key=True)
    digest: Mapped[str] = mapped_column(unique=True)
    pool: Mapped[str]
    created_by: Mapped[str]
    expires_at: Mapped[datetime]


IS_ENROLLED = Machine.revoked_at.is_(None)


def pools_by_machine() -> dict[str, str]:
    return dict(db.session.execute(sa.select(Machine.name, Machine.pool).where(IS_ENROLLED)).all())


def names_in(pool: str) -> list[str]:
    return sorted(
        db.session.scalars(sa.select(Machine.name).filter_by(pool=pool).where(IS_ENROLLED))
    )


def lock_if_taking_runs(process_id: str) -> bool:
    """Whether this agent may claim. The lock keeps it so until the transaction ends."""
    its = sa.select(Machine.id).filter_by(process_id=process_id, drained=False).where(IS_ENROLLED)
    return db.session.scalar(its.with_for_update(read=True)) is not None
