"""Deletes summaries that are too old, and finds those whose runs have been deleted."""

from collections.abc import Iterator
from datetime import datetime, timedelta

import sqlalchemy as sa

from portal.db import Model, db, on_sqlite, table, transaction
from portal.insight.summaries import buckets, counted_runs, late_results, state
from portal.insight.summaries.models import (
    EVERY_TEAM,
    Axis,
    CountedLostRun,
    SkippedEvent,
    Summary,
    summaries,
)
from portal.ops import retention
from portal.scheduler.runs.models import runs

EVERY = timedelta(minutes=5)
BATCH = 500


def deletion_of_batch(model: type[Model], *where: sa.ColumnElement[bool]) -> sa.Delete | None:
    """A statement that deletes up to BATCH of the rows, or None if there are none."""
    key = table(model).primary_key.columns
    found = sa.select(*key).where(*where).order_by(*key)
    if db.session.execute(found.limit(1)).first() is None:
        return None
    return table(model).delete().where(sa.tuple_(*key).in_(found.limit(BATCH).correlate(None)))


def _delete_old(now: datetime) -> Iterator[None]:
    old: list[tuple[type[Model], sa.ColumnElement[bool]]] = [
        (SkippedEvent, SkippedEvent.skipped_at < now - late_results.LONGEST_TRANSACTION)
    ]
    for axis in Axis:
        # A day later than they go out of use, so that no step which is under way can need them.
        oldest = axis.oldest_quarter(now - timedelta(1))
        old.append((Summary, (Summary.axis == axis) & (Summary.bucket < buckets.bucket(oldest))))
        old.append(
            (CountedLostRun, (CountedLostRun.axis == axis) & (CountedLostRun.quarter < oldest))
        )
    for model, is_old in old:
        while (delete := deletion_of_batch(model, is_old)) is not None:
            with transaction():
                db.session.execute(delete)
            yield


def _quarter_in_sql(time: sa.ColumnElement[datetime]) -> sa.ColumnElement[int]:
    """SQLite would round a fraction of a second up, so it is cut off first."""
    if on_sqlite():
        seconds = sa.cast(sa.func.strftime("%s", sa.func.substr(time, 1, 19)), sa.Integer)
    else:
        seconds = sa.cast(sa.func.floor(sa.extract("epoch", time)), sa.BigInteger)
    return seconds // int(buckets.QUARTER.total_seconds())


def _stored_counts(axis: Axis, wanted: dict[int, int]) -> dict[int, int]:
    """The number of runs in each of the buckets that has any, under the key that `wanted` gives."""
    found = sa.select(summaries.c.bucket, summaries.c.runs).filter_by(axis=axis, team_id=EVERY_TEAM)
    rows = db.session.execute(found.where(summaries.c.bucket.in_(wanted)))
    return {wanted[bucket]: count for bucket, count in rows}


def _compare(axis: Axis, quarters: range) -> None:
    """Marks as stale each quarter that does not have as many runs as its summary says."""
    seen = state.current()
    if not (seen and seen.cutoff):
        return
    stored = _stored_counts(axis, {buckets.bucket(each): each for each in quarters})
    found = sa.select(_quarter_in_sql(counted_runs.TIMES[axis]).label("quarter")).where(
        counted_runs.between(axis, *map(buckets.start_of, (quarters.start, quarters.stop))),
        counted_runs.WAS_ATTEMPTED,
        sa.func.coalesce(runs.c.finished_at, seen.cutoff) < seen.cutoff,  # so as to use no index
    )
    quarter = found.subquery().c.quarter
    true = dict(db.session.execute(sa.select(quarter, sa.func.count()).group_by(quarter)).all())
    if wrong := {(axis, each) for each in quarters if stored.get(each) != true.get(each)}:
        with transaction():
            late_results.mark_stale(wrong)


def _days(axis: Axis, now: datetime) -> range:
    """The first quarter of each day that has summaries."""
    return range(axis.oldest_quarter(now), buckets.quarter_of(now) + 1, buckets.DAY)


def compare_day_in_turn(axis: Axis, now: datetime) -> None:
    """Checks another day each time, to catch deletions such as those of a short-lived retention."""
    days = _days(axis, now)
    day = days[int(now.timestamp() // EVERY.total_seconds()) % len(days)]
    _compare(axis, range(day, day + buckets.DAY))


def steps(now: datetime) -> Iterator[None]:
    """Compares summaries with the runs, for every day that retention has reached and one other."""
    yield from _delete_old(now)
    days_kept = retention.current().runs
    for axis in Axis:
        if days_kept:
            stop = buckets.quarter_of(now - timedelta(days_kept)) + 1
            level = buckets.SIZES.index(buckets.DAY)
            reached = {buckets.bucket(day, level): day for day in _days(axis, now) if day < stop}
            for day in _stored_counts(axis, reached):
                _compare(axis, range(day, min(day + buckets.DAY, stop)))
                yield
        compare_day_in_turn(axis, now)
        yield
