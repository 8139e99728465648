"""An advisor's shifts as a calendar, at a private address that a calendar program can follow."""

import secrets
from datetime import datetime, timedelta
from urllib.parse import urlsplit
from zoneinfo import ZoneInfo

import sqlalchemy as sa

from portal import db as database
from portal.accounts import audit
from portal.accounts.models import Role, User
from portal.db import db
from portal.desk import settings
from portal.desk.dispatch.availability import to_datetime
from portal.desk.dispatch.roster import Roster
from portal.desk.spans import Span, subtract
from portal.desk.staffing.rotas import advisor_row
from portal.desk.staffing_models import Advisor
from portal.errors import NotFound
from portal.runtime.encryption import digest

AHEAD = timedelta(weeks=26)
_PREFIX = "rota_feed_"  # the log leaves out whatever begins like this


def is_on(user: User) -> bool:
    advisor = db.session.get(Advisor, user.id)
    return bool(advisor and advisor.feed_hash)


def new_address(user: User, now: datetime) -> str:
    """Any earlier address stops working. The new one is not stored, so it can be shown only once."""
    token = _PREFIX + secrets.token_urlsafe(24)
    with advisor_row(user, now) as advisor:
        advisor.feed_hash = digest(token)
        audit.record(user, "desk.feed_created", user.email, now)
    return f"{database.settings().address()}/shifts/{token}.ics"


def turn_off(user: User, now: datetime) -> bool:
    """Returns whether it was on."""
    with advisor_row(user, now) as advisor:
        was_on, advisor.feed_hash = advisor.feed_hash is not None, None
        if was_on:
            audit.record(user, "desk.feed_removed", user.email, now)
    return was_on


def calendar(token: str, now: datetime) -> bytes:
    """The calendar begins a day ago, as Rota keeps no past version of a weekly rota."""
    from icalendar import Calendar, Event, Timezone, vDuration  # slow to load, and seldom needed

    owner = sa.select(Advisor.user_id).filter_by(feed_hash=digest(token)).join(User)
    if not (user_id := db.session.scalar(owner.where(User.active_with_role(Role.ADVISOR)))):
        raise NotFound("There is no such calendar. Its address may have been replaced.")
    entry = Roster(now, now - timedelta(days=1), now + AHEAD, only=user_id).entries[user_id]
    worked: dict[Span, list[Span]] = {}
    for stint in entry.planned:
        worked.setdefault((stint.shift_start, stint.shift_end), []).append(stint[:2])
    name, host = settings.current().name, urlsplit(database.settings().address()).hostname
    feed = Calendar(VERSION="2.0", PRODID="-//Rota//Shifts//EN")
    feed.add("X-WR-CALNAME", f"{name} shifts")
    feed.add("REFRESH-INTERVAL", vDuration(timedelta(hours=1)), {"VALUE": "DURATION"})
    feed.add("X-PUBLISHED-TTL", "PT1H")
    if not worked:  # a calendar must have a component
        feed.add_component(Timezone.from_tzid("UTC"))
    zone = ZoneInfo(entry.plan.usual_for(now.date()).timezone)
    for (start, end), stints in worked.items():
        event = Event(UID=f"shift-{user_id}-{start:.0f}@{host}")
        event.add("SUMMARY", f"Shift: {name}")
        for field, moment in (
            ("DTSTAMP", now),
            ("DTSTART", to_datetime(start)),
            ("DTEND", to_datetime(end)),
        ):
            event.add(field, moment)
        if breaks := [_hours(span, zone) for span in subtract([(start, end)], stints)]:
            event.add("DESCRIPTION", f"Breaks: {', '.join(breaks)} ({zone})")
        feed.add_component(event)
    data: bytes = feed.to_ical()
    return data


def _hours(span: Span, zone: ZoneInfo) -> str:
    return "-".join(f"{datetime.fromtimestamp(at, zone):%H:%M}" for at in span)
