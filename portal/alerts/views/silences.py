"""Silencing a job's alerts, as a page and in the API."""

import uuid

from flask import Blueprint, Response

from portal.accounts.models import Right
from portal.alerts import silences
from portal.alerts.models import Silence
from portal.alerts.silences import NewSilence
from portal.clock import utcnow
from portal.fields import Moment
from portal.scheduler.jobs.job_access import own_job
from portal.scheduler.jobs.models import Job
from portal.web.access import actor, operators, viewers
from portal.web.api import Output, api_blueprint
from portal.web.forms import Form
from portal.web.pages import redirect_to

blueprint = Blueprint("silences", __name__, url_prefix="/jobs/<uuid:job_id>/silence")
api = api_blueprint("silences")


class SilenceInfo(Output):
    """Every field is null if the job is not silenced."""

    job_id: uuid.UUID | None = None  # its own, or its box's
    until: Moment | None = None
    reason: str | None = None
    set_by: str | None = None


@blueprint.app_template_global()
def silence_of(job: Job) -> Silence | None:
    return silences.covering(job, utcnow())


@blueprint.route("", methods=["GET", "POST"])
@operators
def start(job_id: uuid.UUID) -> Response:
    job, form = own_job(actor(), job_id, Right.OPERATE), Form()
    if form.posted:
        with form.attempt():
            silences.put(actor(), job, form.parse(NewSilence, until=form.moment("until")), utcnow())
            return redirect_to("jobs.show", job_id=job.id)
    return form.page("alerts/silence.html", job=job)


@blueprint.post("/end")
@operators
def end(job_id: uuid.UUID) -> Response:
    had_one = silences.end(actor(), own_job(actor(), job_id, Right.OPERATE), utcnow())
    notice = "The silence is over." if had_one else "Nothing was changed: it had no silence."
    return redirect_to("jobs.show", notice, job_id=job_id)


@api.get("/jobs/<uuid:job_id>/silence")
@viewers
@api.output(SilenceInfo)
def read_silence(job_id: uuid.UUID) -> Silence | SilenceInfo:
    return silence_of(own_job(actor(), job_id, Right.READ)) or SilenceInfo()


@api.put("/jobs/<uuid:job_id>/silence")
@operators
@api.input(NewSilence, arg_name="body")
@api.output(SilenceInfo)
def silence_job(job_id: uuid.UUID, body: NewSilence) -> Silence:
    return silences.put(actor(), own_job(actor(), job_id, Right.OPERATE), body, utcnow())


@api.delete("/jobs/<uuid:job_id>/silence")
@operators
@api.output({}, 204)
def end_silence(job_id: uuid.UUID) -> str:
    silences.end(actor(), own_job(actor(), job_id, Right.OPERATE), utcnow())
    return ""
