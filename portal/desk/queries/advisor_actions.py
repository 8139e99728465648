"""What an advisor does with an assignment."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from datetime import datetime, timedelta
from typing import Annotated

from portal.accounts.models import Role, User
from portal.desk import locking, service_levels, settings, transitions
from portal.desk.dispatch.roster import Roster
from portal.desk.models import Assignment, AssignmentState, MessageKind, Query, QueryState
from portal.desk.queries import attachments, emails, later_starts, reservations, routing
from portal.desk.queries.attachments import File
from portal.desk.queries.routing import Destination, Routing, WithNote
from portal.desk.queries.tickets import LongText
from portal.errors import Conflict, Forbidden, Invalid
from portal.fields import Input, Moment, Required

EXTENSION = timedelta(minutes=10)


class MessageText(Input):
    text: Annotated[LongText, Required]


class Answer(Input):
    answer: Annotated[LongText, Required]


class HandBack(WithNote):
    pass


class Snooze(WithNote):
    until: Moment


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
        transitions.move_query(query, QueryState.IN_PROGRESS, f"{actor.name} started on it.", now)


def _write_to_customer(
    actor: User, query: Query, kind: MessageKind, text: str, files: Sequence[File], now: datetime
) -> None:
    attachments.check_uploads(files)
    attachments.add_with_files(query, kind, text, files, now, actor)
    service_levels.record_reply(query, now)
    send = emails.send_answer if kind is MessageKind.ANSWER else emails.send_reply
    send(query, actor.name, text, files, now)


def reply(
    actor: User,
    assignment: Assignment,
    fields: MessageText,
    now: datetime,
    files: Sequence[File] = (),
) -> None:
    with _changing_assignment(actor, assignment) as query:
        _write_to_customer(actor, query, MessageKind.REPLY, fields.text, files, now)


def note(actor: User, assignment: Assignment, fields: MessageText, now: datetime) -> None:
    with _changing_assignment(actor, assignment, started=False) as query:
        add_note(actor, query, fields.text, now)


def add_note(
    actor: User, query: Query, text: str, now: datetime, files: Sequence[File] = ()
) -> None:
    """Adds a private note to a query in any state. The caller checks that the actor may read it."""
    attachments.check_uploads(files)
    with locking.changing_ticket(query):
        attachments.add_with_files(query, MessageKind.NOTE, text, files, now, actor)


def extend(actor: User, assignment: Assignment, now: datetime) -> None:
    with _changing_assignment(actor, assignment):
        assignment.due_at, assignment.extended = max(assignment.due_at, now) + EXTENSION, True


def resolve(
    actor: User, assignment: Assignment, fields: Answer, now: datetime, files: Sequence[File] = ()
) -> None:
    with _changing_assignment(actor, assignment) as query:
        _write_to_customer(actor, query, MessageKind.ANSWER, fields.answer, files, now)
        query.rating = None  # an earlier answer's rating stays with that answer's assignment
        transitions.end_assignment(assignment, AssignmentState.RESOLVED, now)
        transitions.move_query(query, QueryState.RESOLVED, f"{actor.name} resolved it.", now)


def wait_for_customer(
    actor: User,
    assignment: Assignment,
    fields: MessageText,
    now: datetime,
    files: Sequence[File] = (),
) -> None:
    with _changing_assignment(actor, assignment) as query:
        _write_to_customer(actor, query, MessageKind.REPLY, fields.text, files, now)
        transitions.end_assignment(assignment, AssignmentState.AWAITING_CUSTOMER, now)
        transitions.move_query(
            query, QueryState.AWAITING_CUSTOMER, "Waiting for the customer.", now
        )


def snooze(actor: User, assignment: Assignment, fields: Snooze, now: datetime) -> None:
    """Puts the query back in line until a time, and reserves it for this advisor from then."""
    if fields.until <= now:
        raise Invalid("Choose a time that is still to come.", "until")
    with _changing_assignment(actor, assignment) as query:
        later_starts.defer_until(query, fields.until, now, "until")
        query.snoozed = True
        routing.add_note(actor, query, fields, now)
        note = f"{actor.name} snoozed it."
        transitions.return_to_line(assignment, AssignmentState.SNOOZED, note, now)
        roster = Roster(now, end=fields.until + reservations.LONGEST)
        reservations.for_named_advisor(query, actor.id, None, roster)


def hand_back(actor: User, assignment: Assignment, fields: HandBack, now: datetime) -> None:
    with _changing_assignment(actor, assignment, started=False) as query:
        transitions.return_to_line(
            assignment, AssignmentState.HANDED_BACK, f"{actor.name} handed it back.", now
        )
        routing.add_note(actor, query, fields, now)


def transfer(actor: User, assignment: Assignment, fields: Destination, now: datetime) -> Routing:
    if fields.advisor_id in (None, actor.id) and not fields.topic:
        raise Invalid("Choose another advisor or a topic.", "advisor_id")
    with _changing_assignment(actor, assignment, started=False) as query:
        transitions.return_to_line(
            assignment, AssignmentState.TRANSFERRED, f"{actor.name} transferred it.", now
        )
        return routing.route(actor, query, fields, now)


def end_snooze(actor: User, query: Query, now: datetime) -> None:
    """Ends the snooze early. A manager may do that for anyone."""
    with locking.changing_ticket(query):
        if not query.is_snoozed(now):
            raise Conflict("This query is not snoozed.")
        if query.prefer_id != actor.id and Role.MANAGER not in actor.roles:
            raise Forbidden("This query is kept for another advisor.")
        reservations.wake(query, f"{actor.name} ended the snooze.", now)
