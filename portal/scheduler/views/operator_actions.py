"""A job's dependencies and the operator's actions, as a page and in the API."""

import uuid
from datetime import datetime

import sqlalchemy as sa
from flask import Blueprint, Response
from pydantic import BaseModel

from portal.accounts.access import acts_for
from portal.accounts.models import Right
from portal.clock import utcnow
from portal.db import db, get
from portal.errors import Conflict
from portal.scheduler.actions import manual_runs, operator_actions
from portal.scheduler.actions import rerun_failures as reruns
from portal.scheduler.jobs import versions
from portal.scheduler.jobs.job_access import own_job
from portal.scheduler.jobs.models import Job
from portal.scheduler.runs.business_dates import BusinessDate
from portal.scheduler.runs.history import own_run
from portal.scheduler.runs.parameter_values import declared_for
from portal.scheduler.runs.pending_dates import PendingDate
from portal.scheduler.views import diagrams, parameter_fields, what_follows
from portal.scheduler.views.run_forms import typed_date
from portal.scheduler.views.runs_api import RunInfo, shown
from portal.scheduler.workflow import along, explanations
from portal.web.access import actor, operators, viewers
from portal.web.api import Output, api_blueprint, list_of
from portal.web.forms import Form
from portal.web.idempotency import idempotent
from portal.web.pages import htmx, redirect_to

blueprint = Blueprint("operator_actions", __name__)
api = api_blueprint("operating")


class GraphInfo(Output):
    nodes: list[diagrams.Node]
    edges: list[diagrams.Edge]
    complete: bool


class Dependant(Output):
    id: uuid.UUID
    name: str


def _page(job: Job, form: Form) -> Response:
    now, day = utcnow(), typed_date(form)
    context: dict[str, object] = {}
    if acts_for(actor(), job.team_id, Right.READ):
        follows = what_follows.of_operator(job, day, now)
        its, waiting = follows.target.date, follows.target.waiting
        form.values["business_date"] = form.text("business_date") or its.day.isoformat()
        usual = operator_actions.target_of(job, None, now) if day else follows.target
        context = {"next": follows, "usual": usual, "declared": (declared := declared_for(job))}
        if not any(key.startswith("parameters.") for key in form.values):
            form.values.update(parameter_fields.to_text(declared, follows.target.values(job)))
            form.values["values_for"] = its.day.isoformat()
        if job.live and job.spec.condition:
            context["condition"] = versions.readable(job, job.live).condition
            context["unmet"] = explanations.explain(job, its, waiting and waiting.box_run_id, now)
            pending = sa.select(PendingDate.business_date).filter_by(job_id=job.id)
            context["pending"] = sorted(db.session.scalars(pending))
    graph = None if htmx.target == "live_starts" else diagrams.graph(job, now)
    return form.page("runs/dependencies.html", job=job, graph=graph, **context)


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


@blueprint.get("/jobs/<uuid:job_id>/dependencies")
@viewers
def show(job_id: uuid.UUID) -> Response:
    return _page(get(Job, job_id, "job"), Form.from_query())


@blueprint.post("/jobs/<uuid:job_id>/<any(mode, force, mark):verb>")
@operators
def act(job_id: uuid.UUID, verb: str) -> Response:
    job, form, now = own_job(actor(), job_id, Right.OPERATE), Form(), utcnow()

    with form.attempt():
        if verb == "mode":
            operator_actions.set_mode(actor(), job, form.parse(operator_actions.NewMode), now)
        elif verb == "mark":
            operator_actions.mark(actor(), job, form.parse(operator_actions.Mark), now)
        else:
            values = parameter_fields.from_text(form, declared_for(job))
            given = form.parse(
                operator_actions.ForceStart, timeout=form.seconds("timeout"), parameters=values
            )
            _require_values_for_the_date(job, form, given, now)
            operator_actions.force_start(actor(), job, given, now)
        return redirect_to("operator_actions.show", job_id=job.id)

    return _page(job, form)


@blueprint.post("/runs/<int:run_id>/rerun-failures")
@operators
def rerun_failures(run_id: int) -> Response:
    try:
        given = Form().parse(manual_runs.Rerun)
        reruns.rerun_failures(actor(), own_run(actor(), run_id), given, utcnow())
    except Conflict as refusal:  # someone else has mended it since the page was drawn
        return redirect_to("runs.show", refusal.message, warning=True, run_id=run_id)
    return redirect_to("runs.show", run_id=run_id)


@api.get("/jobs/<uuid:job_id>/dependants")
@viewers
@api.output(list_of(Dependant))
def list_dependants(job_id: uuid.UUID) -> dict[str, object]:
    """Lists the jobs that `with_dependants` may start, nearest first."""
    return {"items": along.taken_by(own_job(actor(), job_id, Right.READ))}


@api.get("/jobs/<uuid:job_id>/dependencies")
@viewers
@api.output(GraphInfo)
def read_graph(job_id: uuid.UUID) -> diagrams.Graph:
    return diagrams.graph(get(Job, job_id, "job"), utcnow())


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
