"""Creates, changes, deletes and looks up calendars."""

from collections.abc import Sequence
from datetime import date, datetime
from typing import Annotated

import sqlalchemy as sa
from pydantic import AfterValidator, Field

from portal.accounts import access, audit
from portal.accounts.models import Role, User
from portal.calendars import date_lists
from portal.calendars.models import Calendar, DeletedCalendar
from portal.db import db, lock, transaction
from portal.errors import Conflict, Forbidden, Invalid, NotFound
from portal.fields import Input, Line, Slug
from portal.timetable import public_holidays
from portal.timetable.days import Days


class Contents(Input):
    holidays: Annotated[Line, AfterValidator(public_holidays.canonical)] | None = None
    dates: list[date] = Field([], max_length=date_lists.MAX_DAYS)


class NewCalendar(Contents):
    name: Slug
    team: Slug | None = None
    for_desk: bool = False


def all_calendars() -> Sequence[Calendar]:
    return db.session.scalars(sa.select(Calendar).order_by(Calendar.name)).all()


def days_of(name: str | None, field: str = "calendar") -> Days:
    """Returns the days of a calendar, even a deleted one. Otherwise raises Invalid against `field`."""
    if name is None:
        return Days()
    if calendar := db.session.get(Calendar, name):
        return calendar.days
    if deleted := db.session.get(DeletedCalendar, name):
        return Days.from_json(deleted.days)
    raise not_found(name, field)


def require(name: str, field: str = "calendar") -> None:
    """Refuses a calendar that cannot be chosen, and keeps any other from being deleted meanwhile."""
    if not db.session.get(Calendar, name, with_for_update={"read": True, "key_share": True}):
        raise not_found(name, field)


def not_found(name: str, field: str) -> Invalid:
    return Invalid(f"There is no calendar {name!r}.", field)


def lock_calendar(name: str) -> None:
    lock(f"calendar {name}")


def locked(name: str, to_delete: bool = False) -> Calendar:
    """Locks a calendar and reads it again. To delete it, also waits for jobs that are being saved."""
    lock_calendar(name)
    calendar = db.session.get(
        Calendar, name, with_for_update=to_delete or None, populate_existing=True
    )
    if calendar is None:
        raise NotFound("There is no such calendar. It may have been deleted.")
    return calendar


def create(actor: User, fields: NewCalendar, now: datetime) -> Calendar:
    require_region(fields.holidays)
    with transaction():
        lock_calendar(fields.name)
        if db.session.get(Calendar, fields.name):
            raise Conflict(f"There is already a calendar {fields.name}.", "name")
        calendar = Calendar(name=fields.name, for_desk=fields.for_desk and not fields.team)
        if fields.team or not (calendar.for_desk or actor.is_admin):
            if Role.DEVELOPER in actor.roles or actor.is_admin:
                calendar.team_id = access.chosen_team(actor, fields.team).id
            else:
                calendar.for_desk = True
        require_owner(actor, calendar)
        _save_contents(actor, calendar, fields, now, "created")
        db.session.add(calendar)
    return calendar


def change(actor: User, calendar: Calendar, fields: Contents, now: datetime) -> bool:
    """Returns whether anything changed."""
    require_owner(actor, calendar)
    if fields.holidays != calendar.holidays:  # a country saved without a region may stay
        require_region(fields.holidays)
    name = calendar.name
    with transaction():
        calendar = locked(name)
        require_owner(actor, calendar)  # someone else may have made it again meanwhile
        if calendar.days == Days(frozenset(fields.dates), fields.holidays):
            return False
        _save_contents(actor, calendar, fields, now, "changed")
    return True


@transaction()
def delete(actor: User, calendar: Calendar, now: datetime) -> None:
    """The caller must have locked the calendar, and then checked that nothing uses it."""
    require_owner(actor, calendar)
    held = f"holidays: {calendar.holidays or 'none'}; listed {_summarise(calendar.dates)}"
    _record_audit(actor, "deleted", calendar, now, held)
    db.session.merge(DeletedCalendar(name=calendar.name, days=calendar.days.json()))
    db.session.delete(calendar)


def require_owner(actor: User, calendar: Calendar) -> None:
    if not calendar.editable_by(actor):
        raise Forbidden("You cannot change this calendar. Ask one of its owners, or an admin.")


def require_region(holidays: str | None) -> None:
    if holidays and (advice := public_holidays.missing_region(holidays)):
        raise Invalid(advice, "holidays")


def _save_contents(
    actor: User, calendar: Calendar, fields: Contents, now: datetime, verb: str
) -> None:
    before = set(calendar.dates or ())
    calendar.holidays, calendar.changed_at, calendar.followed = fields.holidays, now, False
    calendar.dates = sorted({day.isoformat() for day in fields.dates})
    added, removed = (
        sorted(each) for each in ({*calendar.dates} - before, before - {*calendar.dates})
    )
    detail = f"holidays: {fields.holidays or 'none'}; added {_summarise(added)}; removed {_summarise(removed)}"
    _record_audit(actor, verb, calendar, now, detail)


def _record_audit(actor: User, verb: str, calendar: Calendar, now: datetime, detail: str) -> None:
    """The desk's managers see the audit trail's actions that begin with "desk."."""
    action = f"{'desk.calendar_' if calendar.for_desk else 'calendar.'}{verb}"
    audit.record(actor, action, calendar.name, now, detail, team_id=calendar.team_id)


def _summarise(days: list[str]) -> str:
    return ", ".join(days) if 0 < len(days) <= 10 else f"{len(days)} dates"
