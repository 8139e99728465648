"""The limit on the length of the line. Callers hold the desk's lock.

Queries that ask for a much later start are counted separately, against the same limit. That way
they cannot fill the line for today's customers, and today's customers cannot fill it for them.
"""

from datetime import datetime, timedelta

import sqlalchemy as sa

from portal.db import db
from portal.desk import settings
from portal.desk.inbox_models import IncomingMail, MailState
from portal.desk.models import Query, QueryState
from portal.errors import TooMany

# A start within this time counts as today's work. Otherwise asking for a short delay would be an
# easy way into a full line.
LATER = timedelta(hours=12)


def is_for_later(not_before: datetime | None, now: datetime) -> bool:
    return not_before is not None and not_before > now + LATER


def _counts(now: datetime) -> tuple[int, int]:
    """Returns how many queries are in line, and how many of those are for much later."""
    counts = sa.select(sa.func.count(), sa.func.count().filter(Query.not_before > now + LATER))
    waiting, later = db.session.execute(counts.where(Query.state == QueryState.WAITING)).one()
    return waiting, later


def has_room_today(now: datetime) -> bool:
    waiting, later = _counts(now)
    return waiting - later < settings.current().line_limit


def check_room(not_before: datetime | None, now: datetime) -> None:
    """Raises TooMany if the line has no room for one more query with this start."""
    if not is_for_later(not_before, now):
        # Email that waits for room came first, so it gets the next free place.
        email_waits = sa.exists().where(IncomingMail.state == MailState.WAITING)
        if not has_room_today(now) or db.session.scalar(sa.select(email_waits)):
            raise TooMany("The line is full just now, so we could not take this. Please try later.")
        return
    (waiting, later), limit = _counts(now), settings.current().line_limit
    # A later start falls due even when today's line is full, so the total has a limit too.
    if later >= limit or waiting >= 2 * limit:
        raise TooMany("The line is full, even for a later start. Please try again another time.")
