"""An import that has been made: its jobs, their coming week, and the steps to switch over."""

import uuid
from collections.abc import Iterator, Sequence
from functools import cache
from typing import Any, Literal

import sqlalchemy as sa
from flask import Blueprint, Response
from pydantic import Field
from sqlalchemy.orm import joinedload

from portal.accounts import access
from portal.accounts.models import Right, Team
from portal.clock import utcnow
from portal.db import batches, db, get
from portal.errors import Invalid, NotFound
from portal.fields import Input, Line
from portal.importers import imports, switching
from portal.importers.drafts import Finding
from portal.importers.starts import Weeks
from portal.scheduler.actions import bulk
from portal.scheduler.jobs import diffs, versions
from portal.scheduler.jobs.approvals import Approval, Verdict
from portal.scheduler.jobs.models import Job, JobState
from portal.scheduler.jobs.references import id_of
from portal.scheduler.views.job_schemas import Several
from portal.scheduler.workflow import preview
from portal.tasks.models import Task
from portal.tasks.views.tasks import accepted
from portal.timetable.words import plural
from portal.web.access import actor, developers, viewers
from portal.web.api import Output, api_blueprint, may_be_a_task
from portal.web.downloads import csv_download
from portal.web.forms import Form
from portal.web.pages import redirect_to
from portal.web.paging import Paging, paged

blueprint = Blueprint("imports", __name__, url_prefix="/import")
api = api_blueprint("imports")

TIMES_ON_THE_PAGE, TIMES_IN_THE_FILE = 6, 1440


class Imported(Output):
    findings: list[Finding]
    refusals: list[str]
    without_history: list[uuid.UUID]


class Reason(Input):
    reason: Line = Field("", max_length=500)


def _import(task_id: int, right: Right = Right.READ) -> Task:
    task = get(Task, task_id, "import")
    if task.kind != imports.TASK:
        raise NotFound("There is no such import.")
    access.require_team(actor(), task.args["team"], right)
    return task


def _jobs(task: Task) -> sa.Select[Job]:
    return (
        sa.select(Job).where(Job.id.in_(switching.job_ids(task))).options(joinedload(Job.current))
    )


def _weeks(times_a_day: int) -> Weeks:
    box = cache(lambda reference: db.session.get_one(Job, id_of(reference)).current_spec)
    return Weeks(utcnow(), times_a_day, box)


def _to_approve(job: Job) -> list[diffs.Difference]:
    return diffs.between(job.live and versions.readable(job, job.live), versions.readable(job))


def _page(task: Task, form: Form, **more: Any) -> Response:
    found = paged(_jobs(task), Form.from_query().parse(Paging), Job.name_key, Job.id, rising=True)
    waiting, unknown = switching.waiting(task), switching.without_history(task)
    pending = sa.select(Approval.job_id, Approval.batch).where(
        Approval.job_id.in_([job.id for job in found.rows]), Approval.version.is_not(None)
    )
    return form.page(
        "importers/show.html",
        task=task,
        team=db.session.get_one(Team, task.args["team"]),
        found=found,
        findings=[Finding(**each) for each in task.args["findings"]],
        week_of=_weeks(TIMES_ON_THE_PAGE).of,
        approval=db.session.scalar(waiting.order_by(Approval.admin_only.desc()).limit(1)),
        waiting=db.session.scalar(sa.select(sa.func.count()).select_from(waiting.subquery())),
        values=db.session.scalars(waiting.where(Approval.job_id.is_(None))).all(),
        approved_with=dict(db.session.execute(pending.filter_by(verdict=Verdict.PENDING)).all()),
        to_approve=_to_approve,
        resumable=len(switching.resumable(task)),
        unknown=unknown,
        may_mark=any(access.acts_for(actor(), job.team_id, Right.OPERATE) for job in unknown),
        **more,
    )


@blueprint.get("/<int:task_id>")
@viewers
def show(task_id: int) -> Response:
    return _page(_import(task_id), Form())


@blueprint.get("/<int:task_id>/starts.csv")
@viewers
def starts(task_id: int) -> Response:
    jobs, weeks = _jobs(_import(task_id)), _weeks(TIMES_IN_THE_FILE)

    def rows() -> Iterator[Sequence[object]]:
        for batch in batches(jobs.where(Job.state != JobState.DELETED), Job.name_key):
            for job in batch:
                week = weeks.of(job.current_spec)
                for day in week.days:
                    yield job.name, day.date, week.zone, day.starts, " ".join(day.times), week.note
                if not week.days:
                    yield job.name, "", "", 0, "", week.note or job.current_spec.when_words

    header = ("job", "date", "timezone", "starts", "times", "note")
    return csv_download(f"import-{task_id}-starts.csv", header, rows())


@blueprint.get("/<int:task_id>/<any(resume, approve, reject, mark):_verb>")
@viewers
def reload(task_id: int, _verb: str) -> Response:
    return redirect_to(".show", task_id=_import(task_id).id)


@blueprint.post("/<int:task_id>/<any(resume, approve, reject, mark):verb>")
@developers
def act(task_id: int, verb: bulk.Verb | Literal["mark"]) -> Response:
    task, form = _import(task_id, Right.EDIT), Form()
    with form.attempt():
        if verb == "mark":
            return _mark(task, form)
        done = switching.act(actor(), task, verb, form.parse(Reason).reason, utcnow())
        if isinstance(done, Task):
            return redirect_to("tasks.show", task_id=done.id)
        return redirect_to("imports.show", done, task_id=task.id)
    return _page(task, form)


def _mark(task: Task, form: Form) -> Response:
    ids = form.parse(Several).ids
    if not ids:
        raise Invalid("Choose at least one job to mark.")
    # The confirmation is for the jobs that it named. If more have been resumed since, it asks again.
    may_start = preview.followers(ids, only_active=True)
    if not {str(job.id) for job in may_start} <= set(form.values.getlist("may_start")):
        return _page(task, form, may_start=may_start)
    switching.mark_succeeded(actor(), ids, utcnow())
    return redirect_to("imports.show", f"Marked {plural(len(ids), 'job')}.", task_id=task.id)


@api.get("/import/<int:task_id>")
@viewers
@api.output(Imported)
def read_import(task_id: int) -> Imported:
    task = _import(task_id)
    unknown = [job.id for job in switching.without_history(task)]
    return Imported(findings=task.args["findings"], refusals=task.refusals, without_history=unknown)


@api.post("/import/<int:task_id>/resume", defaults={"verb": "resume"})
@api.post("/import/<int:task_id>/approve", defaults={"verb": "approve"})
@api.post("/import/<int:task_id>/reject", defaults={"verb": "reject"})
@developers
@api.input(Reason, arg_name="body")
@api.output(Reason)
@may_be_a_task
def act_on_import(task_id: int, verb: bulk.Verb, body: Reason) -> Reason | Response:
    done = switching.act(actor(), _import(task_id, Right.EDIT), verb, body.reason, utcnow())
    return accepted(done) if isinstance(done, Task) else body
