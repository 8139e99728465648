"""Tells the advisor when an email does not reach their customer."""

from collections.abc import Sequence
from datetime import datetime

import sqlalchemy as sa

from portal.accounts.models import Role, User
from portal.db import db
from portal.desk import locking, transitions
from portal.desk.models import MessageKind, Query
from portal.desk.queries import emails, tickets
from portal.errors import Forbidden
from portal.outbox.models import DeliveryState, OutgoingMessage
from portal.text import one_line


def record(query: Query, cause: str, now: datetime) -> None:
    """The caller holds the desk's lock."""
    query.bounce = one_line(cause, 300) or "The mail server gave no reason."
    # Before anyone has worked on it, the warning on the ticket is what its advisor will see.
    query.bounce_unseen = query.advisor_id is not None
    note = f"An email to the customer was not delivered. {query.bounce}"
    transitions.add_message(query, MessageKind.STAFF_EVENT, note, now)


def clear(query: Query) -> None:
    query.bounce, query.bounce_unseen = None, False


HAS_FAILED_MAIL = sa.exists().where(OutgoingMessage.state == DeliveryState.FAILED)


def note_refused_mail(now: datetime) -> None:
    """Records the emails that the desk's own mail server refused, which cause no bounce message."""
    failed = sa.select(OutgoingMessage).filter_by(state=DeliveryState.FAILED)
    # The index of addresses finds the customer's tickets, and the tag says which one it was about.
    ticket = (Query.email == OutgoingMessage.recipient) & (
        OutgoingMessage.about == emails.about_in_sql(Query.number)
    )
    unnoted = failed.add_columns(Query).join(Query, ticket)
    unnoted = unnoted.where(OutgoingMessage.id > sa.func.coalesce(Query.failed_mail_id, 0))
    if not db.session.execute(unnoted.limit(1)).first():
        return
    with locking.locked():
        for message, query in db.session.execute(unnoted.order_by(OutgoingMessage.id).limit(200)):
            query.failed_mail_id = message.id
            record(tickets.surviving(query), message.problem, now)


def unseen_by(user: User) -> Sequence[Query]:
    unseen = sa.select(Query).where(sa.text("bounce_unseen"), Query.advisor_id == user.id)
    return db.session.scalars(unseen.order_by(Query.number).limit(10)).all()


def mark_seen(actor: User, query: Query) -> None:
    if query.advisor_id != actor.id and Role.MANAGER not in actor.roles:
        raise Forbidden("This bounce is for another advisor to see.")
    with locking.locked():
        query.bounce_unseen = False
