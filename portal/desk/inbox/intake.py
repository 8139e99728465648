"""Turns an email into a query, or adds it to its ticket. Any other is set aside with a reason.

An email's record commits with all that follows from it, and has a unique digest. So an email is
taken once, however often and by whichever way it arrives.
"""

from datetime import datetime, timedelta
from typing import NamedTuple

import sqlalchemy as sa

from portal.db import db
from portal.desk import locking, transitions
from portal.desk.inbox import parsing
from portal.desk.inbox.automatic import Automatic
from portal.desk.inbox.parsing import ParsedEmail
from portal.desk.inbox_models import NEEDS_ATTENTION, IncomingMail, Mailbox, MailState
from portal.desk.models import MessageKind, Query
from portal.desk.queries import addresses, attachments, bounces, emails, line_limit, tickets
from portal.desk.queries.attachments import MB
from portal.errors import Conflict, TooMany
from portal.isolation import isolated

# The same rate as the public form's.
MAX_NEW_QUERIES, WITHIN = 20, timedelta(minutes=10)
# A web site's form sends the queries of many people from one address.
MAX_FROM_ONE_AUTHOR = 100
# Beyond this, email that cannot be taken stays with the mail server, and does not fill the disk.
MAX_KEPT_BYTES = 2000 * MB
# Automatic email has a store of its own, so that newsletters cannot keep real email out.
MAX_IGNORED_BYTES = 500 * MB

_NO_TEXT = "(no text)"
# These may hold another person's private link, so their text is not kept for a manager to read.
_NOT_KEPT = (Automatic.OWN, Automatic.BOUNCE, Automatic.DELAY)


class _Outcome(NamedTuple):
    state: MailState
    reason: str = ""  # for the manager
    notice: str | None = None  # for the sender


_WAITS = _Outcome(
    MailState.WAITING,
    "The line is full. It joins the line by itself when there is room.",
    "We have your email. Our line is full just now, so it will join as soon as there is room.",
)
_HELD_NOTICE = (
    "We have your email, but could not add it to a ticket. A member of staff will look at it."
)


class StoreIsFull(Exception):
    """The email has not been recorded, and has to be offered again later."""


def mailbox() -> Mailbox:
    """The caller holds the desk's lock."""
    row = db.session.get(Mailbox, 1) or Mailbox(id=1, backlog_end=0, next_uid=1)
    db.session.add(row)
    return row


def record_of(email: ParsedEmail) -> IncomingMail | None:
    return db.session.scalar(sa.select(IncomingMail).filter_by(digest=email.digest))


def receive(email: ParsedEmail, now: datetime) -> tuple[IncomingMail, bool]:
    """Returns the email's record, and whether the email is new to the desk."""
    with locking.changing_desk():
        if known := record_of(email):
            return known, False
        mailbox()
        record = IncomingMail(
            digest=email.digest, received_at=now, sender=email.sender, author=email.author
        )
        failures: list[str] = []
        with isolated(failures.append):
            outcome = _decide(email, record, now)
        if failures:
            outcome = _Outcome(
                MailState.HELD, failures[0], None if email.automatic else _HELD_NOTICE
            )
        record.state = outcome.state
        if outcome.state is not MailState.TAKEN:
            _set_aside(email, record, outcome, now)
        db.session.add(record)
        db.session.flush()
    return record, True


def _decide(email: ParsedEmail, record: IncomingMail, now: datetime) -> _Outcome:
    query = ticket_for(email)
    record.query_number = query.number if query else None
    if query and email.automatic in (Automatic.LIST, Automatic.SPAM):
        # It has the ticket's reply token, so it may be from the customer, and a manager must look.
        return _Outcome(MailState.HELD, email.automatic)
    if email.automatic:
        if query:
            _note_automatic(email, email.automatic, query, now)
        return _Outcome(MailState.IGNORED, email.automatic)
    if not query and _sends_too_many(email, now):  # no notice, as that could feed a mail loop
        return _Outcome(
            MailState.HELD, "Too many emails have come from its address in a few minutes."
        )
    if not email.problem and not _has_room(query, now):
        return _WAITS
    record.query_number = put_on_ticket(email, now).number
    return _Outcome(MailState.TAKEN)


def _has_room(query: Query | None, now: datetime) -> bool:
    earlier = sa.select(IncomingMail.id).filter_by(state=MailState.WAITING)
    if query and db.session.scalar(earlier.filter_by(query_number=query.number).limit(1)):
        return False  # a ticket's replies keep their order
    try:
        if query:
            tickets.check_room_to_reopen(query, now)
        else:
            line_limit.check_room(None, now)
    except TooMany:
        return False
    return True


def _sends_too_many(email: ParsedEmail, now: datetime) -> bool:
    counts = sa.select(sa.func.count(), sa.func.count().filter(IncomingMail.sender == email.sender))
    recent = counts.where(
        IncomingMail.author == email.author, IncomingMail.received_at > now - WITHIN
    )
    from_author, from_sender = db.session.execute(recent).one()
    return bool(from_sender >= MAX_NEW_QUERIES or from_author >= MAX_FROM_ONE_AUTHOR)


def ticket_for(email: ParsedEmail) -> Query | None:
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


def put_on_ticket(email: ParsedEmail, now: datetime, by_manager: bool = False) -> Query:
    """Raises Conflict if the email cannot be taken as it is. The caller checks the line's limit.

    With `by_manager` it needs no sender, and a full ticket takes it. The caller holds the desk's lock.
    """
    if email.problem:
        raise Conflict(f"Rota cannot read it. {email.problem}")
    query = ticket_for(email)
    if query and tickets.is_full(query) and not by_manager:
        raise Conflict(f"Ticket {query.number} has reached its limit of messages.")
    if not query and not email.sender and not by_manager:
        raise Conflict("It has no sender’s address that an answer could go to.")
    # The logo in a signature comes again with every reply.
    new = attachments.not_yet_on_ticket(query, email.embedded) if query else email.embedded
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
        query = tickets.post(fields, now, files, even_if_full=True, origin=origin)
    if email.is_cut or left_out:
        _report_missing_files(email, query, now)
    return query


def _add_reply(
    email: ParsedEmail, query: Query, files: list[attachments.File], now: datetime
) -> None:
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
    # Whoever filled in the form can read this reply on the ticket, and it may quote the link that
    # confirms the query in a form that redaction misses. So that link must stop confirming it.
    if not query.link_trusted and not query.link_frozen_at:
        query.disown_token, query.email_token = query.disown_token or query.email_token, None


def _report_missing_files(email: ParsedEmail, query: Query, now: datetime) -> None:
    if email.is_cut:
        limit = f"{parsing.MAX_BYTES // MB} MB or {parsing.MAX_LINES:,} lines"
        why = f"The email is over the limit of {limit}, so only its start was read."
    else:
        most = f"{attachments.MAX_FILES} files, of {attachments.MAX_BYTES // MB} MB in all"
        why = f"A ticket holds at most {most}."
    note = f"Files in that email were left out. {why}"
    transitions.add_message(query, MessageKind.EVENT, note, now)
    told = f"We have the text of your email, but could not take all of its files. {why}"
    emails.send_notice(query, told, now)


def _note_automatic(email: ParsedEmail, kind: Automatic, query: Query, now: datetime) -> None:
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


def _set_aside(email: ParsedEmail, record: IncomingMail, outcome: _Outcome, now: datetime) -> None:
    record.reason = outcome.reason
    if email.automatic not in _NOT_KEPT:
        _keep_copy(email, record)
    query = db.session.get(Query, record.query_number) if record.query_number else None
    if query and outcome.state is MailState.HELD:
        note = f"An email about this ticket is held for a manager. {outcome.reason}"
        transitions.add_message(query, MessageKind.STAFF_EVENT, note, now)
    if outcome.notice and query:
        emails.send_notice(query, outcome.notice, now)
    elif outcome.notice:
        emails.send_notice_with_no_ticket(email.sender, email.message_id, outcome.notice, now)


def _keep_copy(email: ParsedEmail, record: IncomingMail) -> None:
    is_ignored = record.state is MailState.IGNORED
    in_its_store = IncomingMail.state.in_([MailState.IGNORED] if is_ignored else NEEDS_ATTENTION)
    used = db.session.scalar(sa.select(sa.func.sum(IncomingMail.size)).where(in_its_store)) or 0
    record.subject = email.subject[: tickets.MAX_SUBJECT]
    if used + len(email.raw) <= (MAX_IGNORED_BYTES if is_ignored else MAX_KEPT_BYTES):
        record.raw, record.size, record.is_cut = email.raw, len(email.raw), email.is_cut
    elif not is_ignored:
        raise StoreIsFull(
            f"{MAX_KEPT_BYTES // MB:,} MB of email are held or waiting, and the desk keeps no more. "
            "Take or dismiss some under Inbox."
        )
