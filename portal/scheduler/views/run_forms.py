"""The forms that ask for runs: ad hoc and rerun."""

import uuid

from flask import Blueprint, Response

from portal.clock import utcnow
from portal.scheduler.actions import manual_runs
from portal.scheduler.jobs.job_access import own_job
from portal.scheduler.jobs.models import Job
from portal.scheduler.runs.history import own_run
from portal.scheduler.views.typed_lists import environment
from portal.web.access import actor, developers
from portal.web.forms import Form
from portal.web.pages import redirect_to

blueprint = Blueprint("run_requests", __name__)


def offer_a_limit(form: Form) -> Form:
    if "timeout" in form.errors and not form.text("timeout"):
        form.values["timeout"] = "1 hour"
    return form


def limit_for(job: Job) -> dict[str, str]:
    return {} if job.live and job.live.spec.timeout else {"timeout": "1 hour"}


@blueprint.route("/jobs/<uuid:job_id>/run", methods=["GET", "POST"])
@developers
def ad_hoc(job_id: uuid.UUID) -> Response:
    job = own_job(actor(), job_id)
    form = Form(limit_for(job))
    if form.posted:
        with form.attempt():
            typed = {"at": form.moment("at"), "timeout": form.seconds("timeout")}
            given = form.parse(manual_runs.AdHoc, env=form.read("env", environment), **typed)
            made = manual_runs.run_ad_hoc(actor(), job, given, utcnow())
            return redirect_to("jobs.show", f"Run {made.id} has been requested.", job_id=job.id)
    return offer_a_limit(form).page("runs/ad_hoc.html", job=job)


@blueprint.post("/runs/<int:run_id>/rerun")
@developers
def rerun(run_id: int) -> Response:
    past, form = own_run(actor(), run_id), Form()
    with form.attempt():
        given = form.parse(manual_runs.RunOptions, timeout=form.seconds("timeout"))
        return redirect_to("runs.show", run_id=manual_runs.rerun(actor(), past, given, utcnow()).id)
    return offer_a_limit(form).page("runs/rerun.html", job=past.job, run=past)
