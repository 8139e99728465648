"""Email that was set aside: it joins a ticket later, or a manager dismisses it."""

from datetime import datetime

import sqlalchemy as sa

from portal.accounts import audit
from portal.accounts.models import User
from portal.db import db
from portal.desk import locking
from portal.desk.inbox import intake, parsing
from portal.desk.inbox.parsing import ParsedEmail
from portal.desk.inbox_models import NEEDS_ATTENTION, IncomingMail, MailState
from portal.desk.models import CLOSED_STATES, Query
from portal.desk.queries import emails, erasure, line_limit
from portal.errors import Conflict
from portal.isolation import isolated
from portal.outbox import mail


def counts() -> dict[MailState, int]:
    found = sa.select(IncomingMail.state, sa.func.count()).group_by(IncomingMail.state)
    return dict(db.session.execute(found.where(IncomingMail.state.in_(NEEDS_ATTENTION))).all())


def contents_of(record: IncomingMail) -> ParsedEmail:
    if not record.raw:
        raise Conflict("Rota has no copy of this email. It may have been taken or dismissed.")
    return parsing.read(record.raw, record.is_cut)


def _take(record: IncomingMail, email: ParsedEmail, now: datetime, by_manager: bool) -> Query:
    query = intake.put_on_ticket(email, now, by_manager)
    record.drop_contents(MailState.TAKEN)
    record.query_number = query.number
    return query


HAS_WAITING_EMAIL = sa.exists().where(IncomingMail.state == MailState.WAITING)


def _next_with_room(now: datetime) -> IncomingMail | None:
    waiting = sa.select(IncomingMail).filter_by(state=MailState.WAITING)
    waiting = waiting.order_by(IncomingMail.id).limit(1)
    if not (first := db.session.scalar(waiting)) or line_limit.has_room_today(now):
        return first
    # A reply needs no room once its ticket is open again.
    with_ticket = waiting.join(Query, Query.number == IncomingMail.query_number)
    return db.session.scalar(with_ticket.where(Query.state.not_in(CLOSED_STATES)))


def take_next_waiting(now: datetime) -> bool:
    """Takes the email that has waited longest for room in the line. Returns whether it did."""
    if not (record := _next_with_room(now)):
        return False
    email = contents_of(record)

    def hold(reason: str) -> None:
        record.state, record.reason = MailState.HELD, reason

    with locking.changing_desk():
        if _next_with_room(now) is record:
            with isolated(hold):
                _take(record, email, now, by_manager=False)
    return True


def take(actor: User, record: IncomingMail, now: datetime) -> Query:
    email = contents_of(record)
    with locking.changing_desk():
        if record.size is None:
            raise Conflict("This email has just been taken or dismissed.")
        query = _take(record, email, now, by_manager=True)
        audit.record(actor, "desk.email_taken", f"ticket {query.number}", now)
    return query


def dismiss(actor: User, record: IncomingMail, now: datetime, erase: bool = False) -> None:
    """Deletes Rota's copy. An erasure also forgets the sender, and deletes the mailbox's copy."""
    with locking.locked():
        is_over = record.state is MailState.DISMISSED and not erase
        if is_over or record.state in (MailState.TAKEN, MailState.ERASED):
            raise Conflict(f"This email has already been {record.state}.")
        if erase:
            if record.sender:
                mail.delete_tagged([emails.ABOUT_NO_TICKET], record.sender)
            erasure.erase_mail(IncomingMail.id == record.id)
        else:
            record.drop_contents(MailState.DISMISSED)
        audit.record(actor, f"desk.email_{record.state}", f"email {record.id}", now)
