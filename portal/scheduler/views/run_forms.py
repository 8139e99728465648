"""The forms that ask for runs: ad hoc and rerun."""

import uuid
from contextlib import suppress
from datetime import date

from flask import Blueprint, Response
from pydantic import BaseModel

from portal.accounts.models import Right
from portal.clock import utcnow
from portal.errors import Invalid
from portal.scheduler.actions import manual_runs, release_dependants
from portal.scheduler.jobs.job_access import own_job
from portal.scheduler.jobs.models import Job
from portal.scheduler.runs.business_dates import BusinessDate
from portal.scheduler.runs.history import own_run
from portal.scheduler.runs.models import Run
from portal.scheduler.runs.parameter_values import declared_for
from portal.scheduler.views import parameter_fields, what_follows
from portal.scheduler.views.typed_lists import environment
from portal.scheduler.workflow import preview
from portal.web.access import actor, operators
from portal.web.forms import Form
from portal.web.pages import redirect_to

blueprint = Blueprint("run_requests", __name__)

_CHOICES = {"release": "release_dependants", "along": "with_dependants"}


class _ForDate(BaseModel):
    business_date: BusinessDate | None = None


def offer_a_limit(form: Form) -> Form:
    if "timeout" in form.errors and not form.text("timeout"):
        form.values["timeout"] = "1 hour"
    return form


def limit_for(job: Job) -> dict[str, str]:
    return {} if job.live and job.live.spec.timeout else {"timeout": "1 hour"}


@blueprint.route("/jobs/<uuid:job_id>/run", methods=["GET", "POST"])
@operators
def ad_hoc(job_id: uuid.UUID) -> Response:
    job, now = own_job(actor(), job_id, Right.OPERATE), utcnow()
    declared = declared_for(job)
    form = Form(limit_for(job) | parameter_fields.from_query(declared))
    if form.posted:
        with form.attempt():
            typed: dict[str, object] = {"at": form.moment("at"), "timeout": form.seconds("timeout")}
            typed["parameters"] = parameter_fields.from_text(form, declared)
            if chosen := _CHOICES.get(form.text("dependants")):
                typed[chosen] = True
            given = form.parse(manual_runs.AdHoc, env=form.read("env", environment), **typed)
            made = manual_runs.run_ad_hoc(actor(), job, given, now)
            return redirect_to("jobs.show", _requested(made), job_id=job.id)
    return offer_a_limit(form).page(
        "runs/ad_hoc.html",
        job=job,
        declared=declared,
        today=manual_runs.date_for(job, None, now).day,
        found=what_follows.of_ad_hoc(job, typed_date(form), now),
    )


def typed_date(form: Form) -> date | None:
    """For a preview, which goes by the usual date until one that can be read has been typed."""
    with suppress(Invalid):
        return form.parse(_ForDate).business_date
    return None


def _requested(run: Run) -> str:
    is_alone = not run.counts_for_dependants and preview.outside_followers(run.job)
    alone = " It starts none of the jobs that depend on it." if is_alone else ""
    return f"Run {run.id} has been requested, for {run.business_date}.{alone}"


@blueprint.post("/runs/<int:run_id>/release-dependants")
@operators
def release(run_id: int) -> Response:
    release_dependants.release(actor(), own_run(actor(), run_id), utcnow())
    return redirect_to("runs.show", "This run now counts for its dependants.", run_id=run_id)


@blueprint.post("/runs/<int:run_id>/rerun")
@operators
def rerun(run_id: int) -> Response:
    past, form = own_run(actor(), run_id), Form()
    with form.attempt(Invalid):
        given = form.parse(manual_runs.Repeat, timeout=form.seconds("timeout"))
        run = manual_runs.rerun(actor(), past, given, utcnow())
        notice = f"Run {run.id} of {run.job.name} has been requested, in place of run {run_id}."
        return redirect_to("runs.show", notice, run_id=run.id)
    return offer_a_limit(form).page("runs/rerun.html", job=past.job, run=past)
