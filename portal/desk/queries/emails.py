"""Emails to customers.

Anyone can trigger a receipt or a lost-link email, so those hold no text from the form. Otherwise
the form could be used to send a message to a stranger.
"""

import secrets
from collections.abc import Sequence
from datetime import datetime
from zoneinfo import ZoneInfo

from portal import db
from portal.desk import settings
from portal.desk.forecast import estimates
from portal.desk.models import Query
from portal.outbox import mail

_ABOUT = "query "


def link(query: Query) -> str:
    return f"{db.settings().address()}/ticket/{query.key}"


def _mailed_link(query: Query) -> str:
    """Until the address is confirmed, the link also holds the token that confirms it."""
    if query.email_confirmed:
        return link(query)
    query.email_token = query.email_token or secrets.token_urlsafe(24)
    return f"{link(query)}?confirm={query.email_token}"


def about(query: Query) -> str:
    """Returns the key under which the outbox files the emails about this ticket."""
    return f"{_ABOUT}{query.number}"


def _is_rate_limited(query: Query) -> bool:
    """Returns whether this ticket's emails count against its address's daily allowance.

    They do until its receipt has been queued or its address is confirmed.
    """
    return not (query.link_mailed or query.email_confirmed)


def mail_reaches(query: Query) -> bool:
    """Returns whether a page may promise that updates to this ticket will be emailed."""
    if not query.email or not mail.is_configured() or _is_rate_limited(query):
        return False
    return not mail.last_has_failed(about(query))


def forget_address(address: str, keep: Sequence[Query]) -> None:
    """Deletes the desk's emails to this address, except those about the tickets in `keep`.

    It searches by address, because an email can outlast the ticket that it is about.
    """
    ours = {each for each in mail.tags_for_address(address) if each.startswith(_ABOUT)}
    mail.delete_tagged(sorted(ours - {about(query) for query in keep}))


def _local(moment: datetime) -> datetime:
    return moment.astimezone(ZoneInfo(settings.current().timezone))


def _send(query: Query, subject: str, text: str, now: datetime) -> bool:
    """Queues an email about this ticket, and returns whether it will be sent."""
    if not query.email:
        return False
    name = settings.current().name
    body = (
        f"{text}\n\nRead and reply on your ticket's page, not by email:\n{_mailed_link(query)}\n\n"
        f"Anyone who has that link can read your ticket.\n\n{name}\n"
    )
    subject = f"{name}, ticket {query.number}: {subject}"
    return mail.queue(
        query.email,
        subject,
        body,
        now,
        about=about(query),
        by_a_stranger=_is_rate_limited(query),
        correlation=f"query-{query.number}",
    )


def send_receipt(query: Query, now: datetime) -> bool:
    text = (
        "We have your query, and it is in line. Please open the link below and confirm that you "
        "sent it. If you did not, you can say so there, or ignore this."
    )
    if opens_at := estimates.opening(now).opens_at:
        text += f"\n\nWe are closed just now, and open again on {_local(opens_at):%A %-d %B at %H:%M %Z}."
    return _send(query, "we have your query", text, now)


def send_reply(query: Query, author: str, text: str, now: datetime) -> None:
    _send(query, "a reply for you", f"{author} wrote:\n\n{text}", now)


def send_answer(query: Query, author: str, text: str, now: datetime) -> None:
    _send(query, "your answer", f"{author} answered:\n\n{text}", now)


def send_cancellation(query: Query, reason: str, now: datetime) -> bool:
    text = f"We have cancelled your query.\n\n{reason}"
    return _send(query, "we have cancelled your query", text, now)


def send_reminder(query: Query, now: datetime) -> None:
    text = "We are waiting for your reply. Without one, we will close your ticket soon."
    _send(query, "we are waiting for you", text, now)


def send_lost_links(queries: Sequence[Query], now: datetime) -> None:
    name = settings.current().name
    links = "\n\n".join(
        f"Ticket {query.number}, sent on {_local(query.posted_at):%-d %B %Y}:\n{_mailed_link(query)}"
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
    )
