"""The database's clock, which is the one clock that all machines share."""

from datetime import UTC, datetime, timedelta

import sqlalchemy as sa

from portal import clock
from portal.db import db, on_sqlite

_NOW = sa.select(sa.func.clock_timestamp())


def follow_database_clock() -> tuple[datetime, timedelta]:
    """Corrects `utcnow` to the database's clock, or a wrong clock would start runs early.

    Returns the database's time, and how far ahead this machine's is.
    """
    before, database_time, after = datetime.now(UTC), database_now(), datetime.now(UTC)
    return database_time, clock.follow(database_time, before, after)


def database_now() -> datetime:
    if on_sqlite():
        return datetime.now(UTC)
    now: datetime = db.session.connection().execute(_NOW).scalar_one()
    return now.astimezone(UTC)
