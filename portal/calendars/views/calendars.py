"""Calendars, as pages and in the API."""

from datetime import date
from typing import Any

from flask import Blueprint, Response, request
from pydantic import AliasPath, Field

from portal.accounts import access
from portal.accounts.models import Role
from portal.calendars import editing, reading
from portal.calendars.models import Calendar
from portal.clock import utcnow
from portal.db import get
from portal.fields import decode
from portal.web.access import actor, allow
from portal.web.api import Output, api_blueprint, list_of
from portal.web.forms import Form
from portal.web.idempotency import idempotent
from portal.web.pages import go, page

blueprint = Blueprint("calendars", __name__, url_prefix="/calendars")
api = api_blueprint("calendars")

planners = allow(Role.ADMIN, Role.DEVELOPER, Role.MANAGER)
THE_DESK = "(desk)"


class CalendarInfo(Output):
    name: str
    team: str | None = Field(None, validation_alias=AliasPath("team", "name"))
    for_desk: bool
    holidays: str | None
    dates: list[date]


def _contents(form: Form) -> dict[str, Any]:
    file = request.files.get("ical")
    return {
        "dates": sorted(form.read("dates", reading.typed) or ()),
        "ical": decode(file.read()) if file else None,
    }


@blueprint.get("")
@planners
def index() -> Response:
    return page("calendars/index.html", calendars=editing.every())


@blueprint.route("/-/new", methods=["GET", "POST"])
@planners
def new() -> Response:
    form = Form({"keeper": request.args.get("keeper", "")})
    if form.posted:
        with form.attempt():
            for_desk = form.text("keeper") == THE_DESK
            team = None if for_desk else form.text("keeper") or None
            given = form.parse(editing.NewCalendar, team=team, for_desk=for_desk, **_contents(form))
            return go(
                "calendars.show", "Saved.", name=editing.create(actor(), given, utcnow()).name
            )
    keepers = {"": "Admins"} if actor().is_admin else {}
    keepers |= {THE_DESK: "The desk’s managers"} if Role.MANAGER in actor().roles else {}
    keepers |= {team.name: f"The team {team.name}" for team in access.teams_of(actor())}
    return form.page("calendars/form.html", calendar=None, keepers=keepers)


@blueprint.route("/<name>", methods=["GET", "POST"])
@planners
def show(name: str) -> Response:
    calendar = get(Calendar, name, "calendar")
    form = Form({"holidays": calendar.holidays, "dates": "\n".join(calendar.dates)})
    if form.posted:
        with form.attempt():
            editing.change(
                actor(), calendar, form.parse(editing.Contents, **_contents(form)), utcnow()
            )
            return go("calendars.show", "Saved.", name=name)
    today, days = utcnow().date(), calendar.days
    named = days.named(today.year) | days.named(today.year + 1)
    coming = [(day, label) for day, label in named.items() if day >= today][:30]
    return form.page("calendars/form.html", calendar=calendar, coming=coming)


@api.get("/calendars")
@planners
@api.output(list_of(CalendarInfo))
def list_calendars() -> dict[str, Any]:
    return {"items": editing.every()}


@api.post("/calendars")
@planners
@idempotent
@api.input(editing.NewCalendar, arg_name="body")
@api.output(CalendarInfo, 201)
def create_calendar(body: editing.NewCalendar) -> Calendar:
    return editing.create(actor(), body, utcnow())


@api.put("/calendars/<name>")
@planners
@api.input(editing.Contents, arg_name="body")
@api.output(CalendarInfo)
def change_calendar(name: str, body: editing.Contents) -> Calendar:
    calendar = get(Calendar, name, "calendar")
    editing.change(actor(), calendar, body, utcnow())
    return calendar
