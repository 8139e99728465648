"""Which success meets a deadline. These are pure rules.

A job's work is for a slot of the schedule at the head of its chain: its own, its box's, or that of
a job upstream. A condition may lead back to several such schedules.
"""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from datetime import date, datetime, timedelta
from itertools import chain
from typing import NamedTuple

from portal.scheduler.jobs.conditions import Condition, Term
from portal.scheduler.runs.business_dates import DateRule
from portal.scheduler.runs.models import RunState
from portal.scheduler.runs.reasons import Reason
from portal.scheduler.workflow.deadlines.memo import Memo
from portal.scheduler.workflow.deadlines.state import KnownJob, KnownRun, ScheduleSpan, State
from portal.scheduler.workflow.member_runs import earliest_start
from portal.timetable.schedule import Schedule
from portal.timetable.slots import TICK, Slots

_SEARCHED = [timedelta(days) for days in (2, 9, 40, 400, 2000)]
# How many of a box's slots are searched for one in which a member has its turn.
_BOX_SLOTS = 1000
# How long a period is taken to be, for a deadline that has no time before it.
_ONE_OFF_PERIOD = timedelta(days=1)


class Slot(NamedTuple):
    at: datetime
    day: date  # its business date


class Due(NamedTuple):
    """The slots that a job's work is for, in one period."""

    slots: frozenset[Slot]  # each schedule's newest
    oldest: Slot  # the oldest of those that fall in the period
    newest: Slot
    complete_at: datetime  # when all the schedules that it needs have had a slot in the period
    is_one_a_day: bool  # no earlier slot has the same business date, so the date tells them apart


@dataclass(frozen=True)
class Goal:
    """One time of a deadline, and what a success must be for in order to meet it."""

    at: datetime
    since: Slot  # the deadline's time before or, if it has none, when it was set
    next_at: datetime | None
    due: Due | None  # None if the job has no slot before the deadline

    @property
    def earliest(self) -> Slot:
        return self.due.oldest if self.due else self.since

    def is_for(self, run: KnownRun) -> bool:
        if self.due is None:
            return self._is_in_the_period(run)
        origin, due = run.date.origin_slot, self.due
        if origin and len(due.slots) == 1 and origin == due.newest.at:
            return True
        if run.due_at < max(due.oldest.at, due.complete_at):
            return False
        # A run has the slot of whichever upstream job ended last, or was run again for its date.
        if origin and (
            due.oldest.at <= origin <= due.newest.at or any(origin == it.at for it in due.slots)
        ):
            return True
        is_its_date = any(it.day == run.date.day for it in due.slots if it >= due.oldest)
        return is_its_date and (origin is None or (due.is_one_a_day and origin < self.at))

    def _is_in_the_period(self, run: KnownRun) -> bool:
        its, ended_at = run.date, run.finished_at
        if its.is_for_another_day(self.since.day, self.at):
            return False
        if run.is_rerun:
            return self.since.at < run.due_at <= self.at
        if ended_at is None or run.due_at <= self.at or self.next_at is None:
            return ended_at is None or ended_at > self.since.at
        # With no slot, only the time can tell a late success from an early one for the next time.
        return self.is_nearer_than_the_next(ended_at)

    def is_nearer_than_the_next(self, moment: datetime) -> bool:
        return self.next_at is None or moment < self.at + (self.next_at - self.at) / 2

    def is_late_failure(self, run: KnownRun) -> bool:
        """Whether it went wrong nearer to the deadline's time before, and so was for that one."""
        if not (self.next_at and run.started_at and run.finished_at) or run.passes:
            return False
        return run.started_at < self.since.at + (self.at - self.since.at) / 2

    def first_success(
        self, runs: Iterable[KnownRun], missed_before: "Goal | None" = None
    ) -> KnownRun | None:
        """Returns the first success for this goal, even a late one.

        `missed_before` is the deadline's time before, if that was missed.
        """
        successes = [run for run in runs if run.state is RunState.SUCCEEDED]
        successes.sort(key=lambda run: (run.finished_at, run.id))
        late = missed_before.first_success(successes) if missed_before and not self.due else None
        return next((run for run in successes if run is not late and self.is_for(run)), None)


def last_before(slots: Slots, before: datetime, since: datetime | None = None) -> datetime | None:
    for length in _SEARCHED:
        after = max(before - length, since) if since else before - length
        if after < before and (found := slots.stretch(after, before - TICK)):
            return found.last
        if after == since:
            break
    return None


def start_in_box(job: KnownJob, head: KnownJob, opens_at: datetime) -> datetime | None:
    """Returns when a member's own schedule lets it start, or None if it skips this run of its box."""
    if not (schedule := job.span.schedule):
        return opens_at
    start = earliest_start(schedule, DateRule(head.span.schedule or schedule, 0), opens_at)
    return None if isinstance(start, Reason) else start


class Timetable:
    """Finds the slots that lead to each job."""

    def __init__(self, state: State) -> None:
        self._state, self._jobs = state, state.jobs
        self.due: Memo[Due | None] = Memo(self._due, None)
        self.next_slot: Memo[Slot | None] = Memo(self._next_slot, None)

    def goal(self, name: str, deadline: Schedule, set_at: datetime, at: datetime) -> Goal:
        times = deadline.slots(set_at)
        before = last_before(times, at)
        since = before or min(set_at, at)
        day = DateRule(deadline, self._jobs[name].spec.date_offset).date_at(since)
        due = self.due(name, before or min(set_at, at - _ONE_OFF_PERIOD), at)
        return Goal(at, Slot(since, day), times.next(at), due)

    def boxes_around(self, name: str) -> list[str]:
        """Returns the job itself, its box, and so on outwards."""
        found = [name]
        while box := self._jobs[found[-1]].box:
            found.append(box)
        return found

    def _due(self, name: str, since: datetime, before: datetime) -> Due | None:
        *inner, outermost = self.boxes_around(name)
        if inner:
            return self._due_in_box([self._jobs[each] for each in inner], outermost, since, before)
        job = self._jobs[name]
        if not job.span.schedule:
            return self._due_upstream(job.condition, since, before) if job.condition else None
        if (slot := self._last_slot(name, before)) is None:
            return None
        first = job.span.schedule.slots(job.span.anchor_at).next(since - TICK)
        earlier = self._last_slot(name, slot.at)
        is_one_a_day = earlier is None or earlier.day != slot.day
        return Due(frozenset([slot]), slot, slot, min(first or slot.at, slot.at), is_one_a_day)

    def _due_in_box(
        self, inner: Sequence[KnownJob], outermost: str, since: datetime, before: datetime
    ) -> Due | None:
        edge = before
        for _ in range(_BOX_SLOTS):
            if (due := self.due(outermost, since, edge)) is None:
                break
            starts = (start_in_box(job, self._jobs[outermost], due.newest.at) for job in inner)
            if all(start and start < before for start in starts):
                return due
            edge = due.newest.at
        return None

    def _due_upstream(self, condition: Condition, since: datetime, before: datetime) -> Due | None:
        if isinstance(condition, Term):
            return self.due(condition.name, since, before) if condition.tests_a_result else None
        found = [
            due
            for part in self._state.awaited(condition)
            if (due := self._due_upstream(part, since, before))
        ]
        if not found:
            return None
        # A weekly job's slot does not stand in for tonight's slot of a daily one.
        recent = [due for due in found if due.newest.at >= since]
        recent = recent or [max(found, key=lambda due: due.newest)]
        needs_all = condition.joiner == "&"
        return Due(
            frozenset().union(*(due.slots for due in (found if needs_all else recent))),
            min(due.oldest for due in recent),
            max(due.newest for due in recent),
            (max if needs_all else min)(due.complete_at for due in recent),
            all(due.is_one_a_day for due in recent),
        )

    def _last_slot(self, name: str, before: datetime) -> Slot | None:
        """Slots count while the job is paused, but not before its schedule was saved."""

        def earlier() -> Iterator[ScheduleSpan]:
            yield from self._state.earlier_spans(name)

        for since, schedule, anchor_at, offset in chain([self._jobs[name].span], earlier()):
            # A fixed delay has no slots that are known ahead.
            if not schedule or schedule.delay:
                break
            if at := last_before(schedule.slots(anchor_at), before, since):
                return Slot(at, DateRule(schedule, offset).date_at(at))
            before = min(before, since + TICK)
        return None

    def _next_slot(self, name: str, after: datetime) -> Slot | None:
        """Returns the next slot of any schedule that leads to the job."""
        job = self._jobs[self.boxes_around(name)[-1]]
        if schedule := job.span.schedule:
            at = schedule.slots(job.span.anchor_at).next(max(after, job.span.since))
            at = max(job.next_slot_at or self._state.now, after + TICK) if schedule.delay else at
            return Slot(at, DateRule(schedule, job.span.date_offset).date_at(at)) if at else None
        slots = (self.next_slot(each, after) for each in job.followed)
        return min(filter(None, slots), default=None)
