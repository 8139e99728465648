"""Chooses the next step that brings the summaries up to date, and starts and reports on rebuilds."""

from collections.abc import Iterator
from datetime import datetime, timedelta

import sqlalchemy as sa

from portal.db import db
from portal.insight.summaries import (
    buckets,
    counted_runs,
    counting,
    late_results,
    rankings,
    state,
    upkeep,
)
from portal.insight.summaries.models import (
    Axis,
    CountedLostRun,
    NextRanking,
    Ranking,
    SkippedEvent,
    StaleQuarter,
    Summary,
)
from portal.insight.summaries.state import State, states
from portal.scheduler.runs.models import runs

# The cutoff stays this far behind the clock, so that an ordinary result commits ahead of it.
LAG = timedelta(seconds=10)

# The one statement of an idle scheduler.
_OUTLOOK = state.SELECT.add_columns(
    late_results.HAS_UNREAD,
    sa.select(StaleQuarter.quarter).exists(),
    sa.or_(
        *(
            # As the first entry of the index, since PostgreSQL might scan the table for EXISTS.
            sa.select(sa.func.min(runs.c.finished_at))
            .where(runs.c.state == each, runs.c.finished_at >= states.c.cutoff)
            .scalar_subquery()
            < sa.bindparam("goal", type_=runs.c.finished_at.type)
            for each in counted_runs.STATES
        )
    ),
)


def start_rebuild() -> None:
    """Has a scheduler make the summaries and the rankings again. It returns at once."""
    state.reset()


def progress(now: datetime) -> float:
    """How much of the build is done, from 0 to 1. It is 1 only once every figure can be shown."""
    seen = state.current()
    if not (seen and seen.cutoff):
        return 0.0
    if not seen.building_from:
        return 0.99 if rankings.are_missing(now) else 1.0
    whole = max(now - seen.building_from, LAG)
    return min(0.99, max(0.0, (seen.cutoff - seen.building_from) / whole))


def _clear(seen: State, now: datetime) -> None:
    """Deletes a batch of the old summaries or, once there are none, sets the first cutoff."""
    for model in (Summary, StaleQuarter, CountedLostRun, SkippedEvent, Ranking, NextRanking):
        if (delete := upkeep.deletion_of_batch(model)) is not None:
            with state.writing(seen):
                db.session.execute(delete)
            return
    cutoff = buckets.start_of(Axis.DUE.oldest_quarter(now))
    first_end = counted_runs.end_of_batch(Axis.ENDED, cutoff, now, 0)
    start = {
        "event_id": late_results.starting_point(),
        "event_run_id": None,
        "events_read_at": None,
    }
    with state.writing(seen, cutoff=cutoff, building_from=first_end, **start):
        pass


def steps(now: datetime) -> Iterator[None]:
    """Brings the summaries up to `now`, and yields after each write. It may raise `Overtaken`.

    Events are read before the cutoff moves, or their runs would seem to be late.
    """
    goal, events_are_read = now - LAG, False
    while True:
        row = db.session.execute(_OUTLOOK, {"goal": goal}).first()
        if row is None:
            state.reset()
            continue
        *fields, has_unread, has_stale, has_ended = row
        seen = State._make(fields)
        if seen.cutoff is None:
            _clear(seen, now)
            events_are_read = False
        elif has_unread and not events_are_read:
            events_are_read = not late_results.read_batch(seen, seen.cutoff, now)
        elif has_ended or seen.building_from:
            counting.advance(seen, seen.cutoff, goal, now)
        elif has_stale:
            counting.recount_next(seen, seen.cutoff, now)
        else:
            return
        yield
