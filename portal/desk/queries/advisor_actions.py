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
from portal.desk import locking, settings, transitions
from portal.desk.dispatch import offers
from portal.desk.dispatch.roster import Roster
from portal.desk.models import Assignment, AssignmentState, MessageKind, Query, QueryState, Topic
from portal.desk.queries import addresses, emails
from portal.desk.queries.tickets import LongText
from portal.errors import Conflict, Forbidden, Invalid
from portal.fields import Input, Line, Required

EXTENSION = timedelta(minutes=10)


class MessageText(Input):
    text: Annotated[LongText, Required]


class Answer(Input):
    answer: Annotated[LongText, Required]


class HandBack(Input):
    note: LongText = ""


class Destination(HandBack):
    advisor_id: int | None = Field(None, description="An advisor who is free now.")
    topic: Line | None = None


@dataclass(frozen=True)
class Routing:
    """What `route` changed."""

    noted: bool
    new_topic: Topic | None
    offered_to: User | None


def readable_query(user: User, number: int) -> Query:
    """Returns the query if this user may read it, and otherwise raises Forbidden.

    A manager reads every query. An advisor reads those that have been assigned to them, and those
    linked to one that they are working on.
    """
    query = get(Query, number, "query")
    linked_work = (Assignment.state == AssignmentState.IN_PROGRESS) & addresses.linked_to(query)
    assigned = (
        sa.select(Assignment.id)
        .join(Query)
        .where(Assignment.advisor_id == user.id, linked_work | (Query.number == number))
    )
    if Role.MANAGER not in user.roles and not db.session.scalar(assigned.limit(1)):
        raise Forbidden("This query has not been assigned to you.")
    return query


@contextmanager
def _changing_assignment(
    actor: User, assignment: Assignment, started: bool = True
) -> Iterator[Query]:
    """Locks the desk and yields the query, if the actor still holds this assignment."""
    if assignment.advisor_id != actor.id:
        raise Forbidden("This is another advisor's assignment.")
    with locking.changing_desk():
        if assignment.ended_at:
            raise Conflict(f"You no longer hold this query ({assignment.state.replace('_', ' ')}).")
        if started and not assignment.started_at:
            raise Conflict("Start this query first.")
        yield assignment.query


def start(actor: User, assignment: Assignment, now: datetime) -> None:
    with _changing_assignment(actor, assignment, started=False) as query:
        if assignment.started_at:
            return
        minutes = query.topic.minutes if query.topic else settings.current().usual_minutes
        transitions.start_assignment(assignment, now + timedelta(minutes=minutes), now)
        query.first_started_at = query.first_started_at or now
        transitions.move_query(query, QueryState.IN_PROGRESS, f"{actor.name} started on it.", now)


def reply(actor: User, assignment: Assignment, fields: MessageText, now: datetime) -> None:
    with _changing_assignment(actor, assignment) as query:
        transitions.add_message(query, MessageKind.REPLY, fields.text, now, actor)
        emails.send_reply(query, actor.name, fields.text, now)


def note(actor: User, assignment: Assignment, fields: MessageText, now: datetime) -> None:
    with _changing_assignment(actor, assignment, started=False) as query:
        transitions.add_message(query, MessageKind.NOTE, fields.text, now, actor)


def extend(actor: User, assignment: Assignment, now: datetime) -> None:
    with _changing_assignment(actor, assignment):
        assignment.due_at, assignment.extended = max(assignment.due_at, now) + EXTENSION, True


def resolve(actor: User, assignment: Assignment, fields: Answer, now: datetime) -> None:
    with _changing_assignment(actor, assignment) as query:
        transitions.add_message(query, MessageKind.ANSWER, fields.answer, now, actor)
        query.rating = None  # an earlier answer's rating stays with that answer's assignment
        transitions.end_assignment(assignment, AssignmentState.RESOLVED, now)
        transitions.move_query(query, QueryState.RESOLVED, f"{actor.name} resolved it.", now)
        emails.send_answer(query, actor.name, fields.answer, now)


def wait_for_customer(
    actor: User, assignment: Assignment, fields: MessageText, now: datetime
) -> None:
    with _changing_assignment(actor, assignment) as query:
        transitions.add_message(query, MessageKind.REPLY, fields.text, now, actor)
        transitions.end_assignment(assignment, AssignmentState.AWAITING_CUSTOMER, now)
        transitions.move_query(
            query, QueryState.AWAITING_CUSTOMER, "Waiting for the customer.", now
        )
        emails.send_reply(query, actor.name, fields.text, now)


def hand_back(actor: User, assignment: Assignment, fields: HandBack, now: datetime) -> None:
    with _changing_assignment(actor, assignment, started=False) as query:
        transitions.return_to_line(
            assignment, AssignmentState.HANDED_BACK, f"{actor.name} handed it back.", now
        )
        route(actor, query, Destination(note=fields.note), now)


def transfer(actor: User, assignment: Assignment, fields: Destination, now: datetime) -> None:
    if fields.advisor_id in (None, actor.id) and not fields.topic:
        raise Invalid("Choose another advisor or a topic.", "advisor_id")
    with _changing_assignment(actor, assignment, started=False) as query:
        transitions.return_to_line(
            assignment, AssignmentState.TRANSFERRED, f"{actor.name} transferred it.", now
        )
        route(actor, query, fields, now)


def route(actor: User, query: Query, fields: Destination, now: datetime) -> Routing:
    """Adds the note, changes the topic and makes the offer that the destination asks for.

    A query that is to go to another advisor must be back in line first.
    """
    if noted := bool(fields.note.strip()):
        transitions.add_message(query, MessageKind.NOTE, fields.note, now, actor)
    topic = settings.topic_named(fields.topic)
    if new_topic := topic if topic is not query.topic else None:
        query.topic = new_topic
        transitions.add_message(
            query, MessageKind.STAFF_EVENT, f"Its topic is now {new_topic.name}.", now
        )
    if fields.advisor_id is None:
        return Routing(noted, new_topic, None)
    roster = Roster(now)
    entry = roster.entries.get(fields.advisor_id)
    if entry is None or not entry.is_free:
        raise Conflict("That advisor is not free just now.", "advisor_id")
    if query.not_before and query.not_before > now:
        raise Conflict(
            "This query cannot be offered yet, as the customer asked for a later start.",
            "advisor_id",
        )
    offers.offer(query, entry, roster)
    return Routing(noted, new_topic, entry.advisor.user)
