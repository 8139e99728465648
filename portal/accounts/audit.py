"""Who did what, and when. An entry is written in the transaction of the change itself."""

import uuid
from datetime import datetime

import sqlalchemy as sa
from sqlalchemy.orm import Mapped, mapped_column

from portal.accounts.models import User
from portal.db import Model, db

COMMAND_LINE = "command line"


class Entry(Model):
    __tablename__ = "audit"
    __table_args__ = (sa.Index(None, "job_id", "id"), sa.Index(None, "team_id", "id"))

    id: Mapped[int] = mapped_column(primary_key=True)
    at: Mapped[datetime]
    actor: Mapped[str]
    action: Mapped[str]  # "area.verb", such as "job.paused"
    subject: Mapped[str]
    detail: Mapped[str]
    team_id: Mapped[int | None] = mapped_column(sa.ForeignKey("teams.id"))
    job_id: Mapped[uuid.UUID | None]


def record(
    actor: User | str,
    action: str,
    subject: str,
    now: datetime,
    detail: str = "",
    *,
    team_id: int | None = None,
    job_id: uuid.UUID | None = None,
) -> None:
    db.session.add(
        Entry(
            at=now,
            actor=actor if isinstance(actor, str) else actor.email,
            action=action,
            subject=subject,
            detail=detail,
            team_id=team_id,
            job_id=job_id,
        )
    )
