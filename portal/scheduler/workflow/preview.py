"""Says which other jobs an action would start, by asking the evaluator and writing nothing."""

import uuid
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from typing import TypeVar

import sqlalchemy as sa
from sqlalchemy.orm import joinedload

from portal.db import db
from portal.scheduler.jobs import references
from portal.scheduler.jobs.models import Dependency, Job, JobState, boxes_around, tree_of
from portal.scheduler.runs import completion
from portal.scheduler.runs.job_status import status_of
from portal.scheduler.runs.models import Run, RunState, WaitsFor
from portal.scheduler.runs.run_date import RunDate
from portal.scheduler.workflow import along, dependants
from portal.scheduler.workflow.evaluator.state import Result, RunEnded, name_of
from portal.scheduler.workflow.evaluator.waits import Release
from portal.scheduler.workflow.snapshot import Events, Snapshot

# No more jobs than this are looked at. A page names the first few, and counts the rest.
FURTHEST = 500

K = TypeVar("K")


@dataclass
class Follows:
    starts: list[Job] = field(default_factory=list)  # as soon as the result comes
    later: list[Job] = field(default_factory=list)  # if their conditions come to hold
    not_started: list[tuple[Job, str]] = field(default_factory=list)  # each with the reason

    def __bool__(self) -> bool:
        return bool(self.starts or self.later or self.not_started)


def followers(job_ids: Collection[uuid.UUID], only_active: bool = False) -> Sequence[Job]:
    """Returns the jobs whose conditions follow any of these."""
    follow = sa.select(Dependency.job_id).where(
        Dependency.upstream_id.in_(job_ids), Dependency.follows
    )
    state = Job.state == JobState.ACTIVE if only_active else Job.state != JobState.DELETED
    query = sa.select(Job).where(Job.id.in_(follow), state)
    query = query.options(joinedload(Job.team), joinedload(Job.live))
    return db.session.scalars(query.order_by(Job.name_key).limit(FURTHEST)).all()


def first_downstream(sources: Mapping[K, Collection[Job]], most: int) -> dict[K, list[Job]]:
    """Returns, for each group of jobs, the nearest that their successes may lead to.

    A member's success may end its box. Unlike `after`, this reads no condition, so it can serve a page
    of many runs. It stops once it has over `most` jobs for a group.
    """
    found: dict[K, dict[Job, None]] = {key: {} for key in sources}
    steps = {key: list(jobs) for key, jobs in sources.items()}
    while steps:
        heads = {key: _with_their_boxes(jobs) for key, jobs in steps.items()}
        query = sa.select(Dependency.upstream_id, Job).join(Job, Job.id == Dependency.job_id)
        query = query.where(Dependency.upstream_id.in_(set().union(*heads.values())))
        query = query.where(Dependency.follows, Job.state != JobState.DELETED)
        query = query.options(joinedload(Job.team)).order_by(Job.name_key)
        edges, steps = db.session.execute(query.limit(10 * FURTHEST)).all(), {}
        for key, ids in heads.items():
            known = {*found[key], *sources[key]}
            new = [job for upstream_id, job in edges if upstream_id in ids and job not in known]
            found[key] |= dict.fromkeys(new)
            if new and len(found[key]) <= most:
                steps[key] = new
    return {key: list(jobs) for key, jobs in found.items()}


def _with_their_boxes(jobs: Collection[Job]) -> set[uuid.UUID]:
    return {each.id for job in jobs for each in (job, *boxes_around(job))}


def outside_followers(job: Job) -> list[Job]:
    """Returns the jobs that follow this one or, for a box, any job in it, from outside."""
    inside = set(db.session.scalars(tree_of([job.id]))) if job.is_box else {job.id}
    return [each for each in followers(inside) if each.id not in inside]


def after(
    job: Job,
    state: RunState,
    its: RunDate,
    now: datetime,
    *,
    in_its_box: bool = False,
    run_id: int | None = None,
    is_run: bool = True,
) -> Follows:
    """Says what would follow if the job now had this result. `run_id` is the run that would.

    `is_run` is false if the job gets the result without running, so that a box's members get none.
    """
    if its.along_from == job.id and not in_its_box:
        return Follows(later=along.taken_by(job))
    direct = followers([job.id])
    boxes = boxes_around(job) if in_its_box else []
    in_the_run = set(db.session.scalars(tree_of([boxes[-1].id]))) if boxes else set()
    outside = [each for each in direct if each.id not in in_the_run]
    events = _as_if(job, state, its, now, in_its_box)
    events.as_if_ended = run_id or 0
    plan = dependants.decide(outside, events, now)
    started = {each.id for each, _ in plan.starts}
    started |= {each.id for each, _, verdict in plan.verdicts if isinstance(verdict, Release)}
    follows = Follows([each for each in outside if each.id in started])
    is_current = bool(events.ended[name_of(job.id)][0].count)
    snapshot = Snapshot(outside, events, now)
    follows.not_started = [
        (each, _why_not(each, snapshot, its, is_current, job.team_id))
        for each in outside
        if each.id not in started
    ]
    # The members of its box go on in their order, and a box's own members have results too.
    heads = [each for each in direct if each.id in in_the_run]
    heads += (
        [each for each in outside_followers(job) if each not in direct]
        if job.is_box and is_run
        else []
    )
    follows.later = _downstream(heads, [*follows.starts, *boxes], {job, *follows.starts})
    follows.not_started = [each for each in follows.not_started if each[0] not in follows.later]
    return follows


def _as_if(job: Job, state: RunState, its: RunDate, now: datetime, in_its_box: bool) -> Events:
    status, events = status_of(job), Events()
    is_current = its.becomes_current(now, completion.newest_of(job.id), now)
    code = int(state is RunState.FAILED)
    result = Result(state, code, now, its, number=status.last_result_number + 1)
    count = status.results + 1 if is_current else 0
    ended = RunEnded(job.team_id, result, count, its, not is_current, in_its_box)
    events.ended[name_of(job.id)].append(ended)
    return events


def _why_not(job: Job, snapshot: Snapshot, its: RunDate, is_current: bool, team_id: int) -> str:
    condition = job.spec.condition
    if job.state is not JobState.ACTIVE or not job.live or not condition:
        return "it is paused, or not approved"
    if job.team_id != team_id:  # its condition is private
        return "its condition would not start it"
    reader = snapshot.reader(job, condition, its)
    if not is_current and not any(term.by_date for term in reader.readings):
        return f"{its.day} is not the newest date, and its condition has no date term"
    if reader.unmet:
        return f"it needs {references.in_words(reader.unmet, team_id)}"
    return "it runs with its box" if job.box_id else "it waits for its own schedule"


def _downstream(heads: Sequence[Job], sources: Sequence[Job], known: set[Job]) -> list[Job]:
    """Returns `heads`, and the jobs that follow them or `sources` at any distance."""
    found, step = dict.fromkeys(heads), [*heads, *sources]
    while step and len(found) < FURTHEST:
        inside = set(db.session.scalars(tree_of([job.id for job in step if job not in sources])))
        step = [
            job
            for job in followers(inside | {job.id for job in step})
            if job not in found and job not in known and job.id not in inside
        ]
        found |= dict.fromkeys(step)
    return list(found)


def waiting_for(job: Job) -> Sequence[Job]:
    """Returns the dependants that have a run which is waiting for its condition."""
    naming = sa.select(Dependency.job_id).where(Dependency.upstream_id == job.id)
    waits = sa.exists().where(Run.job_id == Job.id, Run.waits_for == WaitsFor.CONDITION)
    query = sa.select(Job).where(Job.id.in_(naming), waits).options(joinedload(Job.team))
    return db.session.scalars(query.order_by(Job.name_key).limit(FURTHEST)).all()
