"""An operator's actions, as in AutoSys: hold, ice, no-exec, force start, mark, rerun a box."""

from datetime import datetime
from typing import Annotated, Literal

import sqlalchemy as sa
from pydantic import Field

from portal.accounts.models import User
from portal.db import db, transaction
from portal.errors import Conflict
from portal.fields import AnyCase, Input
from portal.scheduler.actions import manual_runs, replanning
from portal.scheduler.jobs import job_access
from portal.scheduler.jobs.models import Job, JobState, Mode
from portal.scheduler.runs import completion, signals
from portal.scheduler.runs.models import Run, RunState, Trigger, WaitsFor
from portal.scheduler.runs.transitions import Transitions
from portal.scheduler.workflow import boxes
from portal.scheduler.workflow.condition_evaluator import ConditionEvaluator

_PARKED = (WaitsFor.CONDITION, WaitsFor.OPERATOR, WaitsFor.WINDOW)


class NewMode(Input):
    mode: Annotated[Mode, AnyCase] | None = Field(None, description="Null releases the job.")


class Mark(Input):
    state: Annotated[Literal["succeeded", "failed"], AnyCase]
    exit_code: int | None = Field(None, ge=0, le=255)


@transaction()
def set_mode(actor: User, job: Job, given: NewMode, now: datetime) -> None:
    job_access.authorize_and_lock(actor, job)
    if job.mode is given.mode:
        return
    job.mode = given.mode
    replanning.revise_waiting(job, now, "")
    if job.mode is Mode.ICE:  # its dependants go on
        job.results += 1
        signals.send(signals.SignalKind.RESULT, job_id=job.id, count=job.results)
    job_access.record_audit(actor, f"put_on_{job.mode}" if job.mode else "released", job, now)


def _parked(job: Job) -> Run | None:
    found = sa.select(Run).where(Run.job_id == job.id, Run.hold.in_(_PARKED))
    return db.session.scalar(found.order_by(Run.due_at.desc()).limit(1))


def _last_box_run(job: Job) -> int | None:
    found = sa.select(Run.box_run_id).where(Run.job_id == job.id, Run.box_run_id.is_not(None))
    return (
        db.session.scalar(found.order_by(Run.due_at.desc(), Run.id.desc()).limit(1))
        if job.box_id
        else None
    )


@transaction()
def force_start(actor: User, job: Job, given: manual_runs.RunOptions, now: datetime) -> Run:
    """Whatever its condition, mode and window say. A run that waits for those is the one started."""
    manual_runs.lock_with_box(actor, job)
    manual_runs.runnable(job)
    if run := _parked(job):
        transitions = Transitions(now)
        transitions.move(
            run,
            RunState.WAITING,
            None,
            f"Forced by {actor.email}.",
            ready_at=now,
            cleared=True,
            forced=True,
        )
        transitions.write()
        db.session.refresh(run)
    else:
        run = manual_runs.request(
            actor, job, given, now, now, trigger=Trigger.AD_HOC, cleared=True, forced=True
        )
        manual_runs.join_box(run, _last_box_run(job), now)
    ConditionEvaluator(job, now).use_up()
    job_access.record_audit(actor, "force_started", job, now, f"run {run.id}")
    return run


@transaction()
def mark(actor: User, job: Job, given: Mark, now: datetime) -> Run:
    """Gives the job a result without running it, which also settles a run that was lost."""
    manual_runs.lock_with_box(actor, job)
    if job.state is JobState.DELETED:
        raise Conflict("This job is deleted.")
    if db.session.scalar(
        sa.select(Run.id)
        .filter_by(job_id=job.id, finished_at=None, state=RunState.RUNNING)
        .limit(1)
    ):
        raise Conflict("This job is running. Cancel that run first.")
    if (run := _parked(job)) is None:
        run = Run(
            job_id=job.id,
            team_id=job.team_id,
            pool=job.current.spec.pool,
            version=job.live_version or job.version,
            trigger=Trigger.AD_HOC,
            state=RunState.WAITING,
            due_at=now,
            replay_of=job.failed_run_id,
        )
        db.session.add(run)
        db.session.flush()
        manual_runs.join_box(run, _last_box_run(job), now)
    run.requested_by = actor.email
    db.session.flush()
    code = int(given.state == "failed") if given.exit_code is None else given.exit_code
    transitions = Transitions(now)
    transitions.move(
        run, RunState(given.state), f"Marked as {given.state} by {actor.email}.", exit_code=code
    )
    db.session.flush()
    completion.apply(transitions)
    job_access.record_audit(actor, f"marked_{given.state}", job, now, f"run {run.id}")
    db.session.refresh(run)
    return run


@transaction()
def rerun_failures(actor: User, box_run: Run, given: manual_runs.RunOptions, now: datetime) -> None:
    """The members that succeeded are not run again."""
    manual_runs.lock_with_box(actor, box_run.job)
    failed = [run for run in boxes.member_runs(box_run).values() if run.state in boxes.BAD]
    if not failed:
        raise Conflict("No member of this run has failed.")
    for run in failed:
        if run.job.is_box and any(
            each.state in boxes.BAD for each in boxes.member_runs(run).values()
        ):
            rerun_failures(actor, run, given, now)
        else:
            manual_runs.rerun(actor, run, given, now)
    job_access.record_audit(actor, "rerun_from_failures", box_run.job, now, f"run {box_run.id}")
    db.session.refresh(box_run)
