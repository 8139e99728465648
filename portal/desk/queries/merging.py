"""Finds a customer's duplicate queries, and merges two into the older one.

The newer ticket stays as a pointer, so that its link and its reply token lead to the older. Only
tickets with the same confirmed address are merged, as each link then shows both threads.

A reply by email proves the address, but not who filled in the form: a stranger can post under
someone's address, and hope for a reply. So the link of such a ticket is frozen at the merge. It
shows only what it showed before, until the address's owner confirms that they sent that query.
"""

from collections.abc import Sequence
from datetime import datetime, timedelta

import sqlalchemy as sa

from portal.accounts import audit
from portal.accounts.models import User
from portal.db import behind_the_session, db, get
from portal.desk import locking, service_levels, transitions
from portal.desk.inbox_models import IncomingMail
from portal.desk.models import (
    ACTIVE_STATES,
    CLOSED_STATES,
    Assignment,
    AssignmentState,
    Message,
    MessageKind,
    Query,
    QueryState,
)
from portal.desk.queries import emails, reservations, tickets
from portal.desk.queries.reading import is_working_on, may_see_other_tickets
from portal.errors import Conflict, Forbidden, Invalid, Refusal
from portal.fields import Input, RowId

_OPEN_STATES = (*ACTIVE_STATES, QueryState.AWAITING_CUSTOMER)


class Merge(Input):
    other: RowId


def duplicates(query: Query) -> Sequence[Query]:
    """Returns the other open tickets that have this one's address, whether confirmed or not."""
    if not query.email:
        return []
    same = sa.select(Query).filter_by(email=query.email).where(Query.number != query.number)
    still_open = same.where(Query.state.in_(_OPEN_STATES))
    return db.session.scalars(still_open.order_by(Query.number).limit(10)).all()


def addresses_with_duplicates(queries: Sequence[Query]) -> set[str]:
    """Returns those of these queries' addresses that are on more than one open ticket."""
    found = sa.select(Query.email).where(
        Query.email.in_({query.email for query in queries}), Query.state.in_(_OPEN_STATES)
    )
    repeated = db.session.scalars(found.group_by(Query.email).having(sa.func.count() > 1))
    return {address for address in repeated if address}


def check(actor: User, query: Query, other: Query) -> None:
    """Raises a refusal if this person cannot merge these two tickets."""
    if not may_see_other_tickets(actor, query):
        raise Forbidden("You can merge a ticket only while you are working on it.")
    if query is other:
        raise Invalid("A ticket cannot be merged with itself.", "other")
    # One message for all of these, so that trying numbers reveals nothing of other tickets.
    if not (query.email_confirmed and other.email_confirmed and query.email == other.email):
        raise Conflict(
            "Only tickets with the same confirmed address can be merged. A customer confirms a "
            "ticket’s address by replying to an email about it, or with the link in that email."
        )
    for each in (query, other):
        if each.merged_into:
            raise Conflict(f"Ticket {each.number} is already merged into {each.merged_into}.")
    if query.state in CLOSED_STATES and other.state in CLOSED_STATES:
        raise Conflict("Both tickets are closed, so there is nothing to merge.")
    held = transitions.open_assignment_of(other)
    if held and held.started_at and not may_see_other_tickets(actor, other):
        raise Conflict(
            f"{held.advisor.name} is working on ticket {other.number}. One of you can hand "
            "theirs back first, or a manager can merge them."
        )


def is_possible(actor: User, query: Query, other: Query) -> bool:
    try:
        check(actor, query, other)
    except Refusal:
        return False
    return True


def merge(actor: User, query: Query, fields: Merge, now: datetime) -> Query:
    """Merges the two tickets, and returns the older one, which now stands for both."""
    with locking.changing_ticket(query):
        other = get(Query, fields.other, "query")
        check(actor, query, other)
        older, newer = sorted((query, other), key=lambda each: each.number)
        _join_work(actor, older, newer, now)
        _join_threads(older, newer, now)
        note = f"Ticket {newer.number} is merged into this one, by {actor.name}."
        transitions.add_message(older, MessageKind.EVENT, note, now)
        audit.record(actor, "desk.merged", f"ticket {newer.number} into {older.number}", now)
        emails.send_merge_notice(older, newer, now)
    return older


def _join_work(actor: User, older: Query, newer: Query, now: datetime) -> None:
    """Gives the older ticket any open work or place in line of the newer one, and closes that."""
    ours, theirs = (transitions.open_assignment_of(each) for each in (older, newer))
    service_levels.merge_clocks(older, newer, now)
    note = f"It takes over from ticket {newer.number}."
    # Work in progress on the newer ticket goes on, unless the older has work that comes first.
    if theirs and theirs.started_at and not _outranks(ours, theirs, actor):
        if ours:
            transitions.return_to_line(ours, AssignmentState.MERGED, note, now)
        elif older.state is not QueryState.WAITING:
            transitions.move_query(older, QueryState.WAITING, note, now)
        theirs.query = older
        if older.starts_later(now):  # it starts before its promise
            older.withdraw_promise()
        older.promise_basis = None  # this start was not its turn in the line
        transitions.record_start(older, theirs.advisor_id, theirs.started_at)
        older.not_before = None
        working = f"{theirs.advisor.name} is working on it."
        transitions.move_query(older, QueryState.IN_PROGRESS, working, now)
    else:
        if theirs:
            transitions.end_assignment(theirs, AssignmentState.MERGED, now)
        if newer.state in _OPEN_STATES:
            _keep_open(older, newer, now)
    older.topic = older.topic or newer.topic
    older.advisor_id = older.advisor_id or newer.advisor_id
    if newer.state not in CLOSED_STATES:
        tickets.cancel(newer, now, f"Ticket {newer.number} is closed as a duplicate.")


def _outranks(ours: Assignment | None, theirs: Assignment, actor: User) -> bool:
    """Of two pieces of work in progress, the actor's goes on, or else the older ticket's."""
    in_progress = bool(ours and ours.started_at)
    return in_progress and (is_working_on(actor, ours) or not is_working_on(actor, theirs))


def _keep_open(older: Query, newer: Query, now: datetime) -> None:
    """Makes sure that what was still to be done on the newer ticket is not closed or put off."""
    if older.state not in ACTIVE_STATES:
        older.advisor_id = newer.advisor_id or older.advisor_id
    if newer.state is QueryState.AWAITING_CUSTOMER:
        if older.state in CLOSED_STATES:
            transitions.move_query(older, newer.state, "Waiting for the customer.", now)
        elif older.state is newer.state:  # the customer gets the full time to answer again
            older.since, older.reminded = now, False
        return
    start = newer.not_before if newer.starts_later(now) else None
    if older.state not in ACTIVE_STATES:
        tickets.rejoin_line(older, now, start)
        older.since, older.snoozed = newer.since, newer.is_snoozed(now)
    elif older.not_before and older.not_before > (start or now):
        owner = older.reserved_for(now)
        older.not_before, older.since, older.snoozed = start, newer.since, newer.is_snoozed(now)
        older.withdraw_promise()  # it assumed the later start
        older.expected_from = older.expected_to = None
        reservations.for_a_short_wait(older, owner and owner.id, now)
    service_levels.update_clock(older, now)
    # A reservation that runs from a later start would be far too long for a query that waits now.
    if (owner := newer.reserved_for(now)) and older.state is QueryState.WAITING:
        if not start or start == older.not_before:
            reservations.reserve(older, owner.id, newer.reserved_until or now)
        elif not older.reserved_for(now):
            reservations.for_a_short_wait(older, owner.id, now)


def _join_threads(older: Query, newer: Query, now: datetime) -> None:
    for each in (older, newer):
        if not each.link_trusted:
            each.link_frozen_at = each.link_frozen_at or now
    emails.add_to_thread(older, newer.mail_ids[-1] if newer.mail_ids else None)
    older.bounce = older.bounce or newer.bounce
    older.bounce_unseen, newer.bounce_unseen = older.bounce_unseen or newer.bounce_unseen, False
    # It is dated just before the files that came with it, which have the time of the post.
    posted_at = newer.posted_at - timedelta(microseconds=1)
    opening = transitions.add_message(
        newer, MessageKind.CUSTOMER, f"{newer.subject}\n\n{newer.body}", posted_at
    )
    opening.full_text = newer.full_body and f"{newer.subject}\n\n{newer.full_body}"
    origin = sa.func.coalesce(Message.merged_from, newer.number)
    with behind_the_session():
        db.session.execute(
            sa.update(Message)
            .filter_by(query_number=newer.number)
            .values(query_number=older.number, merged_from=origin)
        )
        db.session.execute(
            sa.update(IncomingMail)
            .filter_by(query_number=newer.number)
            .values(query_number=older.number)
        )
        db.session.execute(
            sa.update(Query)
            .where(tickets.with_merged(newer.number))
            .values(merged_into=older.number)
        )


def frozen_thread(query: Query) -> list[Message]:
    """Returns the messages that this ticket's link showed before it was frozen."""
    origin = query.number if query.merged_into else None
    messages = tickets.surviving(query).public_messages
    # A message that waited for the merge's lock has an earlier time, but a later id.
    merged_id = min((each.id for each in messages if each.at == query.link_frozen_at), default=0)
    return [
        each
        for each in messages
        if each.merged_from == origin and each.id < merged_id and each.at >= query.posted_at
    ]
