"""What an advisor does with an assignment."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import Annotated

import sqlalchemy as sa
from pydantic import Field

from portal.accounts.models import Role, User
from portal.db import db, get
from portal.desk import settings, transitions
from portal.desk.dispatch import offers
from portal.desk.dispatch.roster import Roster
from portal.desk.models import Assignment, AssignmentState, MessageKind, Query, QueryState, Topic
from portal.desk.queries import addresses, emails
from portal.desk.queries.tickets import Words
from portal.errors import Conflict, Forbidden, Invalid
from portal.fields import Input, Line, Required

EXTENSION = timedelta(minutes=10)


class Said(Input):
    text: Annotated[Words, Required]


class Answer(Input):
    answer: Annotated[Words, Required]


class HandBack(Input):
    note: Words = ""


class Destination(HandBack):
    advisor_id: int | None = Field(None, description="Someone who is free now.")
    topic: Line | None = None


@dataclass(frozen=True)
class Routing:
    """What `send_on` changed."""

    noted: bool
    new_topic: Topic | None
    offered_to: User | None


def readable(user: User, number: int) -> Query:
    """A manager reads every query. An advisor reads their own, and those linked to one that
    they are working on."""
    query = get(Query, number, "query")
    in_hand = (Assignment.state == AssignmentState.IN_PROGRESS) & addresses.linked_to(query)
    given = (
        sa.select(Assignment.id)
        .join(Query)
        .where(Assignment.advisor_id == user.id, in_hand | (Query.number == number))
    )
    if Role.MANAGER not in user.roles and not db.session.scalar(given.limit(1)):
        raise Forbidden("This query has not been assigned to you.")
    return query


@contextmanager
def _mine(actor: User, assignment: Assignment, started: bool = True) -> Iterator[Query]:
    if assignment.advisor_id != actor.id:
        raise Forbidden("This is another advisor's assignment.")
    with transitions.changing_desk():
        if assignment.ended_at:
            raise Conflict(f"You no longer hold this query: {assignment.state.replace('_', ' ')}.")
        if started and not assignment.started_at:
            raise Conflict("Start this query first.")
        yield assignment.query


def start(actor: User, assignment: Assignment, now: datetime) -> None:
    with _mine(actor, assignment, started=False) as query:
        if assignment.started_at:
            return
        minutes = query.topic.minutes if query.topic else settings.current().usual_minutes
        assignment.state, assignment.started_at = AssignmentState.IN_PROGRESS, now
        assignment.due_at = now + timedelta(minutes=minutes)
        query.first_started_at = query.first_started_at or now
        transitions.move(query, QueryState.IN_PROGRESS, f"{actor.name} started on it.", now)


def reply(actor: User, assignment: Assignment, given: Said, now: datetime) -> None:
    with _mine(actor, assignment) as query:
        transitions.add_message(query, MessageKind.REPLY, given.text, now, actor)
        emails.reply(query, actor.name, given.text, now)


def note(actor: User, assignment: Assignment, given: Said, now: datetime) -> None:
    with _mine(actor, assignment, started=False) as query:
        transitions.add_message(query, MessageKind.NOTE, given.text, now, actor)


def extend(actor: User, assignment: Assignment, now: datetime) -> None:
    with _mine(actor, assignment):
        assignment.due_at, assignment.extended = max(assignment.due_at, now) + EXTENSION, True


def resolve(actor: User, assignment: Assignment, given: Answer, now: datetime) -> None:
    with _mine(actor, assignment) as query:
        transitions.add_message(query, MessageKind.ANSWER, given.answer, now, actor)
        query.rating = None  # an earlier answer's rating stays with that answer's assignment
        transitions.end_assignment(assignment, AssignmentState.RESOLVED, now)
        transitions.move(query, QueryState.RESOLVED, f"{actor.name} resolved it.", now)
        emails.answer(query, actor.name, given.answer, now)


def wait_for_customer(actor: User, assignment: Assignment, given: Said, now: datetime) -> None:
    with _mine(actor, assignment) as query:
        transitions.add_message(query, MessageKind.REPLY, given.text, now, actor)
        transitions.end_assignment(assignment, AssignmentState.AWAITING_CUSTOMER, now)
        transitions.move(query, QueryState.AWAITING_CUSTOMER, "Waiting for the customer.", now)
        emails.reply(query, actor.name, given.text, now)


def hand_back(actor: User, assignment: Assignment, given: HandBack, now: datetime) -> None:
    with _mine(actor, assignment, started=False) as query:
        transitions.return_to_line(
            assignment, AssignmentState.HANDED_BACK, f"{actor.name} handed it back.", now
        )
        send_on(actor, query, Destination(note=given.note), now)


def transfer(actor: User, assignment: Assignment, given: Destination, now: datetime) -> None:
    if given.advisor_id in (None, actor.id) and not given.topic:
        raise Invalid("Choose another advisor or a topic.", "advisor_id")
    with _mine(actor, assignment, started=False) as query:
        transitions.return_to_line(
            assignment, AssignmentState.TRANSFERRED, f"{actor.name} transferred it.", now
        )
        send_on(actor, query, given, now)


def send_on(actor: User, query: Query, given: Destination, now: datetime) -> Routing:
    """A query that is to go to another advisor must be back in line first."""
    if noted := bool(given.note.strip()):
        transitions.add_message(query, MessageKind.NOTE, given.note, now, actor)
    topic = settings.topic_named(given.topic)
    if new_topic := topic if topic is not query.topic else None:
        query.topic = new_topic
        transitions.add_message(
            query, MessageKind.STAFF_EVENT, f"Its topic is now {new_topic.name}.", now
        )
    if given.advisor_id is None:
        return Routing(noted, new_topic, None)
    roster = Roster(now)
    member = roster.members.get(given.advisor_id)
    if member is None or not member.is_free:
        raise Conflict("That advisor is not free just now.", "advisor_id")
    if query.not_before and query.not_before > now:
        raise Conflict("The customer asked for a later time.", "advisor_id")
    offers.offer(query, member, roster)
    return Routing(noted, new_topic, member.advisor.user)
