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
from portal.scheduler.runs import completion, creation, signals
from portal.scheduler.runs.creation import NewRun
from portal.scheduler.runs.job_status import status_of
from portal.scheduler.runs.models import Run, RunState, Trigger, WaitsFor
from portal.scheduler.runs.reasons import Reason, ReasonCode
from portal.scheduler.runs.signals import Signal, SignalKind
from portal.scheduler.runs.transitions import Transitions
from portal.scheduler.workflow import boxes
from portal.scheduler.workflow.condition_evaluator import ConditionEvaluator

_CAN_BE_FORCED = (WaitsFor.CONDITION, WaitsFor.OPERATOR, WaitsFor.RUN_WINDOW)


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
    if job.mode is Mode.ICE:  # which counts as a result for its dependants
        status = status_of(job)
        status.results += 1
        signals.send(Signal(kind=SignalKind.RESULT, job_id=job.id, count=status.results))
    job_access.record_audit(actor, f"put_on_{job.mode}" if job.mode else "released", job, now)


def _newest_waiting_run(job: Job) -> Run | None:
    found = sa.select(Run).where(Run.job_id == job.id, Run.waits_for.in_(_CAN_BE_FORCED))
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
    """Starts the job despite its condition, mode and window. If a run waits for those, that starts."""
    manual_runs.lock_with_box(actor, job)
    manual_runs.runnable(job)
    if run := _newest_waiting_run(job):
        transitions = Transitions(now)
        transitions.move(
            run,
            RunState.WAITING,
            None,
            f"Forced by {actor.email}.",
            ready_at=now,
            condition_met=True,
            forced=True,
        )
        transitions.write()
        db.session.refresh(run)
    else:
        new = NewRun(
            job, Trigger.AD_HOC, now, timeout=given.timeout, condition_met=True, forced=True
        )
        run = manual_runs.request(actor, new, now)
        manual_runs.join_box(run, _last_box_run(job), now)
    ConditionEvaluator(job, now).mark_results_used()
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
    if (run := _newest_waiting_run(job)) is None:
        settles = status_of(job).failed_run_id
        new = NewRun(job, Trigger.AD_HOC, now, requested_by=actor.email, replay_of=settles)
        run = creation.create(new, now)
        manual_runs.join_box(run, _last_box_run(job), now)
    run.requested_by = actor.email
    db.session.flush()
    code = int(given.state == "failed") if given.exit_code is None else given.exit_code
    transitions = Transitions(now)
    reason = Reason(ReasonCode.MARKED, f"Marked as {given.state} by {actor.email}.")
    transitions.move(run, RunState(given.state), reason, exit_code=code)
    completion.apply(transitions)
    job_access.record_audit(actor, f"marked_{given.state}", job, now, f"run {run.id}")
    db.session.refresh(run)
    return run


@transaction()
def rerun_failures(actor: User, box_run: Run, given: manual_runs.RunOptions, now: datetime) -> None:
    """Reruns the members of a box's run that did not succeed, and no others."""
    manual_runs.lock_with_box(actor, box_run.job)
    failed = [run for run in boxes.member_runs(box_run).values() if run.state in boxes.UNSUCCESSFUL]
    if not failed:
        raise Conflict("No member of this run has failed.")
    for run in failed:
        if run.job.is_box and any(
            each.state in boxes.UNSUCCESSFUL for each in boxes.member_runs(run).values()
        ):
            rerun_failures(actor, run, given, now)
        else:
            manual_runs.rerun(actor, run, given, now)
    job_access.record_audit(actor, "rerun_from_failures", box_run.job, now, f"run {box_run.id}")
    db.session.refresh(box_run)
