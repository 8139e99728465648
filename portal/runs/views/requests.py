"""The forms that ask for runs: ad hoc, rerun and backfill."""

import uuid

from flask import Blueprint, Response

from portal.clock import utcnow
from portal.jobs.finding import own_job
from portal.jobs.models import Job
from portal.jobs.views.fields import environment
from portal.runs import backfills, by_hand
from portal.runs.history import own_run
from portal.tasks.models import Task
from portal.timetable.words import plural
from portal.web.access import actor, developers
from portal.web.forms import Form
from portal.web.idempotency import once_per_form
from portal.web.pages import go

blueprint = Blueprint("run_requests", __name__)


def _offer_a_limit(form: Form) -> Form:
    if "timeout" in form.errors and not form.text("timeout"):
        form.values["timeout"] = "1 hour"
    return form


def _limit_for(job: Job) -> dict[str, str]:
    return {} if job.live and job.live.spec.timeout else {"timeout": "1 hour"}


@blueprint.route("/jobs/<uuid:job_id>/run", methods=["GET", "POST"])
@developers
def ad_hoc(job_id: uuid.UUID) -> Response:
    job = own_job(actor(), job_id)
    form = Form(_limit_for(job))

    def run() -> Response:
        env = form.read("env", environment)
        given = form.parse(
            by_hand.AdHoc, at=form.moment("at"), timeout=form.seconds("timeout"), env=env
        )
        made = by_hand.run_ad_hoc(actor(), job, given, utcnow())
        return go("jobs.show", f"Run {made.id} is asked for.", job_id=job.id)

    if form.posted:
        with form.attempt():
            return once_per_form(run)
    return _offer_a_limit(form).page("runs/ad_hoc.html", job=job)


@blueprint.post("/runs/<int:run_id>/rerun")
@developers
def rerun(run_id: int) -> Response:
    past, form = own_run(actor(), run_id), Form()

    def run() -> Response:
        given = form.parse(by_hand.Limited, timeout=form.seconds("timeout"))
        return go("runs.show", run_id=by_hand.rerun(actor(), past, given, utcnow()).id)

    with form.attempt():
        return once_per_form(run)
    return _offer_a_limit(form).page("runs/rerun.html", job=past.job, run=past)


@blueprint.route("/jobs/<uuid:job_id>/backfill", methods=["GET", "POST"])
@developers
def backfill(job_id: uuid.UUID) -> Response:
    job = own_job(actor(), job_id)
    form, found = Form(_limit_for(job)), None

    def run() -> Response:
        made = backfills.start(actor(), job, given, utcnow())
        if isinstance(made, Task):
            return go("tasks.show", task_id=made.id)
        return go("jobs.show", f"Backfilling {plural(len(made), 'slot')}.", job_id=job.id)

    if form.posted:
        with form.attempt():
            span = {name: form.moment(name) for name in ("start", "end")}
            given = form.parse(backfills.Backfill, timeout=form.seconds("timeout"), **span)
            # Only the range that was previewed can be started.
            if form.text("previewed") == given.model_dump_json():
                return once_per_form(run)
            found = backfills.preview(job, given, utcnow())
            form.values["previewed"] = given.model_dump_json()
    return _offer_a_limit(form).page("runs/backfill.html", job=job, preview=found)
