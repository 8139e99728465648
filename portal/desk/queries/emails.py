"""Emails to customers.

Anyone can cause a receipt or a lost-link email, so those hold no text from the form or from an
incoming email. Otherwise the desk could be used to send a message to a stranger.
"""

import secrets
from collections.abc import Sequence
from datetime import datetime
from email.utils import parseaddr
from zoneinfo import ZoneInfo

import sqlalchemy as sa

from portal import db
from portal.desk import settings
from portal.desk.forecast import estimates
from portal.desk.models import Query
from portal.desk.queries import desk_address, reply_tokens
from portal.desk.queries.attachments import File
from portal.outbox import mail
from portal.timetable.words import day_and_time

_ABOUT = "query "
ABOUT_NO_TICKET = f"{_ABOUT}by email"
_NOTICES = "notices"
_MAX_REFERENCES = 10


def link(query: Query) -> str:
    return f"{db.settings().address()}/ticket/{query.key}"


def _mailed_link(query: Query) -> str:
    """Until the customer has said that they sent the query, the link holds the token for that."""
    if query.email_confirmed and query.link_trusted:
        return link(query)
    query.email_token = query.email_token or secrets.token_urlsafe(24)
    return f"{link(query)}?confirm={query.email_token}"


def about(query: Query) -> str:
    """Returns the tag under which the outbox files the emails about this ticket."""
    return f"{_ABOUT}{query.number}"


def about_in_sql(number: sa.SQLColumnExpression[int]) -> sa.ColumnElement[str]:
    return _ABOUT + sa.cast(number, sa.Text)


def is_to_a_customer(tag: str | None) -> bool:
    """Returns whether a message with this tag in the outbox is one of the desk's emails."""
    return tag is not None and tag.startswith(_ABOUT)


def _is_rate_limited(query: Query) -> bool:
    """Returns whether this ticket's emails count against its address's daily allowance.

    They do until its receipt has been queued or its address is confirmed.
    """
    return not (query.link_mailed or query.email_confirmed)


def mail_reaches(query: Query) -> bool:
    """Returns whether a page may promise that updates to this ticket will be emailed."""
    if not query.email or not mail.is_configured() or query.bounce:
        return False
    if _is_rate_limited(query) and not query.by_email:
        return False
    return not mail.last_has_failed(about(query))


def forget_address(address: str, keep: Sequence[Query]) -> None:
    """Deletes the desk's emails to this address, except those about the tickets in `keep`.

    It searches by address, because an email can outlast the ticket that it is about.
    """
    ours = {each for each in mail.tags_for_address(address) if is_to_a_customer(each)}
    mail.delete_tagged(sorted(ours - {about(query) for query in keep}), address)


def _zone() -> ZoneInfo:
    return ZoneInfo(settings.current().timezone)


def add_to_thread(query: Query, message_id: str | None) -> None:
    """Makes the desk's next email a reply to this one."""
    if message_id:
        first, *later = (query.mail_ids or []) + [message_id]
        query.mail_ids = [first, *later[1 - _MAX_REFERENCES :]]


def _headers(thread: Sequence[str], by_a_person: bool = False) -> dict[str, str]:
    automatic = "auto-replied" if thread else "auto-generated"
    headers = {
        "Auto-Submitted": "no" if by_a_person else automatic,
        "X-Auto-Response-Suppress": "OOF, AutoReply",  # Exchange does not heed Auto-Submitted
        "Reply-To": desk_address.reply_to(),
        "In-Reply-To": thread[-1] if thread else None,
        "References": " ".join(thread),
    }
    return {name: value for name, value in headers.items() if value}


def _subject(query: Query, by_a_person: bool) -> str:
    """Gmail begins a new conversation whenever the subject changes, but ignores a leading tag.

    The sender's own subject is repeated only once an advisor answers it or the address is confirmed.
    """
    if query.by_email and (by_a_person or query.email_confirmed):
        return f"Re: [Ticket {query.number}] {query.subject}"
    return f"{'Re: ' * query.link_mailed}{settings.current().name}, ticket {query.number}"


def _send(
    query: Query,
    text: str,
    now: datetime,
    files: Sequence[File] = (),
    by_a_person: bool = False,
    is_notice: bool = False,
) -> bool:
    """Queues an email about this ticket, and returns whether it will be sent.

    A notice answers an email automatically, so it has a daily limit that ends a loop with a robot.
    """
    if not query.email or not mail.is_configured():
        return False
    if desk_address.reads_mail():
        invitation = "To write to us, reply to this email, or use your ticket's page"
    else:
        invitation = "Read and reply on your ticket's page, not by email"
    body = (
        f"{text}\n\n{invitation}:\n{_mailed_link(query)}\n\n"
        "Anyone who has this email or that link can read your ticket.\n\n"
        f"{settings.current().name}\nReference: {reply_tokens.reference(query)}\n"
    )
    domain = parseaddr(desk_address.sender())[1].rpartition("@")[2].encode("idna").decode()
    message_id = reply_tokens.new_message_id(query, domain)
    queued = mail.queue(
        query.email,
        _subject(query, by_a_person),
        body,
        now,
        about=about(query),
        # Someone who wrote by email has no page, so an advisor's words must always be sent.
        by_a_stranger=is_notice
        or (_is_rate_limited(query) and not (by_a_person and query.by_email)),
        allowance=_NOTICES if is_notice else "",
        correlation=f"query-{query.number}",
        sender=desk_address.sender(),
        headers={"Message-ID": message_id} | _headers(query.mail_ids or (), by_a_person),
        files=files,
    )
    if queued and not query.mail_ids:
        add_to_thread(query, message_id)
    return queued


def send_receipt(query: Query, now: datetime) -> bool:
    if query.by_email:
        text = (
            f"We have your email. It is ticket {query.number}, and is in line. If you did not "
            "write to us, please ignore this."
        )
    else:
        text = (
            "We have your query, and it is in line. Please open the link below and confirm that you "
            "sent it. If you did not, do not reply: you can say so there, or ignore this."
        )
    if opens_at := estimates.opening(now).opens_at:
        text += f"\n\nWe are closed just now, and open again on {day_and_time(opens_at, _zone())}."
    return _send(query, text, now)


def send_reply(query: Query, author: str, text: str, files: Sequence[File], now: datetime) -> None:
    _send(query, f"{author} wrote:\n\n{text}", now, files, by_a_person=True)


def send_answer(query: Query, author: str, text: str, files: Sequence[File], now: datetime) -> None:
    _send(query, f"{author} answered:\n\n{text}", now, files, by_a_person=True)


def send_cancellation(query: Query, reason: str, now: datetime) -> bool:
    return _send(query, f"We have cancelled your query.\n\n{reason}", now)


def send_delay(query: Query, text: str, now: datetime) -> None:
    _send(query, text, now)


def send_reminder(query: Query, now: datetime) -> None:
    _send(query, "We are waiting for your reply. Without one, we will close your ticket soon.", now)


def send_merge_notice(query: Query, merged: Query, now: datetime) -> None:
    text = (
        f"Your tickets {query.number} and {merged.number} are about the same thing, so we have "
        f"merged them into ticket {query.number}."
    )
    for each in (query, merged):
        if each.link_frozen_at:
            text += (
                f"\n\nTo keep them private, the link to ticket {each.number} shows nothing new until "
                f"you confirm here that you sent it:\n{_mailed_link(each)}"
            )
    _send(query, text, now)


def send_notice(query: Query, text: str, now: datetime) -> None:
    """Says what became of the customer's email. `text` must hold nothing that they wrote."""
    _send(query, text, now, is_notice=True)


def send_notice_with_no_ticket(
    address: str | None, message_id: str | None, text: str, now: datetime
) -> None:
    name = settings.current().name
    mail.queue(
        address,
        f"{name}: about your email",
        f"{text}\n\n{name}\n",
        now,
        about=ABOUT_NO_TICKET,
        by_a_stranger=True,
        allowance=_NOTICES,
        sender=desk_address.sender(),
        headers=_headers([message_id] if message_id else []),
    )


def send_lost_links(queries: Sequence[Query], now: datetime) -> None:
    name = settings.current().name
    links = "\n\n".join(
        f"Ticket {query.number}, sent on {query.posted_at.astimezone(_zone()):%-d %B %Y}:\n{_mailed_link(query)}"
        for query in queries
    )
    body = f"Someone asked us for the links to your tickets. Here they are.\n\n{links}\n\n{name}\n"
    first = queries[0]
    mail.queue(
        first.email,
        f"{name}: your tickets",
        body,
        now,
        about=about(first),
        by_a_stranger=True,
        allowance="links",
        sender=desk_address.sender(),
        headers=_headers(()),
    )
