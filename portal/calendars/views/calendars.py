"""Calendars, as pages and in the API."""

from collections.abc import Sequence
from datetime import date
from typing import TypeVar

from flask import Blueprint, Response, jsonify, make_response, request
from pydantic import AliasPath, Field, ValidationError

from portal.accounts import access
from portal.accounts.models import Role
from portal.calendars import date_lists, editing, expiry_warnings, ical
from portal.calendars.models import Calendar
from portal.calendars.views import deleting
from portal.clock import utcnow
from portal.db import db, get
from portal.errors import Conflict, Invalid
from portal.fields import Input, decode
from portal.timetable import public_holidays
from portal.web.access import DEVELOPERS, VIEWERS, actor, allow
from portal.web.api import Output, api_blueprint, list_of
from portal.web.edit_form import EditForm
from portal.web.idempotency import once_per_key, takes_a_key
from portal.web.pages import page, redirect_to

C = TypeVar("C", bound=editing.Contents)

blueprint = Blueprint("calendars", __name__, url_prefix="/calendars")
api = api_blueprint("calendars")

planners = allow(*DEVELOPERS, Role.MANAGER)
readers = allow(*VIEWERS, Role.MANAGER)
THE_DESK = "(desk)"
blueprint.add_app_template_global(
    lambda: expiry_warnings.expiring_for(actor(), utcnow()), "expiring_calendars"
)


class CalendarName(Output):
    name: str


class CalendarInfo(CalendarName):
    team: str | None = Field(None, validation_alias=AliasPath("team", "name"))
    for_desk: bool
    holidays: str | None
    dates: list[date]
    last_day: date | None = Field(
        description="When the calendar runs out of dates, if it ever does."
    )


class SavedCalendar(CalendarInfo):
    left_out: list[str] = Field([], description="The file's events that were not added.")


class IcalFile(Input):
    ical: str = Field(description="The text of an iCalendar file.")


class ContentsBody(editing.Contents):
    ical: str | None = Field(None, description="An iCalendar file, whose days are added.")
    ical_events: list[str] | None = Field(
        None, description="The names of the file's events to add. By default, all but observances."
    )


class NewCalendarBody(ContentsBody, editing.NewCalendar):
    pass


def _with_days_of(events: Sequence[ical.Event], fields: C) -> C:
    days = {*fields.dates, *(day for event in events for day in event.dates)}
    if len(days) > date_lists.MAX_DAYS:
        raise Invalid(date_lists.TOO_MANY_DAYS, "dates")
    return fields.model_copy(update={"dates": sorted(days)})


class CalendarForm(EditForm):
    """The calendar form. With a file it has two steps: list the file's events, then save.

    The events travel in a hidden field, because a page cannot make a browser send the file again.
    """

    events: Sequence[ical.Event] = ()

    def read_uploaded_file(self) -> bool:
        """Lists the events of an uploaded file, and ticks those that are days off.

        Returns whether a file was uploaded.
        """
        file = request.files.get("ical")
        if file:
            self.values["ical"] = ""  # so that an error is shown beside the field
            self.events = ical.read(decode(file.read()), utcnow().date())
            self.values["events"] = ical.EVENTS.dump_json(self.events).decode()
            ticked = ical.choose(self.events, None)
            self.values.setlist("ical_events", [event.name for event in ticked])
        return bool(file)

    def read_listed_events(self) -> None:
        try:
            self.events = ical.EVENTS.validate_json(self.text("events") or "[]")
        except ValidationError:
            raise Invalid("The list of events could not be read. Choose the file again.") from None

    def contents(self, model: type[C], **more: object) -> C:
        self.read_listed_events()
        fields = self.parse(model, dates=sorted(self.read("dates", date_lists.parse) or ()), **more)
        return _with_days_of(ical.choose(self.events, self.values.getlist("ical_events")), fields)


@blueprint.get("")
@readers
def index() -> Response:
    return page("calendars/index.html", calendars=editing.all_calendars(), today=utcnow().date())


@blueprint.route("/-/new", methods=["GET", "POST"])
@planners
def new() -> Response:
    form = CalendarForm({"keeper": request.args.get("keeper", "")})
    if form.posted:
        with form.attempt():
            if not form.read_uploaded_file():
                for_desk = form.text("keeper") == THE_DESK
                team = None if for_desk else form.text("keeper") or None
                fields = form.contents(editing.NewCalendar, team=team, for_desk=for_desk)
                editing.create(actor(), fields, utcnow())
                return redirect_to("calendars.show", "Saved.", name=fields.name)
    return _new_page(form)


def _new_page(form: CalendarForm) -> Response:
    owners = {"": "Admins"} if actor().is_admin else {}
    owners |= {THE_DESK: "The desk’s managers"} if Role.MANAGER in actor().roles else {}
    owners |= {team.name: f"The team {team.name}" for team in access.teams_of(actor())}
    return form.page("calendars/form.html", calendar=None, owners=owners, today=utcnow().date())


@blueprint.route("/<name>", methods=["GET", "POST"])
@readers
def show(name: str) -> Response:
    if request.method == "POST" and not db.session.get(Calendar, name):
        return _offer_to_make_again(name)
    calendar = get(Calendar, name, "calendar")
    form = CalendarForm({"holidays": calendar.holidays, "dates": "\n".join(calendar.dates)})
    if form.posted:
        with form.attempt():
            editing.require_owner(actor(), calendar)
            if not form.read_uploaded_file():
                fields = form.contents(editing.Contents)
                form.require_current()
                changed = editing.change(actor(), calendar, fields, utcnow())
                return redirect_to(
                    "calendars.show", "Saved." if changed else "Nothing was changed.", name=name
                )
    today, days = utcnow().date(), calendar.days
    named = days.names_in(today.year) | days.names_in(today.year + 1)
    make_up_days = [*days.make_up_days(today.year), *days.make_up_days(today.year + 1)]
    return form.page(
        "calendars/form.html",
        calendar=calendar,
        today=today,
        users=deleting.users_of(name, actor()),
        coming=[(day, label) for day, label in named.items() if day >= today][:30],
        make_up_days=[day for day in make_up_days if day >= today],
        missing_region=calendar.holidays and public_holidays.missing_region(calendar.holidays),
    )


def _offer_to_make_again(name: str) -> Response:
    """Moves what was typed for a calendar that has gone into the form for a new one."""
    form = CalendarForm()
    form.values["name"], form.status = name, 404
    form.errors[""] = "This calendar has been deleted, so nothing was saved. Save to make it again."
    with form.attempt():
        if not form.read_uploaded_file():
            form.read_listed_events()
    return _new_page(form)


@blueprint.post("/<name>/delete")
@planners
def delete(name: str) -> Response:
    try:
        deleting.delete_unused(actor(), name, utcnow())
    except Conflict as in_use:  # its own page lists what uses it
        return redirect_to("calendars.show", in_use.message, warning=True, name=name)
    return redirect_to("calendars.index", f"{name} is deleted.")


def _read_file(body: ContentsBody) -> tuple[list[ical.Event], list[str]]:
    """Returns the events to add, and the names of the others."""
    events = ical.read(body.ical, utcnow().date()) if body.ical else []
    chosen = ical.choose(events, body.ical_events)
    names = {event.name for event in chosen}
    return chosen, [event.name for event in events if event.name not in names]


def _saved_calendar(calendar: Calendar, left_out: list[str]) -> SavedCalendar:
    return SavedCalendar.model_validate(calendar).model_copy(update={"left_out": left_out})


@api.get("/calendars")
@readers
@api.output(list_of(CalendarInfo))
def list_calendars() -> dict[str, object]:
    return {"items": editing.all_calendars()}


@api.post("/calendars/ical-events")
@planners
@api.input(IcalFile, arg_name="body")
@api.output(list_of(ical.Event))
def list_events_of_a_file(body: IcalFile) -> dict[str, object]:
    return {"items": ical.read(body.ical, utcnow().date())}


@api.post("/calendars")
@planners
@takes_a_key
@api.input(NewCalendarBody, arg_name="body")
@api.output(SavedCalendar, 201)
def create_calendar(body: NewCalendarBody) -> Response:
    chosen, left_out = _read_file(body)
    fields = _with_days_of(chosen, body)

    def save() -> Response:
        saved = _saved_calendar(editing.create(actor(), fields, utcnow()), left_out)
        return make_response(jsonify(saved.model_dump(mode="json")), 201)

    return once_per_key(save)


@api.put("/calendars/<name>")
@planners
@api.input(ContentsBody, arg_name="body")
@api.output(SavedCalendar)
def change_calendar(name: str, body: ContentsBody) -> SavedCalendar:
    calendar = get(Calendar, name, "calendar")
    editing.require_owner(actor(), calendar)
    chosen, left_out = _read_file(body)
    editing.change(actor(), calendar, _with_days_of(chosen, body), utcnow())
    return _saved_calendar(calendar, left_out)


@api.delete("/calendars/<name>")
@planners
@api.output(CalendarName)
def delete_calendar(name: str) -> CalendarName:
    """Is refused with 409 while a job or the desk uses the calendar."""
    deleting.delete_unused(actor(), name, utcnow())
    return CalendarName(name=name)
