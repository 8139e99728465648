"""Tells the search which runs have new output, with nothing added to a run's own path.

A cursor follows the attempts' ids. An id that it has passed is watched for as long as output can
still come for it. That includes an id with no row: PostgreSQL may commit it after a later one, and
SQLite may give a deleted row's id to a new one.
"""

from datetime import datetime, timedelta

import sqlalchemy as sa
from sqlalchemy.orm import InstrumentedAttribute, Mapped, aliased, mapped_column

from portal.db import Model, db, insert_all, lock, table, transaction
from portal.incremental import skipped_ids
from portal.scheduler.runs.attempts.output import size_in_sql
from portal.scheduler.runs.models import Attempt, RunState
from portal.search import indexing
from portal.writes import Writes

SOURCE_NAME = "output"
_BATCH = 1000
# How long an attempt is watched. A lost one's worker may come back with its output, and a callback
# may end an attempt before its worker has stored the call's answer.
_WHILE_LOST, _AFTER_CALLBACK, _WHILE_MISSING = timedelta(30), timedelta(minutes=10), timedelta(1)
_SEARCHED_FOR_LOST = 100_000  # the newest attempts, when the cursor is made


class AttemptCursor(Model):
    __tablename__ = "search_attempt_cursor"

    attempt_id: Mapped[int] = mapped_column(primary_key=True, autoincrement=False)  # in its one row


class WatchedAttempt(Model):
    __tablename__ = "search_watched_attempts"

    attempt_id: Mapped[int] = mapped_column(primary_key=True, autoincrement=False)
    since: Mapped[datetime]
    size: Mapped[int] = mapped_column(default=0)  # of its output, when a change was last recorded


_CURSOR = sa.select(AttemptCursor.attempt_id).scalar_subquery()
_NEWEST = sa.select(sa.func.coalesce(sa.func.max(Attempt.id), 0)).scalar_subquery()
_SIZE = size_in_sql(WatchedAttempt.attempt_id)
_HAS_GROWN = WatchedAttempt.size < _SIZE


def _of_watched(column: InstrumentedAttribute[int]) -> sa.Select[int]:
    """As a subquery and not a join, so that neither database reads all of the attempts."""
    found = sa.select(column).where(Attempt.id == WatchedAttempt.attempt_id)
    return found.correlate(WatchedAttempt)


def _attempt_is(condition: sa.ColumnElement[bool]) -> sa.ColumnElement[bool]:
    return _of_watched(Attempt.id).where(condition).scalar_subquery().is_not(None)


# Output that is still being written is read by each search, and is indexed once, at its end.
_IS_TO_RECORD = _attempt_is(Attempt.finished_at.is_not(None)) & _HAS_GROWN


def _may_get_output(now: datetime) -> sa.ColumnElement[bool]:
    return sa.or_(
        Attempt.finished_at.is_(None),
        (Attempt.shown_state == RunState.LOST) & (Attempt.finished_at > now - _WHILE_LOST),
        Attempt.callback.is_not(None) & (Attempt.finished_at > now - _AFTER_CALLBACK),
    )


def _is_settled(now: datetime) -> sa.ColumnElement[bool]:
    is_long_missing = ~_attempt_is(sa.true()) & (WatchedAttempt.since < now - _WHILE_MISSING)
    return (_attempt_is(~_may_get_output(now)) & ~_HAS_GROWN) | is_long_missing


_newer = aliased(Attempt)
_UNRECORDED = sa.union_all(
    sa.select(_of_watched(Attempt.run_id).scalar_subquery())
    .select_from(WatchedAttempt)
    .where(_HAS_GROWN),
    # The upper end tells PostgreSQL's planner that the range is short.
    sa.select(_newer.run_id).where(_newer.id > _CURSOR, _newer.id <= _NEWEST),
)


def unrecorded() -> list[int]:
    """Returns the runs that may have output for which no change has been recorded yet."""
    return [each for each in db.session.scalars(_UNRECORDED) if each]


def record(now: datetime) -> bool:
    """Records a change for each run whose new output has ended. Returns whether there are more."""
    has_work = sa.select(WatchedAttempt.attempt_id).where(_IS_TO_RECORD | _is_settled(now)).exists()
    if not db.session.scalar(sa.select(_CURSOR.is_distinct_from(_NEWEST) | has_work)):
        return False
    with transaction():
        lock("search attempts")
        rewind()
        has_more = _advance(now)
        grown = sa.update(WatchedAttempt).where(_IS_TO_RECORD).values(size=_SIZE)
        ids = db.session.scalars(grown.returning(WatchedAttempt.attempt_id)).all()
        runs = db.session.scalars(sa.select(Attempt.run_id).where(Attempt.id.in_(ids))).all()
        indexing.record_changes(SOURCE_NAME, runs)
        db.session.execute(sa.delete(WatchedAttempt).where(_is_settled(now)))
    return has_more


def record_removal(which: sa.ColumnElement[bool]) -> None:
    """Call this in the transaction that deletes these attempts' output, before it does so."""
    runs = sa.select(Attempt.run_id).where(which, size_in_sql(Attempt.id) > 0)
    indexing.record_changes(SOURCE_NAME, set(db.session.scalars(runs)))


def rewind() -> None:
    """Call this in a transaction that has deleted old attempts, whose ids SQLite may use again."""
    lock("search attempts")
    db.session.execute(sa.delete(WatchedAttempt).where(WatchedAttempt.attempt_id > _NEWEST))
    passed = sa.update(AttemptCursor).where(AttemptCursor.attempt_id > _NEWEST)
    db.session.execute(passed.values(attempt_id=_NEWEST))


def _advance(now: datetime) -> bool:
    cursor = db.session.scalar(sa.select(AttemptCursor.attempt_id))
    if cursor is None:
        cursor = _make_cursor(now)
    newer = sa.select(Attempt.id).where(Attempt.id > cursor).order_by(Attempt.id).limit(_BATCH)
    if ids := db.session.scalars(newer).all():
        writes = Writes()
        for each in (*ids, *skipped_ids(cursor, ids, 5 * _BATCH)):
            writes.insert(table(WatchedAttempt), {"attempt_id": each, "since": now})
        writes.write()
        db.session.execute(sa.update(AttemptCursor).values(attempt_id=ids[-1]))
    return len(ids) == _BATCH


def _make_cursor(now: datetime) -> int:
    """Older output is indexed with the existing runs. The newest ids may have gaps to watch."""
    cursor: int = max(0, db.session.scalars(sa.select(_NEWEST)).one() - _BATCH)
    is_open = sa.select(Attempt.id).where(Attempt.finished_at.is_(None))
    recent = sa.select(Attempt.id).where(Attempt.id > cursor - _SEARCHED_FOR_LOST)
    ids = {*db.session.scalars(is_open), *db.session.scalars(recent.where(_may_get_output(now)))}
    insert_all(
        WatchedAttempt, [{"attempt_id": each, "since": now} for each in ids if each <= cursor]
    )
    insert_all(AttemptCursor, [{"attempt_id": cursor}])
    return cursor
