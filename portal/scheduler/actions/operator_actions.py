"""An operator's actions, as in AutoSys: hold, ice, no-exec, force start and mark."""

from datetime import date, datetime
from typing import Annotated, Literal, NamedTuple

import sqlalchemy as sa
from pydantic import Field

from portal.accounts.models import Right, User
from portal.db import db, transaction
from portal.errors import Conflict
from portal.fields import AnyCase, Input
from portal.scheduler.actions import manual_runs, replanning
from portal.scheduler.jobs import job_access
from portal.scheduler.jobs.models import Job, JobState, Mode
from portal.scheduler.jobs.parameters import GivenValues, Values
from portal.scheduler.runs import completion, creation, parameter_values
from portal.scheduler.runs.business_dates import BusinessDate
from portal.scheduler.runs.creation import NewRun
from portal.scheduler.runs.job_status import status_of
from portal.scheduler.runs.models import UNSUCCESSFUL, Run, RunState, Sources, Trigger, WaitsFor
from portal.scheduler.runs.reasons import Reason, ReasonCode
from portal.scheduler.runs.run_date import RunDate
from portal.scheduler.runs.transitions import RunUpdate, Transitions
from portal.scheduler.workflow import dependants
from portal.scheduler.workflow.evaluator import waits
from portal.scheduler.workflow.snapshot import Events, Snapshot

_CAN_BE_FORCED = (WaitsFor.CONDITION, WaitsFor.OPERATOR, WaitsFor.RUN_WINDOW)


class NewMode(Input):
    mode: Annotated[Mode, AnyCase] | None = Field(None, description="Null releases the job.")


ForDate = Annotated[
    BusinessDate | None,
    Field(description="Without it, that of its newest waiting or unmended run, or else today's."),
]


class ForceStart(manual_runs.RunOptions):
    parameters: GivenValues = Field({})
    business_date: ForDate = None


class Mark(Input):
    business_date: ForDate = None
    state: Annotated[Literal["succeeded", "failed"], AnyCase]
    exit_code: int | None = Field(None, ge=0, le=255)


@transaction()
def set_mode(actor: User, job: Job, given: NewMode, now: datetime) -> bool:
    """Returns whether that changed anything."""
    job_access.authorize_and_lock(actor, job, Right.OPERATE)
    if job.mode is given.mode:
        return False
    job.mode = given.mode
    replanning.revise_waiting(job, now)
    job_access.record_audit(actor, f"put_on_{job.mode}" if job.mode else "released", job, now)
    return True


class Target(NamedTuple):
    """What a force start or a mark acts on."""

    date: RunDate
    waiting: Run | None = None  # the run that it takes
    unmended: Run | None = None  # the run that it makes up for
    box_run: Run | None = None  # the run of its box that it becomes part of

    def values(self, job: Job) -> Values:
        """What a forced run's parameters are unless it is given others."""
        if self.waiting:
            return parameter_values.to_repeat(self.waiting, job)
        return parameter_values.of_parent(self.box_run and self.box_run.id, job)


def target_of(job: Job, day: date | None, now: datetime) -> Target:
    newest_first = sa.select(Run).where(Run.job_id == job.id, Run.item.is_(None)).limit(1)
    newest_first = newest_first.order_by(Run.business_date.desc(), Run.id.desc())
    waiting = newest_first.where(Run.waits_for.is_not(None), Run.waits_for.in_(_CAN_BE_FORCED))
    if day is None:
        known = (db.session.scalar(waiting), _unmended(job), _unfinished(job, now))
        day = max((RunDate.of(run).day for run in known if run), default=None)
    its = manual_runs.date_for(job, day, now)
    on_the_day = sa.func.coalesce(Run.business_date, its.day) == its.day
    if run := db.session.scalar(waiting.where(on_the_day)):
        return Target(RunDate.of(run), waiting=run)
    dated = newest_first.where(Run.business_date == its.day)
    ended = (Run.finished_at.is_not(None), Run.state != RunState.SKIPPED)
    last = db.session.scalar(dated.where(*ended, Run.counts_for_dependants))
    failed = _failed(job)
    unmended = failed if failed and failed.business_date == its.day else last
    if unmended and unmended.state not in (*UNSUCCESSFUL, RunState.MISSED):
        unmended = None
    member = db.session.scalar(dated.where(Run.box_run_id.is_not(None))) if job.box_id else None
    box_run = manual_runs.parent_to_join(member and member.box_run_id)
    its = its._replace(origin_slot=unmended.origin_slot) if unmended else its
    return Target(its, None, unmended, box_run)


def _failed(job: Job) -> Run | None:
    failed_run_id = status_of(job).failed_run_id
    return db.session.get(Run, failed_run_id) if failed_run_id else None


def _unfinished(job: Job, now: datetime) -> Run | None:
    """Returns its newest date's last run, if that waits, or was cancelled or missed."""
    last = sa.select(Run).where(
        Run.job_id == job.id,
        Run.business_date.is_not(None),
        Run.counts_for_dependants,
        Run.future_until.is_(None),
        Run.due_at <= now,
        Run.state != RunState.SKIPPED,
    )
    run = db.session.scalar(last.order_by(Run.business_date.desc(), Run.id.desc()).limit(1))
    is_undone = run and run.state in (RunState.WAITING, RunState.CANCELLED, RunState.MISSED)
    # A stretch of missed slots has the date of its first, which is not the one to make up for.
    return run if run and is_undone and run.slots == 1 else None


def _unmended(job: Job) -> Run | None:
    """Returns its newest failure or, for a member, its part in a run of its box that is not done."""
    if job.box_id:
        last = sa.select(Run).where(
            Run.job_id == job.id,
            Run.business_date.is_not(None),
            Run.box_run_id.is_not(None),
            Run.item.is_(None),
        )
        run = db.session.scalar(last.order_by(Run.business_date.desc(), Run.id.desc()).limit(1))
        if run and manual_runs.parent_to_join(run.box_run_id):
            return run
    return _failed(job)


@transaction()
def force_start(actor: User, job: Job, given: ForceStart, now: datetime) -> Run:
    """Starts the job despite its condition, mode and window. If a run waits for those, that starts."""
    manual_runs.lock_with_box(actor, job)
    manual_runs.runnable(job)
    its, run, _, box_run = target = target_of(job, given.business_date, now)
    its_values = parameter_values.checked(job, given.parameters, earlier := target.values(job))
    if run and run.parameters and its_values != parameter_values.checked(job, {}, earlier):
        raise Conflict(
            f"Run {run.id} waits with other values. Force it with those, or cancel it first."
        )
    sources = _use_up_results(job, its, now)
    if run:
        transitions = Transitions(now)
        values = RunUpdate(ready_at=now, condition_met=True, forced=True)
        values["sources"] = {**sources, **(run.sources or {})}
        if its_values:
            values["parameters"] = its_values
        transitions.move(run, RunState.WAITING, None, f"Forced by {actor.email}.", **values)
        transitions.write()
        db.session.refresh(run)
    else:
        new = NewRun(job, Trigger.AD_HOC, now, date=its, timeout=given.timeout, sources=sources)
        new.condition_met = new.forced = True
        new.parameters = its_values
        run = manual_runs.request_within(box_run, actor, new, now)
    detail = f"run {run.id}, for {its.day}{manual_runs.describe_parameters(run)}"
    job_access.record_audit(actor, "force_started", job, now, detail)
    return run


def _use_up_results(job: Job, its: RunDate, now: datetime) -> Sources:
    """The results that there are now must not start the job a second time."""
    if not (condition := job.spec.condition):
        return {}
    release = waits.release(Snapshot([job], Events(), now).reader(job, condition, its))
    dependants.mark_seen({job.id: release.seen})
    # A term with no date may be true on another day's result, which must not give its inputs.
    dated = sa.select(Run.id).where(
        Run.id.in_([run_id for run_id, _ in release.sources.values() if run_id]),
        Run.business_date == its.day,
    )
    same_day = set(db.session.scalars(dated))
    return {name: source for name, source in release.sources.items() if source[0] in same_day}


@transaction()
def mark(actor: User, job: Job, given: Mark, now: datetime) -> Run:
    """Gives the job a result without running it, which also settles a run that was lost."""
    manual_runs.lock_with_box(actor, job)
    if job.state is JobState.DELETED:
        raise Conflict("This job is deleted.")
    running = sa.select(Run.id).filter_by(job_id=job.id, finished_at=None, state=RunState.RUNNING)
    if given.business_date:
        running = running.filter_by(business_date=given.business_date)
    if db.session.scalar(running.limit(1)):
        raise Conflict("This job is running. Cancel that run first.")
    its, run, unmended, box_run = target_of(job, given.business_date, now)
    if run is None:
        new = NewRun(job, Trigger.AD_HOC, now, date=its, requested_by=actor.email)
        new.replay_of = unmended and (unmended.replay_of or unmended.id)
        new.parameters = unmended and unmended.parameters
        manual_runs.join(box_run, new)
        manual_runs.take_up(box_run, run := creation.create(new, now), now)
    run.requested_by = actor.email
    db.session.flush()
    code = int(given.state == "failed") if given.exit_code is None else given.exit_code
    values = RunUpdate(exit_code=code)
    if unmended and unmended.outputs:  # so that its dependants can go on with what it did write
        values["outputs"] = unmended.outputs
    transitions = Transitions(now)
    reason = Reason(ReasonCode.MARKED, f"Marked as {given.state} by {actor.email}.")
    transitions.move(run, RunState(given.state), reason, **values)
    completion.apply(transitions)
    job_access.record_audit(
        actor, f"marked_{given.state}", job, now, f"run {run.id}, for {its.day}"
    )
    db.session.refresh(run)
    return run
