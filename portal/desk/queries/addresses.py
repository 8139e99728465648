"""Confirms that a ticket's email address belongs to the person who posted it.

Anyone can type any address, and the poster is shown the ticket's link, so neither proves anything.
The proof is a second token, which is only ever sent to the address. Tickets with the same confirmed
address are linked.
"""

import secrets
from collections.abc import Sequence
from datetime import datetime

import sqlalchemy as sa

from portal.db import db
from portal.desk import locking, transitions
from portal.desk.models import MessageKind, Query
from portal.desk.queries import emails
from portal.errors import Invalid
from portal.fields import Input, Line
from portal.outbox import mail


class EmailToken(Input):
    token: Line = ""


def is_mailed_token(query: Query, token: str) -> bool:
    mailed = query.email_token
    return mailed is not None and secrets.compare_digest(mailed.encode(), token.encode())


def _require_mailed_token(query: Query, fields: EmailToken) -> None:
    if not is_mailed_token(query, fields.token):
        raise Invalid("This is not the link that we emailed. Open the whole link in our email.")


def confirm(query: Query, fields: EmailToken, now: datetime) -> None:
    """Records that the owner of the address sent this query."""
    with locking.changing_ticket(query):
        _require_mailed_token(query, fields)
        if not query.email_confirmed:
            query.email_confirmed_at = now
            transitions.add_message(
                query, MessageKind.STAFF_EVENT, "The customer confirmed their address.", now
            )


def disown(query: Query, fields: EmailToken, now: datetime) -> None:
    """Removes the address, because its owner did not send this query. The query stays in line."""
    with locking.changing_ticket(query):
        _require_mailed_token(query, fields)
        remove(query)
        note = "The owner of its email address did not send this query, so the address is removed."
        transitions.add_message(query, MessageKind.STAFF_EVENT, note, now)


def remove(query: Query) -> None:
    """Removes the address from a ticket, and deletes the emails about that ticket."""
    query.email = query.email_token = query.email_confirmed_at = None
    mail.delete_tagged([emails.about(query)])


def linked_to(query: Query) -> sa.ColumnElement[bool]:
    """Matches the queries that are known to be from the same customer as this one."""
    if not query.email_confirmed:
        return sa.false()
    return (Query.email == query.email) & Query.email_confirmed_at.is_not(None)


def linked_queries(query: Query) -> Sequence[Query]:
    others = sa.select(Query).where(linked_to(query), Query.number != query.number)
    return db.session.scalars(others.order_by(Query.number.desc()).limit(10)).all()
