"""What the desk needs done in the background."""

import time
from datetime import datetime, timedelta

import sqlalchemy as sa

from portal.clock import utcnow
from portal.db import db
from portal.desk import changes, estimates, letters, settings
from portal.desk.dispatch import dispatch
from portal.desk.models import Query, QueryState, Voice
from portal.engine.consumer import consume
from portal.engine.loops import Loops


def start_working(loops: Loops) -> None:
    tasks = {changes.TASK: lambda: dispatch(utcnow())}
    loops.start("desk", lambda: consume([changes.QUEUE], tasks, loops.stopping))
    loops.start("desk sweep", lambda: dispatch(utcnow()))


def start_scheduling(loops: Loops) -> None:
    """Here and not in a worker, where the forecast's arithmetic would make runs late."""

    def estimate() -> float:
        began = time.monotonic()
        estimates.refresh(utcnow())
        return max(1, 9 * (time.monotonic() - began))  # a tenth of a core at most

    loops.start("estimates", estimate)
    loops.start("silent customers", lambda: chase(utcnow()), every=30)


def chase(now: datetime) -> None:
    """A query that waits for its customer gets one reminder, and later closes."""
    desk = settings.current()
    due = (
        sa.select(Query)
        .where(
            Query.state == QueryState.AWAITING_CUSTOMER,
            Query.since
            <= sa.case(
                (Query.reminded, sa.literal(now - timedelta(desk.close_days), Query.since.type)),
                else_=sa.literal(now - timedelta(desk.remind_days), Query.since.type),
            ),
        )
        .limit(100)
    )
    if not db.session.scalar(due):
        return
    with changes.locked():
        for query in db.session.scalars(due).all():
            if query.reminded:
                note = "Closed, as there was no reply. A new message opens it again."
                changes.move(query, QueryState.RESOLVED, note, now, Voice.EVENT)
            else:
                query.reminded, query.since = True, now
                changes.say(query, Voice.EVENT, "A reminder: we are waiting for your reply.", now)
                letters.reminder(query, now)
