"""Lays out the graph of a job's dependencies and the timeline of a box's run."""

import uuid
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import datetime
from graphlib import CycleError, TopologicalSorter

import sqlalchemy as sa
from sqlalchemy.orm import joinedload

from portal.db import db
from portal.scheduler.jobs.models import Dependency, DependencyKind, Job, JobState, tree_of
from portal.scheduler.runs import history, members
from portal.scheduler.runs.models import UNSUCCESSFUL, Run, RunState, is_parent_run
from portal.timetable.slots import END_OF_TIME

MAX_NODES, MAX_BARS = 80, 500
Edge = tuple[uuid.UUID, uuid.UUID]  # from a job, to one that waits for it


@dataclass(frozen=True)
class Node:
    id: uuid.UUID
    name: str
    team: str
    state: str
    column: int
    row: int
    outside: bool  # of the box that the graph is of


@dataclass(frozen=True)
class Graph:
    nodes: list[Node]
    edges: list[Edge]
    complete: bool


@dataclass(frozen=True)
class Bar:
    run: Run
    depth: int
    start: float  # both in hundredths of the box's run
    width: float


def _edges(touching: sa.ColumnElement[bool]) -> list[Edge]:
    found = sa.select(Dependency.upstream_id, Dependency.job_id).join(
        Job, Job.id == Dependency.job_id
    )
    found = found.where(
        touching, Dependency.use == DependencyKind.JOB, Job.state != JobState.DELETED
    )
    found = found.limit(10 * MAX_NODES)
    return [(first, then) for first, then in db.session.execute(found) if first]


def graph(job: Job, now: datetime) -> Graph:
    """The graph shows all that is upstream and downstream of a job and, for a box, its members."""
    seeds = sorted(set(db.session.scalars(tree_of([job.id]))) - {job.id}) if job.is_box else []
    ids = dict.fromkeys([job.id, *seeds])
    for column, far_end in ((Dependency.job_id, 0), (Dependency.upstream_id, 1)):
        frontier = [job.id, *seeds]
        while frontier and len(ids) <= MAX_NODES:
            frontier = [
                new for edge in _edges(column.in_(frontier)) if (new := edge[far_end]) not in ids
            ]
            ids |= dict.fromkeys(frontier)
    shown = list(ids)[:MAX_NODES]
    jobs = db.session.scalars(
        sa.select(Job).where(Job.id.in_(shown)).options(joinedload(Job.team)).order_by(Job.name_key)
    ).all()
    edges = [
        (a, b)
        for a, b in _edges(Dependency.job_id.in_(shown) & Dependency.upstream_id.in_(shown))
        if all(each.id != a or each.box_id != b for each in jobs)
    ]
    follows_a_member = {b for a, b in edges if a in seeds}
    edges += [
        (each.box_id, each.id)
        for each in jobs
        if each.box_id in shown and each.box_id and each.id not in follows_a_member
    ]
    columns, rows, recent = _columns(shown, edges), Counter[int](), history.strips(shown, now)
    nodes = []
    for each in jobs:
        last = recent[each.id][-1].state if recent[each.id] else "no run yet"
        state = (
            f"on {each.mode}"
            if each.mode
            else last
            if each.state is JobState.ACTIVE
            else each.state
        )
        place, outside = columns[each.id], job.is_box and each is not job and each.id not in seeds
        nodes.append(Node(each.id, each.name, each.team.name, state, place, rows[place], outside))
        rows[place] += 1
    return Graph(nodes, edges, complete=len(ids) <= MAX_NODES)


def _columns(ids: list[uuid.UUID], edges: list[Edge]) -> dict[uuid.UUID, int]:
    """Each job stands to the right of all that it waits for."""
    before = {each: {a for a, b in edges if b == each} for each in ids}
    while True:
        try:
            order = list(TopologicalSorter(before).static_order())
            break
        except CycleError as cycle:  # jobs may keep out of each other's way with n()
            first, then = cycle.args[1][:2]
            before[then].discard(first)
    columns: dict[uuid.UUID, int] = {}
    for each in order:
        columns[each] = max((columns[other] + 1 for other in before[each]), default=0)
    return columns


def _members(parent: Run, depth: int, room: list[int]) -> Iterator[tuple[Run, int]]:
    """Of too many to show, those that failed or are running are kept. `room` counts down."""
    found = sa.select(Run).where(Run.box_run_id == parent.id, members.IS_LATEST)
    urgency = sa.case((Run.state.in_(UNSUCCESSFUL), 0), (Run.state == RunState.RUNNING, 1), else_=2)
    found = found.options(joinedload(Run.job)).order_by(urgency, Run.id).limit(max(room[0], 0))
    shown = db.session.scalars(found).all()
    room[0] -= len(shown)
    for run in sorted(
        shown, key=lambda run: (run.started_at or END_OF_TIME, run.item_index, run.id)
    ):
        yield run, depth
        if is_parent_run(run) and room[0] > 0:
            yield from _members(run, depth + 1, room)


def timeline(box_run: Run, now: datetime) -> list[Bar]:
    shown, opened = list(_members(box_run, 0, [MAX_BARS])), box_run.started_at or now
    last = max([box_run.finished_at or now, *(run.finished_at or now for run, _ in shown)])
    hundredth = (last - opened) / 100
    bars = []
    for run, depth in shown:
        start = width = 0.0
        if run.started_at and hundredth:
            start, width = (
                (run.started_at - opened) / hundredth,
                ((run.finished_at or now) - run.started_at) / hundredth,
            )
        bars.append(
            Bar(
                run,
                depth,
                round(min(start, 99), 1),
                round(max(width, 1), 1) if run.started_at else 0,
            )
        )
    return bars
