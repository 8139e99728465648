"""What the manager configures: the desk's texts, limits and topics."""

from collections.abc import Sequence
from datetime import datetime
from typing import Annotated, Any

import sqlalchemy as sa
from pydantic import Field
from sqlalchemy.orm import selectinload

from portal.accounts import audit
from portal.accounts.models import Role, User
from portal.calendars import editing as calendars
from portal.db import db
from portal.desk import locking
from portal.desk.models import Desk, Topic
from portal.errors import Conflict, Invalid
from portal.fields import Input, Name, Slug, Text, parse
from portal.timetable.schedule import Zone

DEFAULT_MINUTES = 30

Paragraphs = Annotated[Text, Field(max_length=4000)]
Minutes = Annotated[int, Field(ge=1, le=24 * 60)]


class Settings(Input):
    name: Name = "Help desk"
    introduction: Paragraphs = ""
    privacy: Paragraphs = ""
    urgent_help: Paragraphs = ""
    timezone: Zone = "UTC"
    calendar: Slug | None = Field(None, description="The desk is closed on this calendar's days.")
    line_limit: int = Field(5000, ge=0, le=100_000)
    usual_minutes: Minutes = DEFAULT_MINUTES
    offer_minutes: float = Field(5, ge=0.01, le=24 * 60)
    remind_days: float = Field(3, gt=0, le=365)
    close_days: float = Field(
        4, gt=0, le=365, description="Days from the reminder until the query closes."
    )


class TopicFields(Input):
    name: Name
    minutes: Minutes = DEFAULT_MINUTES
    advisors: list[Annotated[int, Field(ge=1, le=2**62)]] = Field([], max_length=500)
    retired: bool = False


def current() -> Settings:
    desk = db.session.get(Desk, 1)
    return Settings.model_construct(**desk.settings) if desk else Settings()


def change(actor: User, changes: dict[str, Any], now: datetime) -> bool:
    """Returns whether anything changed."""
    with locking.changing_desk() as desk:
        before = current().model_dump()
        updated = parse(Settings, before | changes)
        if updated.calendar:
            calendars.require(updated.calendar)
        desk.settings = updated.model_dump()
        changed = [name for name, value in desk.settings.items() if value != before[name]]
        if changed:
            audit.record(actor, "desk.settings_changed", updated.name, now, ", ".join(changed))
    return bool(changed)


def topics() -> Sequence[Topic]:
    query = sa.select(Topic).options(selectinload(Topic.advisors)).order_by(Topic.name)
    return db.session.scalars(query).all()


def topic_named(name: str | None) -> Topic | None:
    """Finds a topic that is not retired, in any letter case. Raises Invalid if there is none."""
    if not name:
        return None
    offered = {topic.name.casefold(): topic for topic in topics() if not topic.retired}
    if name.casefold() not in offered:
        known = ", ".join(topic.name for topic in offered.values()) or "none"
        raise Invalid(f"There is no such topic. The topics are: {known}.", "topic")
    return offered[name.casefold()]


def advisors() -> Sequence[User]:
    query = sa.select(User).where(User.active_with_role(Role.ADVISOR)).order_by(User.name, User.id)
    return db.session.scalars(query).all()


def change_topic(actor: User, topic: Topic, fields: TopicFields, now: datetime) -> bool:
    """Returns whether anything changed."""
    with locking.changing_desk():
        stored = (topic.name, topic.minutes, topic.retired, {user.id for user in topic.advisors})
        if stored == (fields.name, fields.minutes, fields.retired, set(fields.advisors)):
            return False
        save_topic(actor, topic, fields, now)
    return True


def save_topic(actor: User, topic: Topic, fields: TopicFields, now: datetime) -> Topic:
    with locking.changing_desk():
        if any(t.name.casefold() == fields.name.casefold() and t is not topic for t in topics()):
            raise Conflict(f"There is already a topic {fields.name}.", "name")
        chosen = [user for user in advisors() if user.id in fields.advisors]
        if len(chosen) != len(set(fields.advisors)):
            raise Invalid("One of the people chosen is not an advisor.", "advisors")
        topic.name, topic.minutes, topic.retired = fields.name, fields.minutes, fields.retired
        db.session.add(topic)
        topic.advisors = chosen
        db.session.flush()
        detail = f"{topic.minutes} minutes; {', '.join(u.name for u in chosen) or 'any advisor'}"
        audit.record(actor, "desk.topic_saved", topic.name, now, detail)
    return topic
