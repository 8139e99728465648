"""Jobs as code: the calls behind `rota plan` and `rota apply`, and the pages of applies."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal

import sqlalchemy as sa
from flask import Blueprint, Response, request
from pydantic import Field
from sqlalchemy.orm import joinedload

from portal.accounts import access
from portal.accounts.models import Right
from portal.clock import utcnow
from portal.db import db, get, settings
from portal.errors import Conflict
from portal.importers import applies, apply_approvals
from portal.importers.applies import Definitions
from portal.importers.models import Apply, OriginRow
from portal.importers.planner import merging
from portal.importers.planner.state import Kind
from portal.importers.reading import MAX_SIZE
from portal.importers.summary import Difference, ShownStep, Summary
from portal.scheduler.actions.approval_decisions import Rejection, require_open
from portal.scheduler.jobs import diffs
from portal.scheduler.jobs.approvals import Verdict
from portal.scheduler.jobs.body import in_full
from portal.scheduler.jobs.models import Job
from portal.web.access import actor, developers, viewers
from portal.web.api import api_blueprint
from portal.web.forms import Form
from portal.web.idempotency import once_per_key, takes_a_key
from portal.web.pages import page, redirect_to
from portal.web.paging import Paging, paged
from portal.web.security import accepts

blueprint = Blueprint("applies", __name__, url_prefix="/applies")
api = api_blueprint("definitions")

STEPS_A_PAGE = 100


class Applied(Summary):
    state: Literal["applied", "pending", "unchanged"] = Field(
        description="If it is pending, nothing takes effect until it is approved."
    )
    url: str | None = Field(description="Its page, unless there was nothing to do.")
    approval_id: int | None


@api.post("/plan")
@viewers
@accepts(2 * MAX_SIZE)
@api.input(Definitions, arg_name="body")
@api.output(Summary)
def plan_definitions(body: Definitions) -> Summary:
    return applies.plan(actor(), body, utcnow())


@api.post("/apply")
@developers
@accepts(2 * MAX_SIZE)
@takes_a_key
@api.input(Definitions, arg_name="body")
@api.output(Applied)
def apply_definitions(body: Definitions) -> Response:
    def answer(commit: Callable[[], tuple[Summary, Apply | None]]) -> Response:
        return once_per_key(lambda: _applied(*commit()))

    return applies.apply(actor(), body, utcnow(), answer)


def _applied(shown: Summary, record: Apply | None) -> Response:
    approval = record and record.approval
    applied = Applied.model_construct(
        **dict(shown),
        state="pending" if approval else "applied" if record else "unchanged",
        url=record and f"{settings().address()}/applies/{record.id}",
        approval_id=approval and approval.id,
    )
    return Response(applied.model_dump_json(), mimetype="application/json")


@blueprint.get("")
@viewers
def index() -> Response:
    teams = access.teams_of(actor(), Right.READ)
    query = sa.select(Apply).where(Apply.team_id.in_([team.id for team in teams]))
    query = query.options(*map(joinedload, (Apply.team, Apply.author, Apply.approval)))
    found = paged(query, Form.from_query().parse(Paging), Apply.id)
    return page("importers/applies.html", found=found, teams=teams)


def _own_apply(apply_id: int) -> Apply:
    record = get(Apply, apply_id, "apply")
    access.require_team(actor(), record.team_id, Right.READ)
    return record


def _page(record: Apply, form: Form) -> Response:
    steps, start = record.summary["steps"], max(request.args.get("start", 0, int), 0)
    return form.page(
        "importers/apply.html",
        apply=record,
        steps=[ShownStep(**step) for step in steps[start : start + STEPS_A_PAGE]],
        start=start,
        total=len(steps),
    )


@blueprint.get("/<int:apply_id>")
@viewers
def show(apply_id: int) -> Response:
    return _page(_own_apply(apply_id), Form())


@blueprint.get("/<int:apply_id>/<any(approve, reject):_verb>")
@viewers
def reload(apply_id: int, _verb: str) -> Response:
    return redirect_to(".show", apply_id=_own_apply(apply_id).id)


@blueprint.post("/<int:apply_id>/<any(approve, reject):verb>")
@developers
def decide(apply_id: int, verb: str) -> Response:
    record, form = _own_apply(apply_id), Form()
    with form.attempt():
        if record.approval is None:
            raise Conflict("This apply needed no approval.")
        if verb == "approve":
            apply_approvals.approve(actor(), record.approval, utcnow())
        else:
            require_open(actor(), record.approval, Verdict.REJECTED)  # before asking for a reason
            apply_approvals.reject(actor(), record.approval, form.parse(Rejection), utcnow())
        notice = "Approved and applied." if verb == "approve" else "Rejected. Nothing was changed."
        return redirect_to("applies.show", notice, apply_id=record.id)
    return _page(record, form)


@blueprint.app_template_global()
def as_diff(differences: list[Difference]) -> list[diffs.Difference]:
    return [diffs.of_values(each.field, each.old, each.new) for each in differences]


@dataclass
class ShownOrigin:
    row: OriginRow
    edited: list[str]  # the fields that are not as its file has them


@blueprint.app_template_global()
def origin_of(job: Job) -> ShownOrigin | None:
    row = db.session.get(OriginRow, (job.team_id, Kind.JOB, job.id.hex))
    if row is None or row.stand_in:
        return None
    if row.definition == job.current.body or row.is_a_guess:
        return ShownOrigin(row, [])
    earlier = in_full(row.definition)
    return ShownOrigin(row, merging.edited_fields(earlier, in_full(job.current.body), earlier))
