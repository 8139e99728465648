"""How long the desk took to reply and to resolve, and how often it met its targets."""

from collections import defaultdict
from statistics import median_low
from typing import NamedTuple

from portal.clock import utcnow
from portal.desk import service_levels
from portal.desk.models import Query
from portal.desk.service_levels import Result, Target
from portal.insight.figures import Cell, Rows, Scope, per_cent
from portal.insight.subjects import NO_TOPIC

COLUMNS = [
    f"{target.words.capitalize()}: {part}"
    for target in Target
    for part in ("median, minutes", "missed", "met, %")
]
AMOUNTS = [name for name in COLUMNS if name.endswith("missed")]
NOTE = "In open time. An open query counts as soon as it has missed its target."
# The results for each target, by the key of a topic or an advisor.
_Results = dict[str, dict[Target, list[Result]]]


def _cells(results: list[Result]) -> list[Cell]:
    lengths = [each.seconds for each in results if each.reached]
    verdicts = [each.met for each in results if each.met is not None]
    median = round(median_low(lengths) / 60, 1) if lengths else None
    return [median, verdicts.count(False), per_cent(sum(verdicts), len(verdicts))]


class _Groups(NamedTuple):
    by_topic: _Results
    by_advisor: _Results


def _measure(scope: Scope) -> _Groups:
    """Measures each query once, for both figures.

    SQL is hardly faster at this, and would need its own copy of the calculator's rules.
    """
    calculator = service_levels.Calculator(utcnow())
    topics: _Results = defaultdict(lambda: defaultdict(list))
    advisors: _Results = defaultdict(lambda: defaultdict(list))
    for query in service_levels.clock_rows(*scope.covers(Query.posted_at, Query.since)):
        for target, result in calculator.results(query).items():
            topics[str(query.topic_id or NO_TOPIC)][target].append(result)
            if query.advisor_id:
                advisors[str(query.advisor_id)][target].append(result)
    return _Groups(topics, advisors)


def _rows(results: _Results) -> Rows:
    return [
        [key, *(cell for target in Target for cell in _cells(results[key][target]))]
        for key in sorted(results)
    ]


def by_topic(scope: Scope) -> Rows:
    return _rows(scope.shared(_measure).by_topic)


def by_advisor(scope: Scope) -> Rows:
    return _rows(scope.shared(_measure).by_advisor)
