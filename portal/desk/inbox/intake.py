"""Turns an email into a query, or adds it to its ticket. Any other email is set aside, with why.

An email's record commits with all that follows from it, and has a unique digest. So an email is
taken once, however often and by whichever way it arrives.
"""

from datetime import datetime, timedelta

import sqlalchemy as sa

from portal.db import db
from portal.desk import locking, transitions
from portal.desk.inbox import parsing
from portal.desk.inbox.automatic import Automatic
from portal.desk.inbox.parsing import Email
from portal.desk.inbox_models import IncomingMail, Mailbox, MailState
from portal.desk.models import MessageKind, Query
from portal.desk.queries import addresses, attachments, bounces, emails, line_limit, tickets
from portal.desk.queries.attachments import MB
from portal.errors import Conflict, TooMany
from portal.isolation import isolated

# The same rate as the public form's.
MAX_NEW_QUERIES, WITHIN = 20, timedelta(minutes=10)
# Beyond this, email that cannot be taken stays with the mail server, and does not fill the disk.
MAX_KEPT_BYTES = 2000 * MB

_NO_TEXT = "(no text)"
_LINE_IS_FULL = "The line is full. It joins the line by itself when there is room."
# These may hold another person's private link, so their text is not kept for a manager to read.
_NOT_KEPT = (Automatic.OWN, Automatic.BOUNCE, Automatic.DELAY)


class StoreIsFull(Exception):
    """The email has not been recorded, and has to be offered again later."""


def mailbox() -> Mailbox:
    """The caller holds the desk's lock."""
    row = db.session.get(Mailbox, 1) or Mailbox(id=1, backlog_end=0, next_uid=1)
    db.session.add(row)
    return row


def record_of(email: Email) -> IncomingMail | None:
    return db.session.scalar(sa.select(IncomingMail).filter_by(digest=email.digest))


def receive(email: Email, now: datetime) -> tuple[IncomingMail, bool]:
    """Returns the email's record, and whether the email is new to the desk."""
    with locking.changing_desk():
        if known := record_of(email):
            return known, False
        mailbox()
        record = IncomingMail(digest=email.digest, received_at=now, sender=email.sender)
        failures: list[str] = []
        with isolated(failures.append):
            outcome = _decide(email, record, now)
        record.state, reason = (MailState.HELD, failures[0]) if failures else outcome
        if record.state is not MailState.TAKEN:
            _set_aside(email, record, reason, now)
        db.session.add(record)
        db.session.flush()
    return record, True


def _decide(email: Email, record: IncomingMail, now: datetime) -> tuple[MailState, str]:
    query = ticket_for(email)
    record.query_number = query.number if query else None
    if email.automatic:
        if query:
            _note_automatic(email, email.automatic, query, now)
        return MailState.IGNORED, email.automatic
    if not query and _sends_too_many(email, now):
        return (
            MailState.HELD,
            f"Its sender has sent over {MAX_NEW_QUERIES} emails in a few minutes.",
        )
    try:
        if not query and first_waiting():  # it must not pass an email that came before it
            return MailState.WAITING, _LINE_IS_FULL
        record.query_number = put_on_ticket(email, now).number
    except TooMany:
        return MailState.WAITING, _LINE_IS_FULL
    return MailState.TAKEN, ""


def first_waiting() -> IncomingMail | None:
    waiting = sa.select(IncomingMail).filter_by(state=MailState.WAITING)
    return db.session.scalar(waiting.order_by(IncomingMail.id).limit(1))


def _sends_too_many(email: Email, now: datetime) -> bool:
    recent = sa.select(sa.func.count()).where(
        IncomingMail.sender == email.sender, IncomingMail.received_at > now - WITHIN
    )
    return bool(email.sender) and db.session.execute(recent).scalar_one() >= MAX_NEW_QUERIES


def ticket_for(email: Email) -> Query | None:
    """Returns the ticket whose token the email has. Its subject and its sender match nothing.

    Someone may quote another person's email in a query of their own, so a token that is only in
    the text counts just for the ticket's own address, or in a bounce.
    """
    for token in (*email.header_tokens, *email.text_tokens):
        query = db.session.scalar(sa.select(Query).filter_by(reply_token=token))
        is_reply = token in email.header_tokens or email.automatic is Automatic.BOUNCE
        if query and (is_reply or query.email == email.sender):
            return tickets.surviving(query)
    return None


def put_on_ticket(email: Email, now: datetime, by_manager: bool = False) -> Query:
    """Raises TooMany if the line is full, and Conflict if the email cannot be taken as it is.

    A manager's word overrides the limits. The caller holds the desk's lock.
    """
    if email.problem:
        raise Conflict(f"Rota cannot read it. {email.problem}")
    query = ticket_for(email)
    if query and tickets.is_full(query) and not by_manager:
        raise Conflict(f"Ticket {query.number} has reached its limit of messages.")
    if not query and not email.sender and not by_manager:
        raise Conflict("It has no sender’s address that an answer could go to.")
    if not by_manager:
        if query:
            tickets.check_room_to_reopen(query, now)
        else:
            line_limit.check_room(None, now)
    # The logo in a signature comes again with every reply.
    new = [file for file in email.embedded if not (query and attachments.is_on_ticket(query, file))]
    files, left_out = attachments.split_by_room(query, [*email.files, *new])
    if query:
        _add_reply(email, query, files, now)
    else:
        fields = tickets.WalkIn(
            name=email.name or "Unknown sender",
            email=email.sender,
            subject=parsing.subject_for_ticket(email),
            body=email.text or _NO_TEXT,
        )
        origin = tickets.ByEmail(email.message_id, email.full_text)
        query = tickets.post(fields, now, files, even_if_full=True, email=origin)
    if email.is_cut or left_out:
        _report_missing_files(email, query, now)
    return query


def _add_reply(email: Email, query: Query, files: list[attachments.File], now: datetime) -> None:
    text = email.text or ("" if files else _NO_TEXT)
    tickets.record_customer_message(query, text, files, now).full_text = email.full_text
    if email.sender == query.email:
        bounces.clear(query)
    else:
        sender = email.sender or "an unknown address"
        note = f"That email came from {sender}. Answers still go only to the ticket’s address."
        transitions.add_message(query, MessageKind.STAFF_EVENT, note, now)
    if not email.automatic:
        addresses.record_proof(query, "The customer’s reply confirmed their address.", now)
    emails.add_to_thread(query, email.message_id)


def _report_missing_files(email: Email, query: Query, now: datetime) -> None:
    if email.is_cut:
        why = f"The email is over the limit of {parsing.MAX_BYTES // MB} MB, so only its start was read."
    else:
        most = f"{attachments.MAX_FILES} files, of {attachments.MAX_BYTES // MB} MB in all"
        why = f"A ticket holds at most {most}."
    note = f"Files in that email were left out. {why}"
    transitions.add_message(query, MessageKind.EVENT, note, now)
    emails.send_files_left_out(query, why, now)


def _note_automatic(email: Email, kind: Automatic, query: Query, now: datetime) -> None:
    """Tells the staff. The query's state does not change, and its address is not confirmed."""
    so_far = sa.select(sa.func.count()).where(IncomingMail.query_number == query.number)
    if kind is Automatic.OWN or db.session.execute(so_far).scalar_one() >= 2 * tickets.MAX_MESSAGES:
        return
    if kind is Automatic.BOUNCE:
        bounces.record(query, email.bounce_cause, now)
        return
    note = f"An email about this ticket was set aside. {kind}"
    event = transitions.add_message(query, MessageKind.STAFF_EVENT, note, now)
    event.full_text = None if kind in _NOT_KEPT else email.text


def _set_aside(email: Email, record: IncomingMail, reason: str, now: datetime) -> None:
    record.reason = reason
    if email.automatic in _NOT_KEPT:
        return
    kept = sa.select(sa.func.sum(IncomingMail.size)).where(IncomingMail.size.is_not(None))
    if (db.session.scalar(kept) or 0) + len(email.raw) > MAX_KEPT_BYTES:
        if record.state is MailState.IGNORED:  # newsletters must not keep real email out
            return
        raise StoreIsFull(
            f"The desk has {MAX_KEPT_BYTES // MB:,} MB of email set aside, and keeps no more. "
            "Take or dismiss some under Inbox."
        )
    record.subject, record.raw, record.size = email.subject[:200], email.raw, len(email.raw)
    record.is_cut = email.is_cut
    if record.state is MailState.WAITING:
        why = "Our line is full just now. It will join the line as soon as there is room."
        emails.send_not_taken_yet(email.sender, email.message_id, why, now)
    elif record.state is MailState.HELD:
        why = "We could not add it to a ticket automatically, so a member of staff will look at it."
        emails.send_not_taken_yet(email.sender, email.message_id, why, now)
        if query := record.query_number and db.session.get(Query, record.query_number):
            note = f"An email from the customer is held for a manager. {reason}"
            transitions.add_message(query, MessageKind.STAFF_EVENT, note, now)
