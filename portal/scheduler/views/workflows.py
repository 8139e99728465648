"""A workflow's page, with its graph, its grid and the job that is chosen, and the graph in the API."""

import uuid
from collections import Counter
from dataclasses import dataclass
from datetime import date, datetime
from itertools import pairwise
from typing import Any

import sqlalchemy as sa
from flask import Blueprint, Response
from pydantic import BaseModel, Field
from sqlalchemy.orm import joinedload

from portal.accounts.models import Right
from portal.alerts.views.deadlines import deadline_status
from portal.clock import utcnow
from portal.db import db, get
from portal.scheduler.actions import manual_runs, operator_actions
from portal.scheduler.diagrams import layout, loading
from portal.scheduler.diagrams.graph import Edge, Id, columns
from portal.scheduler.diagrams.loading import Workflow
from portal.scheduler.jobs import versions
from portal.scheduler.jobs.models import Dependency, DependencyKind, Job, boxes_around
from portal.scheduler.runs.admission.wait_reasons import WaitReasons
from portal.scheduler.runs.business_dates import BusinessDate
from portal.scheduler.runs.models import FAILURES, Run
from portal.scheduler.runs.pending_dates import PendingDate
from portal.scheduler.views import what_follows
from portal.scheduler.workflow import explanations, preview
from portal.web.access import may, viewers
from portal.web.api import Output, api_blueprint
from portal.web.forms import Form
from portal.web.pages import polled_part

blueprint = Blueprint("workflows", __name__)
api = api_blueprint("workflows")


class _View(BaseModel):
    chosen: uuid.UUID | None = None
    date: BusinessDate | None = None  # that the graph shows, in place of each job's latest run
    until: BusinessDate | None = None  # the grid's last date


@dataclass(frozen=True)
class CriticalPath:
    jobs: list[Id]
    edges: set[Edge]
    deadline_of: Job | None  # if it is what has still to run before this job's deadline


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
        "troubled": {job_id for job_id, run in cells if run.state in FAILURES},
        "earlier": dates[-1] if len(dates) > loading.DATES else None,
    }


def _graph(job: Job, workflow: Workflow, day: date | None, now: datetime) -> dict[str, Any]:
    latest, seconds = loading.latest_runs(workflow.nodes, now)
    labels = {
        key: node.name if node.team_id == job.team_id else f"{node.team}/{node.name}"
        for key, node in workflow.nodes.items()
    }
    return {
        "labels": labels,
        "layout": layout.lay_out(workflow.graph, {key: len(it) for key, it in labels.items()}),
        "runs": loading.runs_for(workflow.nodes, day) if day else latest,
        "critical": _critical_path(job, workflow, seconds, day),
    }


def _critical_path(
    job: Job, workflow: Workflow, seconds: dict[Id, float], day: date | None
) -> CriticalPath:
    """With a deadline ahead, it is the prediction's. Otherwise it is the chain that takes longest."""
    graph, path, deadline_of = workflow.graph, [], None
    for each in (job, *boxes_around(job)) if may(Right.READ, job.team_id) else ():
        report = deadline_status(each)[1] if each.live and each.spec.deadline else None
        if report and report.steps and day in (None, report.business_date):
            path = [step.job_id for step in report.steps if step.job_id in workflow.nodes]
            deadline_of = each
            break
    if not path and seconds and graph.edges:
        path = graph.longest_path(seconds)
    steps = set(pairwise(each for each in path if each not in graph.levels))
    # An edge to or from a box is on the path if it joins the same two neighbours as a step.
    joined = {graph.on_one_level(step): step for step in steps}
    edges = {
        edge
        for edge in graph.edges
        if (step := joined.get(graph.on_one_level(edge)))
        and all(end in graph.inwards(its) for end, its in zip(edge, step, strict=True))
    }
    return CriticalPath(path, edges, deadline_of)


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
        context["may_rerun"] = manual_runs.why_no_rerun(run) is None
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


class NodeInfo(Output):
    id: uuid.UUID
    name: str
    team: str
    state: str = Field(description="How it is stopped, or else the state of its latest run.")
    box_id: uuid.UUID | None
    column: int
    row: int
    outside: bool = Field(description="It is not in the box that the graph is of.")


class GraphInfo(Output):
    nodes: list[NodeInfo]
    edges: list[Edge] = Field(description="From a job to one that waits for it, or a box's first.")
    complete: bool


@api.get("/jobs/<uuid:job_id>/dependencies")
@viewers
@api.output(GraphInfo)
def read_graph(job_id: uuid.UUID) -> GraphInfo:
    """The jobs of this one's box, and all that are upstream and downstream of them."""
    job = get(Job, job_id, "job")
    workflow = loading.around(job)
    graph, runs = workflow.graph, loading.latest_runs(workflow.nodes, utcnow())[0]
    edges = [(first, then) for first, then in graph.edges if graph.box_of[first] != then]
    edges += [(box, key) for key, box in graph.box_of.items() if box and not graph.before[key]]
    before: dict[Id, list[Id]] = {key: [] for key in workflow.nodes}
    for first, then in edges:
        before[then].append(first)
    column, rows, nodes = columns(before), Counter[int](), []
    for key, node in workflow.nodes.items():
        state = node.stopped_as or (runs[key].state if key in runs else "no run yet")
        is_outside = job.is_box and job.id not in graph.inwards(key)
        place = {"column": column[key], "row": rows[column[key]], "outside": is_outside}
        nodes.append(NodeInfo.model_validate(node._asdict() | place | {"state": state}))
        rows[column[key]] += 1
    return GraphInfo(nodes=nodes, edges=edges, complete=workflow.is_complete)
