"""What the manager configures: the desk's texts, limits and topics."""

import re
from collections.abc import Sequence
from datetime import datetime
from typing import Annotated, Any
from urllib.parse import urlsplit

import sqlalchemy as sa
from pydantic import AfterValidator, Field
from sqlalchemy.orm import selectinload

from portal.accounts import audit
from portal.accounts.models import Role, User
from portal.calendars import editing as calendars
from portal.db import db
from portal.desk import locking
from portal.desk.models import Desk, Topic
from portal.desk.shifts import Hours
from portal.errors import Conflict, Invalid
from portal.fields import Input, Line, Name, RowId, Slug, Text, parse
from portal.timetable.schedule import Zone

DEFAULT_MINUTES = 30

Paragraphs = Annotated[Text, Field(max_length=4000)]
Minutes = Annotated[int, Field(ge=1, le=24 * 60)]
OpenHours = Annotated[float, Field(ge=0.01, le=1000)]


def _colour(text: str) -> str:
    if not (match := re.fullmatch("#?([0-9a-f]{3}|[0-9a-f]{6})", text.lower())):
        raise ValueError("Give the colour in hexadecimal, such as #0a7d5c.")
    return "#" + "".join(digit * (6 // len(match[1])) for digit in match[1])


def _site(text: str) -> str:
    """Returns the origin of a site or of one of its pages, which is safe to write in a header."""
    try:
        parts = urlsplit(text if "://" in text else f"https://{text}")
        host, port = (parts.hostname or "").encode("idna").decode(), parts.port
    except ValueError:
        host = ""
    # A wildcard needs two labels after it, or it would let in a whole top-level domain.
    is_host = re.fullmatch(r"(\*\.[a-z0-9-]+\.)?[a-z0-9-]+(\.[a-z0-9-]+)*", host)
    if not is_host or parts.scheme not in ("http", "https"):
        raise ValueError(f"“{text}” is not a site’s address, such as https://www.example.com.")
    return f"{parts.scheme}://{host}{f':{port}' if port else ''}"


Colour = Annotated[Line, AfterValidator(_colour)]
Site = Annotated[Line, Field(max_length=200), AfterValidator(_site)]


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
    reply_wait_minutes: float = Field(
        30,
        ge=0,
        le=7 * 24 * 60,
        description="How long a customer's reply waits for the advisor who knows the case.",
    )
    reserve_minutes: float = Field(
        120,
        ge=0.01,
        le=7 * 24 * 60,
        description="How long a query waits for a named advisor, from when they are on duty.",
    )
    hand_back_minutes: float = Field(
        15,
        ge=0,
        le=24 * 60,
        description="How long a query stays away from an advisor who gave it up.",
    )
    opening_hours: list[Hours] = Field(
        [], max_length=70, description="The hours that targets count. With none, all hours count."
    )
    first_reply_hours: OpenHours | None = None
    resolution_hours: OpenHours | None = None
    warning_minutes: Minutes = Field(
        30, description="A target is about to be missed when this much open time is left."
    )
    colour: Colour | None = None
    embedding_sites: list[Site] = Field([], max_length=20)


class TopicFields(Input):
    name: Name
    minutes: Minutes = DEFAULT_MINUTES
    advisors: list[RowId] = Field([], max_length=500)
    retired: bool = False
    first_reply_hours: OpenHours | None = Field(None, description="By default, the desk's.")
    resolution_hours: OpenHours | None = Field(None, description="By default, the desk's.")

    def columns(self) -> dict[str, object]:
        """A target that is left out is kept, as a caller may not know of targets."""
        unset = {"first_reply_hours", "resolution_hours"} - self.model_fields_set
        return self.model_dump(exclude={"advisors", *unset})


def current() -> Settings:
    desk = db.session.get(Desk, 1)
    stored = desk.settings if desk else {}
    hours = [Hours.model_construct(**each) for each in stored.get("opening_hours", ())]
    return Settings.model_construct(**stored).model_copy(update={"opening_hours": hours})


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
        same = all(getattr(topic, name) == value for name, value in fields.columns().items())
        if same and {user.id for user in topic.advisors} == set(fields.advisors):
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
        for name, value in fields.columns().items():
            setattr(topic, name, value)
        db.session.add(topic)
        topic.advisors = chosen
        db.session.flush()
        detail = f"{topic.minutes} minutes; {', '.join(u.name for u in chosen) or 'any advisor'}"
        audit.record(actor, "desk.topic_saved", topic.name, now, detail)
    return topic
