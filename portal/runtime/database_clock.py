"""The database's clock, which is the one clock that all machines share."""

from datetime import UTC, datetime, timedelta

import sqlalchemy as sa

from portal import clock
from portal.db import db, on_sqlite


def follow_database_clock() -> timedelta:
    """Corrects `utcnow` to the database's clock, and returns how far ahead this machine's is.

    Otherwise a machine whose clock is wrong would start runs early.
    """
    before, database_time, after = datetime.now(UTC), database_now(), datetime.now(UTC)
    return clock.follow(database_time, before, after)


def database_now() -> datetime:
    if on_sqlite():
        return datetime.now(UTC)
    now: datetime = db.session.execute(sa.select(sa.func.clock_timestamp())).scalar_one()
    return now.astimezone(UTC)
