"""Works the forecast out once for the whole line, and stores it for the ticket pages to read."""

from datetime import datetime, timedelta

import sqlalchemy as sa

from portal.db import db, table
from portal.desk import transitions
from portal.desk.dispatch.roster import Roster, moment
from portal.desk.forecast import wait_ranges
from portal.desk.forecast.wait_ranges import Holding, Lengths, Taken
from portal.desk.models import Assignment, AssignmentState, Desk, Query, QueryState

# With no change at the desk, time alone makes an estimate stale after this long.
FRESH = timedelta(seconds=30)
HISTORY = 1000

PROMISED = Query.promised_from.is_not(None) & Query.first_started_at.is_not(None)
HELD = Query.first_started_at.between(Query.promised_from, Query.promised_to)

queries = table(Query)

_STILL_WAITING = queries.update().where(
    queries.c.number == sa.bindparam("ticket"),
    queries.c.state == QueryState.WAITING,
    queries.c.not_before.is_not_distinct_from(sa.bindparam("held_to")),
)


def refresh(now: datetime) -> None:
    desk = db.session.get(Desk, 1, populate_existing=True)
    if desk is None:
        return
    revision = desk.revision
    if (
        revision == desk.estimated_revision
        and desk.estimated_at
        and now - desk.estimated_at < FRESH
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
        for key, member in roster.members.items()
        for a in member.held
    ]
    people = [member.person() for member in roster.members.values()]
    # The same seed each time, so that a range moves only when the desk does.
    lengths = Lengths(_past() if line else (), roster.usual_length, seed=0)
    found = wait_ranges.ranges(line, people, holdings, lengths, now.timestamp()) if line else {}
    waiting = sa.select(Query.number, Query.expected_from, Query.expected_to).filter_by(
        state=QueryState.WAITING
    )
    stored = {number: (low, high) for number, low, high in db.session.execute(waiting)}
    updates = []
    for ticket in line:
        low, high = map(moment, found[ticket.number]) if ticket.number in found else (None, None)
        if (low, high) != stored.get(ticket.number):
            held_to = moment(ticket.not_before) if ticket.not_before > 0 else None
            updates.append(
                {
                    "ticket": ticket.number,
                    "held_to": held_to,
                    "expected_from": low,
                    "expected_to": high,
                }
            )
    is_open = any(member.stint or member.on_shift for member in roster.members.values())
    opens_at = now if is_open else roster.next_start()
    with transitions.locked() as desk:
        desk.estimated_revision, desk.estimated_at, desk.opens_at = revision, now, opens_at
        if updates:
            db.session.connection().execute(_STILL_WAITING, updates)
            _promise()


def _promise() -> None:
    first_time = queries.c.promised_from.is_(None) & queries.c.first_started_at.is_(None)
    db.session.execute(
        queries.update()
        .where(
            queries.c.state == QueryState.WAITING, queries.c.expected_from.is_not(None), first_time
        )
        .values(promised_from=queries.c.expected_from, promised_to=queries.c.expected_to)
    )


def _past() -> list[Taken]:
    worked = (AssignmentState.RESOLVED, AssignmentState.AWAITING_CUSTOMER)
    times = (Assignment.offered_at, Assignment.started_at, Assignment.ended_at)
    recent = sa.select(Query.topic_id, *times).join(Query).where(Assignment.state.in_(worked))
    return [
        Taken(topic, (started - offered).total_seconds(), (ended - offered).total_seconds())
        for topic, offered, started, ended in db.session.execute(
            recent.order_by(Assignment.id.desc()).limit(HISTORY)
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
