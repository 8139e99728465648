"""The steps of which every action at the desk is made."""

from collections.abc import Iterator
from contextlib import contextmanager
from datetime import datetime, timedelta

import sqlalchemy as sa

from portal.accounts.models import User
from portal.db import after_commit, db, lock, transaction
from portal.desk.models import (
    QUERY_MOVES,
    Advisor,
    Assignment,
    AssignmentState,
    Desk,
    Message,
    MessageKind,
    Query,
    QueryState,
)
from portal.errors import Conflict, NotFound
from portal.runtime import broker, timing

QUEUE, TASK = "desk", "desk.dispatch"


@contextmanager
def locked() -> Iterator[Desk]:
    """One change at a time, so that numbers are given out in the order in which they commit."""
    with transaction():
        lock("desk")
        db.session.flush()
        db.session.expire_all()  # whatever was read before the lock may be stale
        desk = db.session.get(Desk, 1) or Desk(id=1, settings={}, revision=0)
        db.session.add(desk)
        yield desk


@contextmanager
def changing_desk() -> Iterator[Desk]:
    """For a change after which an assignment may be possible, and the estimate is stale."""
    with locked() as desk:
        desk.revision += 1
        yield desk
        dispatch_at(None)


@contextmanager
def changing_ticket(query: Query) -> Iterator[None]:
    """For a change to a ticket that may have been erased since it was looked up."""
    with changing_desk():
        if query.erased:
            raise NotFound("This ticket has been erased.")
        yield


def dispatch_at(when: datetime | None) -> None:
    broker.wake(broker.Message(QUEUE, TASK, at=when))


def add_message(
    query: Query, kind: MessageKind, text: str, now: datetime, author: User | None = None
) -> Message:
    message = Message(
        query_number=query.number, kind=kind, text=text, at=now, author=author and author.name
    )
    db.session.add(message)
    return message


def move_query(
    query: Query,
    state: QueryState,
    note: str,
    now: datetime,
    kind: MessageKind = MessageKind.STAFF_EVENT,
) -> None:
    if state not in QUERY_MOVES[query.state]:
        raise Conflict(f"That cannot be done now: this query is {query.state.replace('_', ' ')}.")
    # An offer that comes to nothing does not restart the wait.
    if {query.state, state} != {QueryState.WAITING, QueryState.OFFERED}:
        query.since = now
    query.state, query.reminded, query.passed_over = state, False, None
    query.expected_from = query.expected_to = query.cancel_reason = None
    add_message(query, kind, note, now)


def open_assignment_of(query: Query) -> Assignment | None:
    return db.session.scalar(
        sa.select(Assignment).filter_by(query_number=query.number, ended_at=None)
    )


def end_assignment(assignment: Assignment, end_state: AssignmentState, now: datetime) -> None:
    assignment.state, assignment.ended_at = end_state, now
    record_timing(assignment.query_number, "assignment", end_state, now - assignment.offered_at)
    if advisor := db.session.get(Advisor, assignment.advisor_id):
        advisor.free_since = now
    db.session.flush()  # before any new assignment meets the unique index


def return_to_line(
    assignment: Assignment, end_state: AssignmentState, note: str, now: datetime
) -> None:
    """To its own place, and to someone else if anyone else is free."""
    end_assignment(assignment, end_state, now)
    query = assignment.query
    query.prefer_id, query.avoid_id = None, assignment.advisor_id
    move_query(query, QueryState.WAITING, note, now)


def record_timing(number: int, operation: str, stage: str, length: timedelta) -> None:
    about = {"stage": stage, "work_item": f"query {number}", "correlation": f"query-{number}"}
    after_commit(
        (number, operation),
        lambda: timing.record("desk", operation, length.total_seconds(), **about),
    )
