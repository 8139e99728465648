"""Offers waiting queries to free advisors, and takes back offers that came to nothing."""

from datetime import datetime, timedelta

import sqlalchemy as sa

from portal.db import db
from portal.desk import changes, rule
from portal.desk.models import Assignment, AssignmentState, Presence, Query, QueryState, Voice
from portal.desk.roster import Member, Roster
from portal.desk.rule import Why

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
    with changes.locked() as desk:
        roster = Roster(now)
        if spent := [each for each in roster.open if _is_spent(each, roster)]:
            for assignment in spent:
                _take_back(assignment, roster)
            roster = Roster(now)
        matching = rule.match(roster.line(), roster.seats(), now.timestamp())
        for ticket, why in matching.passed_over:
            query = db.session.get_one(Query, ticket.number)
            if query.passed_over != PASSED_OVER[why]:
                query.passed_over = PASSED_OVER[why]
                changes.say(query, Voice.EVENT, f"{query.passed_over} It keeps its place.", now)
        for ticket, seat in matching.pairs:
            offer(db.session.get_one(Query, ticket.number), roster.members[seat.id], roster)
        if spent or matching.pairs:
            desk.revision += 1
        if (start := roster.next_start()) and start != desk.timer_at:
            desk.timer_at = start
            changes.dispatch_at(start)


def offer(query: Query, member: Member, roster: Roster) -> Assignment:
    now = roster.now
    lapses_at = now + timedelta(minutes=roster.settings.offer_minutes)
    changes.move(query, QueryState.OFFERED, f"Offered to {member.advisor.user.name}.", now)
    assignment = Assignment(
        query_number=query.number,
        advisor_id=member.advisor.user_id,
        state=AssignmentState.OFFERED,
        offered_at=now,
        due_at=lapses_at,
    )
    db.session.add(assignment)
    changes.dispatch_at(lapses_at)
    return assignment


def _is_spent(assignment: Assignment, roster: Roster) -> bool:
    member = roster.members.get(assignment.advisor_id)
    gone = member is None or member.stint is None
    return assignment.state is AssignmentState.OFFERED and (gone or assignment.due_at <= roster.now)


def _take_back(assignment: Assignment, roster: Roster) -> None:
    member, name = roster.members.get(assignment.advisor_id), assignment.advisor.name
    if member and member.stint:
        member.advisor.presence, member.advisor.presence_since = Presence.AWAY, roster.now
        how, note = AssignmentState.LAPSED, f"{name} did not start it in time, and is set away."
    else:
        how, note = AssignmentState.WITHDRAWN, f"The offer is withdrawn: {name} is not on duty."
    changes.back_in_line(assignment, how, note, roster.now)
