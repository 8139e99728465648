"""The jobs dashboard."""

import sqlalchemy as sa

from portal.accounts.models import Team
from portal.db import db
from portal.insight import subjects
from portal.insight.figures import (
    NO_PERCENTILES,
    ONE_GROUP,
    PERCENTILES,
    Cell,
    Condition,
    Figure,
    Rows,
    Scope,
    counts,
    highest,
    over_time,
    per_cent,
    percentiles,
    seconds,
)
from portal.ops import system_health
from portal.scheduler.runs.models import FAILURES, PING, Attempt, Run, RunState

TOP = 10


def _ended(scope: Scope) -> list[Condition]:
    """Selects the period's runs that started and then succeeded or failed."""
    outcome = Run.state.in_([RunState.SUCCEEDED, *FAILURES])
    return [
        outcome,
        *scope.covers(Run.due_at, Run.finished_at),
        Run.attempts > 0,
        scope.of_teams(Run.team_id),
    ]


def _lateness() -> sa.ColumnElement[float]:
    """Seconds from slot to start. Reruns and backfills keep an old due time, so have no value."""
    return seconds(Run.started_at) - seconds(Run.slot)


def _success(scope: Scope, group: sa.SQLColumnExpression[int]) -> dict[int, list[Cell]]:
    found = counts(group, _ended(scope), Run.state == RunState.SUCCEEDED)
    return {
        key: [runs, runs - succeeded, per_cent(succeeded, runs)]
        for key, (runs, succeeded) in found.items()
    }


def _summary(scope: Scope) -> Rows:
    spreads = (
        percentiles(ONE_GROUP, value, *_ended(scope)).get(0, NO_PERCENTILES)
        for value in (Run.run_seconds, _lateness())
    )
    return [
        [
            "All",
            *_success(scope, ONE_GROUP).get(0, [0, 0, None]),
            *(each for spread in spreads for each in spread),
        ]
    ]


def _by_team(scope: Scope) -> Rows:
    found = _success(scope, Run.team_id)
    teams = db.session.scalars(sa.select(Team.id).order_by(Team.name))
    return [[str(team), *found[team]] for team in teams if team in found]


def _durations(scope: Scope) -> Rows:
    found = percentiles(Run.job_id, Run.run_seconds, *_ended(scope))
    return [[str(job), *spread] for job, spread in found.items()]


def _flakiness(scope: Scope) -> Rows:
    """The share of each job's runs that succeeded on a retry or straight after a failure.

    A job that always fails is broken, and does not count as flaky.
    """
    before = sa.func.lag(Run.state, type_=Run.state.type).over(
        partition_by=(Run.job_id, Run.item), order_by=(Run.due_at, Run.id)
    )
    runs = (
        sa.select(Run.job_id, Run.state, Run.attempts, before.label("before"))
        .where(*_ended(scope))
        .subquery()
    )
    recovered = (runs.c.state == RunState.SUCCEEDED) & (
        (runs.c.attempts > 1) | (runs.c.before != RunState.SUCCEEDED)
    )
    found = counts(runs.c.job_id, [], recovered)
    return [[str(job), per_cent(flaky, total), total] for job, (total, flaky) in found.items()]


def _pools(scope: Scope) -> Rows:
    spent = sa.func.sum(
        seconds(sa.func.coalesce(Attempt.finished_at, Attempt.started_at))
        - seconds(Attempt.started_at)
    )
    used = (
        sa.select(Run.pool, spent)
        .join(Attempt, Attempt.run_id == Run.id)
        .where(*_ended(scope), Attempt.worker != PING)
        .group_by(Run.pool)
    )
    capacity = {pool.name: pool.capacity for pool in system_health.pools(scope.until)}
    period = (scope.until - scope.since).total_seconds()
    totals = dict.fromkeys(capacity, 0.0) | dict(db.session.execute(used).all())
    return [
        [
            pool,
            round(total / period, 3),
            capacity.get(pool, 0),
            per_cent(total / period, capacity.get(pool, 0)),
        ]
        for pool, total in sorted(totals.items())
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
        subject=subjects.EVERYTHING,
        failures={"Failures": "Runs"},
    ),
    "success": Figure(
        "Success rate",
        ["From", *_COUNTS],
        lambda s: over_time(s, _success(s, s.step_of(Run.due_at))),
        "line",
        [3],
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
    ),
    "duration": Figure(
        "Duration, in seconds",
        ["From", *PERCENTILES],
        lambda s: over_time(s, percentiles(s.step_of(Run.due_at), Run.run_seconds, *_ended(s))),
        "line",
        [1, 2, 3],
    ),
    "lateness": Figure(
        "Lateness, in seconds",
        ["From", *PERCENTILES],
        lambda s: over_time(s, percentiles(s.step_of(Run.due_at), _lateness(), *_ended(s))),
        "line",
        [1, 2, 3],
        "The time from a run's slot to its start, whatever delayed it.",
    ),
    "slowest": Figure(
        "Slowest jobs, in seconds",
        ["Job", *PERCENTILES],
        _durations,
        "ranking",
        [1],
        subject=subjects.Jobs("job"),
        shortlist=lambda rows: highest(TOP, rows),
    ),
    "flakiest": Figure(
        "Flakiest jobs",
        ["Job", "Flaky, %", "Runs"],
        _flakiness,
        "ranking",
        [1],
        "Runs that succeeded on a retry, or straight after a failure.",
        subject=subjects.Jobs("job"),
        shortlist=lambda rows: highest(TOP, [row for row in rows if row[1]]),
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
    ),
}
