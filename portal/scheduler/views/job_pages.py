"""A job's page, and pausing and deleting."""

import uuid
from collections.abc import Sequence

import sqlalchemy as sa
from flask import Blueprint, Response, request

from portal.accounts import access
from portal.accounts.models import Right
from portal.clock import utcnow
from portal.db import db, get
from portal.errors import Invalid
from portal.fields import Address
from portal.scheduler.actions import backfills, bulk, lifecycle
from portal.scheduler.jobs import (
    approvals,
    diffs,
    owners,
    references,
    resources,
    versions,
)
from portal.scheduler.jobs.job_access import own_job
from portal.scheduler.jobs.models import Job
from portal.scheduler.runs import diagnostics, history
from portal.scheduler.runs.admission.wait_reasons import WaitReasons
from portal.scheduler.runs.models import Run
from portal.scheduler.views import job_list
from portal.scheduler.views.job_schemas import JobQuery, Several, annotated_next_runs, matching
from portal.scheduler.workflow import preview
from portal.tasks.models import Task
from portal.web.access import actor, developers, operators, viewers
from portal.web.forms import Form
from portal.web.pages import page, redirect_to
from portal.web.paging import Paging, paged

blueprint = Blueprint("jobs", __name__, url_prefix="/jobs")


@blueprint.get("")
@viewers
def index() -> Response:
    return job_list.list_page(Form.from_query())


@blueprint.post("/<any(pause, resume):verb>")
@operators
def several(verb: bulk.Verb) -> Response:
    form, filters = Form(), Form.from_query()
    with form.attempt():
        given = form.parse(lifecycle.Pause).model_dump(mode="json")
        done = bulk.start(actor(), _chosen(form, filters), verb, given, utcnow())
        if isinstance(done, Task):
            return redirect_to("tasks.show", task_id=done.id)
        return redirect_to("jobs.index", done)
    return job_list.list_page(filters, form)


def _chosen(form: Form, filters: Form) -> Sequence[uuid.UUID]:
    if form.text("all"):
        teams = [team.id for team in access.teams_of(actor(), Right.OPERATE)]
        mine = matching(filters.parse(JobQuery)).where(Job.team_id.in_(teams))
        return db.session.scalars(mine.with_only_columns(Job.id)).all()
    if not form.text("ids"):
        raise Invalid("Tick the jobs first.")
    return form.parse(Several).ids


@blueprint.get("/<uuid:job_id>")
@viewers
def show(job_id: uuid.UUID) -> Response:
    job, now = get(Job, job_id, "job"), utcnow()
    coming = annotated_next_runs(job, now, min(max(request.args.get("next", 3, int), 1), 500))
    if not access.acts_for(actor(), job.team_id, Right.READ):
        return page("jobs/summary.html", job=job, coming=coming)
    runs = sa.select(Run).filter_by(job_id=job.id, item=None)
    runs = runs.where(history.is_not_just_planned(now))
    found = paged(runs, Form.from_query().parse(Paging, limit=20), Run.due_at, Run.id)
    started = [run for run in found.rows if run.started_at]
    latest = max(started, key=lambda run: run.started_at or now, default=None)
    return page(
        "jobs/show.html",
        job=job,
        coming=coming,
        found=found,
        reason=WaitReasons(now),
        latest=latest if latest and latest.attempts else None,  # a fan-out has no output of its own
        members=references.members_of(job.id) if job.is_box else [],
        followers=preview.outside_followers(job),
        approval=approvals.latest_for(job),
        delete_asked=approvals.waiting_delete(job),
        warnings=[*references.warnings(job), *resources.shortages(job)],
        backfills=backfills.under_way(job),
        owner_has_left=not owners.can_own(job.owner, job.team_id),
        settings=diffs.between(None, versions.readable(job)),
    )


@blueprint.get("/<uuid:job_id>/why")
@viewers
def why(job_id: uuid.UUID) -> Response:
    job, form, answer = own_job(actor(), job_id, Right.READ), Form.from_query(), None
    with form.attempt():
        if at := form.moment("at"):
            answer = diagnostics.explain_time(job, at, utcnow())
    return form.page("jobs/why.html", job=job, answer=answer)


@blueprint.route("/<uuid:job_id>/pause", methods=["GET", "POST"])
@operators
def pause(job_id: uuid.UUID) -> Response:
    job, form = own_job(actor(), job_id, Right.OPERATE), Form()
    if form.posted:
        with form.attempt():
            given = form.parse(lifecycle.Pause, until=form.moment("until"))
            lifecycle.pause(actor(), job, given, utcnow())
            return redirect_to("jobs.show", job_id=job.id)
    return form.page("jobs/pause.html", job=job)


@blueprint.post("/<uuid:job_id>/resume")
@operators
def resume(job_id: uuid.UUID) -> Response:
    if lifecycle.resume(actor(), own_job(actor(), job_id, Right.OPERATE), utcnow()):
        return redirect_to(
            "jobs.show", "Resumed. What fell due meanwhile does not run.", job_id=job_id
        )
    return redirect_to("jobs.show", "Nothing was changed: the job was not paused.", job_id=job_id)


@blueprint.route("/<uuid:job_id>/delete", methods=["GET", "POST"])
@developers
def delete(job_id: uuid.UUID) -> Response:
    job = own_job(actor(), job_id)
    if request.method != "POST":
        return page("jobs/delete.html", job=job, dependants=references.dependants(job))
    lifecycle.delete(actor(), job, utcnow())
    return redirect_to("jobs.show", job_id=job.id)


@blueprint.post("/<uuid:job_id>/undelete")
@developers
def undelete(job_id: uuid.UUID) -> Response:
    job, form = own_job(actor(), job_id), Form()
    with form.attempt():
        if not lifecycle.undelete(actor(), job, form.parse(lifecycle.Undelete), utcnow()):
            return redirect_to(
                "jobs.show", "Nothing was changed: the job was not deleted.", job_id=job.id
            )
        return redirect_to(
            "jobs.show", "Undeleted. What fell due meanwhile does not run.", job_id=job.id
        )
    return form.page("jobs/undelete.html", job=job)


@blueprint.route("/<uuid:job_id>/owner", methods=["GET", "POST"])
@developers
def owner(job_id: uuid.UUID) -> Response:
    job = own_job(actor(), job_id)
    form = Form({"email": job.owner.email})
    if form.posted:
        with form.attempt():
            changed = owners.change(actor(), job, form.parse(Address), utcnow())
            outcome = (
                "now owns this job."
                if changed
                else "owns this job already, so nothing was changed."
            )
            return redirect_to("jobs.show", f"{job.owner.name} {outcome}", job_id=job.id)
    people = {user.email: f"{user.name} ({user.email})" for user in owners.candidates(job.team)}
    return form.page("jobs/owner.html", job=job, people=people)
