"""Import: the form, its preview, and what follows; as pages and in the API."""

import uuid
from typing import Any, Literal

import sqlalchemy as sa
from flask import Blueprint, Response, request
from pydantic import Field
from sqlalchemy.orm import aliased, joinedload

from portal.accounts import access
from portal.clock import utcnow
from portal.db import db, get, transaction
from portal.errors import Conflict, Invalid, NotFound
from portal.fields import Input, Line, decode, parse
from portal.importers import applying, plans
from portal.importers.drafts import Finding
from portal.importers.plans import ImportOptions
from portal.importers.reading import MAX_SIZE
from portal.scheduler.actions import approval_decisions, bulk, operator_actions
from portal.scheduler.jobs.approvals import Approval, Verdict
from portal.scheduler.jobs.models import Dependency, Job, JobState
from portal.scheduler.views.jobs_api import Several
from portal.tasks.models import Task, TaskState
from portal.tasks.views.tasks import accepted
from portal.web.access import actor, developers
from portal.web.api import Output, api_blueprint, may_be_a_task
from portal.web.forms import Form
from portal.web.idempotency import once_per_key, takes_a_key
from portal.web.pages import redirect_to
from portal.web.paging import Paging, paged
from portal.web.security import accepts

blueprint = Blueprint("imports", __name__, url_prefix="/import")
api = api_blueprint("import")


class ImportRequest(ImportOptions):
    dry_run: bool = False


class Previewed(Output):
    jobs: list[dict[str, Any]]
    findings: list[Finding]
    placeholders: list[str]


class Imported(Output):
    findings: list[Finding]
    refusals: list[str]
    without_history: list[uuid.UUID]


class Reason(Input):
    reason: Line = Field("", max_length=500)


def _order(form: Form) -> ImportOptions:
    if file := request.files.get("file"):
        form.values["text"], form.values["source"] = decode(file.read()), file.filename
    machines = {
        name.removeprefix("machine:"): pool
        for name, pool in request.form.items()
        if name.startswith("machine:") and pool
    }
    return form.parse(ImportOptions, machines=machines)


@blueprint.route("", methods=["GET", "POST"])
@developers
@accepts(3 * MAX_SIZE)
def start() -> Response:
    form, plan, team = Form(), None, None
    if form.posted:
        with form.attempt():
            order = _order(form)
            team = access.chosen_team(actor(), order.team)
            if form.text("go") and not request.files.get("file"):
                with form.attempt():
                    args = applying.prepare(actor(), order)
                    return redirect_to(
                        "tasks.show", task_id=applying.start(actor(), args, utcnow()).id
                    )
            plan = plans.make(order, team)
    done = sa.select(Task).filter_by(kind=applying.TASK, state=TaskState.DONE)
    mine = done if actor().is_admin else done.filter_by(owner_id=actor().id)
    return form.page(
        "importers/start.html",
        teams=access.teams_of(actor()),
        team=team,
        plan=plan,
        earlier=db.session.scalars(mine.order_by(Task.id.desc()).limit(20)).all(),
    )


def _import(task_id: int) -> Task:
    task = get(Task, task_id, "import")
    if task.kind != applying.TASK:
        raise NotFound("There is no such import.")
    access.require_team(actor(), task.args["team"])
    return task


def _waiting(task: Task) -> sa.Select[Approval]:
    return sa.select(Approval).filter_by(batch=task.id, verdict=Verdict.PENDING)


def _resumable(task: Task) -> sa.Select[uuid.UUID]:
    """Dependants come first, since a job that is still paused would miss its upstream job's end."""
    found = sa.select(Job.id).filter_by(batch=task.id, state=JobState.PAUSED, unmapped=None)
    # A box would stay open for a member that cannot run.
    member = aliased(Job)
    stuck = (
        (member.box_id == Job.id)
        & member.unmapped.is_not(None)
        & (member.state != JobState.DELETED)
    )
    found = found.where(~sa.exists().where(stuck))
    follows = sa.exists().where(Dependency.job_id == Job.id, Dependency.follows)
    return found.order_by(Job.box_id.is_(None), ~follows)


def _act(task: Task, verb: bulk.Verb, given: Reason) -> Task | str:
    which = (
        _resumable(task)
        if verb == "resume"
        else _waiting(task).with_only_columns(Approval.job_id).order_by(Approval.id)
    )
    ids = [each for each in db.session.scalars(which) if each]
    if not ids:
        raise Conflict(f"This import has no job to {verb} just now.")
    if verb == "reject":
        parse(approval_decisions.Rejection, {"reason": given.reason})
    return bulk.start(actor(), ids, verb, {"batch": task.id, "reason": given.reason}, utcnow())


def _page(task: Task, form: Form) -> Response:
    def count(query: sa.Select[Any]) -> int:
        return db.session.execute(
            sa.select(sa.func.count()).select_from(query.subquery())
        ).scalar_one()

    jobs = sa.select(Job).filter_by(batch=task.id).options(joinedload(Job.current))
    return form.page(
        "importers/show.html",
        task=task,
        found=paged(jobs, Form.from_query().parse(Paging), Job.name_key, Job.id, rising=True),
        approval=db.session.scalar(_waiting(task).order_by(Approval.admin_only.desc()).limit(1)),
        waiting=count(_waiting(task)),
        resumable=count(_resumable(task)),
        unknown=applying.without_history(task.id),
    )


@blueprint.get("/<int:task_id>")
@developers
def show(task_id: int) -> Response:
    return _page(_import(task_id), Form())


@blueprint.post("/<int:task_id>/<any(resume, approve, reject, mark):verb>")
@developers
def act(task_id: int, verb: bulk.Verb | Literal["mark"]) -> Response:
    task, form = _import(task_id), Form()
    with form.attempt():
        if verb == "mark":
            if not (ids := form.parse(Several).ids):
                raise Invalid("Choose at least one job to mark.")
            with transaction():
                for job_id in ids:
                    operator_actions.mark(
                        actor(),
                        get(Job, job_id, "job"),
                        operator_actions.Mark(state="succeeded"),
                        utcnow(),
                    )
            return redirect_to("imports.show", "Marked.", task_id=task.id)
        done = _act(task, verb, form.parse(Reason))
        if isinstance(done, Task):
            return redirect_to("tasks.show", task_id=done.id)
        return redirect_to("imports.show", done, task_id=task.id)
    return _page(task, form)


@api.post("/import")
@developers
@accepts(2 * MAX_SIZE)
@takes_a_key
@api.input(ImportRequest, arg_name="body")
@api.output(Previewed)
@may_be_a_task
def import_file(body: ImportRequest) -> Previewed | Response:
    if not body.dry_run:
        args = applying.prepare(actor(), body)
        return once_per_key(lambda: accepted(applying.start(actor(), args, utcnow())))
    plan = plans.make(body, access.chosen_team(actor(), body.team))
    return Previewed(
        jobs=[step.draft.body for step in plan.steps],
        findings=plan.reading.findings,
        placeholders=plan.placeholders,
    )


@api.get("/import/<int:task_id>")
@developers
@api.output(Imported)
def read_import(task_id: int) -> Imported:
    task = _import(task_id)
    unknown = [job.id for job in applying.without_history(task.id)]
    return Imported(findings=task.args["findings"], refusals=task.refusals, without_history=unknown)


@api.post("/import/<int:task_id>/resume", defaults={"verb": "resume"})
@api.post("/import/<int:task_id>/approve", defaults={"verb": "approve"})
@api.post("/import/<int:task_id>/reject", defaults={"verb": "reject"})
@developers
@api.input(Reason, arg_name="body")
@api.output(Reason)
@may_be_a_task
def act_on_import(task_id: int, verb: bulk.Verb, body: Reason) -> Reason | Response:
    done = _act(_import(task_id), verb, body)
    return accepted(done) if isinstance(done, Task) else body
