"""The jobs dashboard."""

from typing import Any

import sqlalchemy as sa
from sqlalchemy.orm import joinedload

from portal.accounts.models import Team
from portal.db import db
from portal.insight.figures import (
    ALL,
    NONE,
    PERCENTILES,
    Cell,
    Figure,
    Scope,
    counts,
    over_time,
    per_cent,
    percentiles,
    seconds,
)
from portal.jobs.models import Job
from portal.repair import system
from portal.runs.models import FAILURES, Attempt, Run, State

TOP = 10
Rows = list[list[Cell]]


def _ended(scope: Scope) -> list[Any]:
    """Runs that were due in the period, and ran to an outcome."""
    outcome = Run.state.in_([State.SUCCEEDED, *FAILURES])
    return [
        outcome,
        Run.due_at >= scope.since,
        Run.due_at < scope.until,
        Run.attempts > 0,
        scope.of_teams(Run.team_id),
    ]


def _duration() -> Any:
    return seconds(Run.finished_at) - seconds(Run.started_at)


def _lateness() -> Any:
    """Of scheduled runs alone, as a rerun or a backfill keeps an old due time."""
    return seconds(Run.started_at) - seconds(Run.slot)


def _success(scope: Scope, group: Any) -> dict[Any, list[Cell]]:
    found = counts(group, _ended(scope), Run.state == State.SUCCEEDED)
    return {key: [runs, runs - good, per_cent(good, runs)] for key, (runs, good) in found.items()}


def _summary(scope: Scope) -> Rows:
    spreads = (
        percentiles(ALL, value, *_ended(scope)).get(0, NONE) for value in (_duration(), _lateness())
    )
    return [
        [
            "All",
            *_success(scope, ALL).get(0, [0, 0, None]),
            *(each for spread in spreads for each in spread),
        ]
    ]


def _by_team(scope: Scope) -> Rows:
    names = dict(db.session.execute(sa.select(Team.id, Team.name)).all())
    return sorted([names[team], *figures] for team, figures in _success(scope, Run.team_id).items())


def _named(rows: list[tuple[Any, ...]]) -> Rows:
    jobs = sa.select(Job).where(Job.id.in_([row[0] for row in rows])).options(joinedload(Job.team))
    names = {job.id: job.full_name for job in db.session.scalars(jobs)}
    return [[names[job_id], *figures] for job_id, *figures in rows]


def _slowest(scope: Scope) -> Rows:
    found = percentiles(Run.job_id, _duration(), *_ended(scope)).items()
    return _named(
        [(job, *spread) for job, spread in sorted(found, key=lambda each: -(each[1][0] or 0))[:TOP]]
    )


def _flakiest(scope: Scope) -> Rows:
    """A job that always fails is broken, not flaky. One that fails and then succeeds is."""
    before = sa.func.lag(Run.state).over(partition_by=Run.job_id, order_by=(Run.due_at, Run.id))
    runs = (
        sa.select(Run.job_id, Run.state, Run.attempts, before.label("before"))
        .where(*_ended(scope))
        .subquery()
    )
    mended = (runs.c.state == State.SUCCEEDED) & (
        (runs.c.attempts > 1) | (runs.c.before != "succeeded")
    )
    found = [
        (job, per_cent(flaky, all), all)
        for job, (all, flaky) in counts(runs.c.job_id, [], mended).items()
        if flaky
    ]
    return _named(sorted(found, key=lambda row: -(row[1] or 0))[:TOP])


def _pools(scope: Scope) -> Rows:
    spent = sa.func.sum(
        seconds(sa.func.coalesce(Attempt.finished_at, Attempt.started_at))
        - seconds(Attempt.started_at)
    )
    used = (
        sa.select(Run.pool, spent)
        .join(Attempt, Attempt.run_id == Run.id)
        .where(*_ended(scope))
        .group_by(Run.pool)
    )
    capacity = {pool.name: pool.capacity for pool in system.pools(scope.until)}
    period = (scope.until - scope.since).total_seconds()
    return [
        [
            pool,
            round(total / period, 3),
            capacity.get(pool, 0),
            per_cent(total / period, capacity.get(pool, 0)),
        ]
        for pool, total in db.session.execute(used.order_by(Run.pool))
    ]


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
    ),
    "success": Figure(
        "Success rate",
        ["From", *_COUNTS],
        lambda s: over_time(s, _success(s, s.step_of(Run.due_at))),
        "line",
        [3],
    ),
    "teams": Figure("By team", ["Team", *_COUNTS], _by_team, "bar", [1, 2]),
    "duration": Figure(
        "Duration, in seconds",
        ["From", *PERCENTILES],
        lambda s: over_time(s, percentiles(s.step_of(Run.due_at), _duration(), *_ended(s))),
        "line",
        [1, 2, 3],
    ),
    "lateness": Figure(
        "Lateness, in seconds",
        ["From", *PERCENTILES],
        lambda s: over_time(s, percentiles(s.step_of(Run.due_at), _lateness(), *_ended(s))),
        "line",
        [1, 2, 3],
        "From a slot's time to its start, whatever held it up.",
    ),
    "slowest": Figure("Slowest jobs, in seconds", ["Job", *PERCENTILES], _slowest, "ranking", [1]),
    "flakiest": Figure(
        "Flakiest jobs",
        ["Job", "Flaky, %", "Runs"],
        _flakiest,
        "ranking",
        [1],
        "Runs that succeeded on a retry, or straight after a failure.",
    ),
    "pools": Figure(
        "Pool use",
        ["Pool", "Runs at once, on average", "Capacity now", "Use, %"],
        _pools,
        "bar",
        [1],
    ),
}
