"""Gathers, for the pages, the other jobs that each of their actions would start."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from datetime import date, datetime

import sqlalchemy as sa

from portal.db import db
from portal.scheduler.actions import backfills, manual_runs, operator_actions, release_dependants
from portal.scheduler.actions import rerun_failures as reruns
from portal.scheduler.jobs.models import Job, JobState, boxes_around
from portal.scheduler.runs.job_status import status_of
from portal.scheduler.runs.models import Run, RunState, WaitsFor, is_parent_run
from portal.scheduler.runs.parameter_values import declared_for
from portal.scheduler.runs.run_date import RunDate
from portal.scheduler.workflow import along, preview
from portal.scheduler.workflow.preview import Follows


@dataclass(frozen=True)
class OfAdHoc:
    date: RunDate
    if_released: Follows
    along: list[Job]


def of_ad_hoc(job: Job, day: date | None, now: datetime) -> OfAdHoc:
    its = manual_runs.date_for(job, day, now)
    return OfAdHoc(its, preview.after(job, RunState.SUCCEEDED, its, now), along.taken_by(job))


@dataclass(frozen=True)
class OfOperator:
    target: operator_actions.Target
    success: Follows
    failure: Follows


def of_operator(job: Job, day: date | None, now: datetime) -> OfOperator:
    target = operator_actions.target_of(job, day, now)
    run = target.waiting
    in_its_box = bool(target.box_run or (run and run.box_run_id))
    counts = (part_of := run or target.box_run) is None or part_of.counts_for_dependants
    success, failure = (
        preview.after(job, state, target.date, now, in_its_box=in_its_box, run_id=run and run.id)
        for state in (RunState.SUCCEEDED, RunState.FAILED)
    )
    if not counts:
        success, failure = _within_its_box(job, success), _within_its_box(job, failure)
    return OfOperator(target, success, failure)


@dataclass(frozen=True)
class OfButtons:
    """For a job's buttons."""

    can_run: bool
    can_backfill: bool
    needs_a_form: bool  # to run it, since there are parameters or dependants to decide on
    held: Follows  # once the run that is on hold has succeeded, or has been passed over
    waiting: Sequence[Job]  # ice counts as its success for these


def of_buttons(job: Job, now: datetime) -> OfButtons:
    held = sa.select(Run).filter_by(job_id=job.id, waits_for=WaitsFor.OPERATOR)
    run = db.session.scalar(held.order_by(Run.due_at.desc()).limit(1)) if job.mode else None
    return OfButtons(
        not manual_runs.why_not_runnable(job),
        backfills.applies_to(job),
        bool(declared_for(job) or preview.outside_followers(job)),
        of_operator(job, run.business_date, now).success if run else Follows(),
        preview.waiting_for(job),
    )


def _within_its_box(job: Job, follows: Follows) -> Follows:
    """A run that counts for no dependants still moves its own box on."""
    outermost = boxes_around(job)[-1:]
    return Follows(
        later=[each for each in follows.later if outermost and boxes_around(each)[-1:] == outermost]
    )


@dataclass
class OfRun:
    """For a run's page."""

    cancel: list[Job] = field(default_factory=list)  # what cancelling it starts
    rerun: Follows = field(default_factory=Follows)
    along: list[Job] = field(default_factory=list)  # offered for a date that is not the newest
    runs_outside_its_box: bool = False
    unreleased: list[Job] = field(default_factory=list)  # the dependants that it did not start
    if_released: Follows | None = None  # None if it cannot release them afterwards
    failures: list[str] | None = None  # what "rerun from failures" repeats, if it applies


def of_run(run: Run, now: datetime) -> OfRun:
    job, found = run.job, OfRun()
    if job.state is JobState.DELETED or run.slots > 1:
        return found
    if is_parent_run(run) and run.state is not RunState.SUCCEEDED:
        failures = list(reruns.find(run))
        names = [past.item or its.name for each in failures for its, past in each.runs]
        found.failures = names if failures else None
    if run.is_open and run.started_at and run.counts_for_dependants:
        its, in_its_box = RunDate.of(run), run.box_run_id is not None
        if preview.followers([job.id]):
            found.cancel = preview.after(
                job, RunState.CANCELLED, its, now, in_its_box=in_its_box, run_id=run.id
            ).starts
    if run.is_open or run.item is not None or job.spec.is_placeholder:
        return found
    its = RunDate.of(run).chosen()
    joins = manual_runs.parent_to_join(run.box_run_id) is not None
    found.runs_outside_its_box = bool(run.box_run_id) and not joins
    if run.counts_for_dependants or joins:
        found.rerun = preview.after(job, RunState.SUCCEEDED, its, now, in_its_box=joins)
        if not run.counts_for_dependants:
            found.rerun = _within_its_box(job, found.rerun)
    elif not run.box_run_id:
        found.unreleased = preview.outside_followers(job)
        if found.unreleased and not release_dependants.why_not(run):
            found.if_released = preview.after(job, run.state, RunDate.of(run), now, is_run=False)
    is_older = its.is_for_another_day(status_of(job).newest_date, now)
    is_unreleased = not run.counts_for_dependants and found.if_released is None
    if (is_older or is_unreleased) and its.along_from is None:
        found.along = along.taken_by(job)
    return found
