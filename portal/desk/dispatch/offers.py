"""Offers waiting queries to free advisors, and takes back offers that came to nothing."""

from datetime import datetime, timedelta

import sqlalchemy as sa

from portal.db import db
from portal.desk import transitions
from portal.desk.dispatch import rule
from portal.desk.dispatch.roster import Member, Roster
from portal.desk.dispatch.rule import Why
from portal.desk.models import (
    Assignment,
    AssignmentState,
    Desk,
    Message,
    MessageKind,
    Presence,
    Query,
    QueryState,
)

PASSED_OVER = {
    Why.NOT_BEFORE: "A later query went first, as this one is not to start before a set time.",
    Why.TOPIC: "A later query went first, as no advisor for this one’s topic was free.",
    Why.TOO_LONG: "A later query went first, as no free advisor had enough time left for this "
    "one’s topic.",
}


def dispatch(now: datetime) -> None:
    """For wake-ups, timers and the sweep alike. With nothing to do, it writes nothing."""
    live = Query.state.in_([QueryState.WAITING, QueryState.OFFERED])
    if not db.session.scalar(sa.select(sa.exists().where(live))):
        return
    if not _has_work(Roster(now)):
        return
    with transitions.locked() as desk:
        roster = Roster(now)
        if spent := [each for each in roster.open if _is_spent(each, roster)]:
            for assignment in spent:
                _take_back(assignment, roster)
            roster = Roster(now)
        matching = rule.match(roster.line(), roster.seats(), now.timestamp())
        for why, text in PASSED_OVER.items():
            _say_why(
                [ticket.number for ticket, each in matching.passed_over if each is why], text, now
            )
        for ticket, seat in matching.pairs:
            offer(db.session.get_one(Query, ticket.number), roster.members[seat.id], roster)
        if spent or matching.pairs:
            desk.revision += 1
        if (start := roster.next_start()) and start != desk.timer_at:
            desk.timer_at = start
            transitions.dispatch_at(start)


def _has_work(roster: Roster) -> bool:
    """Looked at with no lock, as a long line takes a while to go through."""
    desk = db.session.get(Desk, 1)
    return bool(
        rule.match(roster.line(), roster.seats(), roster.now.timestamp()).pairs
        or any(_is_spent(each, roster) for each in roster.open)
        or (desk and roster.next_start() not in (None, desk.timer_at))
    )


def _say_why(numbers: list[int], text: str, now: datetime) -> None:
    for index in range(0, len(numbers), 5000):
        untold = Query.number.in_(
            numbers[index : index + 5000]
        ) & Query.passed_over.is_distinct_from(text)
        told = db.session.scalars(
            sa.update(Query).where(untold).values(passed_over=text).returning(Query.number)
        ).all()
        entry = {"voice": MessageKind.EVENT, "text": f"{text} It keeps its place.", "at": now}
        if told:
            db.session.execute(
                sa.insert(Message), [entry | {"query_number": each} for each in told]
            )


def offer(query: Query, member: Member, roster: Roster) -> Assignment:
    now = roster.now
    lapses_at = now + timedelta(minutes=roster.settings.offer_minutes)
    transitions.move(query, QueryState.OFFERED, f"Offered to {member.advisor.user.name}.", now)
    assignment = Assignment(
        query_number=query.number,
        advisor_id=member.advisor.user_id,
        state=AssignmentState.OFFERED,
        offered_at=now,
        due_at=lapses_at,
    )
    db.session.add(assignment)
    transitions.dispatch_at(lapses_at)
    transitions.record_timing(query.number, "wait", "offered", now - query.since)
    return assignment


def _is_spent(assignment: Assignment, roster: Roster) -> bool:
    member = roster.members.get(assignment.advisor_id)
    # This may have read the clock just before the shift began in which that offer was made.
    gone = (member is None or member.stint is None) and assignment.offered_at <= roster.now
    return assignment.state is AssignmentState.OFFERED and (gone or assignment.due_at <= roster.now)


def _take_back(assignment: Assignment, roster: Roster) -> None:
    member, name = roster.members.get(assignment.advisor_id), assignment.advisor.name
    if member and member.stint:
        member.advisor.presence, member.advisor.presence_since = Presence.AWAY, roster.now
        how, note = AssignmentState.LAPSED, f"{name} did not start it in time, and is set away."
    else:
        how, note = AssignmentState.WITHDRAWN, f"The offer is withdrawn: {name} is not on duty."
    transitions.return_to_line(assignment, how, note, roster.now)
