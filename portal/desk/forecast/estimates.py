"""Runs the forecast once for the whole line, and stores the result for ticket pages to read."""

from datetime import datetime, timedelta
from typing import NamedTuple

import sqlalchemy as sa

from portal.db import db, table
from portal.desk import locking
from portal.desk.dispatch.availability import to_datetime
from portal.desk.dispatch.roster import Roster
from portal.desk.dispatch.rule import QueuedQuery
from portal.desk.forecast import wait_ranges
from portal.desk.forecast.wait_ranges import LengthSampler, OpenAssignment, PastAssignment
from portal.desk.models import Assignment, AssignmentState, Desk, Query, QueryState

# The forecast is repeated after this long, even if nothing at the desk has changed.
MAX_AGE = timedelta(seconds=30)
HISTORY_SIZE = 1000  # how many past assignments the lengths are drawn from

PROMISED = Query.promised_from.is_not(None) & Query.first_started_at.is_not(None)
PROMISE_KEPT = Query.first_started_at.between(Query.promised_from, Query.promised_to)

queries = table(Query)

# A query that left the line or changed its start while the forecast ran is not updated.
_UPDATE_IF_UNCHANGED = queries.update().where(
    queries.c.number == sa.bindparam("ticket"),
    queries.c.state == QueryState.WAITING,
    queries.c.not_before.is_not_distinct_from(sa.bindparam("assumed_not_before")),
)


class Opening(NamedTuple):
    is_open: bool
    opens_at: datetime | None  # None if the desk is open, or if no shift is planned


def refresh(now: datetime) -> None:
    """Stores a new expected start for each waiting query, unless the last forecast is still good.

    The forecast is slow, so it is worked out before the desk is locked.
    """
    desk = db.session.get(Desk, 1, populate_existing=True)
    if desk is None or _is_up_to_date(desk, now):
        return
    revision, roster = desk.revision, Roster(now)
    line = list(roster.line())
    updates = _changed_ranges(line, _forecast(roster, line) if line else {})
    is_open = any(entry.stint or entry.on_shift for entry in roster.entries.values())
    opens_at = now if is_open else roster.next_start()
    with locking.locked() as desk:
        desk.estimated_revision, desk.estimated_at, desk.opens_at = revision, now, opens_at
        if updates:
            db.session.connection().execute(_UPDATE_IF_UNCHANGED, updates)
            _record_first_promises()


def _is_up_to_date(desk: Desk, now: datetime) -> bool:
    is_recent = desk.estimated_at is not None and now - desk.estimated_at < MAX_AGE
    return is_recent and desk.revision == desk.estimated_revision


def _forecast(roster: Roster, line: list[QueuedQuery]) -> dict[int, tuple[float, float]]:
    open_work = [
        OpenAssignment(
            advisor_id,
            each.query.topic_id,
            each.offered_at.timestamp(),
            each.due_at.timestamp() if each.extended else None,
        )
        for advisor_id, entry in roster.entries.items()
        for each in entry.assignments
    ]
    people = [entry.for_forecast() for entry in roster.entries.values()]
    # The seed is fixed, so that a range moves only when something at the desk has changed.
    lengths = LengthSampler(_past_assignments(), roster.usual_length, seed=0)
    return wait_ranges.ranges(line, people, open_work, lengths, roster.now.timestamp())


def _changed_ranges(
    line: list[QueuedQuery], ranges: dict[int, tuple[float, float]]
) -> list[dict[str, int | datetime | None]]:
    """Returns parameters for `_UPDATE_IF_UNCHANGED`, for each range that differs from the stored."""
    waiting = sa.select(Query.number, Query.expected_from, Query.expected_to).filter_by(
        state=QueryState.WAITING
    )
    stored = {number: (low, high) for number, low, high in db.session.execute(waiting)}
    updates: list[dict[str, int | datetime | None]] = []
    for ticket in line:
        found = ranges.get(ticket.number)
        low, high = map(to_datetime, found) if found else (None, None)
        if (low, high) != stored.get(ticket.number):
            not_before = to_datetime(ticket.not_before) if ticket.not_before > 0 else None
            updates.append(
                {
                    "ticket": ticket.number,
                    "assumed_not_before": not_before,
                    "expected_from": low,
                    "expected_to": high,
                }
            )
    return updates


def _record_first_promises() -> None:
    """Keeps the first range of each query that has never been started as its promise."""
    first_time = queries.c.promised_from.is_(None) & queries.c.first_started_at.is_(None)
    db.session.execute(
        queries.update()
        .where(
            queries.c.state == QueryState.WAITING, queries.c.expected_from.is_not(None), first_time
        )
        .values(promised_from=queries.c.expected_from, promised_to=queries.c.expected_to)
    )


def _past_assignments() -> list[PastAssignment]:
    worked = (AssignmentState.RESOLVED, AssignmentState.AWAITING_CUSTOMER)
    times = (Assignment.offered_at, Assignment.started_at, Assignment.ended_at)
    recent = sa.select(Query.topic_id, *times).join(Query).where(Assignment.state.in_(worked))
    return [
        PastAssignment(
            topic, (started - offered).total_seconds(), (ended - offered).total_seconds()
        )
        for topic, offered, started, ended in db.session.execute(
            recent.order_by(Assignment.id.desc()).limit(HISTORY_SIZE)
        )
        if started and ended
    ]


def opening(now: datetime) -> Opening:
    """Returns whether the desk is open and, if it is not, when it next opens."""
    desk = db.session.get(Desk, 1)
    opens_at = desk and desk.opens_at
    return Opening(True, None) if opens_at and opens_at <= now else Opening(False, opens_at)


def promises_held(since: datetime) -> tuple[int, int]:
    """Returns how many promises were kept, and how many were made.

    It counts the queries posted since this time that were given a range and have started.
    """
    counts = sa.select(sa.func.count().filter(PROMISE_KEPT), sa.func.count()).where(
        Query.posted_at >= since, PROMISED
    )
    held, total = db.session.execute(counts).one()
    return held, total
