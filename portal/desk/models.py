"""The desk's tables, and the states through which queries and assignments move."""

from datetime import datetime
from enum import StrEnum
from typing import Any

import sqlalchemy as sa
from sqlalchemy.orm import Mapped, mapped_column, relationship

from portal.accounts.models import User
from portal.db import Model, partial_index


class QueryState(StrEnum):
    WAITING = "waiting"
    OFFERED = "offered"
    IN_PROGRESS = "in_progress"
    AWAITING_CUSTOMER = "awaiting_customer"
    RESOLVED = "resolved"
    CANCELLED = "cancelled"


_Q = QueryState
QUERY_MOVES = {
    # Only a merge moves a query from waiting into progress, or from closed to awaiting its customer.
    _Q.WAITING: {_Q.OFFERED, _Q.CANCELLED, _Q.IN_PROGRESS},
    _Q.OFFERED: {_Q.IN_PROGRESS, _Q.WAITING, _Q.CANCELLED},
    _Q.IN_PROGRESS: {_Q.RESOLVED, _Q.AWAITING_CUSTOMER, _Q.WAITING, _Q.CANCELLED},
    _Q.AWAITING_CUSTOMER: {_Q.WAITING, _Q.RESOLVED, _Q.CANCELLED},
    _Q.RESOLVED: {_Q.WAITING, _Q.AWAITING_CUSTOMER},
    _Q.CANCELLED: {_Q.WAITING, _Q.AWAITING_CUSTOMER},
}
CLOSED_STATES = (_Q.RESOLVED, _Q.CANCELLED)
# The states in which the next step is the desk's, and not the customer's.
ACTIVE_STATES = (_Q.WAITING, _Q.OFFERED, _Q.IN_PROGRESS)


class AssignmentState(StrEnum):
    OFFERED = "offered"
    IN_PROGRESS = "in_progress"
    # The other states say how the assignment ended.
    RESOLVED = "resolved"
    AWAITING_CUSTOMER = "awaiting_customer"
    HANDED_BACK = "handed_back"
    TRANSFERRED = "transferred"
    LAPSED = "lapsed"
    WITHDRAWN = "withdrawn"
    REASSIGNED = "reassigned"
    SNOOZED = "snoozed"
    MERGED = "merged"
    CANCELLED = "cancelled"


_A = AssignmentState
# An assignment is created as an offer. A state that is not a key here is final.
ASSIGNMENT_MOVES = {
    _A.OFFERED: {
        _A.IN_PROGRESS,
        _A.LAPSED,
        _A.WITHDRAWN,
        _A.HANDED_BACK,
        _A.TRANSFERRED,
        _A.REASSIGNED,
        _A.MERGED,
        _A.CANCELLED,
    },
    _A.IN_PROGRESS: {
        _A.RESOLVED,
        _A.AWAITING_CUSTOMER,
        _A.HANDED_BACK,
        _A.TRANSFERRED,
        _A.REASSIGNED,
        _A.SNOOZED,
        _A.MERGED,
        _A.CANCELLED,
    },
}


class MessageKind(StrEnum):
    CUSTOMER = "customer"
    REPLY = "reply"
    ANSWER = "answer"
    EVENT = "event"
    # The customer sees neither of these.
    NOTE = "note"
    STAFF_EVENT = "staff_event"


PUBLIC_KINDS = (MessageKind.CUSTOMER, MessageKind.REPLY, MessageKind.ANSWER, MessageKind.EVENT)


class Desk(Model):
    """The desk's settings and the state of its forecast. The table has one row."""

    __tablename__ = "desk"

    id: Mapped[int] = mapped_column(primary_key=True, autoincrement=False)
    settings: Mapped[dict[str, Any]]
    revision: Mapped[int] = mapped_column(default=0)  # goes up with each change at the desk
    estimated_revision: Mapped[int] = mapped_column(default=0)  # what the last forecast saw
    estimated_at: Mapped[datetime | None]
    opens_at: Mapped[datetime | None]  # when someone is next on duty, as of `estimated_at`
    timer_at: Mapped[datetime | None]  # the latest shift start for which a timer was set
    logo: Mapped[bytes | None] = mapped_column(deferred=True)
    logo_type: Mapped[str | None]  # its media type


class ForecastState(Model):
    """What the forecast has learned. It has one row, apart from the desk's, which changes often."""

    __tablename__ = "forecast_state"

    id: Mapped[int] = mapped_column(primary_key=True, autoincrement=False)
    learner: Mapped[dict[str, Any]]


topic_advisors = sa.Table(
    "topic_advisors",
    Model.metadata,
    sa.Column("topic_id", sa.ForeignKey("topics.id"), primary_key=True),
    sa.Column("user_id", sa.ForeignKey("users.id"), primary_key=True),
)


class Topic(Model):
    __tablename__ = "topics"

    id: Mapped[int] = mapped_column(primary_key=True)
    name: Mapped[str] = mapped_column(unique=True)
    minutes: Mapped[int]
    retired: Mapped[bool] = mapped_column(default=False)
    # Targets, in open hours. None means the desk's own.
    first_reply_hours: Mapped[float | None]
    resolution_hours: Mapped[float | None]

    advisors: Mapped[list[User]] = relationship(secondary=topic_advisors, order_by=User.name)


class Query(Model):
    __tablename__ = "queries"
    __table_args__ = (
        # A query's place in line is counted from this index alone.
        sa.Index(None, "state", "number", "not_before"),
        sa.Index(None, "email", "number"),
        partial_index(
            "uq_queries_reply_token", "reply_token", where="reply_token IS NOT NULL", unique=True
        ),
        partial_index("ix_queries_merged", "merged_into", where="merged_into IS NOT NULL"),
        partial_index("ix_queries_bounced", "advisor_id", where="bounce_unseen"),
        partial_index("ix_queries_to_learn", "first_started_at", where="promise_basis IS NOT NULL"),
        {"sqlite_autoincrement": True},
    )

    number: Mapped[int] = mapped_column(primary_key=True)  # fixes its order in the line
    key: Mapped[str] = mapped_column(unique=True)  # the secret in the ticket's private link
    name: Mapped[str]
    email: Mapped[str | None]  # as typed, so it may be somebody else's until it is confirmed
    # This token is only ever emailed to that address, whereas `key` is also shown to the poster.
    email_token: Mapped[str | None]
    disown_token: Mapped[str | None]  # an earlier one, which can still say no but not yes
    email_confirmed_at: Mapped[datetime | None]
    subject: Mapped[str]
    body: Mapped[str]
    full_body: Mapped[str | None]  # the whole of an email, if `body` leaves some of it out
    topic_id: Mapped[int | None] = mapped_column(sa.ForeignKey("topics.id"))
    posted_at: Mapped[datetime] = mapped_column(index=True)
    link_mailed: Mapped[bool] = mapped_column(default=False)
    erased: Mapped[bool] = mapped_column(default=False)

    by_email: Mapped[bool] = mapped_column(default=False, server_default=sa.false())
    # It is in every email about the ticket and nowhere else, and ties a reply to the ticket.
    reply_token: Mapped[str | None]
    # The Message-IDs of the first email about the ticket and of the customer's latest ones.
    mail_ids: Mapped[list[str] | None] = mapped_column(sa.JSON(none_as_null=True))
    bounce: Mapped[str | None]  # why email does not reach the customer
    bounce_unseen: Mapped[bool] = mapped_column(default=False, server_default=sa.false())
    failed_mail_id: Mapped[int | None]  # the latest outgoing message that was noted as a bounce

    merged_into: Mapped[int | None]
    # Whether the link is known to be with the address's owner alone. See `queries/merging.py`.
    link_trusted: Mapped[bool] = mapped_column(default=False, server_default=sa.false())
    link_frozen_at: Mapped[datetime | None]

    state: Mapped[QueryState]
    # When the query joined the line or, if it is not in line, when it entered its current state.
    since: Mapped[datetime]
    not_before: Mapped[datetime | None]
    # If it is snoozed, it was an advisor who set `not_before`.
    snoozed: Mapped[bool] = mapped_column(default=False, server_default=sa.false())
    prefer_id: Mapped[int | None]  # the advisor who gets the query if they are free
    reserved_until: Mapped[datetime | None]  # until then, only that advisor gets it
    avoid_id: Mapped[int | None]  # the advisor who gets it only if nobody else is free
    # The advisors who gave it up, by id, and the time in seconds until which each does not get it.
    excluded: Mapped[dict[str, float] | None] = mapped_column(sa.JSON(none_as_null=True))
    advisor_id: Mapped[int | None]  # the advisor who last started work on it
    passed_over: Mapped[str | None]  # the sentence that says why a later query went first
    reminded: Mapped[bool] = mapped_column(default=False)
    cancel_reason: Mapped[str | None]  # set by a manager, and cleared if the query reopens

    expected_from: Mapped[datetime | None]
    expected_to: Mapped[datetime | None]
    expected_roughly: Mapped[bool] = mapped_column(default=False, server_default=sa.false())
    promised_from: Mapped[datetime | None]  # the first range that the customer was given
    promised_to: Mapped[datetime | None]
    # What the promise was made from. The forecast learns from it after the start, and clears it.
    promise_basis: Mapped[dict[str, Any] | None] = mapped_column(
        sa.JSON(none_as_null=True), deferred=True
    )
    told_of_delay: Mapped[bool] = mapped_column(default=False, server_default=sa.false())
    first_started_at: Mapped[datetime | None]
    first_due_at: Mapped[datetime | None]  # the later start that applied to that first start
    rating: Mapped[int | None]  # the customer's rating of the latest answer

    # The service clock, which `service_levels.py` keeps. Its lengths are in seconds of open time.
    clock_seconds: Mapped[float | None]  # before `clock_from`; None if the query is not measured
    clock_from: Mapped[datetime | None]  # None while the clock is stopped
    # When it ran before that, in seconds since 1970, so that a merge counts no moment twice.
    clock_spans: Mapped[list[list[float]] | None] = mapped_column(sa.JSON(none_as_null=True))
    first_replied_at: Mapped[datetime | None]
    first_reply_seconds: Mapped[float | None]
    # The targets that applied at the first reply, and when the query closed.
    first_reply_target: Mapped[float | None]
    resolution_target: Mapped[float | None]

    topic: Mapped[Topic | None] = relationship()
    preferred: Mapped[User | None] = relationship(
        primaryjoin="foreign(Query.prefer_id) == User.id", viewonly=True
    )
    messages: Mapped[list["Message"]] = relationship(
        order_by="[Message.at, Message.id]", viewonly=True
    )

    @property
    def email_confirmed(self) -> bool:
        return self.email_confirmed_at is not None

    @property
    def public_messages(self) -> list["Message"]:
        return [message for message in self.messages if message.kind in PUBLIC_KINDS]

    @property
    def answer(self) -> str | None:
        answers = (each.text for each in reversed(self.messages) if each.kind is MessageKind.ANSWER)
        return next(filter(None, answers), None)

    @property
    def merged_numbers(self) -> list[int]:
        """The tickets that were merged into this one."""
        return sorted({each.merged_from for each in self.messages if each.merged_from})

    def withdraw_promise(self) -> None:
        """Call this when the promise no longer applies, so that it counts as neither kept nor missed."""
        if not self.first_started_at:
            self.promised_from = self.promised_to = self.promise_basis = None
            self.told_of_delay = False

    def starts_later(self, now: datetime) -> bool:
        return self.not_before is not None and self.not_before > now

    def is_snoozed(self, now: datetime) -> bool:
        return self.snoozed and self.starts_later(now) and self.state is QueryState.WAITING

    def later_start(self, now: datetime) -> datetime | None:
        """Returns the start that the customer asked for, if it is still to come."""
        return self.not_before if self.starts_later(now) and not self.snoozed else None

    @classmethod
    def waits_at(cls, now: datetime | sa.BindParameter[Any]) -> sa.ColumnElement[bool]:
        """Matches the queries in line that are not put off until later."""
        is_due = cls.not_before.is_(None) | (cls.not_before <= now)
        return (cls.state == QueryState.WAITING) & is_due

    @classmethod
    def first_not_before(cls) -> sa.ColumnElement[datetime | None]:
        """The later start, if there was one, that applied to a query's first wait."""
        return sa.case((cls.first_started_at.is_(None), cls.not_before), else_=cls.first_due_at)

    def reserved_for(self, now: datetime) -> User | None:
        lasts = self.reserved_until is not None and self.reserved_until > now
        return self.preferred if lasts and self.state is QueryState.WAITING else None


class Message(Model):
    """One entry in a query's thread. Each change of the query's state also adds one.

    An entry holds at most one file. Further files follow it, as entries with no text.
    """

    __tablename__ = "query_messages"

    id: Mapped[int] = mapped_column(primary_key=True)
    query_number: Mapped[int] = mapped_column(sa.ForeignKey("queries.number"), index=True)
    kind: Mapped[MessageKind] = mapped_column("voice")
    author: Mapped[str | None]  # a member of staff's name
    text: Mapped[str]
    full_text: Mapped[str | None]  # the whole of an email, if `text` leaves some of it out
    at: Mapped[datetime]
    merged_from: Mapped[int | None]  # the ticket that it was first on, if that was another
    file_name: Mapped[str | None]
    file: Mapped[bytes | None] = mapped_column(deferred=True)


class SavedReply(Model):
    __tablename__ = "saved_replies"
    __table_args__ = ({"sqlite_autoincrement": True},)

    id: Mapped[int] = mapped_column(primary_key=True)
    owner_id: Mapped[int | None] = mapped_column(sa.ForeignKey("users.id"))  # None if shared
    title: Mapped[str]
    text: Mapped[str]

    @property
    def shared(self) -> bool:
        return self.owner_id is None


class Assignment(Model):
    """A query given to an advisor. It is an offer until the advisor starts it."""

    __tablename__ = "assignments"
    __table_args__ = (
        # A query has at most one open assignment.
        partial_index("uq_assignments_open", "query_number", where="ended_at IS NULL", unique=True),
        sa.Index(None, "advisor_id", "id"),
    )

    id: Mapped[int] = mapped_column(primary_key=True)
    query_number: Mapped[int] = mapped_column(sa.ForeignKey("queries.number"), index=True)
    advisor_id: Mapped[int] = mapped_column(sa.ForeignKey("users.id"))
    state: Mapped[AssignmentState]
    offered_at: Mapped[datetime]
    started_at: Mapped[datetime | None]
    # An offer lapses at this time. Work in progress is overrunning after it.
    due_at: Mapped[datetime]
    extended: Mapped[bool] = mapped_column(default=False)
    ended_at: Mapped[datetime | None]
    rating: Mapped[int | None]  # the customer's rating of this assignment's answer

    query: Mapped[Query] = relationship()
    advisor: Mapped[User] = relationship()
