"""How long the desk took to reply and to resolve, and how often it met its targets."""

from collections import defaultdict
from collections.abc import Callable
from statistics import median_low

from portal.clock import utcnow
from portal.desk import service_levels
from portal.desk.models import Query
from portal.desk.service_levels import ClockRow, Result, Target
from portal.insight.figures import Cell, Rows, Scope, per_cent
from portal.insight.subjects import NO_TOPIC

COLUMNS = [
    f"{target.words.capitalize()}: {part}"
    for target in Target
    for part in ("median, minutes", "missed", "met, %")
]
AMOUNTS = [name for name in COLUMNS if name.endswith("missed")]
NOTE = "In open time. An open query counts as soon as it has missed its target."


def _cells(results: list[Result]) -> list[Cell]:
    lengths = [each.seconds for each in results if each.reached]
    verdicts = [each.met for each in results if each.met is not None]
    median = round(median_low(lengths) / 60, 1) if lengths else None
    return [median, verdicts.count(False), per_cent(sum(verdicts), len(verdicts))]


def _rows(scope: Scope, key_of: Callable[[ClockRow], str | None]) -> Rows:
    calculator = service_levels.Calculator(utcnow())
    groups: dict[str, dict[Target, list[Result]]] = defaultdict(lambda: defaultdict(list))
    for query in service_levels.clock_rows(*scope.covers(Query.posted_at, Query.since)):
        if key := key_of(query):
            for target, result in calculator.results(query).items():
                groups[key][target].append(result)
    return [
        [key, *(cell for target in Target for cell in _cells(groups[key][target]))]
        for key in sorted(groups)
    ]


def by_topic(scope: Scope) -> Rows:
    return _rows(scope, lambda query: str(query.topic_id or NO_TOPIC))


def by_advisor(scope: Scope) -> Rows:
    return _rows(scope, lambda query: str(query.advisor_id) if query.advisor_id else None)
