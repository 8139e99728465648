"""Answers for 3 a.m.: why a job did not run, and what changed before it failed."""

from dataclasses import dataclass
from datetime import datetime, timedelta
from itertools import zip_longest

import sqlalchemy as sa

from portal.db import db
from portal.errors import Invalid
from portal.jobs import diffs, editing
from portal.jobs.models import Job, JobState, Period
from portal.runs.models import FAILURES, Run, State
from portal.runs.waiting import Reasons
from portal.timetable import words
from portal.timetable.slots import TICK

MINUTE = timedelta(minutes=1)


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
    """Of the first slot in the minute from `at`, or else of one in the minute before it."""
    if at > now:
        raise Invalid("That time is still to come.", "at")
    for start in (at, at - MINUTE + TICK):
        if found := _of_a_slot(job, start, min(start + MINUTE - TICK, now), now):
            return found
    period = next(iter(_periods(job, at, at)), None)
    if period is None:
        return Answer("The job did not exist yet, or had no approved version.")
    if period.state is not JobState.ACTIVE:
        return Answer(f"The job was {period.state}. {period.note}")
    spec = editing.version_of(job, period.version or 0).spec
    before, after = (
        _entry_before(job, at),
        db.session.scalar(
            sa.select(sa.func.min(Run.slot)).where(Run.job_id == job.id, Run.slot > at)
        ),
    )
    return Answer(
        f"It was not due then. The schedule of version {period.version}: {spec.when_words}.",
        slot_before=before and (before.last_slot if (before.last_slot or at) < at else before.slot),
        slot_after=after or job.next_slot_at,
    )


def _periods(job: Job, start: datetime, end: datetime) -> list[Period]:
    """The one in force at `start`, and those that began from then until `end`."""
    its = sa.select(Period).where(Period.job_id == job.id, Period.version.is_not(None))
    first = (
        its.where(Period.since <= start).order_by(Period.since.desc(), Period.id.desc()).limit(1)
    )
    later = its.where(Period.since > start, Period.since <= end).order_by(Period.since, Period.id)
    return [*db.session.scalars(first), *db.session.scalars(later)]


def _entry_before(job: Job, at: datetime) -> Run | None:
    made = sa.select(Run).where(Run.job_id == job.id, Run.slot <= at)
    return db.session.scalar(made.order_by(Run.slot.desc()).limit(1))


def _of_a_slot(job: Job, start: datetime, end: datetime, now: datetime) -> Answer | None:
    due = sa.select(Run).where(
        Run.job_id == job.id, Run.due_at.between(start, end), Run.requested_by.is_(None)
    )
    if run := db.session.scalar(due.order_by(Run.due_at).limit(1)):
        return Answer(_fate(run, now), run)
    periods = _periods(job, start, end)
    for period, following in zip_longest(periods, periods[1:]):
        schedule = editing.version_of(job, period.version or 0).spec.schedule
        span = (max(start - TICK, period.since), following.since if following else end)
        if not schedule or not (
            slot := next(schedule.slots(period.anchor_at).between(*span), None)
        ):
            continue
        if period.state is not JobState.ACTIVE:
            return Answer(f"The job was {period.state}. {period.note}")
        if (entry := _entry_before(job, slot)) and entry.last_slot and slot <= entry.last_slot:
            return Answer(_fate(entry, now), entry)
        if job.next_slot_at and job.next_slot_at <= slot:
            return Answer("It was due, but no scheduler has been running since.")
    return None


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
    if run.state not in FAILURES or not run.tries:
        return None
    earlier = sa.select(Run).where(
        Run.job_id == run.job_id,
        Run.state == State.SUCCEEDED,
        Run.started_at < run.started_at,
        Run.attempts > 0,
    )
    success = db.session.scalar(earlier.order_by(Run.due_at.desc(), Run.id.desc()).limit(1))
    if success is None:
        return None
    old, new = (
        editing.readable(run.job, editing.version_of(run.job, each.version))
        for each in (success, run)
    )
    return SinceSuccess(success, diffs.between(old, new))
