"""Each job's durations and flakiness, exactly and from its runs, and which jobs lead by them."""

import uuid
from collections.abc import Callable, Sequence
from datetime import datetime
from typing import NamedTuple

import sqlalchemy as sa

from portal.insight.figures import (
    Condition,
    Rows,
    Scope,
    counts,
    highest,
    per_cent,
    percentiles,
)
from portal.insight.summaries import counted_runs
from portal.insight.summaries.models import Axis
from portal.scheduler.runs.models import Run, RunState

TOP = 10
_LONG_HISTORY = 50_000  # runs of one job


def runs_of(
    jobs: Sequence[uuid.UUID], axis: Axis, since: datetime, until: datetime
) -> list[Condition]:
    """Selects the counted runs of a few jobs, through the index of each job's runs."""
    # The state is wrapped, or its own index might be chosen, which holds every job's runs.
    has_result = sa.func.coalesce(Run.state, Run.state).in_(counted_runs.STATES)
    in_period = (counted_runs.TIMES[axis] >= since) & (counted_runs.TIMES[axis] < until)
    return [Run.job_id.in_(jobs), in_period, has_result, counted_runs.WAS_ATTEMPTED]


def runs_in(scope: Scope) -> list[Condition]:
    """Selects the scope's counted runs or, if it wants one job's row, only that job's."""
    period = (Axis.of(scope), scope.since, scope.until)
    ours = scope.of_teams(Run.team_id)
    where = [counted_runs.between(*period), counted_runs.WAS_ATTEMPTED, ours]
    if not scope.row:
        return where
    # No index has both the job and the end, so this takes the one with fewer runs to look at.
    job_id = uuid.UUID(scope.row)
    history = counted_runs.count_up_to(
        _LONG_HISTORY, Run.job_id == job_id, counted_runs.TIMES[Axis.DUE]
    )
    if history < _LONG_HISTORY and not counted_runs.fit_in(history, [period]):
        return [*runs_of([job_id], *period), ours]
    return [*where, sa.func.coalesce(Run.job_id, Run.job_id) == job_id]


def _durations(where: Sequence[Condition]) -> Rows:
    found = percentiles(Run.job_id, Run.run_seconds, *where)
    return [[str(job), *spread] for job, spread in found.items()]


def _flakiness(where: Sequence[Condition]) -> Rows:
    """The share of each job's runs that succeeded on a retry or straight after a failure.

    A job that always fails is broken, and does not count as flaky.
    """
    before = sa.func.lag(Run.state, type_=Run.state.type).over(
        partition_by=(Run.job_id, Run.item), order_by=(Run.due_at, Run.id)
    )
    runs = (
        sa.select(Run.job_id, Run.state, Run.attempts, before.label("before"))
        .where(*where)
        .subquery()
    )
    recovered = (runs.c.state == RunState.SUCCEEDED) & (
        (runs.c.attempts > 1) | (runs.c.before != RunState.SUCCEEDED)
    )
    found = counts(runs.c.job_id, [], recovered)
    return [[str(job), per_cent(flaky, total), total] for job, (total, flaky) in found.items()]


class JobRanking(NamedTuple):
    rows: Callable[[Sequence[Condition]], Rows]  # one for each job that has any of these runs
    shortlist: Callable[[Rows], Rows]


RANKINGS = {
    "slowest": JobRanking(_durations, lambda rows: highest(TOP, rows)),
    "flakiest": JobRanking(_flakiness, lambda rows: highest(TOP, [row for row in rows if row[1]])),
}
