"""Reads a condition for one run: which terms are true, and on which results."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from decimal import Decimal, InvalidOperation
from enum import IntEnum
from functools import cached_property
from typing import NamedTuple

from portal.scheduler.jobs import conditions
from portal.scheduler.jobs.conditions import COMPARISONS, Condition, Term
from portal.scheduler.runs.models import RunState, Sources
from portal.scheduler.runs.run_date import RunDate
from portal.scheduler.workflow.evaluator.state import (
    Along,
    Dependant,
    Member,
    Result,
    Stage,
    State,
    Value,
    name_of_global,
)

_TERMINATED = {RunState.CANCELLED, RunState.TIMED_OUT}
_SATISFIED_BY = {
    "s": {RunState.SUCCEEDED, RunState.SKIPPED},
    "f": {RunState.FAILED},
    "t": _TERMINATED,
    "d": {RunState.SUCCEEDED, RunState.SKIPPED, RunState.FAILED, *_TERMINATED},
}


class Truth(IntEnum):
    """The order makes `min` an "and", and `max` an "or"."""

    NEVER = 0  # within this run of a box, it can no longer become true
    NOT_YET = 1
    TRUE = 2


class Reading(NamedTuple):
    truth: Truth
    result: Result | None = None  # the one that makes the term true, if a result does


_NOT_YET, _TRUE = Reading(Truth.NOT_YET), Reading(Truth.TRUE)


def _combine(condition: Condition, truth_of: Callable[[Term], Truth]) -> tuple[Truth, list[Term]]:
    """Returns the condition's truth and, unless it is true, the terms that are to blame."""
    if isinstance(condition, Term):
        truth = truth_of(condition)
        return truth, [] if truth is Truth.TRUE else [condition]
    parts = [_combine(part, truth_of) for part in condition.parts]
    truth = (max if condition.joiner == "|" else min)(each for each, _ in parts)
    return truth, [term for each, terms in parts if each <= truth for term in terms]


@dataclass(frozen=True)
class Reader:
    condition: Condition
    job: Dependant
    state: State
    date: RunDate
    along: Along | None = None  # if set, terms with no age are read as `date` terms
    members: Mapping[str, Member] | None = None  # for a run in a box: the other jobs in that run
    outside_is_met: bool = False  # for a member's rerun: what it needed from outside has come

    @cached_property
    def readings(self) -> dict[Term, Reading]:
        return {term: self._read(term) for term in conditions.terms(self.condition)}

    @cached_property
    def _combined(self) -> tuple[Truth, list[Term]]:
        return _combine(self.condition, lambda term: self.readings[term].truth)

    @property
    def truth(self) -> Truth:
        return self._combined[0]

    @property
    def holds(self) -> bool:
        return self.truth is Truth.TRUE

    @property
    def unmet(self) -> list[Term]:
        return self._combined[1]

    def would_hold(self, assumed: Callable[[Term], Truth | None]) -> bool:
        def truth_of(term: Term) -> Truth:
            return self.readings[term].truth if (truth := assumed(term)) is None else truth

        return _combine(self.condition, truth_of)[0] is Truth.TRUE

    def goes_by_date(self, term: Term) -> bool:
        is_taken_along = self.along is not None and term.since_last_run
        return term.by_date or (is_taken_along and term.tests_a_result)

    @property
    def has_unused_result(self) -> bool:
        """Whether a `date` term is true on a result that the job has not run on for this date."""
        return any(
            self.goes_by_date(term) and result and not self._is_used(term.name, result)
            for term, (_, result) in self.readings.items()
        )

    @property
    def sources(self) -> Sources:
        """The results outside its box that make its terms true."""
        found: Sources = {}
        for term, (truth, result) in self.readings.items():
            if truth is Truth.TRUE and term.tests_a_result and self._is_outside(term.name):
                if result:
                    found[term.name] = (result.run_id, result.number)
                elif self.goes_by_date(term):
                    before = self.state.results_on[self.date.day].get(term.name)
                    found[term.name] = (None, before.number if before else 0)
        return found

    @property
    def counts(self) -> dict[str, int]:
        """What the job's `seen` becomes if it runs now, so that the same news starts it no more."""
        counts = {name: self.count(name) for name in self.job.seen if self._is_outside(name)}
        return {name: count for name, count in counts.items() if count > self.job.seen[name]}

    def count(self, name: str) -> int:
        if not name.startswith("@"):
            value = self.value(name)
            return value.changes if value else 0
        news = self._news(name)
        return news[1] if news else self.state.jobs[name].results

    def value(self, name: str) -> Value | None:
        key = name_of_global(self.job.team_id, name)
        new = self.state.new_values.get(key)
        return new if new and new.changes > self.job.seen.get(name, 0) else self.state.values[key]

    def current(self, name: str) -> Result | None:
        news = self._news(name)
        return news[0] if news else self.state.jobs[name].current

    def stages(self, term: Term, by_date: bool) -> set[Stage]:
        """Returns the stages of those open runs that have a bearing on this term's result."""
        runs, newest = self.state.open_runs(term.name), self.state.jobs[term.name].newest_date
        if by_date:
            return {
                it.stage for it in runs if it.counts_for_dependants and it.date.day == self.date.day
            }
        return {it.stage for it in runs if not it.date.is_for_another_day(newest, self.state.now)}

    @property
    def spared(self) -> set[str]:
        """The jobs whose later results this run passes over, and so leaves for their own date."""
        return {
            term.name
            for term in self.readings
            if self._is_behind(term) and (self.goes_by_date(term) or self._has_unused_partner(term))
        }

    def _is_behind(self, term: Term) -> bool:
        """Whether this is a repeat of a date that the term's job has since gone past."""
        if not (self.date.is_chosen and term.tests_a_result and term.since_last_run):
            return False
        current = self.current(term.name) if self.members is None else None
        return current is not None and current.date.day > self.date.day

    def _has_unused_partner(self, term: Term) -> bool:
        """Whether the term's job has a result for this older date that the dependant never ran on.

        A mended run for Monday then goes with the other job's result for Monday. If the dependant
        has run since that result, the two jobs' dates are out of step, as in different zones.
        """
        if not self._is_behind(term):
            return False
        partner = self.state.results_on[self.date.day].get(term.name)
        last_ran_at = self.job.last_ran_at()
        return partner is not None and (last_ran_at is None or partner.at > last_ran_at)

    def _is_outside(self, name: str) -> bool:
        return name not in (self.members or ())

    def _news(self, name: str) -> tuple[Result, int] | None:
        """A result that has just come counts, even if its job is running again by now."""
        new = self.state.new_result(name)
        return new if new and new[1] > self.job.seen.get(name, 0) else None

    def _is_used(self, name: str, result: Result) -> bool:
        if (used := self.job.used[self.date.day].get(name)) is None:
            return False
        run_id, number = used
        # The job has already gone on without the iced job, so its being skipped is no news.
        return result.number <= number or (run_id is None and result.state is RunState.SKIPPED)

    def _read(self, term: Term) -> Reading:
        if term.kind != "v" and self.members and term.name in self.members:
            return self._read_member(term, self.members[term.name])
        if self.outside_is_met and term.kind != "n":
            return _TRUE
        if term.kind == "v":
            value = self.value(term.name)
            return _TRUE if value and comparison_holds(value.text, term) else _NOT_YET
        if term.kind == "n":
            stages = {run.stage for run in self.state.open_runs(term.name)}
            return _NOT_YET if Stage.RUNNING in stages else _TRUE
        # A box that is run again for its date goes by that date's results, where there are any.
        is_repeat = self.members is not None and self.date.is_chosen and term.since_last_run
        if (
            self.goes_by_date(term)
            or self._has_unused_partner(term)
            or (is_repeat and term.name in self.state.results_on[self.date.day])
        ):
            return self._read_dated(term)
        return self._read_current(term)

    def _read_member(self, term: Term, member: Member) -> Reading:
        if term.kind == "n":
            is_released = member.is_released or member.run_id in self.state.released_run_ids
            is_about_to = is_released and not self.state.jobs[term.name].is_on_hold
            return _NOT_YET if member.is_running or is_about_to else _TRUE
        if not member.is_settled:
            return _NOT_YET
        reading = self._test(term, member.result)
        return reading if reading.truth is Truth.TRUE else Reading(Truth.NEVER)

    def _read_current(self, term: Term) -> Reading:
        upstream, stages = self.state.jobs[term.name], self.stages(term, by_date=False)
        if Stage.HELD in stages:
            return _NOT_YET
        if news := self._news(term.name):
            return self._test(term, news[0])
        if Stage.RUNNING in stages:
            return _NOT_YET
        if upstream.is_iced:
            return _on_ice(term)
        if term.since_last_run and upstream.results <= self.job.seen.get(term.name, 0):
            return _NOT_YET
        return self._test(term, upstream.current)

    def _read_dated(self, term: Term) -> Reading:
        day, stages = self.date.day, self.stages(term, by_date=True)
        if Stage.HELD in stages:
            return _NOT_YET
        new = self.state.new_result(term.name)
        if new and new[0].date.day == day and not self._is_used(term.name, new[0]):
            return self._test(term, new[0])
        if stages:
            return _NOT_YET
        result = self.state.results_on[day].get(term.name)
        is_old = self.along and (result is None or result.at < self.along.since)
        if self.along and is_old and term.name in self.along.jobs:
            return _NOT_YET
        return _on_ice(term) if self.state.jobs[term.name].is_iced else self._test(term, result)

    def _test(self, term: Term, result: Result | None) -> Reading:
        if result is None or (term.max_age and self.state.now - result.at > term.max_age):
            return _NOT_YET
        is_true = satisfies(term, result.state, result.exit_code)
        return Reading(Truth.TRUE, result) if is_true else _NOT_YET


def satisfies(term: Term, state: RunState, exit_code: int | None) -> bool:
    if term.kind == "e":
        return exit_code is not None and comparison_holds(str(exit_code), term)
    return state in _SATISFIED_BY[term.kind]


def _on_ice(term: Term) -> Reading:
    return _TRUE if term.kind in "sd" else _NOT_YET


def comparison_holds(value: str, term: Term) -> bool:
    """Compares as numbers if both are numbers, and otherwise as text."""
    compare, wanted = COMPARISONS[term.comparison or "="], term.value or ""
    numbers = _as_number(value), _as_number(wanted)
    return compare(value, wanted) if None in numbers else compare(*numbers)


def _as_number(text: str) -> Decimal | None:
    """`Decimal` alone would also take words such as Nan and inf, and labels such as 2027_1_11."""
    try:
        number = Decimal(text)
    except InvalidOperation:
        return None
    return number if number.is_finite() and "_" not in text else None
