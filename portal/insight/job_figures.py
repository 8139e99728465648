"""The jobs dashboard."""

from collections.abc import Callable, Sequence
from datetime import datetime
from functools import partial

import sqlalchemy as sa

from portal.accounts.models import Team
from portal.db import db
from portal.insight import job_rankings, subjects
from portal.insight.figures import (
    PERCENTILES,
    SHARES,
    Caveats,
    Cell,
    Figure,
    NotReady,
    Rows,
    Scope,
    over_time,
    per_cent,
)
from portal.insight.job_rankings import RANKINGS
from portal.insight.summaries import counted_runs, histogram, rankings, reading
from portal.insight.summaries.models import Axis
from portal.insight.summaries.reading import totals
from portal.insight.summaries.tally import Tally
from portal.ops import system_health


def _success(runs: int, failures: int) -> list[Cell]:
    return [runs, failures, per_cent(runs - failures, runs)]


def _summary(scope: Scope) -> Rows:
    whole = scope.shared(totals).whole
    spreads = (*whole.durations.percentiles(SHARES), *whole.lateness.percentiles(SHARES))
    return [["All", *_success(whole.runs, whole.failures), *spreads]]


def _each_step(cells: Callable[[Tally], Sequence[Cell]], scope: Scope) -> Rows:
    steps = enumerate(scope.shared(totals).steps)
    return over_time(scope, {index: cells(each) for index, each in steps if each.runs})


def _by_team(scope: Scope) -> Rows:
    found = scope.shared(totals)
    return [
        [str(team), *_success(found.runs_by_team[team], found.failures_by_team[team])]
        for team in db.session.scalars(sa.select(Team.id).order_by(Team.name))
        if found.runs_by_team[team]
    ]


def _pools(scope: Scope) -> Rows:
    used = scope.shared(totals).whole.pool_use
    capacity = {pool.name: pool.capacity for pool in system_health.pools(scope.until)}
    microseconds = (scope.until - scope.since).total_seconds() * 1e6
    return [
        [
            pool,
            round(used[pool] / microseconds, 3),
            capacity.get(pool, 0),
            per_cent(used[pool] / microseconds, capacity.get(pool, 0)),
        ]
        for pool in sorted({*capacity, *+used})
    ]


def _caveats(scope: Scope, has_percentiles: bool = False) -> Caveats:
    found = scope.shared(totals)
    error = histogram.ERROR if has_percentiles and not found.has_few_runs else 0
    return Caveats(found.as_of, found.is_being_corrected, error)


_caveats_of_percentiles = partial(_caveats, has_percentiles=True)


def _stored_rankings(scope: Scope) -> tuple[datetime, dict[str, Rows]] | None:
    """Returns None if the rankings are to come from the runs, as a threshold's always do."""
    if scope.days is None or scope.shared(totals).has_few_runs:
        return None
    if found := rankings.stored(scope.days, scope.teams):
        return found
    if counted_runs.fit_in(reading.MOST_FOR_A_PAGE, [(Axis.DUE, scope.since, scope.until)]):
        return None
    raise NotReady("Rota is still ranking the jobs of this period.")


def _ranking(key: str, scope: Scope) -> Rows:
    if stored := scope.shared(_stored_rankings):
        return stored[1][key]
    return RANKINGS[key].rows(job_rankings.runs_in(scope))


def _ranking_caveats(scope: Scope) -> Caveats:
    stored = scope.shared(_stored_rankings)
    return Caveats(as_of=stored[0] if stored else None)


_COUNTS = ["Runs", "Failures", "Success, %"]
FIGURES = {
    "summary": Figure(
        "In all",
        [
            "Of",
            *_COUNTS,
            *(
                f"{kind} {name.lower()}, s"
                for kind in ("Duration:", "Lateness:")
                for name in PERCENTILES
            ),
        ],
        _summary,
        subject=subjects.EVERYTHING,
        failures={"Failures": "Runs"},
        caveats=_caveats_of_percentiles,
    ),
    "success": Figure(
        "Success rate",
        ["From", *_COUNTS],
        partial(_each_step, lambda step: _success(step.runs, step.failures)),
        "line",
        [3],
        caveats=_caveats,
    ),
    "teams": Figure(
        "By team",
        ["Team", *_COUNTS],
        _by_team,
        "bar",
        [1, 2],
        subject=subjects.Teams("team"),
        amounts=["Runs", "Failures"],
        failures={"Failures": "Runs"},
        caveats=_caveats,
    ),
    "duration": Figure(
        "Duration, in seconds",
        ["From", *PERCENTILES],
        partial(_each_step, lambda step: step.durations.percentiles(SHARES)),
        "line",
        [1, 2, 3],
        caveats=_caveats_of_percentiles,
    ),
    "lateness": Figure(
        "Lateness, in seconds",
        ["From", *PERCENTILES],
        partial(_each_step, lambda step: step.lateness.percentiles(SHARES)),
        "line",
        [1, 2, 3],
        "The time from a run's slot to its start, whatever delayed it.",
        caveats=_caveats_of_percentiles,
    ),
    "slowest": Figure(
        "Slowest jobs, in seconds",
        ["Job", *PERCENTILES],
        partial(_ranking, "slowest"),
        "ranking",
        [1],
        subject=subjects.Jobs("job"),
        shortlist=RANKINGS["slowest"].shortlist,
        caveats=_ranking_caveats,
    ),
    "flakiest": Figure(
        "Flakiest jobs",
        ["Job", "Flaky, %", "Runs"],
        partial(_ranking, "flakiest"),
        "ranking",
        [1],
        "Runs that succeeded on a retry, or straight after a failure.",
        subject=subjects.Jobs("job"),
        shortlist=RANKINGS["flakiest"].shortlist,
        caveats=_ranking_caveats,
        amounts=["Runs"],
    ),
    "pools": Figure(
        "Pool use",
        ["Pool", "Runs at once, on average", "Capacity now", "Use, %"],
        _pools,
        "bar",
        [1],
        subject=subjects.Pools("pool"),
        amounts=["Runs at once, on average", "Capacity now", "Use, %"],
        caveats=_caveats,
    ),
}
