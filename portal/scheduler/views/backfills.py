"""Backfills, as pages and in the API: starting one, following it and cancelling it."""

import uuid
from typing import Any, Literal

import sqlalchemy as sa
from flask import Blueprint, Response, make_response
from pydantic import Field

from portal.accounts import access
from portal.accounts.models import Right
from portal.clock import utcnow
from portal.db import db, get
from portal.fields import Moment
from portal.scheduler.actions import backfills
from portal.scheduler.jobs.job_access import own_job
from portal.scheduler.runs.admission.wait_reasons import WaitReasons
from portal.scheduler.runs.backfills import Backfill
from portal.scheduler.runs.models import Run, RunState
from portal.scheduler.views.run_forms import limit_for, offer_a_limit
from portal.scheduler.workflow import along
from portal.tasks.models import Task
from portal.tasks.views.tasks import accepted
from portal.web.access import actor, operators, viewers
from portal.web.api import Output, api_blueprint, list_of, may_be_a_task
from portal.web.forms import Form
from portal.web.idempotency import once_per_key, takes_a_key
from portal.web.pages import page, redirect_to
from portal.web.paging import Paging, paged

blueprint = Blueprint("backfills", __name__)
api = api_blueprint("backfills")


class BackfillRequest(backfills.BackfillRange):
    preview: bool = Field(False, description="Only count the slots.")


class BackfillResult(Output):
    id: int | None = Field(description="Null for a preview, or if no slot needs a run.")
    count: int
    left_out: int
    run_ids: list[int]


class BackfillInfo(Output):
    id: int
    job_id: uuid.UUID
    state: Literal["running", "cancelled", "finished"]
    stop_reason: str | None
    requested_by: str
    created_at: Moment
    first_slot: Moment
    last_slot: Moment
    total: int
    runs: dict[RunState, int] = Field(description="How many of its runs are in each state.")


def _shown(progress: backfills.BackfillProgress) -> BackfillInfo:
    stored = BackfillInfo.model_fields.keys() - {"state", "runs"}
    fields = {name: getattr(progress.backfill, name) for name in stored}
    return BackfillInfo(**fields, state=progress.state, runs=progress.counts)


def _own(backfill_id: int) -> Backfill:
    backfill = get(Backfill, backfill_id, "backfill")
    access.require_team(actor(), backfill.job.team_id, Right.READ)
    return backfill


@blueprint.route("/jobs/<uuid:job_id>/backfill", methods=["GET", "POST"])
@operators
def start(job_id: uuid.UUID) -> Response:
    job = own_job(actor(), job_id, Right.OPERATE)
    form, found = Form(limit_for(job)), None
    if form.posted:
        with form.attempt():
            span = {"start": form.moment("start"), "end": form.last_moment("end")}
            given = form.parse(backfills.BackfillRange, timeout=form.seconds("timeout"), **span)
            # Only the range that was previewed can be started.
            confirmed = form.text("previewed") == given.model_dump_json()
            if confirmed and (made := backfills.start(actor(), job, given, utcnow())):
                return redirect_to("backfills.show", backfill_id=made.id)
            found = backfills.preview(job, given, utcnow())
            form.values["previewed"] = given.model_dump_json()
    recent = sa.select(Backfill).filter_by(job_id=job.id).order_by(Backfill.id.desc()).limit(10)
    earlier = backfills.progress_of(db.session.scalars(recent).all())
    return offer_a_limit(form).page(
        "runs/backfill.html", job=job, preview=found, earlier=earlier, along=along.taken_by(job)
    )


@blueprint.get("/backfills/<int:backfill_id>")
@viewers
def show(backfill_id: int) -> Response:
    backfill, paging = _own(backfill_id), Form.from_query().parse(Paging)
    its_runs = sa.select(Run).where(Run.backfill_id == backfill.id, backfills.IS_BACKFILLED_SLOT)
    return page(
        "runs/backfill_progress.html",
        job=backfill.job,
        progress=backfills.progress_of([backfill])[0],
        found=paged(its_runs, paging, Run.due_at, Run.id, rising=True),
        reason=WaitReasons(utcnow()),
    )


@blueprint.post("/backfills/<int:backfill_id>/cancel")
@operators
def cancel(backfill_id: int) -> Response:
    backfills.cancel(actor(), _own(backfill_id), utcnow())
    return redirect_to("backfills.show", backfill_id=backfill_id)


@api.post("/jobs/<uuid:job_id>/backfill")
@operators
@takes_a_key
@api.input(BackfillRequest, arg_name="body")
@api.output(BackfillResult)
@may_be_a_task
def backfill_job(job_id: uuid.UUID, body: BackfillRequest) -> BackfillResult | Response:
    job, now = own_job(actor(), job_id, Right.OPERATE), utcnow()
    given = backfills.BackfillRange(**body.model_dump(exclude={"preview"}))
    found = backfills.preview(job, given, now)
    if body.preview:
        return BackfillResult(id=None, count=len(found.slots), left_out=found.left_out, run_ids=[])

    def begin() -> Response:
        made = backfills.start(actor(), job, given, now, found)
        if made and made.task_id:
            return accepted(db.session.get_one(Task, made.task_id))
        its_runs = (
            sa.select(Run.id)
            .filter_by(backfill_id=made and made.id)
            .where(backfills.IS_BACKFILLED_SLOT)
            .order_by(Run.id)
        )
        ids = list(db.session.scalars(its_runs)) if made else []
        result = BackfillResult(
            id=made and made.id, count=len(ids), left_out=found.left_out, run_ids=ids
        )
        return make_response(result.model_dump())

    return once_per_key(begin)


@api.get("/jobs/<uuid:job_id>/backfills")
@viewers
@api.input(Paging, location="query", arg_name="paging")
@api.output(list_of(BackfillInfo))
def list_backfills(job_id: uuid.UUID, paging: Paging) -> dict[str, Any]:
    found = paged(
        sa.select(Backfill).filter_by(job_id=own_job(actor(), job_id, Right.READ).id),
        paging,
        Backfill.id,
    )
    return found.json() | {"items": list(map(_shown, backfills.progress_of(found.rows)))}


@api.get("/backfills/<int:backfill_id>")
@viewers
@api.output(BackfillInfo)
def read_backfill(backfill_id: int) -> BackfillInfo:
    return _shown(*backfills.progress_of([_own(backfill_id)]))


@api.post("/backfills/<int:backfill_id>/cancel")
@operators
@api.output(BackfillInfo)
def cancel_backfill(backfill_id: int) -> BackfillInfo:
    """Cancels the backfill's waiting runs. One that is running goes on."""
    backfills.cancel(actor(), backfill := _own(backfill_id), utcnow())
    return _shown(*backfills.progress_of([backfill]))
