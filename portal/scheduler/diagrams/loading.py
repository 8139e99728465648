"""Reads the jobs of the workflow that a job is part of, and their runs."""

from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass
from datetime import date, datetime
from typing import NamedTuple

import sqlalchemy as sa
from sqlalchemy.orm import aliased

from portal.accounts.models import Team
from portal.db import db
from portal.scheduler.diagrams.graph import Edge, Graph, Id
from portal.scheduler.jobs.models import (
    Dependency,
    DependencyKind,
    Job,
    JobState,
    Mode,
    boxes_around,
    stopped_as,
    tree_of,
    with_their_boxes,
)
from portal.scheduler.runs import history
from portal.scheduler.runs.job_status import JobStatus
from portal.scheduler.runs.models import Run, RunState
from portal.scheduler.runs.reasons import ReasonCode

MAX_JOBS, MAX_EDGES = 600, 6000
DATES = 7
_RECENT = 3  # runs of each job, among which to look for a success's duration

# A slot that was skipped because the run before was still going would hide that run.
_STANDS_FOR_ITS_JOB = (
    *history.IS_A_JOBS_OWN_RUN,
    (Run.state != RunState.SKIPPED) | Run.reason_code.is_distinct_from(ReasonCode.OVERLAP),
)


class Node(NamedTuple):
    id: Id
    name: str
    team: str
    team_id: int
    box_id: Id | None
    is_box: bool
    state: JobState
    mode: Mode | None

    @property
    def stopped_as(self) -> str | None:
        return stopped_as(self.state, self.mode)


class ShownRun(NamedTuple):
    id: int
    state: RunState


@dataclass(frozen=True)
class Workflow:
    nodes: dict[Id, Node]
    graph: Graph
    is_complete: bool


_EDGES = (
    sa.select(Dependency.upstream_id, Dependency.job_id)
    .join(Job, Job.id == Dependency.job_id)
    .where(Dependency.use == DependencyKind.JOB, Dependency.upstream_id.is_not(None))
    .where(Job.state != JobState.DELETED)
    .order_by(Dependency.job_id, Dependency.upstream_id)
)


def around(job: Job) -> Workflow:
    """A job's workflow is its outermost box, with all that is upstream and downstream of that.

    Of one that is too large, the jobs nearest to this one are kept, and then those that have failed.
    """
    outermost = [job, *boxes_around(job)][-1]
    members = _within([outermost.id])
    seeds = [job.id] if len(members) > MAX_JOBS else [job.id, *members]
    found = list(dict.fromkeys([*seeds, *_reachable(seeds), *members]))
    # The boxes upstream and downstream are drawn open if there is room for all of their members.
    if len(found) < len(opened := {*found, *_within(found)}) <= MAX_JOBS:
        found = list(opened)
    columns = (
        Job.id,
        Job.name,
        Team.name,
        Job.team_id,
        Job.box_id,
        Job.is_box,
        Job.state,
        Job.mode,
    )
    shown = sa.select(*columns).join(Team).where(Job.id.in_(with_their_boxes(found[:MAX_JOBS])))
    nodes = {row[0]: Node(*row) for row in db.session.execute(shown.order_by(Job.name_key, Job.id))}
    edges = _edges(Dependency.job_id.in_(nodes))
    graph = Graph(
        {key: node.box_id for key, node in nodes.items()},
        (edge for edge in edges if edge[0] in nodes),
    )
    return Workflow(nodes, graph, len(found) <= MAX_JOBS and len(edges) < MAX_EDGES)


def _within(ids: Collection[Id]) -> Sequence[Id]:
    """Returns these jobs and their members at any depth, failing ones first, up to one too many."""
    query = sa.select(Job.id).where(Job.id.in_(tree_of(ids)), Job.state != JobState.DELETED)
    query = query.order_by(JobStatus.failed_run_id.is_(None), Job.name_key)
    return db.session.scalars(query.limit(MAX_JOBS + 1)).all()


def _edges(which: sa.ColumnElement[bool]) -> list[Edge]:
    found = db.session.execute(_EDGES.where(which).limit(MAX_EDGES))
    return [(first, then) for first, then in found if first]


def _reachable(seeds: Collection[Id]) -> Iterator[Id]:
    """Yields the jobs upstream and downstream, nearest first. Each way gets its turn."""
    seen = set(seeds)
    upstream, downstream = list(seeds), list(seeds)
    while (upstream or downstream) and len(seen) <= MAX_JOBS:
        upstream = _new((edge[0] for edge in _edges(Dependency.job_id.in_(upstream))), seen)
        later = _edges(Dependency.upstream_id.in_(downstream))
        downstream = _new((edge[1] for edge in later), seen)
        yield from (*upstream, *downstream)


def _new(ids: Iterable[Id], seen: set[Id]) -> list[Id]:
    new = [each for each in dict.fromkeys(ids) if each not in seen]
    seen.update(new)
    return new


def latest_runs(ids: Collection[Id], now: datetime) -> tuple[dict[Id, ShownRun], dict[Id, float]]:
    """Returns each job's running or latest run, and how many seconds a recent success took."""
    recent = history.latest(list(ids), _RECENT, Run.due_at <= now, *_STANDS_FOR_ITS_JOB)
    query = sa.select(Run.job_id, Run.id, Run.state, Run.run_seconds).where(recent)
    runs, seconds = dict[Id, ShownRun](), dict[Id, float]()
    for job_id, run_id, state, took in db.session.execute(query.order_by(Run.due_at, Run.id)):
        if job_id not in runs or runs[job_id].state is not RunState.RUNNING:
            runs[job_id] = ShownRun(run_id, state)
        if state is RunState.SUCCEEDED and took is not None:
            seconds[job_id] = took
    return runs, seconds


def runs_for(ids: Collection[Id], day: date) -> dict[Id, ShownRun]:
    """Returns each job's newest run for a business date."""
    newest = sa.select(Run.id).where(Run.job_id == Job.id, Run.business_date == day)
    newest = newest.where(*_STANDS_FOR_ITS_JOB).order_by(Run.id.desc()).limit(1)
    run = aliased(Run)
    query = sa.select(Job.id, run.id, run.state).where(Job.id.in_(ids))
    query = query.join_from(Job, run, run.id == newest.correlate(Job).scalar_subquery())
    return {key: ShownRun(run_id, state) for key, run_id, state in db.session.execute(query)}


def dates_until(ids: Collection[Id], last: date, count: int) -> list[date]:
    """Returns the last business dates for which any of these jobs has a run, newest first."""
    found: list[date] = []
    while len(found) < count:
        earlier = Run.business_date < found[-1] if found else Run.business_date <= last
        newest = sa.select(sa.func.max(Run.business_date)).where(Run.job_id == Job.id, earlier)
        of_any = sa.select(sa.func.max(newest.scalar_subquery())).where(Job.id.in_(ids))
        if (day := db.session.scalar(of_any)) is None:
            break
        found.append(day)
    return found
