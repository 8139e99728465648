"""The three dashboards, and thresholds on any of their figures."""

from datetime import datetime, timedelta
from typing import Annotated, Any, Literal

import sqlalchemy as sa
from pydantic import Field

from portal.accounts.models import User
from portal.db import db
from portal.errors import Invalid
from portal.fields import AnyCase, Input, Line, Slug
from portal.insight import desk_figures, job_figures
from portal.insight.figures import NONE, PERCENTILES, Cell, Figure, Scope, counts, percentiles
from portal.insight.timings import Timing
from portal.repair import alerts, rules
from portal.repair.models import Incident, Rule, Trouble, Way
from portal.timetable.words import duration

Name = Literal["jobs", "desk", "timings"]


def _operations(scope: Scope) -> list[list[Cell]]:
    where = [Timing.at >= scope.since, Timing.at < scope.until, scope.of_teams(Timing.team_id)]
    group = Timing.component + ": " + Timing.operation
    spreads, found = (
        percentiles(group, Timing.duration, *where),
        counts(group, where, Timing.level == "error"),
    )
    return [
        [name, *found[name], *spreads.get(name, NONE)]
        for name in sorted(found, key=lambda name: -found[name][0])[:500]
    ]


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
        )
    },
}


class Threshold(Input):
    figure: Line
    column: Line
    row: Line = Field("", description="Without it, any row.")
    side: Literal["above", "below"] = "above"
    value: float
    window: float = Field(
        3600, ge=60, le=31 * 86400, description="The figure is of the last this many seconds."
    )
    team: Slug | None = None
    company: bool = False
    channel: Annotated[Way, AnyCase] = Way.EMAIL
    target: Line = ""


def add_threshold(actor: User, dashboard: str, given: Threshold, now: datetime) -> Rule:
    figure = DASHBOARDS[dashboard].get(given.figure)
    if figure is None or not figure.can_alert or given.column not in figure.columns[1:]:
        raise Invalid("This dashboard has no such figure.", "column")
    of = f" of {given.row}" if given.row else ""
    said = f"{figure.title}: {given.column}{of} is {given.side} {given.value:g} over {duration(given.window)}"
    stored = given.model_dump(include={"figure", "column", "row", "side", "value", "window"}) | {
        "dashboard": dashboard,
        "said": said,
    }
    how = given.model_dump(include={"team", "company", "channel", "target"})
    rule = rules.NewRule(events=[Trouble.THRESHOLD, Trouble.RECOVERED], **how)
    return rules.add(actor, rule, now, stored, for_desk=dashboard == "desk")


def _breaches(rule: Rule, wanted: dict[str, Any], now: datetime) -> list[Incident]:
    figure = DASHBOARDS[wanted["dashboard"]][wanted["figure"]]
    scope = Scope(
        now - timedelta(seconds=wanted["window"]), now, [rule.team_id] if rule.team_id else None
    )
    column, sign = figure.columns.index(wanted["column"]), 1 if wanted["side"] == "above" else -1
    return [
        Incident(
            key=f"threshold {rule.id} {row[0]}",
            kind=Trouble.THRESHOLD,
            rule_id=rule.id,
            team_id=rule.team_id,
            title=wanted["said"],
            detail=f"{row[0]}: {value:g}",
            path=f"/insight/{wanted['dashboard']}",
        )
        for row in figure.rows(scope)
        if wanted["row"] in ("", row[0])
        and isinstance(value := row[column], int | float)
        and sign * value > sign * wanted["value"]
    ]


def check_thresholds(now: datetime) -> None:
    for rule in db.session.scalars(sa.select(Rule).where(Rule.timed)).all():
        if rule.figure:
            current = _breaches(rule, rule.figure, now)
            with alerts.raising(now) as raised:
                raised.match(Incident.rule_id == rule.id, current)
