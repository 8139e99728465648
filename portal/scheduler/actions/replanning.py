"""Changes a job and its runs together. Every edit, pause, resume and delete goes through here.

The change takes effect at one moment: the old definition governs the slots up to it, and the new
one those after it.
"""

import uuid
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from datetime import datetime
from typing import Any

import sqlalchemy as sa
from sqlalchemy.orm import selectinload

from portal.db import db, insert_all
from portal.scheduler.jobs import approvals
from portal.scheduler.jobs.models import Dependency, Job, JobState, Period, Version
from portal.scheduler.jobs.spec import JobSpec
from portal.scheduler.runs import completion, planner, signals
from portal.scheduler.runs.job_status import JobStatus, statuses_of
from portal.scheduler.runs.models import (
    IS_PARENT_RUN,
    RunRow,
    RunState,
    Trigger,
    WaitsFor,
    run_rows,
    runs,
)
from portal.scheduler.runs.reasons import Reason, ReasonCode
from portal.scheduler.runs.signals import SignalKind
from portal.scheduler.runs.transitions import RunUpdate, Transitions
from portal.scheduler.workflow import dependants
from portal.scheduler.workflow.deadlines import judging
from portal.timetable.schedule import Schedule

# A run that waits for one of these goes through admission again, as its job may now allow it.
_DECIDED_BY_THE_JOB = (
    WaitsFor.PREVIOUS_RUN,
    WaitsFor.OPERATOR,
    WaitsFor.RUN_WINDOW,
    WaitsFor.CIRCUIT_BREAKER,
    WaitsFor.RESOURCE,
)
_DECIDED_BY_THE_EVALUATOR = (WaitsFor.CONDITION, WaitsFor.OPERATOR)


@contextmanager
def changing(
    job: Job, now: datetime, note: str, as_of: datetime | None = None
) -> Iterator[JobStatus]:
    """Change the locked job's state or live version inside this block."""
    with changing_all([job], now, lambda _: note, as_of) as statuses:
        yield statuses[job.id]


@contextmanager
def changing_all(
    jobs: Sequence[Job], now: datetime, note: Callable[[Job], str], as_of: datetime | None = None
) -> Iterator[dict[uuid.UUID, JobStatus]]:
    """As `changing`, for many jobs. Only one that has an open run costs statements of its own."""
    as_of, before = as_of or now, {job: job.live for job in jobs if job.is_live}
    statuses = statuses_of(job.id for job in jobs)
    if before:
        _plan([(job, statuses[job.id]) for job in before], now, now)
        # A slot may have passed, and its run started, during the wait for the job's lock.
        unstarted = runs.c.finished_at.is_(None) & runs.c.started_at.is_(None)
        theirs = runs.c.job_id.in_([job.id for job in before])
        db.session.execute(runs.delete().where(theirs, unstarted, runs.c.slot > now))
    was_active = {job for job in jobs if job.state is JobState.ACTIVE}

    with judging.following(jobs, now):
        yield statuses

    periods = []
    for job in jobs:
        status, live = statuses[job.id], job.live and job.live.spec
        if job not in was_active and _is_chained(live):
            status.anchor_at = as_of
        for column, value in cursor(live, job.state, status.anchor_at, as_of).items():
            setattr(status, column, value)
        periods.append(
            _period(job.id, as_of, job.state, job.live_version, status.anchor_at, note(job))
        )
    insert_all(Period, periods)
    if before:
        _revise(before, now, note)
    _plan([(job, statuses[job.id]) for job in jobs], now, now + planner.HORIZON)


def begin(new: Sequence[tuple[uuid.UUID, JobSpec, JobState]], now: datetime, note: str) -> None:
    """For jobs that have just been inserted with a live version, and with their `cursor`."""
    insert_all(Period, [_period(job_id, now, state, 1, now, note) for job_id, _, state in new])
    active = {job_id: spec for job_id, spec, state in new if state is JobState.ACTIVE}
    judging.begin({job_id: spec.deadline for job_id, spec in active.items() if spec.deadline}, now)
    if scheduled := [job_id for job_id, spec in active.items() if spec.schedule]:
        until = now + planner.HORIZON
        due = sa.select(Job, JobStatus).where(
            Job.id.in_(scheduled), JobStatus.next_slot_at <= until
        )
        _plan(db.session.execute(due.options(selectinload(Job.live))).all(), now, until)


def _own_schedule(live: JobSpec | None) -> Schedule | None:
    """A member's schedule says only how early it may start within its box's run."""
    return live.schedule if live and not live.in_box else None


def _is_chained(live: JobSpec | None) -> bool:
    return bool((schedule := _own_schedule(live)) and schedule.delay)


def cursor(
    live: JobSpec | None, state: JobState, anchor: datetime, after: datetime
) -> dict[str, Any]:
    """Returns the columns of `JobStatus` that say when the job is next due."""
    schedule = _own_schedule(live) if state is JobState.ACTIVE else None
    return {
        "chained": _is_chained(live),
        "next_slot_at": schedule.slots(anchor).next(after) if schedule else None,
    }


def _period(
    job_id: uuid.UUID,
    since: datetime,
    state: JobState,
    version: int | None,
    anchor_at: datetime,
    note: str,
) -> dict[str, Any]:
    return {
        "job_id": job_id,
        "since": since,
        "state": state,
        "version": version,
        "anchor_at": anchor_at,
        "note": note,
    }


def _plan(jobs: Sequence[tuple[Job, JobStatus]], now: datetime, until: datetime) -> None:
    """The planner stops after half a second, and so may have to be asked again."""
    while jobs := [(job, it) for job, it in jobs if it.next_slot_at and it.next_slot_at <= until]:
        planner.plan(jobs, now, until)


def revise_waiting(job: Job, now: datetime) -> None:
    """For a change to a job that leaves its schedule as it is."""
    _revise({job: None}, now, lambda _: "")


def _revise(
    before: Mapping[Job, Version | None], now: datetime, note: Callable[[Job], str]
) -> None:
    ids = [job.id for job in before]
    open_runs = sa.select(runs.c.job_id).where(runs.c.job_id.in_(ids), runs.c.finished_at.is_(None))
    busy = set(db.session.scalars(open_runs))
    for job, version in before.items():
        if job.id in busy:
            _revise_runs(job, now, note(job), version)
    dependants.forget_pending([job.id for job in before if job.state is not JobState.ACTIVE])
    is_named = sa.exists().where(Dependency.upstream_id == Job.id)
    named = db.session.scalars(sa.select(Job.id).where(Job.id.in_(ids), is_named))
    signals.send(*(signals.about_job(SignalKind.CHANGED, job_id) for job_id in named))


def _revise_runs(job: Job, now: datetime, note: str, before: Version | None) -> None:
    """Ends the job's waiting runs that are no longer wanted, and brings the rest up to date."""
    transitions = Transitions(now)
    is_open = (runs.c.job_id == job.id) & runs.c.finished_at.is_(None)
    for run in run_rows(is_open, runs.c.state != RunState.RUNNING):
        automatic = run.trigger in (Trigger.SCHEDULE, Trigger.CONDITION) and not run.box_run_id
        paused = job.state is JobState.PAUSED and automatic and not run.started_at
        if job.state is JobState.DELETED or paused:
            state = RunState.SKIPPED if automatic and not run.attempts else RunState.CANCELLED
            transitions.move(run, state, Reason(ReasonCode.JOB_CHANGED, note))
            if run.waits_for is WaitsFor.APPROVAL:
                approvals.supersede(now, team_id=job.team_id, run_id=run.id)
        elif job.live and not run.attempts and (values := _revised(run, job.live, before, now)):
            transitions.set(run, **values)
    if before and before.spec.box and not job.is_box:
        reason = Reason(ReasonCode.JOB_CHANGED, "The job is no longer a box.")
        for run in run_rows(is_open, IS_PARENT_RUN, runs.c.item_count.is_(None)):
            transitions.move(run, RunState.CANCELLED, reason)
            signals.send(signals.about_members(SignalKind.CLOSE, run))
    completion.apply(transitions)
    if run_rows(is_open, IS_PARENT_RUN | runs.c.waits_for.in_(_DECIDED_BY_THE_EVALUATOR)):
        signals.reevaluate(job.id)


def _revised(run: RunRow, live: Version, before: Version | None, now: datetime) -> RunUpdate:
    values = RunUpdate()
    if run.version != live.number:
        # Someone who fixes a command does not want the queue to go on running the old one.
        values = RunUpdate(version=live.number, pool=live.spec.pool, ready_at=run.ready_at)
        if run.requested_by and not (run.timeout or live.spec.timeout) and before:
            values["timeout"] = before.spec.timeout  # a manual run always has a time limit
    if run.waits_for in _DECIDED_BY_THE_JOB:
        values["waits_for"], values["ready_at"] = None, now
    return values
