"""Confirms that a ticket's email address belongs to the person who posted it.

Anyone can type any address, and the poster is shown the ticket's link, so neither proves anything.
Nor does an email's From. The proof is a token that is only ever sent to the address, and comes back
in a link or a reply. Tickets with the same confirmed address are linked.
"""

import secrets
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from datetime import datetime

import sqlalchemy as sa

from portal.db import db
from portal.desk import locking, transitions
from portal.desk.models import MessageKind, Query
from portal.desk.queries import emails, tickets
from portal.errors import Invalid
from portal.fields import Input, Line
from portal.outbox import mail


class EmailToken(Input):
    token: Line = ""


def _is_same(stored: str | None, token: str) -> bool:
    return stored is not None and secrets.compare_digest(stored.encode(), token.encode())


def can_confirm(query: Query, token: str) -> bool:
    return _is_same(query.email_token, token)


def can_disown(query: Query, token: str) -> bool:
    return can_confirm(query, token) or _is_same(query.disown_token, token)


@contextmanager
def _if_allowed(allows: Callable[[Query, str], bool], query: Query, token: str) -> Iterator[None]:
    with locking.changing_desk():  # an erased ticket has no tokens
        if not allows(query, token):
            raise Invalid(
                "This link is incomplete or out of date. Open the whole link in our latest email."
            )
        yield


def confirm(query: Query, fields: EmailToken, now: datetime) -> None:
    """Records that the owner of the address sent this query."""
    with _if_allowed(can_confirm, query, fields.token):
        query.link_trusted, query.link_frozen_at = True, None
        record_proof(query, "The customer confirmed their address.", now)


def record_proof(query: Query, note: str, now: datetime) -> None:
    if not query.email_confirmed:
        query.email_confirmed_at = now
        transitions.add_message(query, MessageKind.STAFF_EVENT, note, now)


def disown(query: Query, fields: EmailToken, now: datetime) -> str:
    """Acts on the word of the address's owner that they did not send this query.

    The address is removed, and the query stays in line. A merged ticket also holds the owner's own
    thread, so there it is the poster who loses their link. Returns what to tell the owner.
    """
    with _if_allowed(can_disown, query, fields.token):
        disowned = f"The owner of its email address did not send ticket {query.number}"
        survivor = tickets.surviving(query)
        if db.session.scalar(sa.select(sa.exists().where(Query.merged_into == survivor.number))):
            query.key, query.link_trusted, query.link_frozen_at = tickets.new_key(), True, None
            note = f"{disowned}, so its link is withdrawn."
            transitions.add_message(survivor, MessageKind.STAFF_EVENT, note, now)
            return "Whoever sent that query can no longer open it."
        remove(query)
        note = f"{disowned}, so the address is removed."
        transitions.add_message(query, MessageKind.STAFF_EVENT, note, now)
    return "Your address is removed from that ticket. We will not email you about it again."


def remove(query: Query) -> None:
    """Removes the address from a ticket, and deletes the emails about that ticket."""
    query.email = query.email_token = query.email_confirmed_at = None
    query.reply_token = query.disown_token = query.mail_ids = query.bounce = None
    query.bounce_unseen = False
    mail.delete_tagged([emails.about(query)])


def linked_to(query: Query) -> sa.ColumnElement[bool]:
    """Matches the queries that are known to be from the same customer as this one."""
    if not query.email_confirmed:
        return sa.false()
    return (Query.email == query.email) & Query.email_confirmed_at.is_not(None)


def linked_queries(query: Query) -> Sequence[Query]:
    others = sa.select(Query).where(linked_to(query), Query.number != query.number)
    others = others.filter_by(merged_into=None)
    return db.session.scalars(others.order_by(Query.number.desc()).limit(10)).all()
