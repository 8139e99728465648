"""Runs that a person asks for or cancels. None of this touches the job's schedule."""

from datetime import datetime, timedelta

import sqlalchemy as sa
from pydantic import Field

from portal.accounts import access
from portal.accounts.models import User
from portal.db import db, settings, transaction
from portal.errors import Conflict, Invalid, TooMany
from portal.executor.field_types import Environment
from portal.fields import Input, Moment, iso
from portal.runtime.correlation import correlation_id
from portal.scheduler.jobs import approvals, job_access
from portal.scheduler.jobs.models import Job, JobState, lock_job, lock_jobs
from portal.scheduler.jobs.spec import MAX_TIME, JobSpec, TimeLimit
from portal.scheduler.runs import completion, creation, signals
from portal.scheduler.runs.creation import NewRun
from portal.scheduler.runs.models import ROTA, Run, RunState, Trigger, WaitsFor, correlation_of
from portal.scheduler.runs.reasons import Reason, ReasonCode
from portal.scheduler.runs.transitions import Transitions
from portal.scheduler.workflow import boxes

_WAITS_FOR_APPROVAL = Reason(ReasonCode.APPROVAL, "Waits for approval of its one-off values.")


class RunOptions(Input):
    timeout: TimeLimit | None = Field(None, description="Needed if the job has no time limit.")


class AdHoc(RunOptions):
    at: Moment | None = None
    env: Environment = Field({})
    release_dependants: bool = False


def runnable(job: Job) -> JobSpec:
    """Returns the spec that a run would use, or refuses if the job cannot run."""
    if job.state is JobState.DELETED:
        raise Conflict("This job is deleted.")
    if job.live is None:
        raise Conflict("This job has no approved version yet, so it cannot run.")
    if job.unmapped or job.live.spec.is_placeholder:
        raise Conflict(f"This job cannot run here: {job.unmapped or 'it is a placeholder.'}")
    return job.live.spec


def lock_with_box(actor: User | str, job: Job) -> None:
    """As `authorize_and_lock`, but it also locks the job's whole box, which the action may reopen."""
    if isinstance(actor, User):
        access.require_team(actor, job.team_id)
    if job.box_id or job.is_box:
        lock_jobs(boxes.tree_of(boxes.outermost(job)))
    lock_job(job)


def _lock_run(actor: User | str, run: Run) -> None:
    """Locks the run's job and reads the run again, since an edit replaces a job's planned runs."""
    (run_id,) = sa.inspect(run).identity or ()
    if job := db.session.scalar(sa.select(Job).join(Run).where(Run.id == run_id)):
        lock_with_box(actor, job)
    fresh = sa.select(Run).filter_by(id=run_id).execution_options(populate_existing=True)
    if db.session.scalar(fresh) is None:
        raise Conflict(f"Run {run_id} has just been removed, as its job was changed.")


def require_room(job: Job, more: int = 1) -> None:
    """Refuses if this many more runs would take the team past ROTA_MAX_BACKLOG."""
    limit = settings().max_backlog
    asked_for_later = (Run.state == RunState.SCHEDULED) & Run.slot.is_(None)
    waiting = sa.select(Run.id).where(
        (Run.state == RunState.WAITING) | asked_for_later, Run.team_id == job.team_id
    )
    if more > limit or db.session.scalar(waiting.offset(limit - more).limit(1)):
        raise TooMany(
            f"A team may have {limit:,} runs waiting, and this would be more. Try again when some have run."
        )


def require_time_limit(spec: JobSpec, timeout: float | None, what: str = "this run") -> None:
    """A run that a person asks for always has a time limit: its job's, or one of its own."""
    if spec.lacks_time_limit and not timeout:
        raise Invalid(f"This job has no time limit. Give one for {what}.", "timeout")


def request(actor: User | str, new: NewRun, now: datetime) -> Run:
    """Creates a run that a person, or Rota itself, asks for. Its job must be locked."""
    job, spec = new.job, runnable(new.job)
    new.state = RunState.SCHEDULED if new.due_at > now else RunState.WAITING
    new.ready_at = max(new.due_at, now)
    new.correlation = new.correlation or correlation_id.get()
    new.requested_by = actor.email if isinstance(actor, User) else actor
    if not isinstance(actor, User):
        return creation.create(new, now)
    require_room(job)
    require_time_limit(spec, new.timeout)
    # One-off values change what a command does, so they need approval as an edit does.
    required = new.env and approvals.requirement(actor, job.team, approvals.concerns(spec, now))
    if not required:
        return creation.create(new, now)
    new.state, new.reason = RunState.WAITING, _WAITS_FOR_APPROVAL
    new.ready_at, new.waits_for = None, WaitsFor.APPROVAL
    run = creation.create(new, now)
    approvals.ask(actor, required, now, team_id=job.team_id, job_id=job.id, run_id=run.id)
    return run


@transaction()
def run_ad_hoc(actor: User, job: Job, given: AdHoc, now: datetime) -> Run:
    job_access.authorize_and_lock(actor, job)
    if given.at and given.at < now - timedelta(minutes=1):
        raise Invalid("That time has passed. Leave it empty to run now.", "at")
    if given.env and not runnable(job).payload.takes_one_off_env:
        raise Invalid("Only a command has an environment.", "env")
    new = NewRun(
        job,
        Trigger.AD_HOC,
        max(given.at or now, now),
        timeout=given.timeout,
        env=given.env,
        counts_for_dependants=given.release_dependants,
    )
    run = request(actor, new, now)
    with_env = f", with {', '.join(given.env)}" if given.env else ""
    job_access.record_audit(
        actor, "run", job, now, f"run {run.id}, for {iso(run.due_at)}{with_env}"
    )
    return run


@transaction()
def rerun(actor: User | str, past: Run, given: RunOptions, now: datetime) -> Run:
    """Runs the job's live version in place of a past run, with that run's due time."""
    _lock_run(actor, past)
    if past.is_open:
        raise Conflict("This run is not over yet.")
    if past.slots > 1:
        raise Conflict(f"This entry stands for {past.slots:,} slots. Backfill them instead.")
    original = past.replay_of or past.id
    same = sa.select(Run.id).filter_by(job_id=past.job_id, replay_of=original, finished_at=None)
    if other := db.session.scalar(same):
        raise Conflict(f"It is already being rerun, as run {other}.")
    if actor == ROTA and past.state is RunState.SUCCEEDED:
        raise Conflict("Its worker has come back, and it succeeded after all.")
    timeout = given.timeout
    if not timeout and not runnable(past.job).timeout:
        # The past run was accepted with its limit, or with none, so nobody is asked for one now.
        timeout = past.timeout or (MAX_TIME if past.trigger is not Trigger.AD_HOC else None)
    new = NewRun(
        past.job,
        Trigger.REPLAY,
        past.due_at,
        timeout=timeout,
        env=past.env,
        replay_of=original,
        backfill_id=past.backfill_id,  # so that it too gives way to scheduled runs
        correlation=correlation_of(past),
        counts_for_dependants=past.counts_for_dependants,
    )
    run = request(actor, new, now)
    join_box(run, past.box_run_id, now)
    job_access.record_audit(actor, "rerun", past.job, now, f"run {run.id}, in place of {past.id}")
    return run


def join_box(run: Run, box_run_id: int | None, now: datetime) -> None:
    """Makes a member's new run part of its box's run, unless the box has run again since."""
    box_run = db.session.get(Run, box_run_id) if box_run_id else None
    if box_run is None or box_run.state is RunState.SUCCEEDED:
        return
    newer = sa.select(Run.id).where(
        Run.job_id == box_run.job_id, Run.due_at > box_run.due_at, Run.started_at.is_not(None)
    )
    if box_run.is_open or not db.session.scalar(newer.limit(1)):
        run.box_run_id, run.counts_for_dependants = box_run.id, box_run.counts_for_dependants
        boxes.reopen(box_run, f"Taken up again by {run.requested_by}.", now)
        signals.reevaluate(run.job_id)


@transaction()
def cancel(actor: User, run: Run, now: datetime) -> None:
    _lock_run(actor, run)
    if not run.is_open:
        raise Conflict(f"This run is already over: {run.state.replace('_', ' ')}.")
    approvals.supersede(now, team_id=run.team_id, run_id=run.id)
    stop(run.id, f"Cancelled by {actor.email}.", now)
    job_access.record_audit(actor, "run_cancelled", run.job, now, f"run {run.id}")
    db.session.refresh(run)


def stop(run_id: int, reason: str, now: datetime) -> None:
    transitions = Transitions(now)
    transitions.cancel(db.session.get_one(Run, run_id), reason)
    completion.apply(transitions)


def approve(run_id: int, approver: User, now: datetime) -> None:
    run, transitions = db.session.get_one(Run, run_id), Transitions(now)
    note = f"Approved by {approver.email}."
    transitions.move(run, RunState.WAITING, None, note, ready_at=max(run.due_at, now))
    transitions.write()
