"""Email to customers.

Mail that anyone can cause holds no word of theirs, so that the form cannot carry a message
to a stranger.
"""

from collections.abc import Sequence
from datetime import datetime
from zoneinfo import ZoneInfo

from portal import db
from portal.desk import estimates, settings
from portal.desk.models import Query
from portal.outbox import mail


def link(query: Query) -> str:
    return f"{db.settings().address()}/ticket/{query.key}"


def about(query: Query) -> str:
    return f"query {query.number}"


def _local(moment: datetime) -> datetime:
    return moment.astimezone(ZoneInfo(settings.current().timezone))


def _send(
    query: Query, subject: str, text: str, now: datetime, by_a_stranger: bool = False
) -> bool:
    by_a_stranger = by_a_stranger or not query.link_mailed  # its receipt was one too many
    name = settings.current().name
    body = (
        f"{text}\n\nRead and reply on your ticket's page, not by email:\n{link(query)}\n\n"
        f"Anyone who has that link can read your ticket.\n\n{name}\n"
    )
    subject = f"{name}, ticket {query.number}: {subject}"
    return mail.queue(
        query.email,
        subject,
        body,
        now,
        about=about(query),
        by_a_stranger=by_a_stranger,
        correlation=f"query-{query.number}",
    )


def ticket(query: Query, now: datetime) -> bool:
    text = "We have your query, and it is in line. If you did not send one, ignore this."
    if opens_at := estimates.opening(now)[1]:
        text += f"\n\nWe are closed just now, and open again on {_local(opens_at):%A %-d %B at %H:%M %Z}."
    return _send(query, "we have your query", text, now, by_a_stranger=True)


def reply(query: Query, author: str, text: str, now: datetime) -> None:
    _send(query, "a reply for you", f"{author} wrote:\n\n{text}", now)


def answer(query: Query, author: str, text: str, now: datetime) -> None:
    _send(query, "your answer", f"{author} answered:\n\n{text}", now)


def reminder(query: Query, now: datetime) -> None:
    text = "We are waiting for your reply. Without one, we will close your ticket soon."
    _send(query, "we are waiting for you", text, now)


def lost_links(queries: Sequence[Query], now: datetime) -> None:
    name = settings.current().name
    links = "\n\n".join(
        f"Ticket {query.number}, sent on {_local(query.posted_at):%-d %B %Y}:\n{link(query)}"
        for query in queries
    )
    body = f"Here are the links that were asked for.\n\n{links}\n\n{name}\n"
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
