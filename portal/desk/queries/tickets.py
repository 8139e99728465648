"""What a customer does with a query, and where it stands in the line."""

import secrets
from datetime import datetime, timedelta
from typing import Annotated

import sqlalchemy as sa
from pydantic import Field

from portal.db import db
from portal.desk import locking, settings, transitions
from portal.desk.models import Assignment, AssignmentState, Message, MessageKind, Query, QueryState
from portal.desk.queries import emails, line_limit
from portal.errors import Conflict, Invalid, NotFound
from portal.fields import Email, Input, Line, Moment, Name, Required, Text

MAX_FILE_BYTES = 5 * 2**20
MAX_FILES = 10
MAX_MESSAGES = 200
LATEST_START = timedelta(days=90)

LongText = Annotated[Text, Field(max_length=20_000)]
_REOPENABLE = (QueryState.AWAITING_CUSTOMER, QueryState.RESOLVED, QueryState.CANCELLED)

# These statements are built once, as every open ticket page runs both at each refresh.
_BY_KEY = sa.select(Query).filter_by(key=sa.bindparam("key"), erased=False)
_COUNT_AHEAD = sa.select(sa.func.count()).where(
    Query.state == QueryState.WAITING,
    Query.number < sa.bindparam("number"),
    Query.not_before.is_(None) | (Query.not_before <= sa.bindparam("start")),
)


class NotBefore(Input):
    not_before: Moment | None = None


class WalkIn(NotBefore):
    name: Name
    email: Email | None = None
    subject: Annotated[Line, Field(max_length=200), Required]
    body: Annotated[LongText, Required]
    topic: Line | None = None


class NewQuery(WalkIn):
    email: Email


class CustomerMessage(Input):
    text: LongText = ""


class Rating(Input):
    rating: int = Field(ge=1, le=5)


def by_key(key: str) -> Query:
    query = db.session.scalar(_BY_KEY, {"key": key})
    if query is None:
        raise NotFound("There is no ticket at this link. Check that you have the whole link.")
    return query


def line_length() -> int:
    waiting = sa.select(sa.func.count()).where(Query.state == QueryState.WAITING)
    return db.session.execute(waiting).scalar_one()


def position(query: Query, now: datetime) -> int | None:
    """Returns the query's place in line, where 1 is next, or None if it is not waiting.

    An earlier query is not counted if it has asked to start later than this one can.
    """
    if query.state is not QueryState.WAITING:
        return None
    parameters = {"number": query.number, "start": max(now, query.not_before or now)}
    return 1 + db.session.execute(_COUNT_AHEAD, parameters).scalar_one()


def post(fields: WalkIn, now: datetime, even_if_full: bool = False) -> Query:
    with locking.changing_desk():
        if not even_if_full:
            line_limit.check_room(fields.not_before, now)
        query = Query(
            key=secrets.token_urlsafe(24),
            topic=settings.topic_named(fields.topic),
            state=QueryState.WAITING,
            posted_at=now,
            since=now,
            **fields.model_dump(include={"name", "email", "subject", "body"}),
        )
        _defer_until(query, fields.not_before, now)
        db.session.add(query)
        db.session.flush()
        query.link_mailed = emails.send_receipt(query, now)
    return query


def _defer_until(query: Query, when: datetime | None, now: datetime) -> None:
    if when and not now - timedelta(minutes=1) < when <= now + LATEST_START:
        raise Invalid(f"Choose a time in the next {LATEST_START.days} days.", "not_before")
    query.not_before = when
    if when:
        locking.dispatch_at(when)


def set_not_before(query: Query, fields: NotBefore, now: datetime) -> bool:
    """Returns whether anything changed."""
    with locking.changing_ticket(query):
        if query.state not in (QueryState.WAITING, QueryState.OFFERED):
            raise Conflict("This query is no longer in line.")
        old, new = query.not_before, fields.not_before
        if new == old:
            return False
        if line_limit.is_for_later(new, now) != line_limit.is_for_later(old, now):
            line_limit.check_room(new, now)
        _defer_until(query, new, now)
        if not query.first_started_at:  # the promised range assumed the old start time
            query.promised_from = query.promised_to = None
        query.expected_from = query.expected_to = None
        if new and new > now and (offer := transitions.open_assignment_of(query)):
            note = "The offer is withdrawn: the customer asked for a later time."
            transitions.return_to_line(offer, AssignmentState.WITHDRAWN, note, now)
            query.avoid_id = None
    return True


def add_message(
    query: Query, fields: CustomerMessage, now: datetime, file: tuple[str, bytes] | None = None
) -> None:
    """Adds a customer's message or file to the thread.

    A query that is closed or awaits the customer goes back to its original place in line.
    """
    if not fields.text.strip() and not file:
        raise Invalid("Write a message, or choose a file.", "text")
    file = file and _validate_file(*file)
    with locking.changing_ticket(query):
        counts = sa.select(sa.func.count(), sa.func.count(Message.file_name))
        from_customer = counts.where(
            Message.query_number == query.number, Message.kind == MessageKind.CUSTOMER
        )
        messages, files = db.session.execute(from_customer).one()
        if messages >= MAX_MESSAGES:
            raise Invalid(
                "This ticket cannot take any more messages. Please send a new query.", "text"
            )
        if file and files >= MAX_FILES:
            raise Invalid(f"A ticket holds at most {MAX_FILES} files.", "file")
        message = transitions.add_message(query, MessageKind.CUSTOMER, fields.text, now)
        if file:
            message.file_name, message.file = file
        if query.state in _REOPENABLE:
            _rejoin_line(query, now)


def _validate_file(name: str, data: bytes) -> tuple[str, bytes]:
    """Checks the file's size, and strips folders and unprintable characters from its name."""
    if not 0 < len(data) <= MAX_FILE_BYTES:
        size = "is empty" if not data else f"is over the limit of {MAX_FILE_BYTES // 2**20} MB"
        raise Invalid(f"That file {size}.", "file")
    plain = "".join(filter(str.isprintable, name.replace("\\", "/").rpartition("/")[2]))
    return plain[-150:].strip() or "file", data


def reopen(query: Query, now: datetime) -> None:
    with locking.changing_ticket(query):
        if query.state not in _REOPENABLE:
            raise Conflict("This query is still open.")
        _rejoin_line(query, now)


def _rejoin_line(query: Query, now: datetime) -> None:
    if query.state is not QueryState.AWAITING_CUSTOMER:  # a requested reply ignores the limit
        line_limit.check_room(None, now)
    worked = sa.select(Assignment.advisor_id).where(
        Assignment.query_number == query.number, Assignment.started_at.is_not(None)
    )
    query.prefer_id = db.session.scalar(worked.order_by(Assignment.id.desc()).limit(1))
    query.avoid_id = query.not_before = None
    transitions.move_query(
        query, QueryState.WAITING, "Back in line, at its original place.", now, MessageKind.EVENT
    )


def cancel(query: Query, now: datetime, note: str = "Cancelled.") -> None:
    with locking.changing_ticket(query):
        if assignment := transitions.open_assignment_of(query):
            transitions.end_assignment(assignment, AssignmentState.CANCELLED, now)
        if not query.first_started_at:
            query.promised_from = query.promised_to = None
        transitions.move_query(query, QueryState.CANCELLED, note, now, MessageKind.EVENT)


def rate(query: Query, fields: Rating) -> None:
    with locking.changing_ticket(query):
        if query.state is not QueryState.RESOLVED or query.answer is None:
            raise Conflict("There is no answer to rate yet.")
        answered = sa.select(Assignment).filter_by(
            query_number=query.number, state=AssignmentState.RESOLVED
        )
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


def file_of(query: Query, message_id: int) -> tuple[str, bytes]:
    message = db.session.get(Message, message_id)
    if not message or message.query_number != query.number or not message.file_name:
        raise NotFound("There is no such file.")
    return message.file_name, message.file or b""


def longest_wait_since(now: datetime) -> datetime | None:
    """Returns when the longest current wait began. A delay that a customer chose is left out."""
    since = sa.case((Query.not_before > Query.since, Query.not_before), else_=Query.since)
    oldest = sa.select(sa.func.min(since)).where(Query.state == QueryState.WAITING, since <= now)
    found: datetime | None = db.session.scalar(oldest)
    return found
