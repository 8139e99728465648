"""Runs that a person asks for or cancels. None of this touches the job's schedule."""

from collections.abc import Mapping
from datetime import date, datetime, timedelta
from typing import Annotated

import sqlalchemy as sa
from pydantic import Field

from portal.accounts import access
from portal.accounts.models import Right, User
from portal.db import db, settings, transaction
from portal.errors import Conflict, Forbidden, Invalid, TooMany
from portal.executor.field_types import Environment
from portal.fields import Input, Moment
from portal.runtime.correlation import correlation_id
from portal.scheduler.jobs import approvals, job_access, parameters
from portal.scheduler.jobs.models import Job, JobState, boxes_around, lock_job, lock_jobs, tree_of
from portal.scheduler.jobs.parameters import GivenValues, Values
from portal.scheduler.jobs.spec import MAX_TIME, JobSpec, TimeLimit
from portal.scheduler.runs import (
    business_dates,
    completion,
    creation,
    fan_out,
    parameter_values,
    reruns,
    signals,
)
from portal.scheduler.runs.business_dates import BusinessDate
from portal.scheduler.runs.creation import NewRun
from portal.scheduler.runs.models import (
    ROTA,
    Run,
    RunState,
    Trigger,
    WaitsFor,
    correlation_of,
)
from portal.scheduler.runs.placement import stands_for_a_machine
from portal.scheduler.runs.reasons import Reason, ReasonCode
from portal.scheduler.runs.run_date import RunDate
from portal.scheduler.runs.transitions import Transitions
from portal.scheduler.workflow import parents
from portal.text import iso

_WAITS_FOR_APPROVAL = Reason(ReasonCode.APPROVAL, "Waits for approval of its one-off values.")


class RunOptions(Input):
    timeout: TimeLimit | None = Field(None, description="Needed if the job has no time limit.")


WithDependants = Annotated[
    bool, Field(description="Also runs the team's jobs that depend on it, for the same date.")
]


class Rerun(RunOptions):
    with_dependants: WithDependants = False


class Repeat(Rerun):
    unless_mended: bool = Field(
        False, description="Refuses if the run has succeeded, or a later run has done its work."
    )


class AdHoc(Rerun):
    parameters: GivenValues = Field({})
    business_date: BusinessDate | None = None
    at: Moment | None = None
    env: Environment = Field({})
    release_dependants: bool = False


def why_not_runnable(job: Job) -> str | None:
    """Pages ask these `why_` functions too, so that they offer nothing that would be refused."""
    if job.state is JobState.DELETED:
        return "This job is deleted."
    if job.live is None:
        return "This job has no approved version yet, so it cannot run."
    if job.not_ready or job.live.spec.is_placeholder:
        return f"This job cannot run here: {job.not_ready or 'it is a placeholder.'}"
    return None


def why_no_rerun(past: Run, being_rerun: Mapping[int, int] | None = None) -> str | None:
    """A list gives what `reruns.under_way` said of all of its runs, which saves a query for each."""
    if past.is_open:
        return "This run is not over yet."
    if past.slots > 1:
        return f"This entry stands for {past.slots:,} slots. Backfill them instead."
    if other := (reruns.under_way([past]) if being_rerun is None else being_rerun).get(past.id):
        return f"It is already being rerun, as run {other}."
    return why_not_runnable(past.job)


def why_no_cancel(run: Run) -> str | None:
    if not run.is_open:
        return f"This run is already over: {run.state.replace('_', ' ')}."
    return None


def runnable(job: Job) -> JobSpec:
    """Returns the spec that a run would use, or refuses if the job cannot run."""
    if why := why_not_runnable(job):
        raise Conflict(why)
    return job.spec


def lock_with_box(actor: User | str, job: Job) -> None:
    """As `authorize_and_lock`, but it also locks the job's whole box, which the action may reopen."""
    if isinstance(actor, User):
        access.require_team(actor, job.team_id, Right.OPERATE)
    if job.box_id or job.is_box:
        lock_jobs(tree_of([[job, *boxes_around(job)][-1].id]))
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


def date_for(job: Job, day: date | None, due_at: datetime) -> RunDate:
    return business_dates.chosen(job, day, due_at) if day else business_dates.at(job, due_at)


def date_of_ad_hoc(job: Job, given: AdHoc, now: datetime) -> RunDate:
    its = date_for(job, given.business_date, max(given.at or now, now))
    return its.chosen()._replace(along_from=job.id) if given.with_dependants else its


def date_of_rerun(past: Run, given: RunOptions) -> RunDate:
    its = RunDate.of(past).chosen()
    is_asked = isinstance(given, Rerun) and given.with_dependants and past.item is None
    return its._replace(along_from=past.job_id) if is_asked else its


def request(actor: User | str, new: NewRun, now: datetime) -> Run:
    """Creates a run that a person, or Rota itself, asks for. Its job must be locked."""
    job, spec = new.job, runnable(new.job)
    new.state = RunState.SCHEDULED if new.due_at > now else RunState.WAITING
    new.ready_at = max(new.due_at, now)
    new.correlation = new.correlation or correlation_id.get()
    new.requested_by = actor.email if isinstance(actor, User) else actor
    if new.item is not None and new.box_run_id:
        new.ready_at, new.waits_for, new.reason = None, WaitsFor.OTHER_ITEMS, fan_out.WAITS_ITS_TURN
    if actor != ROTA:
        require_room(job)
    if not isinstance(actor, User):
        return creation.create(new, now)
    require_time_limit(spec, new.timeout)
    # One-off values change what a command does, so they need approval as an edit does.
    required = new.env and approvals.requirement(
        actor.is_admin, job.team.second_approval, approvals.concerns(spec, now)
    )
    if not required:
        return creation.create(new, now)
    new.state, new.reason = RunState.WAITING, _WAITS_FOR_APPROVAL
    new.ready_at, new.waits_for = None, WaitsFor.APPROVAL
    run = creation.create(new, now)
    approvals.ask(actor, required, now, team_id=job.team_id, job_id=job.id, run_id=run.id)
    return run


def describe_parameters(run: Run) -> str:
    """For the end of an audit entry's detail."""
    described = parameters.describe_values(run.parameters or {})
    return described and f", with {described}"


def _require_a_developer(actor: User, job: Job) -> None:
    """Any variable can change what a command does, so giving one takes the right to edit it."""
    if not access.acts_for(actor, job.team_id):
        raise Forbidden(
            "One-off variables need a developer of the team and, in the API, a token with the full "
            "scope. Give the job's parameters instead.",
            "env",
        )


def _check_one_off_env(actor: User, job: Job, env: dict[str, str]) -> None:
    _require_a_developer(actor, job)
    if not job.spec.payload.takes_one_off_env:
        raise Invalid("Only a command has an environment.", "env")

    def spelling(name: str) -> str:
        return name.replace("_", "").upper()

    declared = {spelling(name): name for name in parameter_values.declared_for(job)}
    for name in env:
        if meant := declared.get(spelling(name)):
            raise Invalid(f"{meant} is a parameter of this job, so give it as one.", "env")


@transaction()
def run_ad_hoc(actor: User, job: Job, given: AdHoc, now: datetime) -> Run:
    job_access.authorize_and_lock(actor, job, Right.OPERATE)
    runnable(job)
    if given.at and given.at < now - timedelta(minutes=1):
        raise Invalid("That time has passed. Leave it empty to run now.", "at")
    if given.env:
        _check_one_off_env(actor, job, given.env)
    new = NewRun(
        job,
        Trigger.AD_HOC,
        max(given.at or now, now),
        date=date_of_ad_hoc(job, given, now),
        timeout=given.timeout,
        env=given.env,
        parameters=parameter_values.checked(job, given.parameters),
        counts_for_dependants=given.release_dependants or given.with_dependants,
    )
    run = request(actor, new, now)
    with_env = f", with {', '.join(given.env)}" if given.env else ""
    detail = f"run {run.id}, for {iso(run.due_at)}{describe_parameters(run)}{with_env}"
    detail += f", with the business date {run.business_date}" if given.business_date else ""
    detail += ", and its dependants" if given.with_dependants else ""
    job_access.record_audit(actor, "run", job, now, detail)
    return run


@transaction()
def rerun(actor: User | str, past: Run, given: RunOptions, now: datetime) -> Run:
    """Runs the job's live version in place of a past run, with that run's due time and date."""
    _lock_run(actor, past)
    if why := why_no_rerun(past):
        raise Conflict(why)
    if (
        isinstance(given, Repeat)
        and given.unless_mended
        and (why := reruns.why_none_is_needed(past))
    ):
        raise Conflict(f"Run {past.id} was not rerun. {why}")
    if actor == ROTA and past.state is RunState.SUCCEEDED:
        raise Conflict("Its worker has come back, and it succeeded after all.")
    if past.env and not past.started_at and isinstance(actor, User):
        _require_a_developer(actor, past.job)  # its variables may have been withdrawn or rejected
    timeout = given.timeout
    if not timeout and not runnable(past.job).timeout:
        # The past run was accepted with its limit, or with none, so nobody is asked for one now.
        timeout = past.timeout or (MAX_TIME if past.trigger is not Trigger.AD_HOC else None)
    its = date_of_rerun(past, given)
    is_asked_along = its.along_from != past.along_from
    parent = None if is_asked_along else parent_to_join(past.box_run_id)
    new = NewRun(
        past.job,
        Trigger.REPLAY,
        past.due_at,
        date=its,
        sources=past.sources,
        inputs=past.inputs,
        item=past.item,
        item_index=past.item_index,
        stands_for_a_machine=stands_for_a_machine(past),
        timeout=timeout,
        from_outside=past.from_outside,
        env=past.env,
        parameters=_values_to_repeat(past),
        replay_of=past.replay_of or past.id,
        backfill_id=past.backfill_id,  # so that it too gives way to scheduled runs
        correlation=correlation_of(past),
        counts_for_dependants=past.counts_for_dependants or is_asked_along,
    )
    run = request_within(parent, actor, new, now)
    job_access.record_audit(actor, "rerun", past.job, now, f"run {run.id}, in place of {past.id}")
    return run


def _values_to_repeat(past: Run) -> Values | None:
    try:
        return parameter_values.checked(past.job, {}, parameter_values.to_repeat(past, past.job))
    except Invalid as refusal:
        raise Conflict(
            f"This run's values no longer suit the job, so ask for a new run. {refusal.message}"
        ) from None


def parent_to_join(parent_id: int | None) -> Run | None:
    """A member's new run is part of its box's, unless that succeeded or a newer one has begun."""
    parent = db.session.get(Run, parent_id) if parent_id else None
    if parent is None or parent.state is RunState.SUCCEEDED:
        return None
    if not parent.is_open and parents.is_replaced(parent):
        return None
    if parent.is_open or parent.item_count is not None:
        return parent
    newer = sa.select(Run.id).where(
        Run.job_id == parent.job_id,
        Run.started_at.is_not(None),
        Run.future_until.is_(None),
        Run.business_date >= parent.business_date,
        (Run.business_date > parent.business_date) | (Run.due_at > parent.due_at),
    )
    return None if db.session.scalar(newer.limit(1)) else parent


def join(parent: Run | None, new: NewRun) -> None:
    """Makes a run that is about to be created part of this parent run. Call `take_up` after."""
    if parent:
        new.box_run_id, new.backfill_id = parent.id, parent.backfill_id
        new.date = RunDate.of(parent).chosen()
        new.counts_for_dependants = parent.counts_for_dependants and new.item is None


def take_up(parent: Run | None, run: Run, now: datetime) -> None:
    if parent:
        parents.reopen(parent.id, f"Taken up again by {run.requested_by}.", now)
        signals.mending([run], parent)
        db.session.expire(parent)


def request_within(parent: Run | None, actor: User | str, new: NewRun, now: datetime) -> Run:
    join(parent, new)
    take_up(parent, run := request(actor, new, now), now)
    return run


@transaction()
def cancel(actor: User, run: Run, now: datetime) -> None:
    _lock_run(actor, run)
    if why := why_no_cancel(run):
        raise Conflict(why)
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
