"""What a customer does with a query, and where it stands in the line."""

import secrets
from collections.abc import Sequence
from datetime import datetime
from typing import Annotated, NamedTuple

import sqlalchemy as sa
from pydantic import Field

from portal.db import UtcTime, db
from portal.desk import locking, service_levels, settings, transitions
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
from portal.desk.queries import attachments, emails, later_starts, line_limit, reservations
from portal.desk.queries.attachments import File
from portal.errors import Conflict, Forbidden, Invalid, NotFound
from portal.fields import Email, Input, Line, Name, Required, Text

MAX_MESSAGES = 200
MAX_TEXT = 20_000
MAX_SUBJECT = 200

LongText = Annotated[Text, Field(max_length=MAX_TEXT)]

# These statements are built once, as every open ticket page runs both at each refresh.
_BY_KEY = sa.select(Query).filter_by(key=sa.bindparam("key"), erased=False)


def count_ahead(number: sa.ColumnElement[int]) -> sa.Select[int]:
    """Counts the queries that are in line before this one, at the parameter `now`."""
    now = sa.bindparam("now", type_=UtcTime)
    return sa.select(sa.func.count()).where(Query.waits_at(now), Query.number < number)


_COUNT_AHEAD = count_ahead(sa.bindparam("number"))


class WalkIn(later_starts.NotBefore):
    name: Name
    email: Email | None = None
    subject: Annotated[Line, Field(max_length=MAX_SUBJECT), Required]
    body: Annotated[LongText, Required]
    topic: Line | None = None


class NewQuery(WalkIn):
    email: Email


class CustomerMessage(Input):
    text: LongText = ""


class Rating(Input):
    rating: int = Field(ge=1, le=5)


class ByEmail(NamedTuple):
    """What is kept of the email that a query or a message came in."""

    message_id: str | None
    full_text: str | None


def new_key() -> str:
    return secrets.token_urlsafe(24)


def owner_of_link(key: str) -> Query:
    """Returns the ticket that was given this link, even if it has since been merged."""
    query = db.session.scalar(_BY_KEY, {"key": key})
    if query is None:
        raise NotFound("There is no ticket at this link. Check that you have the whole link.")
    return query


def surviving(query: Query) -> Query:
    """Returns the ticket that has this one's thread: itself, unless it was merged into another."""
    return db.session.get_one(Query, query.merged_into) if query.merged_into else query


def with_merged(number: int) -> sa.ColumnElement[bool]:
    """Matches this ticket, and those that were merged into it."""
    return (Query.number == number) | (Query.merged_into == number)


def by_key(key: str) -> Query:
    """Returns the ticket that this link opens."""
    query = owner_of_link(key)
    if query.link_frozen_at:
        raise Forbidden(
            "This ticket has been merged with another. To go on using this link, open the link "
            "in our email about that, and confirm that you sent this query."
        )
    return surviving(query)


def line_length() -> int:
    """Returns how many queries are in line, including those that start later."""
    waiting = sa.select(sa.func.count()).where(Query.state == QueryState.WAITING)
    return db.session.execute(waiting).scalar_one()


def waiting_now(now: datetime) -> int:
    return db.session.execute(sa.select(sa.func.count()).where(Query.waits_at(now))).scalar_one()


def position(query: Query, now: datetime) -> int | None:
    """Returns the query's place in line, where 1 is next, or None if it is not waiting.

    An earlier query is not counted until its later start has come.
    """
    if query.state is not QueryState.WAITING:
        return None
    return 1 + db.session.execute(_COUNT_AHEAD, {"number": query.number, "now": now}).scalar_one()


def post(
    fields: WalkIn,
    now: datetime,
    files: Sequence[File] = (),
    even_if_full: bool = False,
    origin: ByEmail | None = None,
) -> Query:
    if not origin:
        attachments.check_uploads(files)
    with locking.changing_desk():
        if not even_if_full:
            line_limit.check_room(fields.not_before, now)
        query = Query(
            key=new_key(),
            topic=settings.topic_named(fields.topic),
            state=QueryState.WAITING,
            posted_at=now,
            since=now,
            clock_seconds=0,
            **fields.model_dump(include={"name", "email", "subject", "body"}),
        )
        later_starts.defer_until(query, fields.not_before, now, "not_before")
        service_levels.update_clock(query, now)
        if origin:
            # The link goes only to the address, and not to whoever sent the email.
            query.by_email, query.link_trusted, query.full_body = True, True, origin.full_text
            emails.add_to_thread(query, origin.message_id)
        db.session.add(query)
        db.session.flush()
        if files:
            attachments.add_with_files(query, MessageKind.CUSTOMER, "", files, now)
        query.link_mailed = emails.send_receipt(query, now)
    return query


def is_full(query: Query) -> bool:
    """Returns whether the customer has sent as many messages as one ticket takes."""
    sent = sa.select(sa.func.count()).where(
        Message.query_number == query.number,
        Message.kind == MessageKind.CUSTOMER,
        Message.text != "",
    )
    return db.session.execute(sent).scalar_one() >= MAX_MESSAGES


def add_message(
    query: Query, fields: CustomerMessage, now: datetime, files: Sequence[File] = ()
) -> None:
    if not fields.text.strip() and not files:
        raise Invalid("Write a message, or choose a file.", "text")
    attachments.check_uploads(files)
    with locking.changing_ticket(query):
        if is_full(query):
            raise Invalid(
                "This ticket cannot take any more messages. Please send a new query.", "text"
            )
        if attachments.split_by_room(query, files)[1]:
            most = f"{attachments.MAX_FILES} files, of {attachments.MAX_BYTES // attachments.MB} MB"
            raise Invalid(f"A ticket holds at most {most} in all.", "file")
        check_room_to_reopen(query, now)
        record_customer_message(query, fields.text, files, now)


def record_customer_message(
    query: Query, text: str, files: Sequence[File], now: datetime
) -> Message:
    """Adds the message. The caller holds the desk's lock, and has checked the limits.

    A query that is closed or awaits the customer goes back to its original place in line, and one
    that is snoozed wakes up.
    """
    message = attachments.add_with_files(query, MessageKind.CUSTOMER, text, files, now)
    if query.state not in ACTIVE_STATES:
        rejoin_line(query, now)
    elif query.is_snoozed(now):
        reservations.wake(query, "The snooze ends, as the customer wrote.", now)
    return message


def reopen(query: Query, now: datetime) -> None:
    with locking.changing_ticket(query):
        if query.state in ACTIVE_STATES:
            raise Conflict("This query is still open.")
        check_room_to_reopen(query, now)
        rejoin_line(query, now)


def check_room_to_reopen(query: Query, now: datetime) -> None:
    """Raises TooMany if the query is closed and the line is full. A requested reply always fits."""
    if query.state in CLOSED_STATES:
        line_limit.check_room(None, now)


def rejoin_line(query: Query, now: datetime, not_before: datetime | None = None) -> None:
    query.not_before, query.snoozed = not_before, False
    reservations.for_a_short_wait(query, query.advisor_id, now)
    transitions.move_query(
        query, QueryState.WAITING, "Back in line, at its original place.", now, MessageKind.EVENT
    )


def cancel(query: Query, now: datetime, note: str = "Cancelled.") -> None:
    with locking.changing_ticket(query):
        if assignment := transitions.open_assignment_of(query):
            transitions.end_assignment(assignment, AssignmentState.CANCELLED, now)
        query.withdraw_promise()
        transitions.move_query(query, QueryState.CANCELLED, note, now, MessageKind.EVENT)


def rate(query: Query, fields: Rating) -> None:
    with locking.changing_ticket(query):
        if query.state is not QueryState.RESOLVED or query.answer is None:
            raise Conflict("There is no answer to rate yet.")
        answered = sa.select(Assignment).filter_by(state=AssignmentState.RESOLVED).join(Query)
        answered = answered.where(with_merged(query.number))
        latest = db.session.scalars(answered.order_by(Assignment.id.desc()).limit(1)).one()
        query.rating = latest.rating = fields.rating


def resend_links(email: str, now: datetime) -> None:
    """Emails an address the links to its tickets, without revealing whether it has any.

    Confirmed tickets come first, so that a stranger's posts cannot crowd them out.
    """
    order = (Query.email_confirmed_at.is_(None), Query.number.desc())
    with_address = sa.select(Query).filter_by(email=email).order_by(*order).limit(20)
    with locking.locked():  # without the lock, this could email an address that is being erased
        if queries := db.session.scalars(with_address).all():
            emails.send_lost_links(queries, now)


def longest_wait_since(now: datetime) -> datetime | None:
    """Returns when the longest current wait began. A delay that a customer chose is left out."""
    since = sa.case((Query.not_before > Query.since, Query.not_before), else_=Query.since)
    oldest = sa.select(sa.func.min(since)).where(Query.state == QueryState.WAITING, since <= now)
    found: datetime | None = db.session.scalar(oldest)
    return found
