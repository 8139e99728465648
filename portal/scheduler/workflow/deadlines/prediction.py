"""Predicts when a job will succeed, from all that has still to run upstream. It is a pure function.

Each job is asked for its first result for a slot at or after `since`. That is how yesterday's
failure is left out, while tonight's is not.
"""

from collections.abc import Collection
from dataclasses import dataclass, replace
from datetime import datetime, timedelta

from portal.scheduler.jobs import conditions
from portal.scheduler.jobs.conditions import Condition
from portal.scheduler.jobs.models import JobState, Mode
from portal.scheduler.jobs.spec import Overlap
from portal.scheduler.runs.models import RunState, WaitsFor
from portal.scheduler.runs.reasons import ReasonCode
from portal.scheduler.workflow.deadlines import timing
from portal.scheduler.workflow.deadlines.goals import Goal, Slot, Timetable, start_in_box
from portal.scheduler.workflow.deadlines.memo import Memo
from portal.scheduler.workflow.deadlines.outlooks import (
    Cause,
    Kind,
    Note,
    Outlook,
    Step,
    all_of,
)
from portal.scheduler.workflow.deadlines.state import KnownRun, State
from portal.scheduler.workflow.deadlines.terms import Terms, Turn
from portal.timetable.slots import TICK

# How long Rota may take to act on a result, before its doing nothing counts as final.
REACTION_TIME = timedelta(seconds=3)

_FAILURES = {
    RunState.FAILED: Cause.FAILED,
    RunState.TIMED_OUT: Cause.TIMED_OUT,
    RunState.LOST: Cause.LOST,
    RunState.CANCELLED: Cause.CANCELLED,
}
_STOPPED = {JobState.DELETED: Cause.DELETED, JobState.PENDING_APPROVAL: Cause.APPROVAL}


@dataclass(frozen=True)
class Prediction:
    deadline: datetime
    earliest: datetime | None  # None if it cannot finish without a person
    note: Note | None  # what needs a person, or why it may well take longer than `earliest`
    critical_path: list[Step]  # what has still to run, first to last

    @property
    def is_at_risk(self) -> bool:
        return self.earliest is None or self.earliest > self.deadline

    @property
    def expected_at(self) -> datetime | None:
        return self.earliest if self.is_at_risk or not self.note else None

    @property
    def slack(self) -> timedelta | None:
        return self.deadline - self.expected_at if self.expected_at else None


class Predictor:
    """Predicts for any number of jobs that have the same goal, sharing the work upstream."""

    def __init__(
        self, state: State, timetable: Timetable, goal: Goal, strict: Collection[str] = ()
    ) -> None:
        """For `strict` jobs, only a run that meets the goal counts. Dependants ask for less."""
        self._state, self._jobs, self._now = state, state.jobs, state.now
        self._timetable, self._goal = timetable, goal
        self._outlook = Memo(self._work_out, Outlook(Kind.EXPECTED, state.now))
        self._strict, self._terms = strict, Terms(state, timetable, goal, self)

    def predict(self, name: str) -> Prediction:
        """Predicts for a job that has not yet had the success that meets the goal."""
        goal = self._goal
        own = self._timetable.boxes_around(name) if goal.due else [name]
        strict = Predictor(self._state, self._timetable, goal, own)
        is_alike = all(strict.run(it, goal.earliest) is self.run(it, goal.earliest) for it in own)
        outlook = (self if is_alike else strict).success(name, goal.earliest)
        if outlook.is_good and outlook.ended_as is RunState.SKIPPED:
            outlook = self._stop(Kind.STUCK, Cause.ICED, name)
        elif outlook.kind is Kind.DONE and goal.due:  # but for a slot that comes too late
            outlook = self._stop(Kind.STUCK, Cause.NOT_RUN, name)
        steps, step = [], outlook.path
        while step:
            steps.append(step)
            step = step.before
        earliest = None if outlook.needs_a_person else max(outlook.at, self._now)
        return Prediction(goal.at, earliest, outlook.note, steps[::-1])

    def success(self, name: str, since: Slot) -> Outlook:
        """After a failure, a later slot may still put things right with no person's help."""
        outlook, run = self.end(name, since), self.run(name, since)
        if not outlook.is_good and run:
            after = run.date.origin_slot or run.finished_at or self._now
            later = self._timetable.next_slot(name, max(after, since.at))
            if later and later.at < self._goal.at:
                again = self.end(name, later)
                return again if again.is_good else outlook
        return outlook if run else self._standing_failure(name, outlook) or outlook

    def _standing_failure(self, name: str, outlook: Outlook) -> Outlook | None:
        """An on-demand job's last failure blocks a one-off deadline.

        Such a deadline has no time before it, to which the failure could belong.
        """
        current, note = self._jobs[name].current, outlook.note
        is_on_demand = note is not None and note.cause is Cause.STARTED_FROM_OUTSIDE
        if not (is_on_demand and outlook.is_good and current) or self._goal.next_at:
            return None
        cause = None if current.is_being_repaired else _FAILURES.get(current.state)
        return self._stop(Kind.STUCK, cause, name) if cause else None

    def run(self, name: str, since: Slot) -> KnownRun | None:
        """Returns the run that decides how the job stands, if it has one yet."""
        job, goal = self._jobs[name], self._goal
        if name in self._strict and since == goal.earliest:
            runs = [run for run in job.runs if goal.is_for(run)]
            # With no slot, a success that is left here was late for the deadline before.
            runs = [run for run in runs if goal.due or run.state is not RunState.SUCCEEDED]
        else:
            runs = [run for run in job.runs if self._is_for(run, since)]
        if job.box and (box_run := self.run(job.box, since)):
            runs = [run for run in runs if run.box_run_id in (box_run.id, None)]
        if name in self._strict and job.spec.is_placeholder and not goal.due:
            runs = [run for run in runs if not goal.is_late_failure(run)]
        unended = sorted((run for run in runs if not run.finished_at), key=_not_started)
        results = [run for run in runs if run.has_a_result]
        # While a job runs, its earlier result does not count.
        if results and results[-1].passes and not (unended and unended[0].started_at):
            return results[-1]
        ran = [run for run in runs if run.reason_code is not ReasonCode.OVERLAP] or runs
        return next(iter(unended or reversed(ran)), None)

    def _is_for(self, run: KnownRun, since: Slot) -> bool:
        its = run.date
        if its.origin_slot:
            goes_by_date = self._goal.due is not None and self._goal.due.is_one_a_day
            is_same_day = goes_by_date and its.day == since.day and run.due_at >= since.at
            return since.at <= its.origin_slot or is_same_day
        is_recent = run.due_at >= since.at or not run.finished_at
        return is_recent and not its.is_for_another_day(since.day, self._goal.at)

    def end(self, name: str, since: Slot) -> Outlook:
        return self._outlook(name, since, False)

    def _work_out(self, name: str, since: Slot, only_start: bool) -> Outlook:
        return self._start(name, since) if only_start else self._end(name, since)

    def _stop(self, kind: Kind, cause: Cause, name: str) -> Outlook:
        return Outlook(kind, self._now, Note(cause, name), Step(name, None))

    def _unknown(self, cause: Cause, name: str) -> Outlook:
        return Outlook(Kind.EXPECTED, self._now, Note(cause, name))

    # How a job ends

    def _end(self, name: str, since: Slot) -> Outlook:
        job, run = self._jobs[name], self.run(name, since)
        if run and run.finished_at and (ended := self._ended(name, run, since)):
            return ended
        if run is None and (box := self._box_passed_over(name, since)):
            passed = self.end(box, since)
            return replace(passed, ended_as=RunState.SKIPPED)
        start = self._outlook(name, since, True)
        if not start.is_good:
            is_here = start.path is not None and start.path.job == name
            return start if is_here else replace(start, path=Step(name, start.path))
        if (mode := self._mode(name, run)) is not None:
            ended_as = RunState.SKIPPED if mode is Mode.ICE else RunState.SUCCEEDED
            step = Step(name, start.path, start.at, start.at)
            return Outlook(Kind.EXPECTED, start.at, start.note, step, ended_as)
        if job.spec.box:
            return self._end_of_box(name, since, start)
        if run and run.items and run.items.failed:
            failed = self._stop(Kind.FAILED, Cause.ITEM_FAILED, name)
            return replace(failed, ended_as=RunState.FAILED, exit_code=None)
        end = timing.usual_end(job, run, start.at)
        step = Step(name, start.path, start.at, end)
        if run and run.state is RunState.RUNNING:
            # Half of all runs take a little longer than the median, which is not worth a remark.
            has_overrun = job.usual is not None and end + (end - start.at) / 10 < self._now
            end = timing.end_of_running(job, run, self._now)
            step = Step(name, None, start.at, end, True, has_overrun)
        is_known = job.usual is not None or job.spec.is_placeholder
        note = start.note or (None if is_known else Note(Cause.NO_HISTORY, name))
        return Outlook(Kind.EXPECTED, end, note, step)

    def _ended(self, name: str, run: KnownRun, since: Slot) -> Outlook | None:
        """Returns None if Rota is about to give the job another run."""
        job, at = self._jobs[name], run.finished_at or self._now
        if run.passes:
            return Outlook(Kind.DONE, at, ended_as=run.state, exit_code=run.exit_code)
        if run.is_being_repaired:
            end = timing.usual_end(job, None, self._now)
            step = Step(name, None, self._now, end)
            return Outlook(Kind.EXPECTED, end, Note(Cause.REPAIR, name), step)
        if cause := _FAILURES.get(run.state):
            failed = self._stop(Kind.FAILED, cause, name)
            if job.spec.box and run.state is RunState.FAILED and run.started_at:
                inside = self._end_of_box(name, since, Outlook(Kind.DONE, run.started_at))
                if inside.is_good and inside.note and inside.note.cause is Cause.REPAIR:
                    return inside
                failed = inside if inside.kind is Kind.FAILED else failed
            return replace(failed, at=at, ended_as=run.state, exit_code=run.exit_code)
        if run.reason_code is ReasonCode.CONDITION_UNREACHABLE and job.condition:
            ready = self._terms.holds(job.condition, Turn(name, since, run.due_at))
            if ready.kind is Kind.EXPECTED:  # what held it up is being mended
                return None
            if not ready.is_good:
                return replace(ready, kind=Kind.PASSED_OVER, path=Step(name, ready.path))
        if run.reason_code is ReasonCode.BOX_ENDED and job.box:
            box_run = self.run(job.box, since)
            if box_run and not box_run.finished_at:
                return None
        return self._stop(Kind.PASSED_OVER if job.box else Kind.STUCK, Cause.NOT_RUN, name)

    def _end_of_box(self, name: str, since: Slot, start: Outlook) -> Outlook:
        job, box = self._jobs[name], self._jobs[name].spec.box
        assert box
        members = {each: self.end(each, since) for each in job.members}
        failed = {each: it for each, it in members.items() if it.kind is Kind.FAILED}
        fatal = [it for each, it in failed.items() if self._jobs[each].spec.box_terminator]
        turn = Turn(name, since, start.at)
        if box.success:
            end = self._terms.holds(conditions.parse_accepted(box.success), turn)
        else:
            fatal += [] if box.failure else failed.values()
            awaited = [it for it in members.values() if it.is_good or it.kind is Kind.STUCK]
            end = all_of([start, *awaited])
        if box.failure and failed:
            fails = self._terms.holds(conditions.parse_accepted(box.failure), turn)
            fatal += failed.values() if fails.kind is Kind.DONE else ()
        if fatal or (end.kind is Kind.PASSED_OVER and end.needs_a_person):
            why = fatal[0] if fatal else end
            at = max(end.at, self._now)
            return Outlook(Kind.FAILED, at, why.note, Step(name, why.path), RunState.FAILED, None)
        if not end.is_good:
            return replace(end, path=Step(name, end.path))
        at = max(end.at, start.at, self._now)
        step = Step(name, end.path, start.at, at, is_running=start.kind is Kind.DONE)
        return Outlook(Kind.EXPECTED, at, end.note or start.note, step, exit_code=None)

    def _box_passed_over(self, name: str, since: Slot) -> str | None:
        """Returns a box around the job that counts as done without opening, as one on ice does."""
        for box in self._timetable.boxes_around(name)[1:]:
            run = self.run(box, since)
            if run and run.finished_at:
                return box if run.passes and not run.started_at else None
            if self._mode(box, run) in (Mode.ICE, Mode.NO_EXEC):
                return box
        return None

    def _mode(self, name: str, run: KnownRun | None) -> Mode | None:
        return None if run and (run.started_at or run.is_manual) else self._jobs[name].mode

    # When a job starts

    def _start(self, name: str, since: Slot) -> Outlook:
        job, run = self._jobs[name], self.run(name, since)
        if run and run.started_at and (run.state is RunState.RUNNING or run.finished_at):
            return Outlook(Kind.DONE, run.started_at)
        if run and run.finished_at:
            if (ended := self._ended(name, run, since)) and not ended.is_good:
                return ended
            if ended:
                return Outlook(Kind.DONE, run.finished_at)
            run = None
        runs_elsewhere = job.spec.is_placeholder and not job.box  # even while it is paused or held
        cause = self._stopped_by(name, run)
        if cause and not (runs_elsewhere and cause in (Cause.PAUSED, Cause.HELD)):
            return self._stop(Kind.STUCK, cause, name)
        if runs_elsewhere:
            return self._unknown(Cause.PLACEHOLDER, name)
        ready = self._turn_of(name, run, since) if run else self._first_turn(name, since)
        if not ready.is_good:
            return ready
        ready = ready.not_before(self._now)
        if job.state is JobState.PAUSED and job.paused_until and not (run and run.is_manual):
            ready = ready.not_before(job.paused_until)
        if job.spec.is_placeholder:
            ready = replace(ready, note=Note(Cause.PLACEHOLDER, name))
        at = timing.admitted_at(self._state, job, run, ready.at)
        return replace(ready, kind=Kind.EXPECTED, at=at)

    def _stopped_by(self, name: str, run: KnownRun | None) -> Cause | None:
        job = self._jobs[name]
        if any(each.after_restore for each in self._state.maintenance):
            return Cause.RESTORED
        if run and run.waits_for is WaitsFor.APPROVAL:
            return Cause.APPROVAL
        if run and run.lacks_units:
            return Cause.NO_UNITS
        if run and (run.started_at or run.is_manual):
            return None
        if job.state is JobState.PAUSED and not job.paused_until:
            return Cause.PAUSED
        return _STOPPED.get(job.state) or (Cause.HELD if job.mode is Mode.HOLD else None)

    def _turn_of(self, name: str, run: KnownRun, since: Slot) -> Outlook:
        """Predicts when a run that exists, and waits, will be ready."""
        job, at = self._jobs[name], max(run.due_at, self._now)
        if run.ready_at:
            at = timing.allowing_for_overrun(run.ready_at, self._now)
        elif run.waits_for is WaitsFor.RESOURCE:
            return self._unknown(Cause.RESOURCE, name)
        if run.waits_for is WaitsFor.PREVIOUS_RUN and job.spec.overlap is not Overlap.REPLACE:
            at = max(at, timing.end_of_all_running(job, self._now) or at)
        ready = Outlook(Kind.EXPECTED, at)
        if job.condition and not (run.condition_met or run.is_manual or run.started_at):
            return self._terms.holds(job.condition, Turn(name, since, run.due_at)).not_before(at)
        return ready

    def _first_turn(self, name: str, since: Slot) -> Outlook:
        """Predicts when a job that has no run yet will be ready."""
        job = self._jobs[name]
        if job.box:
            ready = self._turn_in_box(name, job.box, since)
        elif job.span.schedule:
            ready = self._turn_by_schedule(name, since)
        elif job.condition:
            return self._turn_by_condition(name, job.condition, since)
        else:
            return self._unknown(Cause.STARTED_FROM_OUTSIDE, name)
        if not (ready.is_good and job.condition):
            return ready
        return all_of([ready, self._terms.holds(job.condition, Turn(name, since, ready.at))])

    def _turn_in_box(self, name: str, box: str, since: Slot) -> Outlook:
        opens, box_run = self._outlook(box, since, True), self.run(box, since)
        if not opens.is_good:
            return opens
        if box_run and box_run.finished_at:
            return self._stop(Kind.PASSED_OVER, Cause.NOT_RUN, name)
        head = self._jobs[self._timetable.boxes_around(name)[-1]]
        due_at = box_run.due_at if box_run else since.at if head.span.schedule else opens.at
        if head.span.schedule and not box_run:
            slot = self._timetable.next_slot(box, max(since.at - TICK, self._now - REACTION_TIME))
            due_at = slot.at if slot else due_at
        if (start := start_in_box(self._jobs[name], head, due_at)) is None:
            return self._stop(Kind.PASSED_OVER, Cause.NO_SLOT, name)
        return replace(opens, kind=Kind.EXPECTED).not_before(start)

    def _turn_by_schedule(self, name: str, since: Slot) -> Outlook:
        job = self._jobs[name]
        assert job.span.schedule
        # The slots before its cursor have had their runs, or passed while it was paused.
        cursor = job.next_slot_at or job.paused_until or self._now
        slot = self._timetable.next_slot(name, max(since.at, cursor) - TICK)
        if slot is None or slot.at >= self._goal.at:
            due = self._timetable.due(name, since.at, self._goal.at)
            if due and due.newest.at >= since.at:
                return self._stop(Kind.STUCK, Cause.NOT_RUN, name)
        if slot is None:
            return self._stop(Kind.STUCK, Cause.NO_SLOT, name)
        return Outlook(Kind.EXPECTED, slot.at + timedelta(seconds=job.span.schedule.jitter / 2))

    def _turn_by_condition(self, name: str, condition: Condition, since: Slot) -> Outlook:
        ready = self._terms.holds(condition, Turn(name, since, None))
        if ready.kind is not Kind.DONE:
            return ready
        if self._jobs[name].has_news or self._now - ready.at < REACTION_TIME:
            return Outlook(Kind.EXPECTED, self._now)
        # Its condition holds, but only news can start it.
        if self._timetable.due(name, since.at, self._goal.at) is None:
            return self._unknown(Cause.STARTED_FROM_OUTSIDE, name)
        return self._stop(Kind.STUCK, Cause.NOT_RUN, name)


def _not_started(run: KnownRun) -> tuple[bool, datetime]:
    return run.started_at is None, run.due_at
