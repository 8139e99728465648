"""The desk dashboard."""

from collections import Counter
from collections.abc import Callable
from datetime import datetime
from zoneinfo import ZoneInfo

import sqlalchemy as sa

from portal.accounts.models import User
from portal.db import db
from portal.desk import settings
from portal.desk.forecast import estimates
from portal.desk.models import Assignment, AssignmentState, Query
from portal.insight import service_figures, subjects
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
    over_time,
    per_cent,
    percentiles,
    seconds,
)
from portal.timetable.windows import WEEKDAYS

_HOURS = [f"{hour:02}:00" for hour in range(24)]
_DAYS = [day.title() for day in WEEKDAYS]
_SCORES = {score: f"{score} of 5" for score in range(1, 6)}


def _posted(scope: Scope) -> list[Condition]:
    return [Query.posted_at >= scope.since, Query.posted_at < scope.until]


def _started(scope: Scope) -> list[Condition]:
    return scope.covers(Query.posted_at, Query.first_started_at)


def _worked(scope: Scope) -> list[Condition]:
    return [
        Assignment.query_number == Query.number,
        *scope.covers(Query.posted_at, Assignment.ended_at),
        Assignment.started_at.is_not(None),
        Assignment.ended_at.is_not(None),
    ]


def _rated(scope: Scope) -> list[Condition]:
    """Selects the period's rated queries. A query's rating is that of its latest answer."""
    answered_at = sa.select(sa.func.max(Assignment.ended_at)).where(
        Assignment.query_number == Query.number, Assignment.state == AssignmentState.RESOLVED
    )
    return [
        Query.rating.is_not(None),
        *scope.covers(Query.posted_at, answered_at.scalar_subquery()),
    ]


def _wait() -> sa.ColumnElement[float]:
    """Minutes until a query was first started, from when it was posted or was asked to start."""
    began = sa.func.coalesce(Query.first_due_at, Query.posted_at)
    return (seconds(Query.first_started_at) - seconds(began)) / 60


def _length() -> sa.ColumnElement[float]:
    """Minutes that an assignment took."""
    return (seconds(Assignment.ended_at) - seconds(Assignment.started_at)) / 60


def _promises_held(scope: Scope, group: sa.ColumnElement[int]) -> dict[int, list[Cell]]:
    """For each group: how many ranges were promised, how many held, and the percentage."""
    found = counts(group, [*_started(scope), estimates.PROMISED], estimates.PROMISE_KEPT)
    return {key: [made, held, per_cent(held, made)] for key, (made, held) in found.items()}


def _summary(scope: Scope) -> Rows:
    arrivals = db.session.scalar(sa.select(sa.func.count()).where(*_posted(scope)))
    rating = db.session.scalar(sa.select(sa.func.avg(Query.rating)).where(*_rated(scope)))
    waits = percentiles(ONE_GROUP, _wait(), *_started(scope))
    lengths = percentiles(ONE_GROUP, _length(), *_worked(scope))
    held = _promises_held(scope, ONE_GROUP).get(0, NO_PERCENTILES)[2]
    return [
        [
            "All",
            arrivals,
            *waits.get(0, NO_PERCENTILES)[:2],
            *lengths.get(0, NO_PERCENTILES)[:2],
            rating and round(float(rating), 2),
            held,
        ]
    ]


def _arrivals(scope: Scope, labels: list[str], place: Callable[[datetime], int]) -> Rows:
    # SQL counts by quarter hours, because every zone's offset from UTC is a multiple of that.
    quarter = sa.cast(sa.func.round(seconds(Query.posted_at) / 900 - 0.4999995), sa.Integer)
    zone, found = ZoneInfo(settings.current().timezone), Counter[int]()
    for index, [count] in counts(quarter, _posted(scope)).items():
        found[place(datetime.fromtimestamp(index * 900, zone))] += count
    return [[label, found[index]] for index, label in enumerate(labels)]


def _advisors(scope: Scope) -> Rows:
    resolved = sa.func.count().filter(Assignment.state == AssignmentState.RESOLVED)
    rating = sa.func.avg(Assignment.rating)
    found = sa.select(User.id, resolved, sa.func.sum(_length()), rating).where(
        *_worked(scope), User.id == Assignment.advisor_id
    )
    return [
        [str(advisor), count, round(minutes / 60, 1), mean and round(float(mean), 2)]
        for advisor, count, minutes, mean in db.session.execute(
            found.group_by(User.id, User.name).order_by(User.name)
        )
    ]


def _ratings(scope: Scope) -> Rows:
    found = counts(Query.rating, _rated(scope))
    return [[label, found.get(score, [0])[0]] for score, label in _SCORES.items()]


FIGURES = {
    "summary": Figure(
        "In all",
        [
            "Of",
            "Arrivals",
            "Wait: median, minutes",
            "Wait: 90th percentile, minutes",
            "Length: median, minutes",
            "Length: 90th percentile, minutes",
            "Mean rating",
            "Ranges that held, %",
        ],
        _summary,
        subject=subjects.EVERYTHING,
    ),
    "targets": Figure(
        "Service levels by topic",
        ["Topic", *service_figures.COLUMNS],
        service_figures.by_topic,
        note=service_figures.NOTE,
        subject=subjects.Topics("topic"),
        amounts=service_figures.AMOUNTS,
    ),
    "advisor-targets": Figure(
        "Service levels by advisor",
        ["Advisor", *service_figures.COLUMNS],
        service_figures.by_advisor,
        note="A query counts for the advisor who last worked on it.",
        subject=subjects.Advisors("advisor"),
        amounts=service_figures.AMOUNTS,
    ),
    "hours": Figure(
        "Arrivals by hour",
        ["Hour", "Arrivals"],
        lambda s: _arrivals(s, _HOURS, lambda at: at.hour),
        "bar",
        [1],
        "In the desk's time zone.",
        subject=subjects.Labels("hour", _HOURS),
    ),
    "weekdays": Figure(
        "Arrivals by weekday",
        ["Day", "Arrivals"],
        lambda s: _arrivals(s, _DAYS, datetime.weekday),
        "bar",
        [1],
        subject=subjects.Labels("weekday", _DAYS),
    ),
    "waits": Figure(
        "Waits, in minutes",
        ["From", *PERCENTILES],
        lambda s: over_time(s, percentiles(s.step_of(Query.posted_at), _wait(), *_posted(s))),
        "line",
        [1, 2],
    ),
    "lengths": Figure(
        "Lengths, in minutes",
        ["From", *PERCENTILES],
        lambda s: over_time(s, percentiles(s.step_of(Query.posted_at), _length(), *_worked(s))),
        "line",
        [1, 2],
    ),
    "advisors": Figure(
        "Load for each advisor",
        ["Advisor", "Resolved", "Hours", "Mean rating"],
        _advisors,
        "ranking",
        [2],
        subject=subjects.Advisors("advisor"),
        amounts=["Resolved", "Hours"],
    ),
    "ratings": Figure(
        "Ratings",
        ["Rating", "Queries"],
        _ratings,
        "bar",
        [1],
        subject=subjects.Labels("rating", list(_SCORES.values())),
    ),
    "promises": Figure(
        "How often the promised range held",
        ["From", "Promised", "Held", "Held, %"],
        lambda s: over_time(s, _promises_held(s, s.step_of(Query.posted_at))),
        "line",
        [3],
        "A query should start within its promised range 8 times in 10.",
    ),
}
