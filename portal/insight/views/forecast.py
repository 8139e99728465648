"""Predictions: a job's expected duration, and the next 24 hours' load."""

import uuid
from typing import Any

from flask import Blueprint, Response, request

from portal.accounts.models import Right
from portal.clock import utcnow
from portal.fields import Moment
from portal.insight import predictions
from portal.scheduler.jobs.job_access import own_job
from portal.scheduler.runs.history import own_run
from portal.text import iso
from portal.web.access import actor, viewers
from portal.web.api import Output, api_blueprint, list_of
from portal.web.downloads import csv_download
from portal.web.pages import page, reader_zone

blueprint = Blueprint("forecast", __name__)
api = api_blueprint("predictions")
blueprint.add_app_template_global(predictions.expectations)

COLUMNS = ["From", "Runs at once, on average", "In the busiest minute", "Capacity"]


class PoolForecastInfo(Output):
    pool: str
    capacity: int
    jobs: int
    jobs_with_too_little_history: int
    hours: list[tuple[Moment, float, float]]


class Expected(Output):
    """Both fields are null if the job has too little history."""

    seconds: float | None = None
    unusual_after: float | None = None


class ExpectedEnd(Output):
    expected_end: Moment | None = None
    unusually_long: bool | None = None


@blueprint.get("/insight/forecast")
@viewers
def show() -> Response:
    pools, zone = predictions.forecast(utcnow()), reader_zone()
    if "csv" in request.args:
        rows = (
            [pool.pool, iso(at), *load, pool.capacity] for pool in pools for at, *load in pool.hours
        )
        return csv_download("forecast.csv", ["Pool", *COLUMNS], rows)
    tables = {
        p.pool: [
            [f"{at.astimezone(zone):%H:%M}", mean, peak, p.capacity] for at, mean, peak in p.hours
        ]
        for p in pools
    }
    return page("insight/forecast.html", pools=pools, tables=tables, columns=COLUMNS)


@api.get("/insight/forecast")
@viewers
@api.output(list_of(PoolForecastInfo))
def read_forecast() -> dict[str, Any]:
    return {"items": predictions.forecast(utcnow())}


@api.get("/jobs/<uuid:job_id>/expected")
@viewers
@api.output(Expected)
def read_expected_duration(job_id: uuid.UUID) -> predictions.Expectation | Expected:
    return predictions.expectations([own_job(actor(), job_id, Right.READ).id]).get(
        job_id, Expected()
    )


@api.get("/runs/<int:run_id>/expected")
@viewers
@api.output(ExpectedEnd)
def read_expected_end(run_id: int) -> ExpectedEnd:
    run = own_run(actor(), run_id)
    usual = predictions.expectations([run.job_id]).get(run.job_id)
    return (
        ExpectedEnd(expected_end=usual.end_of(run), unusually_long=usual.is_overrun(run))
        if usual
        else ExpectedEnd()
    )
