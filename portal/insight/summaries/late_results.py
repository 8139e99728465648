"""Finds the results that came after the cutoff had passed them, by following the runs' history.

A run's end is dated by its worker, which may report it after an outage, and a lost run may get
its true result at any time. Either way a run event commits with it, so a run's own path does
nothing for the summaries.
"""

from datetime import datetime, timedelta

import sqlalchemy as sa

from portal.db import db, insert, on_sqlite, table
from portal.incremental import skipped_ids
from portal.insight.summaries import buckets, counted_runs, state
from portal.insight.summaries.models import Axis, CountedLostRun, SkippedEvent, StaleQuarter
from portal.insight.summaries.state import State, states
from portal.scheduler.runs.models import OPEN, RunEvent, RunState, runs

BATCH = 5000
# No transaction lasts so long. An id that is still missing then was rolled back or deleted.
LONGEST_TRANSACTION = timedelta(hours=1)
# An event is dated a little before it is written.
_WRITE_TIME = timedelta(seconds=5)

Quarters = set[tuple[Axis, int]]
events, skipped, lost = table(RunEvent), table(SkippedEvent), table(CountedLostRun)

_NEWEST_ID = sa.select(sa.func.max(events.c.id)).scalar_subquery()
_RUN_OF_LAST_READ = (
    sa.select(events.c.run_id).where(events.c.id == states.c.event_id).scalar_subquery()
)
# A correlated lookup for each skipped id, as a join could be planned as a scan of the events.
_HAS_COMMITTED = (
    sa.select(events.c.id).where(events.c.id == skipped.c.id).correlate(skipped).scalar_subquery()
).is_not(None)
# A column to select with the state.
HAS_UNREAD = sa.or_(
    sa.func.coalesce(_NEWEST_ID, 0) > states.c.event_id,
    _RUN_OF_LAST_READ.is_distinct_from(states.c.event_run_id),
    sa.select(skipped.c.id).where(_HAS_COMMITTED).exists(),
)


def starting_point() -> int:
    """The id after which a rebuild reads. It goes back a batch, to notice uncommitted events."""
    return max(0, (db.session.scalar(sa.select(_NEWEST_ID)) or 0) - BATCH)


def _last_read(seen: State) -> int:
    """The id after which events are unread.

    SQLite reuses the ids of the newest events once they are deleted. If the last one that was
    read has gone, this goes back to one that was there at the time.
    """
    if seen.events_read_at is None or not on_sqlite():
        return seen.event_id
    is_same = (events.c.id == seen.event_id) & (events.c.run_id == seen.event_run_id)
    found = sa.select(events.c.id).where(
        events.c.id <= seen.event_id, is_same | (events.c.at < seen.events_read_at - _WRITE_TIME)
    )
    return db.session.scalar(found.order_by(events.c.id.desc()).limit(1)) or 0


def _made_stale_by(cutoff: datetime, *which_events: sa.ColumnElement[bool]) -> Quarters:
    ended = sa.select(events.c.run_id).where(*which_events, events.c.state.not_in(OPEN))
    # The end is wrapped so that the runs are found by their ids, and not by the index of ends.
    is_late = sa.func.coalesce(runs.c.finished_at, cutoff) < cutoff
    late = sa.select(runs.c.due_at, runs.c.finished_at).where(
        runs.c.id.in_(ended), counted_runs.WAS_ATTEMPTED, is_late
    )
    was_lost = sa.select(lost.c.axis, lost.c.quarter).where(
        lost.c.run_id.in_(ended.where(events.c.state != RunState.LOST))
    )
    return {(axis, quarter) for axis, quarter in db.session.execute(was_lost)} | {
        (axis, buckets.quarter_of(time))
        for times in db.session.execute(late)
        for axis, time in zip((Axis.DUE, Axis.ENDED), times, strict=True)
    }


def _newly_committed() -> list[int]:
    if on_sqlite():  # which has one writer, and so commits in the order of the ids
        return []
    return list(db.session.scalars(sa.select(skipped.c.id).where(_HAS_COMMITTED).limit(BATCH)))


def unread(seen: State, cutoff: datetime) -> Quarters | None:
    """The quarters that are stale but not yet marked so, or None if too many events are unread."""
    first, committed = _last_read(seen), _newly_committed()
    newest = db.session.scalar(sa.select(_NEWEST_ID)) or 0
    if newest - first > 10 * BATCH or len(committed) == BATCH:
        return None
    found = _made_stale_by(cutoff, events.c.id > first, events.c.id <= newest)
    return found | _made_stale_by(cutoff, events.c.id.in_(committed)) if committed else found


def mark_stale(quarters: Quarters) -> None:
    if quarters:
        rows = [{"axis": axis, "quarter": quarter} for axis, quarter in sorted(quarters)]
        db.session.execute(insert(table(StaleQuarter)).on_conflict_do_nothing(), rows)


def read_batch(seen: State, cutoff: datetime, now: datetime) -> bool:
    """Marks the quarters that the next events make stale. Returns whether more events wait."""
    first, committed = _last_read(seen), _newly_committed()
    unseen = sa.select(events.c.id).where(events.c.id > first).order_by(events.c.id)
    ids = db.session.scalars(unseen.limit(BATCH)).all()
    last = ids[-1] if ids else first
    # This is read before the events are judged, in case its id is reused in between.
    run_id = db.session.scalar(sa.select(events.c.run_id).filter_by(id=last))
    stale = _made_stale_by(cutoff, events.c.id > first, events.c.id <= last)
    if committed:
        stale |= _made_stale_by(cutoff, events.c.id.in_(committed))
    missing = [] if on_sqlite() else skipped_ids(first, ids, 10 * BATCH)
    with state.writing(seen, event_id=last, event_run_id=run_id, events_read_at=now):
        mark_stale({each for each in stale if each[1] >= each[0].oldest_quarter(now)})
        if committed:
            db.session.execute(skipped.delete().where(skipped.c.id.in_(committed)))
        if missing:
            rows = [{"id": each, "skipped_at": now} for each in missing]
            db.session.execute(insert(skipped).on_conflict_do_nothing(), rows)
    return BATCH in (len(ids), len(committed))
