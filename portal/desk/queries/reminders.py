"""Reminds customers who have not replied, and later closes their queries."""

import logging
from datetime import datetime, timedelta
from functools import partial

import sqlalchemy as sa

from portal.db import db
from portal.desk import locking, settings, transitions
from portal.desk.inbox_models import IncomingMail, MailState
from portal.desk.models import MessageKind, Query, QueryState
from portal.desk.queries import emails, mailbox_health
from portal.isolation import catch_failure

log = logging.getLogger(__name__)


def follow_up_silent_customers(now: datetime) -> None:
    """A query that waits for its customer gets one reminder, and later closes."""
    # A reply may be waiting in a mailbox that cannot be read, or among the held email.
    if mailbox_health.problem(now):
        return
    has_written = sa.exists().where(
        IncomingMail.query_number == Query.number, IncomingMail.state == MailState.HELD
    )
    desk = settings.current()
    remind_by, close_by = now - timedelta(desk.remind_days), now - timedelta(desk.close_days)
    due = (Query.state == QueryState.AWAITING_CUSTOMER) & (
        (~Query.reminded & (Query.since <= remind_by))
        | (Query.reminded & (Query.since <= close_by))
    )
    due &= ~has_written
    for number in db.session.scalars(
        sa.select(Query.number).where(due).order_by(Query.number)
    ).all():
        failed = partial(
            log.error, "Could not remind or close ticket %s. It will be tried again. %s", number
        )
        with catch_failure(failed), locking.locked():
            # The customer may have replied since the list was read.
            if query := db.session.scalar(sa.select(Query).where(due, Query.number == number)):
                _remind_or_close(query, now)


def _remind_or_close(query: Query, now: datetime) -> None:
    if query.reminded:
        note = "Closed, as there was no reply. A new message opens it again."
        transitions.move_query(query, QueryState.RESOLVED, note, now, MessageKind.EVENT)
    else:
        query.reminded, query.since = True, now
        transitions.add_message(
            query, MessageKind.EVENT, "A reminder: we are waiting for your reply.", now
        )
        emails.send_reminder(query, now)
