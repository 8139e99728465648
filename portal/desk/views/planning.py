"""The rota's coverage of demand, the export of arrivals, and the what-if simulator."""

from collections.abc import Iterator
from datetime import date, datetime, timedelta
from itertools import islice
from zoneinfo import ZoneInfo

from flask import Blueprint, Response, request
from pydantic import BaseModel, Field

from portal.clock import utcnow
from portal.desk import settings
from portal.desk.queries import export as service_export
from portal.desk.staffing import arrivals_file, demand, simulation
from portal.errors import Invalid
from portal.fields import Input, Moment
from portal.text import iso
from portal.web.access import managers
from portal.web.api import Output, api_blueprint, list_of
from portal.web.downloads import csv_download
from portal.web.forms import Form

blueprint = Blueprint("planning", __name__, url_prefix="/desk")
api = api_blueprint("planning")


class Week(BaseModel):
    day: date | None = Field(
        None, ge=date(2000, 1, 1), le=date(2199, 1, 1), description="Any day of the week to show."
    )

    def chosen(self) -> date:
        return self.day or utcnow().astimezone(ZoneInfo(settings.current().timezone)).date()


class WhatIf(Input):
    advisors: int = Field(ge=1, le=simulation.MAX_ADVISORS)
    day_first: bool | None = Field(
        None, description="Whether the day comes first in dates such as 01/02/2027."
    )
    csv: str | None = Field(
        None, description="The arrivals to replay. By default, the desk's own last 8 weeks."
    )


class CoveredHour(Output):
    starts_at: Moment
    on_duty: float
    needed: float


def _run_simulation(fields: WhatIf, file: bytes | None = None) -> simulation.Result:
    if data := file or (fields.csv or "").encode(errors="replace"):
        return simulation.simulate(arrivals_file.read(data, fields.day_first), fields.advisors)
    past = demand.handled_queries(utcnow() - timedelta(weeks=demand.WEEKS))
    if own := sorted((each.arrived_at.timestamp(), each.minutes * 60) for each in past):
        return simulation.simulate(own, fields.advisors)
    raise Invalid("The desk has no recent queries to replay. Upload a file of arrivals.", "file")


@blueprint.route("/coverage", methods=["GET", "POST"])
@managers
def coverage() -> Response:
    day, form, result = Form.from_query().parse(Week).chosen(), Form({"advisors": 3}), None
    if form.posted:
        with form.attempt():
            file = request.files.get("file")
            result = _run_simulation(form.parse(WhatIf), file.read() if file else None)
    days = [day + timedelta(n - day.weekday()) for n in range(-7, 8)]
    return form.page(
        "desk/coverage.html",
        days=dict(zip(days[7:14], demand.week_coverage(day, utcnow()), strict=True)),
        before=days[0],
        after=days[-1],
        result=result,
    )


@blueprint.get("/arrivals.csv")
@api.get("/desk/arrivals.csv")
@managers
@api.file("text/csv")
def export() -> Response:
    header = ["ticket", *arrivals_file.COLUMNS, "waited_minutes", *service_export.COLUMNS]
    return csv_download("arrivals.csv", header, _arrivals(utcnow()))


def _arrivals(now: datetime) -> Iterator[list[object]]:
    handled = demand.handled_queries(now - timedelta(days=366))
    while batch := list(islice(handled, 5000)):
        service = service_export.rows([each.number for each in batch], now)
        for each in batch:
            cells = (
                each.arrived_at,
                each.minutes,
                each.waited_minutes,
                *service.get(each.number, ()),
            )
            yield [each.number, *(iso(c) if isinstance(c, datetime) else c for c in cells)]


@api.get("/desk/coverage")
@managers
@api.input(Week, location="query", arg_name="week")
@api.output(list_of(CoveredHour))
def read_coverage(week: Week) -> dict[str, object]:
    return {
        "items": [hour for day in demand.week_coverage(week.chosen(), utcnow()) for hour in day]
    }


@api.post("/desk/simulate")
@managers
@api.input(WhatIf, arg_name="body")
@api.output(simulation.Result)
def simulate(body: WhatIf) -> simulation.Result:
    return _run_simulation(body)
