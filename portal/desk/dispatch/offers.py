"""Offers waiting queries to free advisors, and takes back the offers that have expired."""

from datetime import datetime, timedelta

import sqlalchemy as sa

from portal.db import db
from portal.desk import locking, transitions
from portal.desk.dispatch import rule
from portal.desk.dispatch.availability import RosterEntry
from portal.desk.dispatch.roster import Roster
from portal.desk.dispatch.rule import SkipReason
from portal.desk.models import (
    Assignment,
    AssignmentState,
    Desk,
    Message,
    MessageKind,
    Query,
    QueryState,
)
from portal.desk.staffing_models import Presence

PASSED_OVER = {
    SkipReason.NOT_BEFORE: "A later query went first, as this one is not to start before a set time.",
    SkipReason.RESERVED: "A later query went first, as this one is waiting for a particular advisor.",
    SkipReason.HANDED_BACK: "A later query went first, as this one is waiting for a different advisor.",
    SkipReason.TOPIC: "A later query went first, as no advisor for this one’s topic was free.",
    SkipReason.TOO_LONG: "A later query went first, as no free advisor had enough time left for this "
    "one’s topic.",
}
HAS_LIVE_QUERIES = sa.exists().where(Query.state.in_([QueryState.WAITING, QueryState.OFFERED]))
SHORT_LINE = 3
_FRONT = sa.select(Query.number).filter_by(state=QueryState.WAITING).limit(SHORT_LINE + 1)
_AT_A_GLANCE = sa.select(
    HAS_LIVE_QUERIES, sa.select(sa.func.count()).select_from(_FRONT.subquery()).scalar_subquery()
)


def dispatch(now: datetime, is_woken: bool = False) -> None:
    """Takes back expired offers, and makes every offer that is possible now.

    Wake-ups, timers and the sweep all call this. It first looks for work without the desk's lock,
    and writes nothing if there is none. That look is skipped after a wake-up if the line is short,
    because an advisor is then probably free.
    """
    is_live, waiting = db.session.execute(_AT_A_GLANCE).one()
    is_likely = is_woken and 0 < waiting <= SHORT_LINE
    if not (is_live and (is_likely or _has_work(Roster(now)))):
        return
    with locking.locked() as desk:
        roster = Roster(now)
        if expired := [each for each in roster.open_assignments if _has_expired(each, roster)]:
            for assignment in expired:
                _revoke(assignment, roster)
            roster = Roster(now)
        matching = rule.match(roster.line(), roster.seats(), now.timestamp())
        for reason, text in PASSED_OVER.items():
            _record_passed_over(
                [ticket.number for ticket, each in matching.passed_over if each is reason],
                text,
                now,
            )
        for ticket, seat in matching.pairs:
            offer(db.session.get_one(Query, ticket.number), roster.entries[seat.id], roster)
        if expired or matching.pairs:
            desk.revision += 1
        if (start := roster.next_start()) and start != desk.timer_at:
            desk.timer_at = start
            locking.dispatch_at(start)


def _has_work(roster: Roster) -> bool:
    """This check runs without the desk's lock, because reading a long line is slow."""
    desk = db.session.get(Desk, 1)
    return bool(
        rule.match(roster.line(), roster.seats(), roster.now.timestamp()).pairs
        or any(_has_expired(each, roster) for each in roster.open_assignments)
        or (desk and roster.next_start() not in (None, desk.timer_at))
    )


def _record_passed_over(numbers: list[int], text: str, now: datetime) -> None:
    """Tells each of these tickets why it was passed over, unless it already has this reason."""
    for index in range(0, len(numbers), 5000):
        not_recorded = Query.number.in_(
            numbers[index : index + 5000]
        ) & Query.passed_over.is_distinct_from(text)
        recorded = db.session.scalars(
            sa.update(Query).where(not_recorded).values(passed_over=text).returning(Query.number)
        ).all()
        row = {"kind": MessageKind.EVENT, "text": f"{text} It keeps its place.", "at": now}
        if recorded:
            db.session.execute(
                sa.insert(Message), [row | {"query_number": each} for each in recorded]
            )


def offer(query: Query, entry: RosterEntry, roster: Roster) -> Assignment:
    now = roster.now
    lapses_at = now + timedelta(minutes=roster.settings.offer_minutes)
    transitions.move_query(query, QueryState.OFFERED, f"Offered to {entry.advisor.user.name}.", now)
    assignment = Assignment(
        query_number=query.number,
        advisor_id=entry.advisor.user_id,
        state=AssignmentState.OFFERED,
        offered_at=now,
        due_at=lapses_at,
    )
    db.session.add(assignment)
    locking.dispatch_at(lapses_at)
    transitions.record_timing(query.number, "wait", "offered", now - query.since)
    return assignment


def _has_expired(assignment: Assignment, roster: Roster) -> bool:
    """Returns whether this is an offer that has lapsed, or whose advisor has gone off duty."""
    entry = roster.entries.get(assignment.advisor_id)
    # Another process may have made the offer at the start of a shift, just after this one read
    # the clock. Its advisor then only seems to be off duty.
    gone = (entry is None or entry.stint is None) and assignment.offered_at <= roster.now
    return assignment.state is AssignmentState.OFFERED and (gone or assignment.due_at <= roster.now)


def _revoke(assignment: Assignment, roster: Roster) -> None:
    entry, name = roster.entries.get(assignment.advisor_id), assignment.advisor.name
    if entry and entry.stint:
        entry.advisor.presence, entry.advisor.presence_since = Presence.AWAY, roster.now
        end_state = AssignmentState.LAPSED
        note = f"{name} did not start it in time, and is now away."
    else:
        end_state = AssignmentState.WITHDRAWN
        note = f"The offer is withdrawn: {name} is not on duty."
    transitions.return_to_line(assignment, end_state, note, roster.now)
