"""Writes summaries: adds the runs that have ended since the cutoff, and recounts stale quarters."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field
from datetime import datetime
from typing import Any

import sqlalchemy as sa

from portal.db import db, insert, table
from portal.insight.summaries import buckets, counted_runs, state, tally
from portal.insight.summaries.counted_runs import CountedRun
from portal.insight.summaries.models import (
    EVERY_TEAM,
    Axis,
    CountedLostRun,
    StaleQuarter,
    summaries,
)
from portal.insight.summaries.state import State
from portal.insight.summaries.tally import Tally
from portal.scheduler.runs.models import RunState

# A batch is made smaller if its runs are spread over more teams' quarters than this. Each changes
# up to ten rows, so this bounds how long the write lock is held.
MOST_QUARTERS = 400

Key = tuple[Axis, int, int]  # an axis, a quarter or a bucket, and a team's id
_KEY = summaries.c["axis", "bucket", "team_id"]
lost, stale = table(CountedLostRun), table(StaleQuarter)


@dataclass
class _Change:
    """What to add to each team's quarters, and the lost runs that it includes."""

    quarters: dict[Key, Tally] = field(default_factory=lambda: defaultdict(Tally))
    lost_runs: list[dict[str, Any]] = field(default_factory=list)

    def count(self, runs: Iterable[CountedRun], axis: Axis, oldest: int) -> None:
        for run in runs:
            if (quarter := buckets.quarter_of(run.time(axis))) >= oldest:
                self.quarters[axis, quarter, run.team_id].count(run)
                if run.state is RunState.LOST:
                    self.lost_runs.append({"run_id": run.id, "axis": axis, "quarter": quarter})
        for each in self.quarters.values():
            each.put_in_bins()


def _stored(axis: Axis, *where: sa.ColumnElement[bool]) -> Iterable[sa.Row[*tuple[Any, ...]]]:
    found = sa.select(*_KEY, *tally.COLUMNS).where(summaries.c.axis == axis, *where)
    return db.session.execute(found).all()


def _rows_after(change: _Change) -> list[dict[str, Any]]:
    """Every summary that the change touches, with its new values."""
    totals: dict[Key, Tally] = defaultdict(Tally)
    for (axis, quarter, team_id), more in change.quarters.items():
        for bucket in () if more.is_empty else buckets.all_holding(quarter):
            totals[axis, bucket, team_id].add(more)
            totals[axis, bucket, EVERY_TEAM].add(more)
    for axis in Axis:
        keys = [key for key in totals if key[0] is axis]
        in_buckets = summaries.c.bucket.in_({key[1] for key in keys})
        of_teams = summaries.c.team_id.in_({key[2] for key in keys})
        for row in _stored(axis, in_buckets, of_teams) if keys else ():
            if total := totals.get((axis, row.bucket, row.team_id)):
                total.add(Tally.unpack(*row[3:]))
    return [
        {"axis": axis, "bucket": bucket, "team_id": team_id, **total.pack()}
        for (axis, bucket, team_id), total in totals.items()
    ]


def _write(rows: list[dict[str, Any]], lost_runs: list[dict[str, Any]]) -> None:
    if kept := [row for row in rows if row["runs"]]:
        new = insert(summaries)
        values = {each.name: new.excluded[each.name] for each in tally.COLUMNS}
        db.session.execute(new.on_conflict_do_update(index_elements=_KEY, set_=values), kept)
    if emptied := [{each.name: row[each.name] for each in _KEY} for row in rows if not row["runs"]]:
        its = (each == sa.bindparam(each.name) for each in _KEY)
        db.session.execute(summaries.delete().where(*its), emptied)
    if lost_runs:
        db.session.execute(insert(lost).on_conflict_do_nothing(), lost_runs)


def _first_part(runs: list[CountedRun], end: datetime) -> tuple[list[CountedRun], datetime]:
    """The earliest of the runs that stay within MOST_QUARTERS, and the cutoff that follows them."""
    runs.sort(key=lambda run: run.finished_at)
    touched: set[Key] = set()
    for index, run in enumerate(runs):
        if len(touched) >= MOST_QUARTERS and run.finished_at > runs[index - 1].finished_at:
            return runs[:index], run.finished_at
        touched.add((Axis.DUE, buckets.quarter_of(run.due_at), run.team_id))
        touched.add((Axis.ENDED, buckets.quarter_of(run.finished_at), run.team_id))
    return runs, end


def advance(seen: State, cutoff: datetime, goal: datetime, now: datetime) -> None:
    """Moves the cutoff one batch towards `goal`."""
    end = counted_runs.end_of_batch(Axis.ENDED, cutoff, goal, counted_runs.BATCH)
    runs, end = _first_part(list(counted_runs.read(Axis.ENDED, cutoff, end)), end)
    change = _Change()
    for axis in Axis:
        change.count(runs, axis, axis.oldest_quarter(now))
    rows = _rows_after(change)
    with state.writing(seen, cutoff=end, building_from=seen.building_from if end < goal else None):
        _write(rows, change.lost_runs)


def recount_next(seen: State, cutoff: datetime, now: datetime) -> None:
    """Counts a stale quarter again, the newest first, and corrects the larger buckets over it."""
    newest = sa.select(stale.c.axis, stale.c.quarter).order_by(stale.c.quarter.desc()).limit(1)
    if not (found := db.session.execute(newest).first()):
        return
    axis, quarter = found
    change = _Change()
    if quarter >= axis.oldest_quarter(now):
        since, until = buckets.start_of(quarter), buckets.start_of(quarter + 1)
        for batch in counted_runs.read_in_batches(axis, since, until):
            change.count((run for run in batch if run.finished_at < cutoff), axis, quarter)
        its = summaries.c.bucket == buckets.bucket(quarter), summaries.c.team_id != EVERY_TEAM
        for row in _stored(axis, *its):
            change.quarters[axis, quarter, row.team_id].add(Tally.unpack(*row[3:]), -1)
    rows = _rows_after(change)
    with state.writing(seen):
        for each in (stale, lost):
            db.session.execute(each.delete().filter_by(axis=axis, quarter=quarter))
        _write(rows, change.lost_runs)
