"""Describes the run that a member gets in one run of its box."""

from dataclasses import replace
from datetime import date, datetime, time, timedelta

import sqlalchemy as sa

from portal.db import db
from portal.scheduler.jobs.models import Job, JobState, Mode
from portal.scheduler.runs import business_dates, fan_out
from portal.scheduler.runs.business_dates import DateRule
from portal.scheduler.runs.creation import NewRun
from portal.scheduler.runs.models import Run, RunRow, RunState, Trigger, WaitsFor, correlation_of
from portal.scheduler.runs.placement import stands_for_a_machine
from portal.scheduler.runs.reasons import Reason, ReasonCode
from portal.scheduler.runs.run_date import RunDate
from portal.timetable.schedule import Schedule
from portal.timetable.slots import TICK

_NO_SLOT = Reason(
    ReasonCode.NOT_DUE_WITH_BOX, "Its own schedule has no slot within a day of its box's."
)


def first(member: Job, box_run: RunRow, now: datetime) -> NewRun:
    run = _waiting(member, box_run)
    if member.spec.schedule:
        _apply_schedule(run, member.spec.schedule, box_run)
    if run.waits_for and member.spec.is_placeholder:
        _take_early_ping(run, box_run)
    is_plain = member.state is JobState.ACTIVE and member.live and member.mode is not Mode.ICE
    if run.waits_for and is_plain and not (member.spec.condition or member.spec.is_placeholder):
        run.waits_for, run.ready_at = None, max(run.due_at, now)
        run.condition_met, run.sources = True, {}
    return run


def _take_early_ping(run: NewRun, box_run: RunRow) -> None:
    """A success that was pinged while the box was due, but could not open yet, is the member's."""
    pinged = sa.select(Run.id).filter_by(job_id=run.job.id, business_date=run.date.day)
    pinged = pinged.where(Run.ping_key.is_not(None), Run.finished_at >= box_run.due_at)
    pinged = pinged.filter_by(state=RunState.SUCCEEDED, box_run_id=None)
    if not run.date.is_chosen and (run_id := db.session.scalar(pinged.limit(1))):
        run.state, run.waits_for = RunState.SUCCEEDED, None
        run.reason = Reason(ReasonCode.MARKED, f"Run {run_id} succeeded before its box opened.")
        run.counts_for_dependants = False  # that run has started those outside the box


def again(member: Job, past: RunRow, parent: RunRow) -> NewRun:
    """Takes the place of a member's run that failed or was skipped, and waits for its turn."""
    if past.item is not None:
        item = fan_out.item_run(member, parent, past.item_index, past.item)
        return replace(item, stands_for_a_machine=stands_for_a_machine(past))
    run = _waiting(member, parent)
    run.due_at, run.date = past.due_at, run.date.chosen()
    return run


def _waiting(member: Job, box_run: RunRow) -> NewRun:
    return NewRun(
        member,
        Trigger.CONDITION,
        box_run.due_at,
        date=RunDate.of(box_run),
        waits_for=WaitsFor.CONDITION,
        box_run_id=box_run.id,
        backfill_id=box_run.backfill_id,
        from_outside=box_run.from_outside,
        counts_for_dependants=box_run.counts_for_dependants,
        correlation=correlation_of(box_run),
    )


def _apply_schedule(run: NewRun, schedule: Schedule, box_run: RunRow) -> None:
    rule = business_dates.rule_of(db.session.get_one(Job, box_run.job_id))
    rule = rule if rule.schedule else rule._replace(schedule=schedule)
    opens_at = _usual_opening(rule, run.date, box_run.due_at)
    if schedule.gives_only_days:  # a box that follows Friday's late feed is Friday's box
        if isinstance(
            why := earliest_start(schedule, rule, run.date.origin_slot or opens_at), Reason
        ):
            run.skip(why)
    elif isinstance(start := earliest_start(schedule, rule, opens_at), Reason):
        run.skip(start)
    elif opens_at == box_run.due_at:  # a run for another date waits for no time of day
        run.due_at = start


def earliest_start(schedule: Schedule, rule: DateRule, opens_at: datetime) -> datetime | Reason:
    """Returns when a member may start in a box that opens at this time, or why it does not run."""
    # A member's schedule is always cron, whose slots do not depend on the anchor.
    slots = schedule.slots(opens_at)
    if not schedule.gives_only_days:
        slot = slots.next(opens_at - TICK)
        return slot if slot and slot < opens_at + timedelta(days=1) else _NO_SLOT
    day = rule.day_of(opens_at)
    slot = slots.next(datetime.combine(day, time(), schedule.zone) - TICK)
    if slot and slot.astimezone(schedule.zone).date() == day:
        return opens_at
    text = f"Its box's run falls on {day:%A %-d %B}, which is not one of its days."
    return Reason(ReasonCode.NOT_DUE_WITH_BOX, text)


def _usual_opening(rule: DateRule, its: RunDate, due_at: datetime) -> datetime:
    """Returns when the box would have opened for this date, had the clock started it."""
    if not its.is_chosen or rule.date_at(due_at) == its.day:
        return due_at
    day: date = rule.day_on_which_it_runs(its.day)
    midnight = datetime.combine(day, time(), rule.zone)
    if rule.schedule and rule.schedule.cron:
        slot = rule.schedule.slots(midnight).next(midnight - TICK)
        if slot and rule.date_at(slot) == its.day:
            return slot
    return midnight
