"""Answers for 3 a.m.: why a job did not run, and what changed before it failed."""

from dataclasses import dataclass
from datetime import datetime, timedelta

import sqlalchemy as sa

from portal.db import db
from portal.errors import Invalid
from portal.jobs import diffs, editing
from portal.jobs.models import Job, JobState, Period
from portal.runs.models import FAILURES, Run, State
from portal.runs.waiting import Reasons
from portal.timetable import words
from portal.timetable.slots import TICK


@dataclass(frozen=True)
class Answer:
    answer: str
    run: Run | None = None
    slot_before: datetime | None = None
    slot_after: datetime | None = None


@dataclass(frozen=True)
class SinceSuccess:
    success: Run
    differences: list[diffs.Difference]


def why(job: Job, at: datetime, now: datetime) -> Answer:
    """A time with no seconds stands for its whole minute, and one with seconds for its second."""
    if at > now:
        raise Invalid("That time is still to come.", "at")
    end = at + (timedelta(seconds=1) if at.second or at.microsecond else timedelta(minutes=1))
    made = sa.select(Run).where(Run.job_id == job.id, Run.slot.is_not(None))
    before = db.session.scalar(made.where(Run.slot < at).order_by(Run.slot.desc()).limit(1))
    after = db.session.scalar(made.where(Run.slot >= at).order_by(Run.slot).limit(1))
    if after and after.due_at < end:
        return Answer(_fate(after, now), after)

    periods = sa.select(Period).where(Period.job_id == job.id, Period.since <= at)
    period = db.session.scalar(periods.order_by(Period.since.desc(), Period.id.desc()).limit(1))
    if at < job.created_at:
        return Answer("The job did not exist yet.")
    if period and period.state is not JobState.ACTIVE:
        return Answer(f"The job was {period.state}. {period.note}")
    if period is None or period.version is None:
        return Answer("The job had no approved version yet.")
    schedule = editing.version_of(job, period.version).spec.schedule
    if schedule is None:
        return Answer(f"Version {period.version} had no schedule: it ran on demand only.")
    if slot := next(
        schedule.slots(period.anchor_at).between(at - TICK, min(end - TICK, now)), None
    ):
        if before and before.last_slot and slot <= before.last_slot:
            return Answer(_fate(before, now), before)
        if job.next_slot_at and job.next_slot_at <= slot:
            return Answer("It was due, but no scheduler has been running since.")
    return Answer(
        f"It was not due then. The schedule of version {period.version}: {schedule.describe()}.",
        slot_before=before and (before.last_slot if (before.last_slot or at) < at else before.slot),
        slot_after=after.slot if after else job.next_slot_at,
    )


def _fate(run: Run, now: datetime) -> str:
    state, reason = run.state.replace("_", " "), Reasons(now)(run) or ""
    if run.started_at is None:
        return f"It was due, and {'is' if run.is_open else 'was'} {state}. {reason}".strip()
    late = (run.started_at - run.due_at).total_seconds()
    waits = [event.note or "" for event in run.events if event.state is State.WAITING]
    delay = f", {words.duration(round(late))} late" if late >= 2 else ""
    because = f" Before it started: {waits[0]}" if delay and waits else ""
    return f"It did run{delay}: {state}. {reason}".strip() + because


def since_success(run: Run) -> SinceSuccess | None:
    """For a run that failed: the job's last success before it, and how the job has changed."""
    if run.state not in FAILURES:
        return None
    earlier = sa.select(Run).where(
        Run.job_id == run.job_id, Run.state == State.SUCCEEDED, Run.started_at < run.started_at
    )
    success = db.session.scalar(earlier.order_by(Run.due_at.desc(), Run.id.desc()).limit(1))
    if success is None:
        return None
    old, new = (editing.version_of(run.job, each.version).spec for each in (success, run))
    return SinceSuccess(success, diffs.between(old, new))
