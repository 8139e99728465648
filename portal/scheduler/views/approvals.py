"""The approvals inbox, as a page and in the API."""

import uuid
from typing import Any

import sqlalchemy as sa
from flask import Blueprint, Response
from pydantic import AliasPath, Field

from portal.accounts import access
from portal.accounts.models import Right
from portal.clock import utcnow
from portal.db import db, get
from portal.fields import Moment
from portal.importers import apply_approvals
from portal.runtime.encryption import decrypt
from portal.scheduler.actions import approval_decisions
from portal.scheduler.jobs import approvals, diffs, versions
from portal.scheduler.jobs.approvals import Approval, Verdict
from portal.scheduler.runs.models import Run
from portal.web.access import actor, developers, viewers
from portal.web.api import Output, api_blueprint, list_of
from portal.web.forms import Form
from portal.web.pages import redirect_to
from portal.web.paging import Paging, paged

blueprint = Blueprint("approvals", __name__, url_prefix="/approvals")
api = api_blueprint("approvals")


class ApprovalRequest(Output):
    id: int
    team: str = Field(validation_alias=AliasPath("team", "name"))
    job_id: uuid.UUID | None
    version: int | None
    deletes: bool = Field(description="Whether it asks to delete the job.")
    run_id: int | None
    secret_name: str | None
    variable_name: str | None
    batch: int | None
    apply_id: int | None
    admin_only: bool
    why: str
    asked_by: str = Field(validation_alias=AliasPath("asker", "email"))
    asked_at: Moment
    verdict: Verdict
    decided_by: str | None
    reason: str | None


class ApprovalQuery(Paging):
    verdict: Verdict = Verdict.PENDING


@blueprint.app_template_global()
def differences_of(approval: Approval) -> list[diffs.Difference]:
    job = approval.job
    if job and approval.version:
        proposed = versions.readable(job, versions.version_of(job, approval.version))
        return diffs.between(job.live and versions.readable(job, job.live), proposed)
    if job and job.live and approval.run_id:
        live, run = job.live.parsed_body, db.session.get_one(Run, approval.run_id)
        env = live.model_dump()["env"] | (run.env or {})
        return diffs.between(live, live.model_copy(update={"env": env}))
    if approval.variable_name and approval.sealed:
        return [diffs.Difference(approval.variable_name, [("+", decrypt(approval.sealed))])]
    return []


def _approve(approval: Approval) -> None:
    decide = apply_approvals.approve if approval.apply_id else approval_decisions.approve
    decide(actor(), approval, utcnow())


def _reject(approval: Approval, given: approval_decisions.Rejection) -> None:
    decide = apply_approvals.reject if approval.apply_id else approval_decisions.reject
    decide(actor(), approval, given, utcnow())


def _inbox(form: Form, answering: int | None = None) -> Response:
    mine = approvals.visible_to(actor())
    pending = mine.where(Approval.verdict == Verdict.PENDING)
    batches = pending.with_only_columns(Approval.batch, sa.func.count()).where(
        Approval.batch.is_not(None)
    )
    pending = pending.where(Approval.batch.is_(None))
    decided = mine.where(Approval.verdict.in_([Verdict.APPROVED, Verdict.REJECTED]))
    return form.page(
        "jobs/approvals.html",
        found=paged(pending, Form.from_query().parse(Paging, limit=20), Approval.id, rising=True),
        decided=db.session.scalars(decided.order_by(Approval.id.desc()).limit(10)).all(),
        answering=answering,
        batches=db.session.execute(batches.group_by(Approval.batch)).all(),
    )


@blueprint.get("")
@viewers
def index() -> Response:
    return _inbox(Form())


@blueprint.get("/<int:approval_id>/<any(approve, reject):_verb>")
@viewers
def reload(approval_id: int, _verb: str) -> Response:
    access.require_team(actor(), get(Approval, approval_id, "request").team_id, Right.READ)
    return redirect_to(".index")


@blueprint.post("/<int:approval_id>/<any(approve, reject):verb>")
@developers
def decide(approval_id: int, verb: str) -> Response:
    approval, form = get(Approval, approval_id, "request"), Form()
    with form.attempt():
        if verb == "approve":
            _approve(approval)
        else:
            # A request that has been decided has no field beside which to ask for a reason.
            approval_decisions.require_open(actor(), approval, Verdict.REJECTED)
            _reject(approval, form.parse(approval_decisions.Rejection))
        return redirect_to("approvals.index", f"{approval.verdict.capitalize()}.")
    return _inbox(form, approval.id)


@api.get("/approvals")
@viewers
@api.input(ApprovalQuery, location="query", arg_name="asked")
@api.output(list_of(ApprovalRequest))
def list_approvals(asked: ApprovalQuery) -> dict[str, Any]:
    query = approvals.visible_to(actor()).where(Approval.verdict == asked.verdict)
    return paged(query, asked, Approval.id).json()


@api.post("/approvals/<int:approval_id>/approve")
@developers
@api.output(ApprovalRequest)
def approve(approval_id: int) -> Approval:
    approval = get(Approval, approval_id, "request")
    _approve(approval)
    return approval


@api.post("/approvals/<int:approval_id>/reject")
@developers
@api.input(approval_decisions.Rejection, arg_name="body")
@api.output(ApprovalRequest)
def reject(approval_id: int, body: approval_decisions.Rejection) -> Approval:
    approval = get(Approval, approval_id, "request")
    _reject(approval, body)
    return approval
