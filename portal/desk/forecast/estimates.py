"""Runs the forecast once for the whole line, and stores the result for ticket pages to read."""

from collections.abc import Iterator
from dataclasses import replace
from datetime import datetime, timedelta
from typing import NamedTuple

import msgspec
import sqlalchemy as sa

from portal.db import db, table
from portal.desk import locking
from portal.desk.dispatch.availability import to_datetime
from portal.desk.dispatch.roster import Roster
from portal.desk.dispatch.rule import QueuedQuery
from portal.desk.forecast import live_desk, memory
from portal.desk.forecast.forecaster import forecast
from portal.desk.forecast.learner import Estimate
from portal.desk.models import Desk, Query, QueryState
from portal.runtime.sweeps import TimeInSql

# The forecast is repeated after this long, even if nothing at the desk has changed.
MAX_AGE = timedelta(seconds=30)

PROMISED = Query.promised_from.is_not(None) & Query.first_started_at.is_not(None)
PROMISE_KEPT = Query.first_started_at.between(Query.promised_from, Query.promised_to)

queries = table(Query)

# A query that left the line or changed its start while the forecast ran is not updated.
_UPDATE_IF_UNCHANGED = queries.update().where(
    queries.c.number == sa.bindparam("ticket"),
    queries.c.state == QueryState.WAITING,
    queries.c.not_before.is_not_distinct_from(sa.bindparam("assumed_not_before")),
)
_PROMISE_IF_FIRST = _UPDATE_IF_UNCHANGED.where(
    queries.c.promised_from.is_(None), queries.c.first_started_at.is_(None)
)


_Row = dict[str, object]


class Opening(NamedTuple):
    is_open: bool
    opens_at: datetime | None  # None if the desk is open, or if no shift is planned


def refresh(now: datetime) -> None:
    """Stores a new expected start for each waiting query, unless the last forecast is still good.

    The forecast is slow, so it is worked out before the desk is locked.
    """
    if not db.session.scalar(sa.select(is_out_of_date(now - MAX_AGE))):
        return
    revision = db.session.get_one(Desk, 1, populate_existing=True).revision
    memory.learn_from_starts()
    roster = Roster(now)
    line = list(roster.line())
    estimates = _forecast(roster, line) if line else {}
    updates, promises = list(_new_ranges(line, estimates)), list(_new_promises(line, estimates))
    is_open = any(entry.stint or entry.on_shift for entry in roster.entries.values())
    opens_at = now if is_open else roster.next_start()
    with locking.locked() as desk:
        desk.estimated_revision, desk.estimated_at, desk.opens_at = revision, now, opens_at
        for statement, rows in ((_UPDATE_IF_UNCHANGED, updates), (_PROMISE_IF_FIRST, promises)):
            if rows:
                db.session.connection().execute(statement, rows)


def is_out_of_date(edge: TimeInSql) -> sa.ColumnElement[bool]:
    """Whether the desk has changed since the last forecast, or that was made by `edge`."""
    is_old = Desk.estimated_at.is_(None) | (Desk.estimated_at <= edge)
    return sa.exists().where(is_old | Desk.revision.is_distinct_from(Desk.estimated_revision))


def _forecast(roster: Roster, line: list[QueuedQuery]) -> dict[int, Estimate]:
    desk = live_desk.snapshot(roster, line)
    found = forecast(desk, memory.learner(), {ticket.number for ticket in line})
    return {
        ticket.number: _in_whole_minutes(found[ticket.number], ticket)
        for ticket in line
        if ticket.number in found
    }


def _in_whole_minutes(estimate: Estimate, ticket: QueuedQuery) -> Estimate:
    """The forecast learns from the range that the customer saw, so rounding does not skew it."""
    low, high = (round(end / 60) * 60.0 for end in (estimate.low, estimate.high))
    low = max(low, ticket.not_before)
    return replace(estimate, low=low, high=max(high, low + 60))


def _unchanged(ticket: QueuedQuery) -> _Row:
    not_before = to_datetime(ticket.not_before) if ticket.not_before > 0 else None
    return {"ticket": ticket.number, "assumed_not_before": not_before}


def _new_ranges(line: list[QueuedQuery], estimates: dict[int, Estimate]) -> Iterator[_Row]:
    """Yields parameters for `_UPDATE_IF_UNCHANGED`, for each range that differs from the stored."""
    columns = (Query.expected_from, Query.expected_to, Query.expected_roughly)
    waiting = sa.select(Query.number, *columns).filter_by(state=QueryState.WAITING)
    stored = {number: values for number, *values in db.session.execute(waiting)}
    for ticket in line:
        values: list[object] = [None, None, False]
        if found := estimates.get(ticket.number):
            values = [to_datetime(found.low), to_datetime(found.high), found.is_rough]
        if values != stored.get(ticket.number):
            yield _unchanged(ticket) | {c.key: v for c, v in zip(columns, values, strict=True)}


def _new_promises(line: list[QueuedQuery], estimates: dict[int, Estimate]) -> Iterator[_Row]:
    """The first range of a query that has never been started is kept as its promise."""
    lacking = sa.select(Query.number).filter_by(
        state=QueryState.WAITING, promised_from=None, first_started_at=None
    )
    numbers = set(db.session.scalars(lacking))
    for ticket in line:
        if ticket.number in numbers and (found := estimates.get(ticket.number)):
            yield _unchanged(ticket) | {
                "promised_from": to_datetime(found.low),
                "promised_to": to_datetime(found.high),
                "promise_basis": msgspec.to_builtins(found),
            }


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
