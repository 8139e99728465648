"""A workflow's page, with its graph, its grid and the job that is chosen."""

import uuid
from datetime import date, datetime
from typing import Any

import sqlalchemy as sa
from flask import Blueprint, Response
from pydantic import BaseModel
from sqlalchemy.orm import joinedload

from portal.accounts.models import Right
from portal.alerts.views.deadlines import deadline_status
from portal.clock import utcnow
from portal.db import db, get
from portal.scheduler.actions import operator_actions
from portal.scheduler.actions.available import RunActions, fixes
from portal.scheduler.diagrams import critical_path, layout, loading
from portal.scheduler.diagrams.graph import Id
from portal.scheduler.diagrams.loading import Workflow
from portal.scheduler.jobs import versions
from portal.scheduler.jobs.models import Dependency, DependencyKind, Job, boxes_around
from portal.scheduler.runs.admission.wait_reasons import WaitReasons
from portal.scheduler.runs.business_dates import BusinessDate
from portal.scheduler.runs.models import FAILURES, Run
from portal.scheduler.runs.pending_dates import PendingDate
from portal.scheduler.views import what_follows
from portal.scheduler.workflow import explanations, preview
from portal.web.access import actor, may, viewers
from portal.web.forms import Form
from portal.web.pages import polled_part

blueprint = Blueprint("workflows", __name__)


class _View(BaseModel):
    chosen: uuid.UUID | None = None
    date: BusinessDate | None = None  # that the graph shows, in place of each job's latest run
    until: BusinessDate | None = None  # the grid's last date


@blueprint.get("/jobs/<uuid:job_id>/dependencies")
@viewers
def show(job_id: uuid.UUID) -> Response:
    job, form, now, part = get(Job, job_id, "job"), Form.from_query(), utcnow(), polled_part()
    view = form.parse(_View)
    context: dict[str, Any] = {"job": job, "view": view}
    if part in (None, "live_chosen"):
        context |= _chosen(get(Job, view.chosen, "job") if view.chosen else job, view.date, now)
    if part != "live_chosen":
        context["workflow"] = workflow = loading.around(job)
        if part in (None, "live_graph"):
            context |= _graph(job, workflow, view.date, now)
        if part in (None, "live_grid"):
            context |= _grid(workflow, view.until or date.max)
    return form.page("workflows/show.html", **context)


def _grid(workflow: Workflow, until: date) -> dict[str, Any]:
    dates = loading.dates_until(workflow.nodes, until, loading.DATES + 1)
    grid = {day: loading.runs_for(workflow.nodes, day) for day in reversed(dates[: loading.DATES])}
    cells = (cell for runs in grid.values() for cell in runs.items())
    return {
        "grid": grid,
        "has_failures": {job_id for job_id, run in cells if run.state in FAILURES},
        "earlier": dates[-1] if len(dates) > loading.DATES else None,
    }


def _graph(job: Job, workflow: Workflow, day: date | None, now: datetime) -> dict[str, Any]:
    latest, seconds = loading.latest_runs(workflow.nodes, now)
    labels = {
        key: node.name if node.team_id == job.team_id else f"{node.team}/{node.name}"
        for key, node in workflow.nodes.items()
    }
    runs = loading.runs_for(workflow.nodes, day) if day else latest
    deadline_of, predicted = _deadline_ahead(job, day)
    return {
        "labels": labels,
        "layout": layout.lay_out(workflow.graph, {key: len(it) for key, it in labels.items()}),
        "runs": runs,
        "failed": [key for key in labels if key in runs and runs[key].state in FAILURES],
        "critical": critical_path.find(workflow.graph, predicted, seconds),
        "deadline_of": deadline_of,
    }


def _deadline_ahead(job: Job, day: date | None) -> tuple[Job | None, list[Id]]:
    """Returns the job, or the nearest box around it, that has a deadline, and what has still to run."""
    for each in (job, *boxes_around(job)) if may(Right.READ, job.team_id) else ():
        report = deadline_status(each)[1] if each.live and each.spec.deadline else None
        if report and report.steps and day in (None, report.business_date):
            return each, [step.job_id for step in report.steps]
    return None, []


def _chosen(job: Job, day: date | None, now: datetime) -> dict[str, Any]:
    runs = loading.runs_for([job.id], day) if day else loading.latest_runs([job.id], now)[0]
    run = db.session.get(Run, runs[job.id].id) if runs else None
    context: dict[str, Any] = {"chosen": job, "run": run, "followers": preview.followers([job.id])}
    awaited = sa.select(Dependency.upstream_id).filter_by(job_id=job.id, use=DependencyKind.JOB)
    before = sa.select(Job).where(Job.id.in_(awaited)).options(joinedload(Job.team))
    context["awaited"] = db.session.scalars(before.order_by(Job.name_key)).all()
    if not may(Right.READ, job.team_id):
        return context
    if run:
        context["reason"] = WaitReasons(now)(run)
        context["can"] = can = RunActions(actor(), [run])
        context["fix"] = fixes([run])[run.id] if can.rerun_failures(run) else None
        context["next"] = what_follows.of_run(run, now)
    if job.live and job.spec.condition:
        its, waiting, *_ = operator_actions.target_of(job, day, now)
        pending = sa.select(PendingDate.business_date).filter_by(job_id=job.id)
        context |= {
            "condition": versions.readable(job, job.live).condition,
            "condition_date": its.day,
            "unmet": explanations.explain(job, its, waiting and waiting.box_run_id, now),
            "pending": sorted(db.session.scalars(pending)),
        }
    return context
