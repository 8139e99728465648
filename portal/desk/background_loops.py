"""What the desk needs done in the background."""

import logging
import time
from datetime import datetime, timedelta
from functools import partial

import sqlalchemy as sa

from portal.clock import utcnow
from portal.db import db
from portal.desk import settings, transitions
from portal.desk.dispatch.offers import dispatch
from portal.desk.forecast import estimates
from portal.desk.models import MessageKind, Query, QueryState
from portal.desk.queries import emails
from portal.isolation import contained
from portal.runtime.consumer import consume
from portal.runtime.loops import Loops

log = logging.getLogger(__name__)


def start_in_worker(loops: Loops) -> None:
    tasks = {transitions.TASK: lambda: dispatch(utcnow())}
    loops.start("desk", lambda: consume([transitions.QUEUE], tasks, loops.stopping))
    loops.start("desk sweep", lambda: dispatch(utcnow()))


def start_in_scheduler(loops: Loops) -> None:
    """Here and not in a worker, where the forecast's arithmetic would make runs late."""

    def estimate() -> float:
        began = time.monotonic()
        estimates.refresh(utcnow())
        return max(1, 9 * (time.monotonic() - began))  # a tenth of a core at most

    loops.start("estimates", estimate)
    loops.start("silent customers", lambda: follow_up_silent_customers(utcnow()), every=30)


def follow_up_silent_customers(now: datetime) -> None:
    """A query that waits for its customer gets one reminder, and later closes."""
    desk = settings.current()
    remind_by, close_by = now - timedelta(desk.remind_days), now - timedelta(desk.close_days)
    due = (Query.state == QueryState.AWAITING_CUSTOMER) & (
        (~Query.reminded & (Query.since <= remind_by))
        | (Query.reminded & (Query.since <= close_by))
    )
    for number in db.session.scalars(
        sa.select(Query.number).where(due).order_by(Query.number)
    ).all():
        failed = partial(
            log.error, "Could not remind or close ticket %s. It will be tried again. %s", number
        )
        with contained(failed), transitions.locked():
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
