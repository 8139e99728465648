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

_COUNTS = {"Events", "Errors", "Runs", "Failures", "Resolved", "Arrivals"}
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
    if given.channel is Way.EMAIL and not given.target:
        how["target"] = actor.email
    rule = rules.NewRule(events=[Trouble.THRESHOLD, Trouble.RECOVERED], **how)
    return rules.add(actor, rule, now, stored, for_desk=dashboard == "desk")


def _breaches(rule: Rule, wanted: dict[str, Any], now: datetime) -> list[Incident]:
    figure = DASHBOARDS[wanted["dashboard"]][wanted["figure"]]
    scope = Scope(
        now - timedelta(seconds=wanted["window"]), now, [rule.team_id] if rule.team_id else None
    )
    column, sign = figure.columns.index(wanted["column"]), 1 if wanted["side"] == "above" else -1
    rows = list(figure.rows(scope))
    if wanted["row"] and not any(row[0] == wanted["row"] for row in rows):
        # A row with nothing in it is left out of its table, and that is what "below" watches for.
        rows.append(
            [wanted["row"], *(0 if name in _COUNTS else None for name in figure.columns[1:])]
        )
    still_open = set(
        db.session.scalars(sa.select(Incident.key).filter_by(rule_id=rule.id, closed_at=None))
    )

    def is_breach(name: Cell, value: Cell) -> bool:
        if not isinstance(value, int | float):  # no figure is no recovery
            return f"threshold {rule.id} {name}" in still_open
        return bool(sign * value > sign * wanted["value"])

    return [
        Incident(
            key=f"threshold {rule.id} {row[0]}",
            kind=Trouble.THRESHOLD,
            rule_id=rule.id,
            team_id=rule.team_id,
            title=wanted["said"] if wanted["row"] else f"{wanted['said']} ({row[0]})",
            detail=f"{row[0]}: {'no figure' if row[column] is None else row[column]}",
            path=f"/insight/{wanted['dashboard']}",
        )
        for row in rows
        if wanted["row"] in ("", row[0]) and is_breach(row[0], row[column])
    ]


def check_thresholds(now: datetime) -> None:
    for rule in db.session.scalars(sa.select(Rule).where(Rule.timed)).all():
        if rule.figure:
            current = _breaches(rule, rule.figure, now)
            with alerts.raising(now) as raised:
                raised.match(Incident.rule_id == rule.id, current)
