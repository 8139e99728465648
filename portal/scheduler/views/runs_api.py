"""The API for runs."""

import uuid
from datetime import date
from typing import Annotated, Any

import sqlalchemy as sa
from flask import Response
from pydantic import BaseModel, BeforeValidator, Field

from portal.accounts import access
from portal.accounts.models import Right
from portal.clock import utcnow
from portal.db import get
from portal.errors import Invalid
from portal.executor.attempt import Value
from portal.fields import Moment
from portal.scheduler.actions import manual_runs, outside_runs, release_dependants
from portal.scheduler.jobs.job_access import own_job
from portal.scheduler.jobs.models import Job
from portal.scheduler.runs import diagnostics, history
from portal.scheduler.runs.admission.wait_reasons import WaitReasons
from portal.scheduler.runs.attempts import callbacks, output
from portal.scheduler.runs.history import own_run
from portal.scheduler.runs.models import Run, RunState, Trigger
from portal.scheduler.views.run_lists import RunQuery, runs_matching
from portal.web.access import actor, operators, public, share_holders, viewers
from portal.web.api import Output, api_blueprint, list_of
from portal.web.idempotency import idempotent
from portal.web.paging import Paging
from portal.web.searching import results_of

api = api_blueprint("runs")


Values = Annotated[dict[str, str], BeforeValidator(lambda stored: stored or {})]


class InputInfo(Output):
    value: str
    run_id: int = Field(description="The run whose output it is.")


class RunInfo(Output):
    id: int
    job_id: uuid.UUID
    version: int
    trigger: Trigger
    state: RunState
    reason: str | None
    due_at: Moment
    started_at: Moment | None
    finished_at: Moment | None
    exit_code: int | None
    attempts: int
    slots: int = Field(description="More than 1 for a stretch that was skipped or missed.")
    last_slot: Moment | None
    replay_of: int | None
    requested_by: str | None
    pool: str
    machine: str | None = Field(description="The machine that it is for, or * for all of its pool.")
    box_run_id: int | None = Field(description="The run of the box or fan-out that it is part of.")
    backfill_id: int | None
    business_date: date | None
    item: str | None = Field(description="Its item of a fan-out.")
    item_count: int | None = Field(description="For a fan-out, how many items it has.")
    parameters: Annotated[dict[str, Value], BeforeValidator(lambda stored: stored or {})]
    outputs: Values
    inputs: Annotated[dict[str, InputInfo], BeforeValidator(lambda stored: stored or {})]
    globals: Values = Field(description="The values that its last attempt got.")


class AttemptInfo(Output):
    number: int
    worker: str
    state: RunState = Field(validation_alias="shown_state")
    reason: str | None
    started_at: Moment
    finished_at: Moment | None
    exit_code: int | None
    progress: str | None


class LogQuery(BaseModel):
    attempt: int | None = None
    start: int | None = Field(None, ge=0, le=2**62)


class When(BaseModel):
    at: Moment


class WhyAnswer(Output):
    answer: str
    slot: Moment | None = Field(description="The slot that the answer is about, if any.")
    run: RunInfo | None
    slot_before: Moment | None
    slot_after: Moment | None


class FieldDifference(Output):
    field: str
    lines: list[tuple[str, str]]


class ChangesSinceSuccess(Output):
    success: RunInfo | None = None
    differences: list[FieldDifference] = Field([])


class Reported(Output):
    state: RunState


def shown(run: Run, reasons: WaitReasons | None = None) -> RunInfo:
    info = RunInfo.model_validate(run)
    info.reason = (reasons or WaitReasons(utcnow()))(run)
    if not access.acts_for(actor(), run.team_id, Right.READ):
        info.reason = info.exit_code = info.requested_by = info.item = None
        info.outputs, info.inputs, info.globals, info.parameters = {}, {}, {}, {}
    return info


def shown_to_requester(run: Run) -> RunInfo:
    """A run's reason may quote the job, so a requester outside its team does not get that."""
    info = shown(run)
    info.parameters, info.exit_code = run.parameters or {}, run.exit_code
    info.requested_by = run.requested_by
    return info


def _readable(run_id: int) -> Run:
    """Returns a run of the caller's teams, or one that they asked for through a share."""
    run = get(Run, run_id, "run")
    is_own = access.acts_for(actor(), run.team_id, Right.READ)
    return run if is_own or outside_runs.find_run(actor(), run_id) else own_run(actor(), run_id)


def _listed(asked: RunQuery) -> dict[str, Any]:
    reasons = WaitReasons(utcnow())
    return runs_matching(asked, sa.select(Run)).json(lambda run: shown(run, reasons))


@api.post("/jobs/<uuid:job_id>/run")
@share_holders
@api.input(manual_runs.AdHoc, arg_name="body")
@idempotent
@api.output(RunInfo, 202)
def run_job(job_id: uuid.UUID, body: manual_runs.AdHoc) -> RunInfo:
    """Someone with whom the job is shared may give only `parameters`."""
    job = get(Job, job_id, "job")
    return shown_to_requester(outside_runs.run_as_allowed(actor(), job, body, utcnow()))


@api.get("/jobs/<uuid:job_id>/runs")
@viewers
@api.input(RunQuery, location="query", arg_name="asked")
@api.output(results_of(RunInfo))
def list_runs_of_job(job_id: uuid.UUID, asked: RunQuery) -> dict[str, Any]:
    job = own_job(actor(), job_id, Right.READ)
    if asked.job or asked.team:
        raise Invalid("This list is of one job already. Use /runs to filter by team or job.")
    return _listed(asked.model_copy(update={"job": str(job.id)}))


@api.get("/jobs/<uuid:job_id>/why")
@viewers
@api.input(When, location="query", arg_name="asked")
@api.output(WhyAnswer)
def explain_time(job_id: uuid.UUID, asked: When) -> diagnostics.Explanation:
    return diagnostics.explain_time(own_job(actor(), job_id, Right.READ), asked.at, utcnow())


@api.get("/runs")
@viewers
@api.input(RunQuery, location="query", arg_name="asked")
@api.output(results_of(RunInfo))
def list_runs(asked: RunQuery) -> dict[str, Any]:
    """Lists the company's runs, latest due first. With no filter, it lists those that are running.

    Another team's runs show only their states and times.
    """
    if not asked.model_dump(exclude_defaults=True, exclude=set(Paging.model_fields)):
        asked.state = [RunState.RUNNING]
    return _listed(asked)


@api.get("/runs/<int:run_id>")
@share_holders
@api.output(RunInfo)
def read_run(run_id: int) -> RunInfo:
    return shown_to_requester(_readable(run_id))


@api.get("/runs/<int:run_id>/attempts")
@viewers
@api.output(list_of(AttemptInfo))
def list_attempts(run_id: int) -> dict[str, Any]:
    return {"items": own_run(actor(), run_id).attempt_rows[::-1]}


@api.get("/runs/<int:run_id>/changes")
@viewers
@api.output(ChangesSinceSuccess)
def changes_since_success(run_id: int) -> diagnostics.SinceSuccess | ChangesSinceSuccess:
    return diagnostics.since_success(own_run(actor(), run_id)) or ChangesSinceSuccess()


@api.get("/runs/<int:run_id>/log")
@share_holders
@api.input(LogQuery, location="query", arg_name="asked")
@api.file("text/plain")
def read_log(run_id: int, asked: LogQuery) -> Response:
    """To follow it, send the header Rota-Log-End's value back as `start`."""
    attempt = history.attempt_of(_readable(run_id), asked.attempt)
    data, end = output.since(attempt.id, asked.start or 0) if attempt else (b"", 0)
    # A piece may end in the middle of a character, so whoever follows gets the bytes as they are.
    body = data.decode(errors="replace") if asked.start is None else data
    return Response(body, mimetype="text/plain", headers={"Rota-Log-End": str(end)})


@api.post("/runs/<int:run_id>/cancel")
@operators
@api.output(RunInfo)
def cancel_run(run_id: int) -> RunInfo:
    run = own_run(actor(), run_id)
    manual_runs.cancel(actor(), run, utcnow())
    return shown(run)


@api.post("/runs/<int:run_id>/rerun")
@operators
@api.input(manual_runs.Repeat, arg_name="body")
@idempotent
@api.output(RunInfo, 202)
def rerun(run_id: int, body: manual_runs.Repeat) -> RunInfo:
    return shown(manual_runs.rerun(actor(), own_run(actor(), run_id), body, utcnow()))


@api.post("/runs/<int:run_id>/release-dependants")
@operators
@api.output(RunInfo)
def release_run(run_id: int) -> RunInfo:
    """Lets an ad hoc run that has succeeded count for its job's dependants after all."""
    release_dependants.release(actor(), run := own_run(actor(), run_id), utcnow())
    return shown(run)


@api.post("/callbacks/<key>")
@public
@api.input(callbacks.Report, arg_name="body")
@api.output(Reported)
def report_back(key: str, body: callbacks.Report) -> Run:
    return callbacks.report(key, body, utcnow())
