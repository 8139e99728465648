"""Making and changing calendars."""

from collections.abc import Sequence
from datetime import date, datetime
from typing import Annotated

import sqlalchemy as sa
from pydantic import AfterValidator, Field

from portal.accounts import access, audit
from portal.accounts.models import Role, User
from portal.calendars import reading
from portal.calendars.models import Calendar
from portal.db import db, lock, transaction
from portal.errors import Conflict, Forbidden, Invalid
from portal.fields import Input, Line, Slug
from portal.timetable.days import Days, holiday_code


class Contents(Input):
    holidays: Annotated[Line, AfterValidator(holiday_code)] | None = None
    dates: list[date] = Field([], max_length=reading.MAX_DAYS)
    ical: str | None = Field(None, description="An iCalendar file, whose days are added.")


class NewCalendar(Contents):
    name: Slug
    team: Slug | None = None
    for_desk: bool = False


def every() -> Sequence[Calendar]:
    return db.session.scalars(sa.select(Calendar).order_by(Calendar.name)).all()


def days_of(name: str | None, field: str = "calendar") -> Days:
    if name is None:
        return Days()
    calendar = db.session.get(Calendar, name)
    if calendar is None:
        raise Invalid(f"There is no calendar {name!r}.", field)
    return calendar.days


@transaction()
def create(actor: User, given: NewCalendar, now: datetime) -> Calendar:
    lock(f"calendar {given.name}")
    if db.session.get(Calendar, given.name):
        raise Conflict(f"There is already a calendar {given.name}.", "name")
    calendar = Calendar(name=given.name, for_desk=given.for_desk and not given.team)
    if given.team or not (calendar.for_desk or actor.is_admin):
        if Role.DEVELOPER in actor.roles or actor.is_admin:
            calendar.team_id = access.chosen_team(actor, given.team).id
        else:
            calendar.for_desk = True
    _fill(actor, calendar, given, now, "created")
    db.session.add(calendar)
    return calendar


@transaction()
def change(actor: User, calendar: Calendar, given: Contents, now: datetime) -> None:
    lock(f"calendar {calendar.name}")
    _fill(actor, calendar, given, now, "changed")


def _fill(actor: User, calendar: Calendar, given: Contents, now: datetime, verb: str) -> None:
    if not calendar.kept_by(actor):
        raise Forbidden("This calendar is not yours to change.")
    days = set(given.dates)
    try:
        days |= reading.from_ical(given.ical, now.date()) if given.ical else set()
    except ValueError as error:
        raise Invalid(str(error), "ical") from None
    before = set(calendar.dates or ())
    calendar.holidays, calendar.changed_at, calendar.followed = given.holidays, now, False
    calendar.dates = sorted(day.isoformat() for day in days)
    added, removed = (
        sorted(each) for each in ({*calendar.dates} - before, before - {*calendar.dates})
    )
    detail = f"holidays: {given.holidays or 'none'}; added {_some(added)}; removed {_some(removed)}"
    action = f"{'desk.calendar_' if calendar.for_desk else 'calendar.'}{verb}"
    audit.record(actor, action, calendar.name, now, detail, team_id=calendar.team_id)


def _some(days: list[str]) -> str:
    return ", ".join(days) if 0 < len(days) <= 10 else f"{len(days)} dates"
