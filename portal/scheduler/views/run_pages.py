"""The company's runs, and one run's page."""

from collections.abc import Sequence

import sqlalchemy as sa
from flask import Blueprint, Response, request
from markupsafe import Markup
from pydantic import BaseModel
from sqlalchemy.orm import joinedload

from portal.clock import utcnow
from portal.db import db
from portal.scheduler.actions import manual_runs
from portal.scheduler.jobs.models import Job
from portal.scheduler.runs import diagnostics, history
from portal.scheduler.runs.admission.wait_reasons import WaitReasons
from portal.scheduler.runs.attempts import output, output_search
from portal.scheduler.runs.history import own_run
from portal.scheduler.runs.job_status import JobStatus
from portal.scheduler.runs.models import Attempt, Run, RunState, is_parent_run
from portal.scheduler.views import ansi_colours, diagrams, what_follows
from portal.search.words import SearchText
from portal.web.access import actor, operators, viewers
from portal.web.downloads import download
from portal.web.forms import Form
from portal.web.pages import page, redirect_to
from portal.web.paging import Paging
from portal.web.searching import searched

blueprint = Blueprint("runs", __name__, url_prefix="/runs")

SHOWN_RUNS = 50
SHOWN_SOURCES = 10
SHOWN_OUTPUT = 100_000
# A run in one of the other states has made no attempt, and so has no output.
_SEARCHED_STATES = {
    state.value: state.replace("_", " ").capitalize()
    for state in RunState
    if state not in (RunState.SCHEDULED, RunState.SKIPPED, RunState.MISSED)
}


class _Filters(BaseModel):
    """A mistake in these is shown beside its field."""

    q: SearchText
    state: RunState | None = None


class _OutputSearch(_Filters, Paging):
    pass


@blueprint.app_template_global()
def output_of(attempt: Attempt, size: int = SHOWN_OUTPUT) -> tuple[Markup, bool]:
    if attempt.output_removed:
        return Markup("This output was older than Rota keeps, and has been removed."), False
    data, more = output.ending(attempt.id, size)
    return ansi_colours.to_html(data), more


@blueprint.get("")
@viewers
def index() -> Response:
    form = Form.from_query()
    if form.text("q").strip():
        return _search_page(form)
    failing = sa.select(JobStatus.failed_run_id).where(JobStatus.failed_run_id.is_not(None))
    groups = {
        "Failed": (Run.id.in_(failing), Run.finished_at.desc()),
        "Running": (Run.state == RunState.RUNNING, Run.due_at),
        "Waiting": (Run.state == RunState.WAITING, Run.due_at),
    }
    query = sa.select(Run).options(joinedload(Run.job).joinedload(Job.team)).limit(SHOWN_RUNS)
    count = sa.select(sa.func.count()).select_from(Run)
    found = {
        title: (
            db.session.scalar(count.where(which)),
            db.session.scalars(query.where(which).order_by(order, Run.id)).all(),
        )
        for title, (which, order) in groups.items()
    }
    return form.page("runs/index.html", groups=found, reason=WaitReasons(utcnow()))


def _search_page(form: Form) -> Response:
    found = None
    with form.attempt():
        form.parse(_Filters)
    if not form.errors:
        asked = form.parse(_OutputSearch)
        rows = sa.select(Run).options(joinedload(Run.job).joinedload(Job.team))
        found = searched(output_search.for_words(actor(), asked.q, asked.state), asked, rows)
    return form.page(
        "runs/search.html",
        found=found,
        states=_SEARCHED_STATES,
        searched_kb=output_search.SEARCHED // 1000,
    )


@blueprint.get("/<int:run_id>")
@viewers
def show(run_id: int) -> Response:
    run = own_run(actor(), run_id)
    reruns = sa.select(Run).filter_by(job_id=run.job_id, due_at=run.due_at, replay_of=run.id)
    return page(
        "runs/show.html",
        run=run,
        job=run.job,
        attempt=history.attempt_of(run, request.args.get("attempt", type=int)),
        reason=WaitReasons(utcnow())(run),
        timeline=diagrams.timeline(run, utcnow()) if is_parent_run(run) else None,
        most_bars=diagrams.MAX_BARS,
        next=what_follows.of_run(run, utcnow()),
        sources=_sources(run),
        since=diagnostics.since_success(run),
        reruns=db.session.scalars(reruns.order_by(Run.id)).all(),
    )


def _sources(run: Run) -> Sequence[Run]:
    """Returns the first few of the runs whose results met its condition."""
    ids = [run_id for run_id, _ in (run.sources or {}).values() if run_id][:SHOWN_SOURCES]
    query = sa.select(Run).where(Run.id.in_(ids)).options(joinedload(Run.job).joinedload(Job.team))
    return db.session.scalars(query.order_by(Run.id)).all() if ids else []


@blueprint.get("/<int:run_id>/output")
@viewers
def download_output(run_id: int) -> Response:
    attempt = history.attempt_of(own_run(actor(), run_id), request.args.get("attempt", type=int))
    data = output.whole(attempt.id) if attempt else b""
    return download(f"run-{run_id}-attempt-{attempt.number if attempt else 0}.log", data)


@blueprint.post("/<int:run_id>/cancel")
@operators
def cancel(run_id: int) -> Response:
    manual_runs.cancel(actor(), own_run(actor(), run_id), utcnow())
    return redirect_to("runs.show", run_id=run_id)
