"""The simple pages of someone with whom jobs are shared. They show nothing of what a job does."""

import uuid
from typing import Any

import sqlalchemy as sa
from flask import Blueprint, Response
from sqlalchemy.orm import joinedload

from portal.clock import utcnow
from portal.db import db
from portal.errors import Forbidden
from portal.scheduler.actions import outside_runs
from portal.scheduler.jobs import shares
from portal.scheduler.jobs.models import Job
from portal.scheduler.jobs.parameters import Parameter
from portal.scheduler.runs import members
from portal.scheduler.runs.models import Attempt, Run, is_parent_run
from portal.scheduler.runs.parameter_values import declared_for
from portal.scheduler.views import parameter_fields
from portal.web.access import actor, offered_if, share_holders
from portal.web.api import Output, api_blueprint, list_of
from portal.web.forms import Form
from portal.web.pages import page, redirect_to
from portal.web.paging import Paging, paged

blueprint = Blueprint("shared_jobs", __name__, url_prefix="/shared")
api = api_blueprint("sharing")

SHOWN_MEMBERS = 20


class SharedJob(Output):
    id: uuid.UUID
    name: str
    team: str
    description: str
    parameters: list[Parameter]
    unavailable: str | None


def _shown(job: Job) -> SharedJob:
    return SharedJob(
        id=job.id,
        name=job.name,
        team=job.team.name,
        description=job.spec.description,
        parameters=list(declared_for(job).values()),
        unavailable=outside_runs.why_unavailable(job),
    )


def _jobs() -> sa.Select[Job]:
    return shares.jobs_of(actor()).options(joinedload(Job.team), joinedload(Job.live))


def _has_any() -> bool:
    return db.session.scalar(shares.shared_with(actor()).limit(1)) is not None


@blueprint.get("")
@share_holders
@offered_if(_has_any)
def index() -> Response:
    runs = outside_runs.runs_of(actor()).options(joinedload(Run.job))
    return page(
        "shared/index.html",
        jobs=[_shown(job) for job in db.session.scalars(_jobs().order_by(Job.name_key, Job.id))],
        found=paged(runs, Form.from_query().parse(Paging, limit=20), Run.id),
    )


@blueprint.route("/jobs/<uuid:job_id>", methods=["GET", "POST"])
@share_holders
def run(job_id: uuid.UUID) -> Response:
    job = outside_runs.shared_job(actor(), job_id)
    declared = declared_for(job)
    form = Form(parameter_fields.to_text(declared))
    if form.posted:
        with form.attempt():
            values = parameter_fields.from_text(form, declared)
            made = outside_runs.run_shared(actor(), job, values, utcnow())
            return redirect_to(".show_run", run_id=made.id)
    return form.page("shared/job.html", job=_shown(job), declared=declared)


@blueprint.get("/runs/<int:run_id>")
@share_holders
def show_run(run_id: int) -> Response:
    if (found := outside_runs.find_run(actor(), run_id)) is None:
        raise Forbidden("You can see only your own runs, of jobs that are shared with you.")
    parts = _parts(found)
    return page(
        "shared/run.html",
        run=found,
        declared=declared_for(found.job),
        parts=parts[:SHOWN_MEMBERS],
        has_more=len(parts) > SHOWN_MEMBERS,
    )


def _parts(run: Run) -> list[tuple[Run, Attempt]]:
    """Returns the run's last attempt or, for a box or a fan-out, those of its first members."""
    within = sa.select(Run.id).where(Run.id == run.id)
    if is_parent_run(run):
        tree = within.cte(recursive=True)
        inner = sa.select(Run.id).join(tree, Run.box_run_id == tree.c.id).where(members.IS_LATEST)
        within = sa.select(tree.union(inner).c.id)
    last = (Attempt.run_id == Run.id) & (Attempt.number == Run.attempts)
    query = sa.select(Run, Attempt).join(Attempt, last).where(Run.id.in_(within))
    query = query.order_by(Attempt.id).limit(SHOWN_MEMBERS + 1)
    return [(each, attempt) for each, attempt in db.session.execute(query)]


@api.get("/shared-jobs")
@share_holders
@api.input(Paging, location="query", arg_name="paging")
@api.output(list_of(SharedJob))
def list_shared_jobs(paging: Paging) -> dict[str, Any]:
    """Lists the jobs that other teams let the caller run."""
    return paged(_jobs(), paging, Job.created_at, Job.id).json(_shown)
