"""Keeps a waiting query for one advisor for a time. Callers hold the desk's lock.

A reserved query stays at its place in line, and passes no query before it. The reservation only
says who may take it, and ends by itself.
"""

from collections.abc import Sequence
from datetime import datetime, timedelta

import sqlalchemy as sa

from portal.accounts.models import Role, User
from portal.db import db
from portal.desk import locking, settings, transitions
from portal.desk.dispatch.availability import to_datetime
from portal.desk.dispatch.roster import Roster
from portal.desk.models import MessageKind, Query, QueryState
from portal.errors import Invalid

LONGEST = timedelta(days=14)
# By default a query waits for an advisor over a long weekend, but not over their holiday.
LONGEST_ABSENCE = timedelta(days=4)


def reserve(query: Query, advisor_id: int, until: datetime) -> None:
    query.prefer_id, query.reserved_until = advisor_id, until
    others = {key: at for key, at in (query.excluded or {}).items() if key != str(advisor_id)}
    query.avoid_id, query.excluded = None, others or None
    query.expected_from = query.expected_to = None
    locking.dispatch_at(until)


def release(query: Query, note: str, now: datetime) -> None:
    """Lets any advisor take the query. A snooze ends too, as the reserving advisor set it."""
    query.prefer_id = None
    wake(query, note, now)


def wake(query: Query, note: str, now: datetime) -> None:
    """Ends any snooze early. The query's advisor keeps it for as long as a reply would wait."""
    if query.is_snoozed(now):
        query.since = now
    transitions.clear_snooze(query)
    query.expected_from = query.expected_to = None
    for_a_short_wait(query, query.prefer_id, now)
    transitions.add_message(query, MessageKind.STAFF_EVENT, note, now)


def release_those_of_leavers(now: datetime) -> None:
    """Nobody would look at a query that is snoozed for someone who is no longer an advisor."""
    serving = sa.select(User.id).where(User.active_with_role(Role.ADVISOR))
    orphans = sa.select(Query).filter_by(state=QueryState.WAITING)
    orphans = orphans.where(Query.reserved_until > now, Query.prefer_id.not_in(serving)).limit(500)
    if db.session.scalar(orphans):
        with locking.changing_desk():
            for query in db.session.scalars(orphans).all():
                release(query, "It is anyone’s again, as its advisor has left.", now)


def _next_on_duty(roster: Roster, advisor_id: int | None, after: datetime) -> datetime | None:
    """Returns the first time from `after` at which this advisor, or else anyone, is on duty."""
    starts = (
        max(stint.start, after.timestamp())
        for key, entry in roster.entries.items()
        if advisor_id in (None, key)
        for stint in entry.stints
        if stint.end > after.timestamp()
    )
    return to_datetime(first) if (first := min(starts, default=None)) else None


def _earliest_start(query: Query, now: datetime) -> datetime:
    return max(now, query.not_before or now)


def for_named_advisor(
    query: Query, advisor_id: int, until: datetime | None, roster: Roster
) -> None:
    """Reserves the query until this time or, given None, for as long as the settings say."""
    start = _earliest_start(query, roster.now)
    if until and not start < until <= start + LONGEST:
        when = "now" if start == roster.now else "its later start"
        raise Invalid(f"Choose a time in the {LONGEST.days} days from {when}.", "reserved_until")
    if not until:
        back = _next_on_duty(roster, advisor_id, start)
        begins = back if back and back - start <= LONGEST_ABSENCE else start
        until = begins + timedelta(minutes=roster.settings.reserve_minutes)
    reserve(query, advisor_id, until)


def for_a_short_wait(query: Query, advisor_id: int | None, now: datetime) -> None:
    """Lets a query that returns to the line wait for the advisor who knows it.

    The wait is counted from when the desk next has anyone on duty, so a reply at night still gets
    it. There is no wait for an advisor who will not be on duty before it would end.
    """
    query.prefer_id, query.reserved_until, query.avoid_id = advisor_id, None, None
    wait = timedelta(minutes=settings.current().reply_wait_minutes)
    if not advisor_id or not wait:
        return
    start = _earliest_start(query, now)
    roster = Roster(now, end=start + LONGEST)
    if not (entry := roster.entries.get(advisor_id)):
        return
    until = (_next_on_duty(roster, None, start) or start) + wait
    back = _next_on_duty(roster, advisor_id, start)
    if (back and back < until) or entry.is_briefly_away(start.timestamp()):
        reserve(query, advisor_id, until)


def kept_for(user: User, now: datetime) -> Sequence[Query]:
    """Returns the waiting queries that are reserved for this advisor, snoozed ones included."""
    kept = sa.select(Query).filter_by(state=QueryState.WAITING, prefer_id=user.id)
    lasting = kept.where(Query.reserved_until > now)
    return db.session.scalars(lasting.order_by(Query.number).limit(50)).all()
