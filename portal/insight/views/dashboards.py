"""The dashboards as pages, as CSV and in the API, and setting thresholds on them."""

from contextlib import suppress
from datetime import UTC, datetime, timedelta
from typing import Any, Literal

from flask import Blueprint, Response, request
from pydantic import BaseModel, Field

from portal.accounts import access
from portal.accounts.models import Right
from portal.alerts.models import Rule
from portal.alerts.views.alerts import EVERYONE, RuleInfo
from portal.clock import utcnow
from portal.errors import NotFound
from portal.fields import Slug
from portal.insight import thresholds, timings
from portal.insight.dashboards import DASHBOARDS
from portal.insight.figures import Caveats, Cell, Figure, NotReady, Scope
from portal.insight.summaries import building
from portal.web.access import actor, developers, managers, viewers
from portal.web.api import Output, api_blueprint, list_of
from portal.web.downloads import csv_download
from portal.web.forms import Form
from portal.web.pages import reader_zone, redirect_to

api = api_blueprint("insight")

PERIODS = {"day": 1, "week": 7, "month": 30, "quarter": 90}


class DashboardQuery(BaseModel):
    period: Literal["day", "week", "month", "quarter"] = "day"
    team: Slug | None = None


class FigureTable(Output):
    figure: str
    title: str
    columns: list[str]
    rows: list[list[Cell]]
    as_of: datetime | None = Field(description="If set, runs that ended later are left out.")
    is_being_corrected: bool = Field(
        description="Whether late results may be missing, or deleted runs still included."
    )
    percentile_error: float = Field(
        description="How far a percentile may be from its true value, as a share of it."
    )


def _scope(query: DashboardQuery) -> Scope:
    now, zone = utcnow(), reader_zone()
    start = now.astimezone(zone).replace(minute=0, second=0, microsecond=0)
    since = (
        start.astimezone(UTC) - timedelta(hours=23)
        if query.period == "day"
        else start.replace(hour=0) - timedelta(PERIODS[query.period] - 1)
    )
    own = None if actor().reads_every_team else access.readable_team_ids(actor())
    return Scope(
        since.astimezone(now.tzinfo),
        now,
        [access.chosen_team(actor(), query.team, Right.READ).id] if query.team else own,
        zone,
        days=PERIODS[query.period],
    )


def _csv(filename: str, figure: Figure, scope: Scope) -> Response:
    """A figure that is not up to date gets a last column which says so."""
    columns, rows, caveats = figure.columns, figure.table(scope), figure.caveats(scope)
    if caveats.as_of:
        as_of = caveats.as_of.isoformat(timespec="seconds")
        columns, rows = [*columns, "As of"], [[*row, as_of] for row in rows]
    if caveats.is_being_corrected:
        columns, rows = [*columns, "Being corrected"], [[*row, "yes"] for row in rows]
    return csv_download(filename, columns, rows)


def _threshold(form: Form) -> thresholds.Threshold:
    figure, _, column = form.text("column").partition("|")
    company = form.text("for") == EVERYONE
    team = None if company else form.text("for") or None
    return form.parse(
        thresholds.Threshold,
        figure=figure,
        column=column,
        team=team,
        company=company,
        window=form.seconds("window"),
    )


def _dashboard(name: str, endpoint: str, title: str, period: str) -> Blueprint:
    allowed, may_watch = (managers, managers) if name == "desk" else (viewers, developers)
    blueprint, figures = Blueprint(endpoint, __name__), DASHBOARDS[name]

    @blueprint.route(f"/insight/{name}", methods=["GET", "POST"])
    @allowed
    def show() -> Response:
        filters = Form({"period": period, **request.args.to_dict()}, posted=False)
        form = Form({"window": "1 hour"})
        scope = _scope(filters.parse(DashboardQuery))
        if key := request.args.get("csv"):
            if key not in figures:
                raise NotFound("There is no such figure.")
            return _csv(f"{name}-{key}.csv", figures[key], scope)
        if form.posted:
            with form.attempt():
                thresholds.add(actor(), name, _threshold(form), utcnow())
                return redirect_to("alerts.index", "The threshold is set.")
        teams, edited = (
            [team.name for team in access.teams_of(actor(), right) if name != "desk"]
            for right in (Right.READ, Right.EDIT)
        )
        tables, caveats = {}, dict.fromkeys(figures, Caveats())
        for key, figure in figures.items():
            with suppress(NotReady):
                tables[key], caveats[key] = figure.table(scope), figure.caveats(scope)
        watchable = (row for key in tables if figures[key].can_alert for row in tables[key])
        return form.page(
            "insight/dashboard.html",
            title=title,
            filters=filters,
            figures=figures,
            tables=tables,
            caveats=caveats,
            days=scope.days,
            progress=building.progress(scope.until) if len(tables) < len(figures) else None,
            row_names=dict.fromkeys(row[0] for row in watchable),
            teams=teams,
            scopes=({EVERYONE: "Every team"} if teams and actor().is_admin else {})
            | {each: each for each in edited},
            may_watch=bool(edited) or name == "desk",
            lost=timings.lost_since(scope.since) if name == "timings" else 0,
        )

    @api.get(f"/insight/{name}", endpoint=f"read_{name}")
    @allowed
    @api.input(DashboardQuery, location="query", arg_name="query")
    @api.output(list_of(FigureTable))
    def read_figures(query: DashboardQuery) -> dict[str, Any]:
        scope = _scope(query)
        return {
            "items": [
                {
                    "figure": key,
                    "title": each.title,
                    "columns": each.columns,
                    "rows": each.table(scope),
                    **each.caveats(scope)._asdict(),
                }
                for key, each in figures.items()
            ]
        }

    @api.post(f"/insight/{name}/thresholds", endpoint=f"watch_{name}")
    @may_watch
    @api.input(thresholds.Threshold, arg_name="body")
    @api.output(RuleInfo, 201)
    def add_threshold(body: thresholds.Threshold) -> Rule:
        return thresholds.add(actor(), name, body, utcnow())

    return blueprint


jobs = _dashboard("jobs", "job_figures", "Job figures", "day")
desk = _dashboard("desk", "desk_figures", "Desk figures", "week")
timing = _dashboard("timings", "timing_figures", "Timings", "day")
