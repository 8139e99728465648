"""Changes a job and its runs together. Every edit, pause, resume and delete goes through here.

The change takes effect at one moment: the old definition governs the slots up to it, and the new
one those after it.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from datetime import datetime

import sqlalchemy as sa

from portal.db import db
from portal.scheduler.jobs import approvals
from portal.scheduler.jobs.models import Dependency, Job, JobState, Period, Version
from portal.scheduler.runs import completion, planner, signals
from portal.scheduler.runs.job_status import JobStatus, status_of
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
    as_of, before = as_of or now, job.live if job.live_version else None
    status = status_of(job)
    if before:
        planner.plan([(job, status)], now, now)
        # A slot may have passed, and its run started, during the wait for the job's lock.
        unstarted = runs.c.finished_at.is_(None) & runs.c.started_at.is_(None)
        db.session.execute(
            runs.delete().where(runs.c.job_id == job.id, unstarted, runs.c.slot > now)
        )
    was_active = job.state is JobState.ACTIVE

    with judging.following(job, now):
        yield status

    # A member's schedule says only how early it may start within its box's run.
    schedule = job.live.spec.schedule if job.live and not job.box_id else None
    status.chained = bool(schedule and schedule.delay)
    if status.chained and not was_active:
        status.anchor_at = as_of
    status.next_slot_at = None
    if schedule and job.state is JobState.ACTIVE:
        status.next_slot_at = schedule.slots(status.anchor_at).next(as_of)
    db.session.add(
        Period(
            job_id=job.id,
            since=as_of,
            state=job.state,
            version=job.live_version,
            anchor_at=status.anchor_at,
            note=note,
        )
    )
    db.session.flush()
    if before:
        revise_waiting(job, now, note, before)
    planner.plan([(job, status)], now, now + planner.HORIZON)


def revise_waiting(job: Job, now: datetime, note: str, before: Version | None = None) -> None:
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
    if job.state is not JobState.ACTIVE:
        dependants.forget_pending(job.id)
    if run_rows(is_open, IS_PARENT_RUN | runs.c.waits_for.in_(_DECIDED_BY_THE_EVALUATOR)):
        signals.reevaluate(job.id)
    if db.session.scalar(sa.select(sa.exists().where(Dependency.upstream_id == job.id))):
        signals.send(signals.about_job(SignalKind.CHANGED, job.id))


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
