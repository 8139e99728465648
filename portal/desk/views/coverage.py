"""The rota's coverage of the opening hours and of demand, as a page and in the API."""

from flask import Blueprint, Response
from pydantic import Field

from portal.clock import utcnow
from portal.desk import settings
from portal.desk.planning import drafts
from portal.desk.staffing import past_queries
from portal.desk.staffing.coverage import Coverage, GapCause
from portal.desk.staffing.week import Week
from portal.desk.views.chosen_week import ChosenWeek
from portal.fields import Line, Moment
from portal.web.access import managers
from portal.web.api import Output, api_blueprint
from portal.web.forms import Form
from portal.web.pages import page

blueprint = Blueprint("coverage", __name__, url_prefix="/desk")
api = api_blueprint("coverage")


class Chosen(ChosenWeek):
    topic: Line | None = Field(None, description="A topic's name. By default, all of them.")

    def coverage(self, week: Week) -> Coverage:
        topic = settings.topic_named(self.topic)
        return Coverage(week, [topic.id] if topic else week.topics, {})


class GapInfo(Output):
    starts_at: Moment
    ends_at: Moment
    cause: GapCause
    topics: list[str]


class CoveredHour(Output):
    starts_at: Moment
    on_duty: float
    needed: float
    is_open: bool
    is_short: bool
    is_unstaffed: bool = Field(description="For some of its open time, a topic has nobody on duty.")


class CoveredWeek(Output):
    items: list[CoveredHour]
    next: str | None = None
    gaps: list[GapInfo]


@blueprint.get("/coverage")
@managers
def show() -> Response:
    chosen = Form.from_query().parse(Chosen)
    week = chosen.week()
    coverage = chosen.coverage(week)
    days = dict(zip(week.days, coverage.hours(past_queries.usual_demand(utcnow())), strict=True))
    in_use = [
        index
        for hours in days.values()
        for index, hour in enumerate(hours)
        if hour.is_open or hour.on_duty or hour.needed >= 0.5
    ]
    rows = range(min(in_use, default=9), max(in_use, default=16) + 1)
    shown = {"topic": chosen.topic, "days": days, "rows": rows, "gaps": coverage.gaps}
    return page(
        "desk/coverage.html", week=week, can_plan=drafts.can_plan(week.monday, utcnow()), **shown
    )


@api.get("/desk/coverage")
@managers
@api.input(Chosen, location="query", arg_name="chosen")
@api.output(CoveredWeek)
def read_coverage(chosen: Chosen) -> dict[str, object]:
    coverage = chosen.coverage(chosen.week())
    days = coverage.hours(past_queries.usual_demand(utcnow()))
    return {"items": [hour for day in days for hour in day], "gaps": coverage.gaps}
