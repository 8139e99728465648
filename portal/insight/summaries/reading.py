"""Adds up the runs of a scope, from the runs themselves if they are few and else from summaries."""

from bisect import bisect_right
from collections import Counter, defaultdict
from collections.abc import Iterable
from datetime import datetime
from itertools import pairwise
from typing import Any

import sqlalchemy as sa

from portal.db import db
from portal.insight.figures import NotReady, Scope
from portal.insight.summaries import buckets, counted_runs, late_results, state, tally
from portal.insight.summaries.counted_runs import CountedRun
from portal.insight.summaries.models import EVERY_TEAM, Axis, StaleQuarter, summaries
from portal.insight.summaries.state import State, states
from portal.insight.summaries.tally import Tally
from portal.scheduler.runs.models import runs
from portal.timetable.slots import END_OF_TIME

# The most runs that are read in place of summaries which are behind, stale or not yet built.
MOST_FOR_A_PAGE = 5000
MOST_FOR_A_THRESHOLD = 200_000
MOST_STALE_QUARTERS = 20


class Totals:
    """A scope's runs: in all, for each step of its period, and for each team."""

    def __init__(self, scope: Scope) -> None:
        self.scope = scope
        self.axis = Axis.of(scope)
        # No threshold watches a chart over time.
        self.starts = [scope.since] if scope.by_outcome else scope.starts
        self.steps = [Tally() for _ in self.starts]
        self.runs_by_team: Counter[int] = Counter()
        self.failures_by_team: Counter[int] = Counter()
        self.whole = Tally()
        self.has_few_runs = False  # and so has exact percentiles
        self.as_of: datetime | None = None  # set if runs that ended after it are left out
        self.is_being_corrected = False  # late results are missing, or deleted runs included

    def count(self, found: Iterable[CountedRun]) -> None:
        scope = self.scope
        teams = None if scope.teams is None else set(scope.teams)
        for run in found:
            time = run.time(self.axis)
            if scope.since <= time < scope.until and (teams is None or run.team_id in teams):
                self.steps[bisect_right(self.starts, time) - 1].count(run)
                self.runs_by_team[run.team_id] += 1
                self.failures_by_team[run.team_id] += run.has_failed

    def count_between(self, since: datetime, until: datetime) -> None:
        ours = self.scope.of_teams(runs.c.team_id)
        for batch in counted_runs.read_in_batches(self.axis, since, until, ours):
            self.count(batch)
            for each in self.steps:
                each.put_in_bins()


def totals(scope: Scope) -> Totals:
    """Raises `NotReady` if there are too many runs to read and the summaries cannot stand in."""
    found = Totals(scope)
    period = (found.axis, scope.since, scope.until)
    most = MOST_FOR_A_THRESHOLD if scope.by_outcome else MOST_FOR_A_PAGE
    if counted_runs.fit_in(counted_runs.FEW, [period]):
        found.has_few_runs = True
        found.count(counted_runs.read(*period))
    elif not _add_from_summaries(found, most):
        if not counted_runs.fit_in(most, [period]):
            raise NotReady("Rota is still summarising the runs of this period.")
        found = Totals(scope)
        found.count_between(scope.since, scope.until)
    for each in found.steps:
        found.whole.add(each)
    return found


def _period_of(quarter: int) -> tuple[datetime, datetime]:
    return buckets.start_of(quarter), buckets.start_of(quarter + 1)


def _stale_quarters(
    seen: State, cutoff: datetime, axis: Axis, quarters: range, most: int
) -> set[int] | None:
    """Those of the quarters that are stale, or None if they have too many runs to read."""
    # The events come first, as a scheduler may turn them into marks in between.
    if (unread := late_results.unread(seen, cutoff)) is None:
        return None
    marked = sa.select(StaleQuarter.quarter).where(
        StaleQuarter.axis == axis, StaleQuarter.quarter.between(quarters.start, quarters.stop - 1)
    )
    found = set(db.session.scalars(marked.limit(MOST_STALE_QUARTERS + 1)))
    found |= {quarter for its, quarter in unread if its is axis and quarter in quarters}
    periods = ((axis, *_period_of(each)) for each in found)
    return (
        found if len(found) <= MOST_STALE_QUARTERS and counted_runs.fit_in(most, periods) else None
    )


def _add_from_summaries(found: Totals, most: int) -> bool:
    """Returns False if the summaries are of no use for this scope at present."""
    scope, axis = found.scope, found.axis
    seen = state.current()
    if not (seen and seen.cutoff and seen.is_built):
        return False
    quarters = buckets.quarters_in(scope.since, scope.until)
    stale = _stale_quarters(seen, seen.cutoff, axis, quarters, most)
    is_behind = not counted_runs.fit_in(most, [(Axis.ENDED, seen.cutoff, END_OF_TIME)])
    # A page can say what its figures lack. A threshold has to wait.
    if scope.by_outcome and (stale is None or is_behind):
        return False
    if is_behind and seen.cutoff <= scope.since:
        return False
    replaced = stale or set()
    if buckets.start_of(quarters.start) < scope.since:
        replaced.add(quarters.start)
    if scope.until < min(seen.cutoff, buckets.start_of(quarters.stop)):
        replaced.add(quarters.stop - 1)
    if not (cutoff := _add_stored(found, quarters, replaced)):
        return False
    for quarter in replaced:
        found.count_between(*_period_of(quarter))
    if is_behind:
        found.as_of = cutoff
    else:
        newest = counted_runs.read(Axis.ENDED, cutoff, END_OF_TIME)
        found.count(run for run in newest if buckets.quarter_of(run.time(axis)) not in replaced)
        found.is_being_corrected = stale is None
    return True


def _buckets_for(quarters: range, left_out: set[int]) -> dict[int, int]:
    weights = buckets.making_up(quarters)
    weights.subtract(buckets.bucket(each) for each in left_out if each in quarters)
    return {bucket: weight for bucket, weight in weights.items() if weight}


def _add_stored(found: Totals, quarters: range, left_out: set[int]) -> datetime | None:
    """Adds the summaries of the quarters, and returns their cutoff, or None after a rebuild began."""
    edges = [*map(buckets.quarter_of, found.starts), quarters.stop]
    uses: dict[int, list[tuple[Tally, int]]] = defaultdict(list)
    for step, (first, stop) in zip(found.steps, pairwise(edges), strict=True):
        for bucket, weight in _buckets_for(range(first, stop), left_out).items():
            uses[bucket].append((step, weight))
    whole = _buckets_for(quarters, left_out)
    cutoff = None
    for bucket, team_id, its_cutoff, *values in _read(found, uses, whole):
        if bucket is not None:
            stored = Tally.unpack(*values)
            for step, weight in uses[bucket]:
                step.add(stored, weight)
        elif team_id is not None:
            found.runs_by_team[team_id] += values[0]
            found.failures_by_team[team_id] += values[1]
        else:
            cutoff = its_cutoff
    return cutoff


def _read(
    found: Totals, for_steps: Iterable[int], for_teams: dict[int, int]
) -> Iterable[sa.Row[*tuple[Any, ...]]]:
    """Rows of three kinds: a bucket's tally, a team's counts, and the cutoff.

    They are one statement so that they agree, even if a scheduler writes meanwhile.
    """
    teams, column = found.scope.teams, summaries.c
    shape = [column.bucket, column.team_id, states.c.cutoff, *tally.COLUMNS]

    def select(**given: sa.ColumnElement[Any]) -> sa.Select[*tuple[Any, ...]]:
        return sa.select(*(given.get(each.name, sa.cast(None, each.type)) for each in shape))

    tallies = select(bucket=column.bucket, **{each.name: each for each in tally.COLUMNS}).where(
        column.axis == found.axis,
        column.bucket.in_(list(for_steps)),
        column.team_id.in_([EVERY_TEAM] if teams is None else teams),
    )
    weight = sa.case(for_teams, value=column.bucket) if for_teams else sa.literal(0)
    sums = {
        name: sa.cast(sa.func.sum(column[name] * weight), sa.BigInteger)
        for name in ("runs", "failures")
    }
    counts = select(team_id=column.team_id, **sums).where(
        column.axis == found.axis,
        column.bucket.in_(list(for_teams)),
        column.team_id != EVERY_TEAM if teams is None else column.team_id.in_(teams),
    )
    cutoff = select(cutoff=states.c.cutoff).where(states.c.building_from.is_(None))
    return db.session.execute(sa.union_all(tallies, counts.group_by(column.team_id), cutoff)).all()
