"""Every change of a query's or an assignment's state, checked against the tables of moves.

Callers hold the desk's lock.
"""

from datetime import datetime, timedelta

import sqlalchemy as sa

from portal.accounts.models import User
from portal.db import after_commit, db
from portal.desk import service_levels, settings
from portal.desk.models import (
    ASSIGNMENT_MOVES,
    QUERY_MOVES,
    Assignment,
    AssignmentState,
    Message,
    MessageKind,
    Query,
    QueryState,
)
from portal.desk.staffing_models import Advisor
from portal.errors import Conflict
from portal.runtime import timing

_GIVEN_UP = (AssignmentState.HANDED_BACK, AssignmentState.TRANSFERRED, AssignmentState.REASSIGNED)


def add_message(
    query: Query, kind: MessageKind, text: str, now: datetime, author: User | None = None
) -> Message:
    message = Message(
        query_number=query.number, kind=kind, text=text, at=now, author=author and author.name
    )
    db.session.add(message)
    return message


def _wrong_state(noun: str, state: QueryState | AssignmentState) -> Conflict:
    return Conflict(f"That cannot be done now: this {noun} is {state.replace('_', ' ')}.")


def move_query(
    query: Query,
    state: QueryState,
    note: str,
    now: datetime,
    kind: MessageKind = MessageKind.STAFF_EVENT,
) -> None:
    """Changes the query's state, and adds `note` to its thread."""
    if state not in QUERY_MOVES[query.state]:
        raise _wrong_state("query", query.state)
    # An offer that is never started does not restart the customer's wait.
    if {query.state, state} != {QueryState.WAITING, QueryState.OFFERED}:
        query.since = now
    query.state, query.reminded, query.passed_over = state, False, None
    query.expected_from = query.expected_to = query.cancel_reason = None
    service_levels.update_clock(query, now)
    add_message(query, kind, note, now)


def open_assignment_of(query: Query) -> Assignment | None:
    return db.session.scalar(
        sa.select(Assignment).filter_by(query_number=query.number, ended_at=None)
    )


def _move_assignment(assignment: Assignment, state: AssignmentState) -> None:
    if state not in ASSIGNMENT_MOVES.get(assignment.state, ()):
        raise _wrong_state("assignment", assignment.state)
    assignment.state = state


def start_assignment(assignment: Assignment, due_at: datetime, now: datetime) -> None:
    _move_assignment(assignment, AssignmentState.IN_PROGRESS)
    assignment.started_at, assignment.due_at = now, due_at
    record_start(assignment.query, assignment.advisor_id, now)


def record_start(query: Query, advisor_id: int, at: datetime) -> None:
    if not query.first_started_at:
        query.first_started_at = at
        query.first_due_at = query.not_before and min(at, max(query.not_before, query.posted_at))
    query.advisor_id, query.reserved_until = advisor_id, None
    clear_snooze(query)


def clear_snooze(query: Query) -> None:
    if query.snoozed:
        query.snoozed, query.not_before = False, None


def end_assignment(assignment: Assignment, end_state: AssignmentState, now: datetime) -> None:
    _move_assignment(assignment, end_state)
    assignment.ended_at = now
    record_timing(assignment.query_number, "assignment", end_state, now - assignment.offered_at)
    if advisor := db.session.get(Advisor, assignment.advisor_id):
        advisor.free_since = now
    # The unique index allows one open assignment, so this one must end before another is added.
    db.session.flush()


def return_to_line(
    assignment: Assignment, end_state: AssignmentState, note: str, now: datetime
) -> None:
    """Ends the assignment, and puts its query back at its original place in line.

    The query then goes to a different advisor if one is free. If the advisor gave it up, or it was
    taken from them, it does not go back to them for a while even if nobody else is free.
    """
    end_assignment(assignment, end_state, now)
    query, advisor_id = assignment.query, assignment.advisor_id
    if end_state in _GIVEN_UP:
        until = now + timedelta(minutes=settings.current().hand_back_minutes)
        lasting = {key: at for key, at in (query.excluded or {}).items() if at > now.timestamp()}
        query.excluded = lasting | {str(advisor_id): until.timestamp()}
    # A reservation outlasts an offer that was withdrawn, as at the start of a break.
    if end_state is not AssignmentState.WITHDRAWN or not query.reserved_until:
        query.prefer_id, query.reserved_until, query.avoid_id = None, None, advisor_id
    move_query(query, QueryState.WAITING, note, now)


def record_timing(number: int, operation: str, stage: str, length: timedelta) -> None:
    """Records a timing event for this ticket once the transaction has committed."""
    about = {"stage": stage, "work_item": f"query {number}", "correlation": f"query-{number}"}
    after_commit(
        (number, operation),
        lambda: timing.record("desk", operation, length.total_seconds(), **about),
    )
