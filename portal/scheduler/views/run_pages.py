"""The pages of runs: the list, and one run with its log."""

from collections.abc import Sequence
from typing import Any

import sqlalchemy as sa
from flask import Blueprint, Response, request
from markupsafe import Markup
from sqlalchemy.orm import joinedload

from portal.clock import utcnow
from portal.db import db
from portal.scheduler.actions import manual_runs
from portal.scheduler.actions.available import RunActions
from portal.scheduler.jobs.models import Job
from portal.scheduler.runs import diagnostics, history
from portal.scheduler.runs.admission.wait_reasons import WaitReasons
from portal.scheduler.runs.attempts import output
from portal.scheduler.runs.history import own_run
from portal.scheduler.runs.models import Attempt, Run, is_parent_run
from portal.scheduler.views import ansi_colours, box_timeline, logs, run_lists, what_follows
from portal.web.access import actor, operators, viewers
from portal.web.downloads import download
from portal.web.forms import Form
from portal.web.pages import polled_part, redirect_to
from portal.web.searching import with_marks

blueprint = Blueprint("runs", __name__, url_prefix="/runs")
blueprint.add_app_template_filter(with_marks)

SHOWN_SOURCES = 10
SHOWN_OUTPUT = 100_000


@blueprint.app_template_global()
def output_of(attempt: Attempt, size: int = SHOWN_OUTPUT) -> tuple[Markup, bool]:
    if attempt.output_removed:
        return Markup("This output was older than Rota keeps, and has been removed."), False
    data, more = output.ending(attempt.id, size)
    return ansi_colours.to_html(data), more


@blueprint.get("")
@viewers
def index() -> Response:
    return run_lists.list_page()


@blueprint.get("/<int:run_id>")
@viewers
def show(run_id: int) -> Response:
    run, form, part = own_run(actor(), run_id), Form.from_query(), polled_part()
    attempt = history.attempt_of(run, request.args.get("attempt", type=int))
    context: dict[str, Any] = {"run": run, "job": run.job, "attempt": attempt}
    if part in (None, "live_run"):
        context |= _facts(run)
    if part in (None, "live_log") and attempt:
        context |= _log(run, attempt, form)
    return form.page("runs/show.html", **context)


def _facts(run: Run) -> dict[str, Any]:
    now = utcnow()
    reruns = sa.select(Run).filter_by(job_id=run.job_id, due_at=run.due_at, replay_of=run.id)
    return {
        "reason": WaitReasons(now)(run),
        "timeline": box_timeline.bars(run, now) if is_parent_run(run) else None,
        "most_bars": box_timeline.MAX_BARS,
        "next": what_follows.of_run(run, now),
        "can": RunActions(actor(), [run]),
        "sources": _sources(run),
        "since": diagnostics.since_success(run),
        "reruns": db.session.scalars(reruns.order_by(Run.id)).all(),
    }


def _log(run: Run, attempt: Attempt, form: Form) -> dict[str, Any]:
    asked = logs.LogQuery()
    with form.attempt():
        asked = form.parse(logs.LogQuery)
    if asked.find and not form.text("attempt"):  # the search of all runs covers every attempt
        newest_first = reversed(run.attempt_rows)
        found = (each for each in newest_first if logs.has_text(output.whole(each.id), asked.find))
        attempt = next(found, attempt)
    log = logs.read(output.whole(attempt.id), asked, is_growing=not attempt.finished_at)
    return {"asked": asked, "logged": attempt, "log": log}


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
    manual_runs.cancel(actor(), run := own_run(actor(), run_id), utcnow())
    outcome = "has been told to stop" if run.is_open else "is cancelled"
    return redirect_to("runs.show", f"Run {run_id} {outcome}.", run_id=run_id)
