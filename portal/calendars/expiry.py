"""Mails a calendar's keepers, once, a month before it runs out of dates."""

import logging
from collections.abc import Sequence
from datetime import datetime

import sqlalchemy as sa

from portal.accounts.models import Role, User
from portal.calendars import editing
from portal.calendars.models import Calendar, Expiry
from portal.db import OUTAGES, db, lock, settings, transaction
from portal.outbox import mail

log = logging.getLogger(__name__)


def warn_keepers(now: datetime) -> None:
    if not mail.works():  # the warning is sent once there is a mail server
        return
    for calendar in editing.every():
        name = calendar.name
        try:
            if _unannounced_expiry(calendar, now):
                _warn(calendar, now)
        except OUTAGES:
            raise
        except Exception:
            log.exception("Could not check when the calendar %s runs out of dates", name)


def _unannounced_expiry(calendar: Calendar, now: datetime) -> Expiry | None:
    expiry = calendar.expiry(now.date())
    return expiry if expiry and expiry.last_day != calendar.warned_of else None


@transaction()
def _warn(calendar: Calendar, now: datetime) -> None:
    lock(f"calendar {calendar.name}")
    db.session.refresh(calendar)  # another scheduler may have sent it, or a keeper added dates
    if expiry := _unannounced_expiry(calendar, now):
        link = f"{settings().address()}/calendars/{calendar.name}"
        body = f"{expiry.warning}\n\n{expiry.consequence}\n\nAdd its next dates here:\n{link}\n"
        for keeper in _keepers(calendar):
            mail.queue(keeper.email, f"Rota: {expiry.warning.removesuffix('.')}", body, now)
        calendar.warned_of = expiry.last_day


def _keepers(calendar: Calendar) -> Sequence[User]:
    """Its team or the desk's managers. Admins get the warning if there is nobody else."""
    found: Sequence[User] = ()
    if calendar.team:
        found = [user for user in calendar.team.members if user.active and calendar.kept_by(user)]
    elif calendar.for_desk:
        found = _serving_as(Role.MANAGER)
    return found or _serving_as(Role.ADMIN)


def _serving_as(role: Role) -> Sequence[User]:
    return db.session.scalars(sa.select(User).where(User.serving_as(role))).all()
