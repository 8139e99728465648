"""Warns a calendar's owners a month before it runs out of dates: by one email, and on pages."""

import logging
from datetime import datetime
from functools import partial

from portal.accounts.models import User
from portal.accounts.responsible import responsible_for
from portal.calendars import editing
from portal.calendars.expiry import WARNING_PERIOD, Expiry
from portal.calendars.models import Calendar
from portal.db import settings, transaction
from portal.isolation import catch_failure
from portal.outbox import mail

log = logging.getLogger(__name__)


def warn_owners(now: datetime) -> None:
    if not mail.is_configured():  # the warning is sent once there is a mail server
        return
    for calendar in editing.all_calendars():
        with catch_failure(
            partial(log.error, "Could not check the calendar %s. %s", calendar.name)
        ):
            if _unannounced_expiry(calendar, now):
                _warn(calendar.name, now)


def expiring_for(user: User, now: datetime) -> list[tuple[Calendar, Expiry]]:
    """Returns the user's calendars that run out within a month, or ran out in the last month."""
    today = now.date()
    editable = (each for each in editing.all_calendars() if each.editable_by(user))
    ending = ((each, expiry) for each in editable if (expiry := each.expiry(today)))
    return [(each, expiry) for each, expiry in ending if expiry.last_day >= today - WARNING_PERIOD]


def _unannounced_expiry(calendar: Calendar, now: datetime) -> Expiry | None:
    expiry = calendar.expiry(now.date())
    return expiry if expiry and expiry.last_day != calendar.warned_last_day else None


@transaction()
def _warn(name: str, now: datetime) -> None:
    calendar = editing.locked(name)  # another scheduler may have sent it, or an owner added dates
    if expiry := _unannounced_expiry(calendar, now):
        link = f"{settings().address()}/calendars/{calendar.name}"
        body = f"{expiry.headline}.\n\n{expiry.consequence}\n\nAdd its next dates here:\n{link}\n"
        for owner in responsible_for(calendar.team, calendar.for_desk):
            mail.queue(owner.email, f"Rota: {expiry.headline}", body, now)
        calendar.warned_last_day = expiry.last_day
