"""The three dashboards, and their figures."""

from portal.insight import desk_figures, job_figures, subjects
from portal.insight.figures import (
    NO_PERCENTILES,
    PERCENTILES,
    Figure,
    Rows,
    Scope,
    counts,
    highest,
    percentiles,
)
from portal.insight.timings import Timing


def _operations(scope: Scope) -> Rows:
    where = [Timing.at >= scope.since, Timing.at < scope.until, scope.of_teams(Timing.team_id)]
    spreads = percentiles(subjects.OPERATION, Timing.duration, *where)
    found = counts(subjects.OPERATION, where, Timing.level == "error")
    return [[name, *found[name], *spreads.get(name, NO_PERCENTILES)] for name in found]


DASHBOARDS: dict[str, dict[str, Figure]] = {
    "jobs": job_figures.FIGURES,
    "desk": desk_figures.FIGURES,
    "timings": {
        "operations": Figure(
            "By component and operation",
            ["Operation", "Events", "Errors", *(f"{name}, s" for name in PERCENTILES)],
            _operations,
            "ranking",
            [3, 4],
            subject=subjects.Operations("operation"),
            shortlist=lambda rows: highest(500, rows),
            amounts=["Events", "Errors"],
            failures={"Errors": "Events"},
        )
    },
}
