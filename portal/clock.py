"""The time, as every machine of one installation should agree on it."""

from datetime import UTC, datetime, timedelta

import sqlalchemy as sa

from portal.db import db, on_sqlite


class _Clock:
    skew = timedelta()


def utcnow() -> datetime:
    return datetime.now(UTC) - _Clock.skew


def follow_database_clock() -> timedelta:
    """A machine whose clock is wrong must not start runs early. Returns how far ahead it is."""
    before, theirs, after = datetime.now(UTC), database_now(), datetime.now(UTC)
    # Only the part of the difference that the round trip cannot explain.
    skew = min(max(timedelta(), before - theirs), after - theirs)
    _Clock.skew = skew if abs(skew) > timedelta(milliseconds=250) else timedelta()
    return skew


def database_now() -> datetime:
    """The one clock that every machine shares, for leases."""
    if on_sqlite():
        return datetime.now(UTC)
    now: datetime = db.session.execute(sa.select(sa.func.clock_timestamp())).scalar_one()
    return now.astimezone(UTC)
