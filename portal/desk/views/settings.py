"""The desk's settings and topics, as pages and in the API."""

import re
from typing import Any

from flask import Blueprint, Response
from pydantic import field_validator

from portal.accounts.models import User
from portal.calendars import editing as calendars
from portal.clock import utcnow
from portal.db import get
from portal.desk import settings
from portal.desk.models import Topic
from portal.desk.views.notices import saved_notice
from portal.fields import parse
from portal.timetable import parsing
from portal.web.access import actor, desk_staff, managers
from portal.web.api import Output, api_blueprint, list_of
from portal.web.edit_form import EditForm
from portal.web.forms import Form
from portal.web.idempotency import idempotent
from portal.web.pages import redirect_to

blueprint = Blueprint("desk_settings", __name__, url_prefix="/desk")
api = api_blueprint("desk")

# The other settings have pages of their own, which this page must leave as they are.
_FIELDS = {
    *("name", "introduction", "privacy", "urgent_help", "timezone", "calendar", "line_limit"),
    *("usual_minutes", "offer_minutes", "remind_days", "close_days"),
    *("reply_wait_minutes", "reserve_minutes", "hand_back_minutes"),
}


class TopicInfo(Output):
    id: int
    name: str
    minutes: int
    advisors: list[int]
    retired: bool
    first_reply_hours: float | None
    resolution_hours: float | None

    @field_validator("advisors", mode="before")
    @classmethod
    def _ids(cls, users: list[User]) -> list[int]:
        return [user.id for user in users]


def as_typed(values: dict[str, Any]) -> dict[str, Any]:
    return {name: _hours_as_typed(v) if isinstance(v, float) else v for name, v in values.items()}


def _hours_as_typed(hours: float) -> str:
    """Gives "4" and not "4.0", and "20 min" and not "0.333333"."""
    return f"{hours:g}" if hours == round(hours, 2) else f"{hours * 60:g} min"


def _topic_as_typed(topic: Topic) -> dict[str, Any]:
    info = TopicInfo.model_validate(topic)
    return as_typed(info.model_dump()) | {"advisors": sorted(info.advisors)}


def _hours(text: str) -> float:
    """Reads "4", "0,5", "4h" or "30 min"."""
    if re.search(r"\d\s*[dw]", text.lower()):
        raise ValueError("A day may mean 24 hours or one day’s opening hours. Give it in hours.")
    return parsing.seconds(f"{text} h" if text.strip()[-1].isdigit() else text) / 3600


def targets_in(form: Form) -> dict[str, float | None]:
    return {name: form.read(name, _hours) for name in ("first_reply_hours", "resolution_hours")}


@blueprint.route("/settings", methods=["GET", "POST"])
@managers
def show() -> Response:
    form = EditForm(as_typed(settings.current().model_dump(include=_FIELDS)))
    if form.posted:
        with form.attempt():
            form.require_current()
            changes = form.parse(settings.Settings).model_dump(include=_FIELDS)
            changed = settings.change(actor(), changes, utcnow())
            return redirect_to("desk_settings.show", saved_notice(changed))
    names = [calendar.name for calendar in calendars.all_calendars()]
    return form.page("desk/settings.html", topics=settings.topics(), calendars=names)


@blueprint.route("/topics/new", methods=["GET", "POST"])
@blueprint.route("/topics/<int:topic_id>", methods=["GET", "POST"])
@managers
def topic(topic_id: int | None = None) -> Response:
    topic = Topic() if topic_id is None else get(Topic, topic_id, "topic")
    defaults = {"minutes": settings.DEFAULT_MINUTES}
    form = EditForm(_topic_as_typed(topic) if topic_id else defaults)
    if form.posted:
        with form.attempt():
            form.require_current()
            # A target that is left empty on the page is removed.
            typed = form.parse(settings.TopicFields, **targets_in(form))
            fields = parse(settings.TopicFields, typed.model_dump())
            changed = settings.change_topic(actor(), topic, fields, utcnow())
            notice = f"The topic {topic.name} is saved." if changed else "Nothing was changed."
            return redirect_to("desk_settings.show", notice)
    advisors = {user.id: user.name for user in settings.advisors()}
    return form.page("desk/topic.html", topic=topic, advisors=advisors)


@api.get("/desk/settings")
@managers
@api.output(settings.Settings)
def read_settings() -> settings.Settings:
    return settings.current()


@api.patch("/desk/settings")
@managers
@api.input(settings.Settings, arg_name="body")
@api.output(settings.Settings)
def change_settings(body: settings.Settings) -> settings.Settings:
    settings.change(actor(), body.model_dump(exclude_unset=True), utcnow())
    return settings.current()


@api.get("/desk/topics")
@desk_staff
@api.output(list_of(TopicInfo))
def list_topics() -> dict[str, object]:
    return {"items": settings.topics()}


@api.post("/desk/topics")
@managers
@api.input(settings.TopicFields, arg_name="body")
@idempotent
@api.output(TopicInfo, 201)
def create_topic(body: settings.TopicFields) -> Topic:
    return settings.save_topic(actor(), Topic(), body, utcnow())


@api.put("/desk/topics/<int:topic_id>")
@managers
@api.input(settings.TopicFields, arg_name="body")
@api.output(TopicInfo)
def change_topic(topic_id: int, body: settings.TopicFields) -> Topic:
    topic = get(Topic, topic_id, "topic")
    settings.change_topic(actor(), topic, body, utcnow())
    return topic
