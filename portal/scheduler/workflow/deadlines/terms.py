"""Predicts when a condition will hold. This is pure, and part of `prediction.py`'s recursion."""

from dataclasses import replace
from datetime import UTC, datetime, timedelta
from typing import NamedTuple, Protocol

from portal.scheduler.jobs.conditions import Condition, Term
from portal.scheduler.jobs.models import Mode
from portal.scheduler.runs.models import RunState
from portal.scheduler.workflow.deadlines import timing
from portal.scheduler.workflow.deadlines.goals import Goal, Slot, Timetable
from portal.scheduler.workflow.deadlines.outlooks import (
    Cause,
    Kind,
    Note,
    Outlook,
    Step,
    all_of,
    any_of,
)
from portal.scheduler.workflow.deadlines.state import KnownRun, State
from portal.scheduler.workflow.evaluator.terms import comparison_holds, satisfies
from portal.timetable.slots import TICK

_TRUE = Outlook(Kind.DONE, datetime(1970, 1, 1, tzinfo=UTC))


class Turn(NamedTuple):
    """A job that reads its condition: for which slot, and from which moment."""

    job: str
    since: Slot
    at: datetime | None  # None if nothing but its condition starts it


class Runs(Protocol):
    """What is expected of a job, for a slot at or after `since`."""

    def run(self, name: str, since: Slot) -> KnownRun | None: ...
    def end(self, name: str, since: Slot) -> Outlook: ...
    def success(self, name: str, since: Slot) -> Outlook: ...


class Terms:
    def __init__(self, state: State, timetable: Timetable, goal: Goal, runs: Runs) -> None:
        self._state, self._jobs, self._now = state, state.jobs, state.now
        self._timetable, self._goal, self._runs = timetable, goal, runs

    def holds(self, condition: Condition, turn: Turn) -> Outlook:
        if isinstance(condition, Term):
            return self._term(condition, turn)
        awaited = condition.parts if turn.at else self._state.awaited(condition)
        parts = [self.holds(part, turn) for part in awaited]
        return all_of(parts) if condition.joiner == "&" else any_of(parts, self._goal.at)

    def _term(self, term: Term, turn: Turn) -> Outlook:
        if term.kind == "v":
            value = self._state.values.get((self._jobs[turn.job].team_id, term.name))
            is_true = value is not None and comparison_holds(value, term)
            return (
                _TRUE
                if is_true
                else Outlook(Kind.EXPECTED, self._now, Note(Cause.GLOBAL, turn.job))
            )
        if term.kind == "n":
            if (free_at := timing.end_of_all_running(self._jobs[term.name], self._now)) is None:
                return _TRUE
            step = Step(term.name, None, None, free_at, is_running=True)
            return Outlook(Kind.EXPECTED, free_at, path=step)
        *_, own_box = self._timetable.boxes_around(turn.job)
        if self._jobs[term.name].box and own_box in self._timetable.boxes_around(term.name):
            return self._test(term, self._runs.end(term.name, turn.since), turn)
        found = self._outside_term(term, turn)
        if found.kind is not Kind.PASSED_OVER:
            return found
        # Nothing skips a job for what happens outside its box. It goes on waiting.
        return replace(found, kind=Kind.STUCK if found.needs_a_person else Kind.EXPECTED)

    def _outside_term(self, term: Term, turn: Turn) -> Outlook:
        timetable, upstream = self._timetable, self._jobs[term.name]
        if turn.at is None:
            due = timetable.due(term.name, turn.since.at, self._goal.at)
            if due and due.newest.at >= turn.since.at:
                return self._first_result(term, turn.since, turn)
        # The upstream job keeps its own pace, so what counts is its last slot before this turn.
        reads_at = turn.at or turn.since.at
        due = timetable.due(term.name, reads_at - timedelta(1), reads_at + TICK)
        is_busy = any(not run.finished_at and run.due_at <= self._now for run in upstream.runs)
        if upstream.mode is Mode.ICE and term.kind in "sd" and not is_busy:
            return _TRUE
        is_to_come = due is not None and due.newest.at > self._now
        if not (is_busy or is_to_come) and (result := self._usable_result(term, turn, reads_at)):
            return Outlook(Kind.DONE, result.finished_at or self._now)
        found = self._first_result(term, due.oldest if due else self._goal.since, turn)
        is_unusable = found.kind is Kind.DONE and not self._usable_result(term, turn, reads_at)
        is_too_early = found.is_good and term.max_age and found.at + term.max_age < reads_at
        if not (is_unusable or is_too_early):
            return found
        after = max(found.at, reads_at - term.max_age) if term.max_age else found.at
        later = timetable.next_slot(term.name, after) or Slot(after + TICK, turn.since.day)
        return self._first_result(term, later, turn)

    def _usable_result(self, term: Term, turn: Turn, reads_at: datetime) -> KnownRun | None:
        """Returns a result that the job has had already, if it will make the term true."""
        upstream, run = self._jobs[term.name], self._jobs[term.name].current
        if term.by_date:
            own = self._runs.run(turn.job, turn.since)
            slot = self._timetable.next_slot(turn.job, turn.since.at - TICK) if turn.at else None
            day = own.date.day if own else (slot or turn.since).day
            dated = (it for it in upstream.runs[::-1] if it.finished_at and it.date.day == day)
            run = next((it for it in dated if it.has_a_result), None)
        elif term.since_last_run:
            is_unseen = upstream.results > self._jobs[turn.job].seen.get(term.name, 0)
            run = run if is_unseen else None
        if run is None or run.finished_at is None:
            return None
        is_too_old = term.max_age and run.finished_at + term.max_age < max(reads_at, self._now)
        return run if satisfies(term, run.state, run.exit_code) and not is_too_old else None

    def _first_result(self, term: Term, since: Slot, turn: Turn) -> Outlook:
        if term.kind == "s":
            return self._test(term, self._runs.success(term.name, since), turn)
        return self._test(term, self._runs.end(term.name, since), turn)

    def _test(self, term: Term, result: Outlook, turn: Turn) -> Outlook:
        if result.kind in (Kind.STUCK, Kind.PASSED_OVER):
            return result
        if satisfies(term, result.ended_as, result.exit_code):
            if result.kind is Kind.FAILED:
                return Outlook(Kind.DONE if result.at <= self._now else Kind.EXPECTED, result.at)
            return replace(result, ended_as=RunState.SUCCEEDED)
        if result.kind is Kind.FAILED:
            return replace(result, kind=Kind.PASSED_OVER)
        cause = Cause.CONDITION if result.kind is Kind.DONE else Cause.ONLY_ON_FAILURE
        return Outlook(Kind.PASSED_OVER, result.at, Note(cause, turn.job), result.path)
