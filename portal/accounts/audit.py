"""Who did what, and when. An entry is written in the transaction of the change itself."""

import uuid
from collections.abc import Iterable
from datetime import datetime

import sqlalchemy as sa
from pydantic import BaseModel, Field
from sqlalchemy.orm import Mapped, mapped_column

from portal.accounts import access
from portal.accounts.models import Role, Team, User
from portal.db import Model, db, insert_all
from portal.fields import Line, Moment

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


def record_for_jobs(
    actor: User,
    action: str,
    team_id: int,
    subjects: Iterable[tuple[uuid.UUID | None, str, str]],
    now: datetime,
) -> None:
    """As `record`, for many at once. Each is a job's id, the subject and the detail."""
    alike = {"at": now, "actor": actor.email, "action": action, "team_id": team_id}
    rows = [
        {"job_id": job_id, "subject": subject, "detail": detail, **alike}
        for job_id, subject, detail in subjects
    ]
    insert_all(Entry, rows)


class Filter(BaseModel):
    who: Line = ""
    what: Line = Field("", description="Text in the action, its subject or its detail.")
    team: Line = ""
    job: uuid.UUID | None = None
    since: Moment | None = None
    until: Moment | None = None


def search(reader: User, filters: Filter) -> sa.Select[Entry]:
    """An admin or an auditor sees every entry, a team its own, and a manager the desk's."""
    query = sa.select(Entry)
    if not reader.reads_every_team:
        own_teams = Entry.team_id.in_(access.readable_team_ids(reader))
        desk = Entry.action.startswith("desk.") if Role.MANAGER in reader.roles else sa.false()
        query = query.where(own_teams | desk)
    if filters.who:
        query = query.where(Entry.actor.icontains(filters.who, autoescape=True))
    if filters.what:
        columns = (Entry.action, Entry.subject, Entry.detail)
        query = query.where(sa.or_(*(c.icontains(filters.what, autoescape=True) for c in columns)))
    if filters.team:
        query = query.join(Team).where(Team.name == filters.team.lower())
    if filters.job:
        query = query.where(Entry.job_id == filters.job)
    if filters.since:
        query = query.where(Entry.at >= filters.since)
    if filters.until:
        query = query.where(Entry.at <= filters.until)
    return query
