"""Explains why a job did not run at some time, and what changed before it failed."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from datetime import datetime, timedelta
from itertools import zip_longest
from typing import TypedDict

import sqlalchemy as sa

from portal.db import db
from portal.errors import Invalid
from portal.scheduler.jobs import diffs, versions
from portal.scheduler.jobs.models import Job, JobState, Period
from portal.scheduler.runs.admission.wait_reasons import WaitReasons
from portal.scheduler.runs.job_status import status_of
from portal.scheduler.runs.models import FAILURES, HAS_SUCCEEDED, Run, RunState, Trigger
from portal.text import iso
from portal.timetable import words
from portal.timetable.slots import TICK

SECOND, MINUTE = timedelta(seconds=1), timedelta(minutes=1)
_NO_RECORD = (
    "Rota has no record of it. Either runs this old have been removed, or a calendar was "
    "different at the time."
)


@dataclass(frozen=True)
class Explanation:
    answer: str
    slot: datetime | None = None
    run: Run | None = None
    slot_before: datetime | None = None
    slot_after: datetime | None = None


@dataclass(frozen=True)
class SinceSuccess:
    success: Run
    differences: list[diffs.Difference]


class _Neighbours(TypedDict):
    slot_before: datetime | None
    slot_after: datetime | None


def explain_time(job: Job, at: datetime, now: datetime) -> Explanation:
    """Explains the second that begins at `at` or, if nothing was due then, the nearest slot."""
    if at > now:
        raise Invalid("That time is still to come.", "at")
    at = at.replace(microsecond=0)
    end = min(at + SECOND - TICK, now)
    if found := next(_slots(job, at, end, now), None):
        return found
    period = next(iter(_periods(job, at, at)), None)
    if period is None:
        return Explanation("The job did not exist yet, or had no approved version.")
    before = _entry_before(job, at)
    later = sa.select(sa.func.min(Run.slot)).where(Run.job_id == job.id, Run.slot > at)
    neighbours: _Neighbours = {
        "slot_before": before
        and (before.last_slot if (before.last_slot or at) < at else before.slot),
        "slot_after": db.session.scalar(later) or status_of(job).next_slot_at,
    }
    if period.state is not JobState.ACTIVE:
        return Explanation(_inactive(period), **neighbours)
    if nearest := _nearest(job, at, now):
        return replace(nearest, answer=f"Nothing was due at exactly that time. {nearest.answer}")
    schedule = versions.version_of(job, period.version or 0).spec.when_words
    text = f"It was not due then. The schedule of version {period.version}: {schedule}."
    return Explanation(text, **neighbours)


def _nearest(job: Job, at: datetime, now: datetime) -> Explanation | None:
    """Looks a minute either way from a time at which the job was active, and never past a pause."""
    start, end = at - MINUTE + TICK, min(at + MINUTE - TICK, now)
    periods = _periods(job, start, end)
    for period, following in zip_longest(periods, periods[1:]):
        if period.state is not JobState.ACTIVE and period.since > at:
            end = min(end, period.since - TICK)
        elif period.state is not JobState.ACTIVE and following:
            start = max(start, following.since + TICK)
    return min(_slots(job, start, end, now), key=lambda a: abs((a.slot or at) - at), default=None)


def _inactive(period: Period) -> str:
    return f"The job was {period.state}. {period.note}"


def _periods(job: Job, start: datetime, end: datetime) -> list[Period]:
    """Returns the period in force at `start`, and those that began from then until `end`."""
    its = sa.select(Period).where(Period.job_id == job.id, Period.version.is_not(None))
    first = (
        its.where(Period.since <= start).order_by(Period.since.desc(), Period.id.desc()).limit(1)
    )
    later = its.where(Period.since > start, Period.since <= end).order_by(Period.since, Period.id)
    return [*db.session.scalars(first), *db.session.scalars(later)]


def _entry_before(job: Job, at: datetime) -> Run | None:
    made = sa.select(Run).where(Run.job_id == job.id, Run.slot <= at)
    return db.session.scalar(made.order_by(Run.slot.desc()).limit(1))


def _slots(job: Job, start: datetime, end: datetime, now: datetime) -> Iterator[Explanation]:
    """Explains each time from `start` to `end` at which the job was due. Those with runs are first."""

    def answer(slot: datetime, what_happened: str, run: Run | None = None) -> Explanation:
        return Explanation(f"The slot of {iso(slot)}: {what_happened}", slot, run)

    due = sa.select(Run).where(
        Run.job_id == job.id,
        Run.due_at.between(start, end),
        Run.trigger.in_([Trigger.SCHEDULE, Trigger.CONDITION]),
    )
    recorded = {run.due_at: run for run in db.session.scalars(due.order_by(Run.due_at, Run.id))}
    for slot, run in recorded.items():
        yield answer(slot, _what_happened(run, now), run)
    periods, cursor = _periods(job, start - TICK, end), status_of(job).next_slot_at
    for period, following in zip_longest(periods, periods[1:]):
        spec = versions.version_of(job, period.version or 0).spec
        if not spec.schedule or spec.in_box:  # a member is due only when its box is
            continue
        span = (max(start - TICK, period.since), following.since if following else end)
        for slot in spec.schedule.slots(period.anchor_at).between(*span):
            if slot in recorded:
                continue
            if period.state is not JobState.ACTIVE:
                yield answer(slot, _inactive(period))
            elif (entry := _entry_before(job, slot)) and slot <= (entry.last_slot or entry.due_at):
                yield answer(slot, _what_happened(entry, now), entry)
            elif cursor and cursor <= slot:
                yield answer(slot, "It was due, but no scheduler has been running since.")
            elif not spec.schedule.delay:
                yield answer(slot, _NO_RECORD)


def _what_happened(run: Run, now: datetime) -> str:
    state, reason = run.state.replace("_", " "), WaitReasons(now)(run) or ""
    if run.started_at is None:
        return f"It was due, and {'is' if run.is_open else 'was'} {state}. {reason}".strip()
    late = (run.started_at - run.due_at).total_seconds()
    waits = [event.note or "" for event in run.events if event.state is RunState.WAITING]
    delay = f", {words.duration(round(late))} late" if late >= 2 else ""
    because = f" Before it started: {waits[0]}" if delay and waits else ""
    return f"It did run{delay}: {state}. {reason}".strip() + because


def since_success(run: Run) -> SinceSuccess | None:
    """For a run that failed: the job's last success before it, and how the job has changed."""
    if run.state not in FAILURES or not run.attempt_rows:
        return None
    earlier = sa.select(Run).where(
        Run.job_id == run.job_id,
        HAS_SUCCEEDED,
        Run.started_at < run.started_at,
        Run.attempts > 0,
    )
    success = db.session.scalar(earlier.order_by(Run.due_at.desc(), Run.id.desc()).limit(1))
    if success is None:
        return None
    old, new = (
        versions.readable(run.job, versions.version_of(run.job, each.version))
        for each in (success, run)
    )
    return SinceSuccess(success, diffs.between(old, new))
