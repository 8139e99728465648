"""The operator's actions, on the pages and in the API."""

import uuid
from datetime import datetime

from flask import Blueprint, Response
from pydantic import BaseModel

from portal.accounts.models import Right
from portal.clock import utcnow
from portal.errors import Conflict
from portal.scheduler.actions import manual_runs, operator_actions
from portal.scheduler.actions import rerun_failures as reruns
from portal.scheduler.jobs.job_access import own_job
from portal.scheduler.jobs.models import Job, Mode
from portal.scheduler.runs.business_dates import BusinessDate
from portal.scheduler.runs.history import own_run
from portal.scheduler.runs.parameter_values import declared_for
from portal.scheduler.views import parameter_fields, what_follows
from portal.scheduler.views.run_forms import typed_date
from portal.scheduler.views.runs_api import RunInfo, shown
from portal.scheduler.workflow import along
from portal.web.access import actor, operators, viewers
from portal.web.api import Output, api_blueprint, list_of
from portal.web.forms import Form
from portal.web.idempotency import idempotent
from portal.web.pages import page, polled_part, redirect_to

blueprint = Blueprint("operator_actions", __name__)
api = api_blueprint("operating")


_MODE_SET = {
    Mode.HOLD: "{} is on hold.",
    Mode.ICE: "{} is on ice.",
    Mode.NO_EXEC: "{} is on no-exec.",
    None: "{} is released.",
}


class Dependant(Output):
    id: uuid.UUID
    name: str


@blueprint.app_template_global()
def action_effects(job: Job) -> what_follows.OfButtons:
    return what_follows.of_buttons(job, utcnow())


@blueprint.get("/jobs/<uuid:job_id>/buttons")
@viewers
def buttons(job_id: uuid.UUID) -> Response:
    """Keeps the buttons in the heading of each of a job's pages current."""
    job = own_job(actor(), job_id, Right.READ)
    if not polled_part():
        return redirect_to("jobs.show", job_id=job.id)
    return page("jobs/job.html", job=job)


def _form_page(job: Job, verb: str, form: Form) -> Response:
    now, day = utcnow(), typed_date(form)
    follows, declared = what_follows.of_operator(job, day, now), declared_for(job)
    its_day = follows.target.date.day.isoformat()
    form.values["business_date"] = form.text("business_date") or its_day
    if not any(key.startswith("parameters.") for key in form.values):
        form.values.update(parameter_fields.to_text(declared, follows.target.values(job)))
        form.values["values_for"] = its_day
    usual = operator_actions.target_of(job, None, now) if day else follows.target
    return form.page(
        "runs/force_or_mark.html", job=job, verb=verb, next=follows, usual=usual, declared=declared
    )


class _FilledIn(BaseModel):
    values_for: BusinessDate | None = None


def _require_values_for_the_date(
    job: Job, form: Form, given: operator_actions.ForceStart, now: datetime
) -> None:
    """The form has the values of one date's run, which must not be forced on another date's."""
    values_for = form.parse(_FilledIn).values_for
    if values_for in (None, given.business_date):
        return
    declared = declared_for(job)
    shown, wanted = (
        parameter_fields.to_text(declared, operator_actions.target_of(job, day, now).values(job))
        for day in (values_for, given.business_date)
    )
    typed = parameter_fields.to_text(declared, given.parameters)
    untouched = (key for key in shown if typed[key] == shown[key])
    if stale := {key: wanted[key] for key in untouched if wanted[key] != shown[key]}:
        for key, text in (stale | {"values_for": form.text("business_date")}).items():
            form.values[key] = text
        raise Conflict(
            "That date has other values, which are filled in now. Check them, and force again."
        )


@blueprint.post("/jobs/<uuid:job_id>/mode")
@operators
def change_mode(job_id: uuid.UUID) -> Response:
    job, given = own_job(actor(), job_id, Right.OPERATE), Form().parse(operator_actions.NewMode)
    is_changed = operator_actions.set_mode(actor(), job, given, utcnow())
    outcome = _MODE_SET[given.mode].format(job.name)
    notice = outcome if is_changed else f"Nothing was changed: {outcome[:-1]} already."
    return redirect_to("jobs.show", notice, job_id=job.id)


@blueprint.route("/jobs/<uuid:job_id>/<any(force, mark):verb>", methods=["GET", "POST"])
@operators
def force_or_mark(job_id: uuid.UUID, verb: str) -> Response:
    job, now = own_job(actor(), job_id, Right.OPERATE), utcnow()
    if not (form := Form()).posted:
        return _form_page(job, verb, Form.from_query())
    with form.attempt():
        if verb == "mark":
            run = operator_actions.mark(actor(), job, form.parse(operator_actions.Mark), now)
            notice = f"{job.name} is marked as {run.state}, for {run.business_date}."
        else:
            values = parameter_fields.from_text(form, declared_for(job))
            given = form.parse(
                operator_actions.ForceStart, timeout=form.seconds("timeout"), parameters=values
            )
            _require_values_for_the_date(job, form, given, now)
            run = operator_actions.force_start(actor(), job, given, now)
            notice = f"Run {run.id} of {job.name} has been forced, for {run.business_date}."
        return redirect_to("jobs.show", notice, job_id=job.id)
    return _form_page(job, verb, form)


@blueprint.post("/runs/<int:run_id>/rerun-failures")
@operators
def rerun_failures(run_id: int) -> Response:
    given = Form().parse(manual_runs.Rerun)
    reruns.rerun_failures(actor(), run := own_run(actor(), run_id), given, utcnow())
    notice = f"Run {run_id} of {run.job.name} goes on from its failures."
    return redirect_to("runs.show", notice, run_id=run_id)


@api.get("/jobs/<uuid:job_id>/dependants")
@viewers
@api.output(list_of(Dependant))
def list_dependants(job_id: uuid.UUID) -> dict[str, object]:
    """Lists the jobs that `with_dependants` may start, nearest first."""
    return {"items": along.taken_by(own_job(actor(), job_id, Right.READ))}


@api.put("/jobs/<uuid:job_id>/mode")
@operators
@api.input(operator_actions.NewMode, arg_name="body")
@api.output(operator_actions.NewMode)
def set_mode(job_id: uuid.UUID, body: operator_actions.NewMode) -> operator_actions.NewMode:
    operator_actions.set_mode(actor(), own_job(actor(), job_id, Right.OPERATE), body, utcnow())
    return body


@api.post("/jobs/<uuid:job_id>/force-start")
@operators
@api.input(operator_actions.ForceStart, arg_name="body")
@idempotent
@api.output(RunInfo, 202)
def force_start(job_id: uuid.UUID, body: operator_actions.ForceStart) -> RunInfo:
    return shown(
        operator_actions.force_start(
            actor(), own_job(actor(), job_id, Right.OPERATE), body, utcnow()
        )
    )


@api.post("/jobs/<uuid:job_id>/mark")
@operators
@api.input(operator_actions.Mark, arg_name="body")
@idempotent
@api.output(RunInfo, 201)
def mark(job_id: uuid.UUID, body: operator_actions.Mark) -> RunInfo:
    """Gives the job a result without running it. This is how a placeholder gets its status."""
    return shown(
        operator_actions.mark(actor(), own_job(actor(), job_id, Right.OPERATE), body, utcnow())
    )


@api.post("/runs/<int:run_id>/rerun-failures")
@operators
@api.input(manual_runs.Rerun, arg_name="body")
@api.output(RunInfo, 202)
def rerun_box(run_id: int, body: manual_runs.Rerun) -> RunInfo:
    reruns.rerun_failures(actor(), run := own_run(actor(), run_id), body, utcnow())
    return shown(run)
