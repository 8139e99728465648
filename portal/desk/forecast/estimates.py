"""Works the forecast out once for the whole line, and stores it for the ticket pages to read."""

from datetime import datetime, timedelta

import sqlalchemy as sa

from portal.db import db, table
from portal.desk import transitions
from portal.desk.dispatch.roster import Roster, to_datetime
from portal.desk.forecast import wait_ranges
from portal.desk.forecast.wait_ranges import Holding, Lengths, Taken
from portal.desk.models import Assignment, AssignmentState, Desk, Query, QueryState

# With no change at the desk, time alone makes an estimate stale after this long.
MAX_AGE = timedelta(seconds=30)
HISTORY_SIZE = 1000

PROMISED = Query.promised_from.is_not(None) & Query.first_started_at.is_not(None)
HELD = Query.first_started_at.between(Query.promised_from, Query.promised_to)

queries = table(Query)

_UPDATE_IF_UNCHANGED = queries.update().where(
    queries.c.number == sa.bindparam("ticket"),
    queries.c.state == QueryState.WAITING,
    queries.c.not_before.is_not_distinct_from(sa.bindparam("assumed_not_before")),
)


def refresh(now: datetime) -> None:
    desk = db.session.get(Desk, 1, populate_existing=True)
    if desk is None:
        return
    revision = desk.revision
    if (
        revision == desk.estimated_revision
        and desk.estimated_at
        and now - desk.estimated_at < MAX_AGE
    ):
        return
    roster = Roster(now)
    line = list(roster.line())
    holdings = [
        Holding(
            key,
            a.query.topic_id,
            a.offered_at.timestamp(),
            a.due_at.timestamp() if a.extended else None,
        )
        for key, entry in roster.entries.items()
        for a in entry.assignments
    ]
    people = [entry.for_forecast() for entry in roster.entries.values()]
    # The same seed each time, so that a range moves only when the desk does.
    lengths = Lengths(_past_assignments() if line else (), roster.usual_length, seed=0)
    found = wait_ranges.ranges(line, people, holdings, lengths, now.timestamp()) if line else {}
    waiting = sa.select(Query.number, Query.expected_from, Query.expected_to).filter_by(
        state=QueryState.WAITING
    )
    stored = {number: (low, high) for number, low, high in db.session.execute(waiting)}
    updates = []
    for ticket in line:
        low, high = (
            map(to_datetime, found[ticket.number]) if ticket.number in found else (None, None)
        )
        if (low, high) != stored.get(ticket.number):
            assumed_not_before = to_datetime(ticket.not_before) if ticket.not_before > 0 else None
            updates.append(
                {
                    "ticket": ticket.number,
                    "assumed_not_before": assumed_not_before,
                    "expected_from": low,
                    "expected_to": high,
                }
            )
    is_open = any(entry.stint or entry.on_shift for entry in roster.entries.values())
    opens_at = now if is_open else roster.next_start()
    with transitions.locked() as desk:
        desk.estimated_revision, desk.estimated_at, desk.opens_at = revision, now, opens_at
        if updates:
            db.session.connection().execute(_UPDATE_IF_UNCHANGED, updates)
            _record_first_promises()


def _record_first_promises() -> None:
    first_time = queries.c.promised_from.is_(None) & queries.c.first_started_at.is_(None)
    db.session.execute(
        queries.update()
        .where(
            queries.c.state == QueryState.WAITING, queries.c.expected_from.is_not(None), first_time
        )
        .values(promised_from=queries.c.expected_from, promised_to=queries.c.expected_to)
    )


def _past_assignments() -> list[Taken]:
    worked = (AssignmentState.RESOLVED, AssignmentState.AWAITING_CUSTOMER)
    times = (Assignment.offered_at, Assignment.started_at, Assignment.ended_at)
    recent = sa.select(Query.topic_id, *times).join(Query).where(Assignment.state.in_(worked))
    return [
        Taken(topic, (started - offered).total_seconds(), (ended - offered).total_seconds())
        for topic, offered, started, ended in db.session.execute(
            recent.order_by(Assignment.id.desc()).limit(HISTORY_SIZE)
        )
        if started and ended
    ]


def opening(now: datetime) -> tuple[bool, datetime | None]:
    """Whether anyone is on duty and, if not, when someone next is."""
    desk = db.session.get(Desk, 1)
    opens_at = desk and desk.opens_at
    return (True, None) if opens_at and opens_at <= now else (False, opens_at)


def promises_held(since: datetime) -> tuple[int, int]:
    """Of the queries that were given a range and have started: how many within it, and of all."""
    counts = sa.select(sa.func.count().filter(HELD), sa.func.count()).where(
        Query.posted_at >= since, PROMISED
    )
    held, total = db.session.execute(counts).one()
    return held, total
