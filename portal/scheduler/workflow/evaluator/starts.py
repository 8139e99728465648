"""Decides which new runs a job's condition starts, given what has just happened."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from datetime import date
from typing import NamedTuple

from portal.scheduler.jobs import conditions
from portal.scheduler.jobs.conditions import Condition, Term
from portal.scheduler.runs.models import Sources
from portal.scheduler.runs.run_date import RunDate
from portal.scheduler.workflow.evaluator.state import (
    Along,
    Dependant,
    Result,
    RunEnded,
    StartedBy,
    State,
    name_of_global,
)
from portal.scheduler.workflow.evaluator.terms import Reader, Truth


class Start(NamedTuple):
    date: RunDate
    sources: Sources
    trigger: Result | None  # None if a global started it, or it had been pending


@dataclass
class Starts:
    runs: dict[date, Start] = field(default_factory=dict)
    seen: dict[str, int] = field(default_factory=dict)  # the counts that change
    pending: dict[date, RunDate] = field(default_factory=dict)


class Lookups(NamedTuple):
    """Looks up what few decisions need to know of the job."""

    today: Callable[[], RunDate]
    has_had_its_slots: Callable[[date], bool]  # a scheduled job does not start ahead of them
    along: Callable[[RunDate, RunEnded | None], Along | None]  # None if it is not taken along


class _Candidate(NamedTuple):
    date: RunDate
    along: Along | None
    trigger: Result | None = None
    is_current: bool = False


def decide(condition: Condition, job: Dependant, state: State, lookups: Lookups) -> Starts:
    terms = list(conditions.terms(condition))
    ended = {
        term.name: events
        for term in terms
        if (events := [each for each in state.ended.get(term.name, ()) if _may_start(job, each)])
    }
    has_new_value = any(name_of_global(job.team_id, t.name) in state.new_values for t in terms)
    starts = Starts(pending=dict(job.pending))
    if not (ended or has_new_value):
        return starts

    candidates = {each.date.day: each for each in _dates(terms, ended, job, lookups)}
    for day, candidate in sorted(candidates.items()):
        reader = Reader(condition, job, state, candidate.date, candidate.along)
        starts.pending.pop(day, None)
        if not reader.has_unused_result:
            continue
        if reader.holds:
            starts.runs[day] = Start(candidate.date, reader.sources, candidate.trigger)
            starts.seen |= _used_up(reader) if candidate.is_current else {}
        elif _lacks_only_undated_terms(reader):
            starts.pending[day] = candidate.date

    is_taken_along = any(each.along and each.trigger for each in candidates.values())
    if job.started_by is StartedBy.CONDITION and not is_taken_along:
        # A run that takes its dependants along starts only the jobs that its preview listed.
        plain = {
            name: [each for each in events if not (each.date and each.date.along_from)]
            for name, events in ended.items()
        }
        _start_on_news(starts, condition, job, state, plain, lookups)
    return starts


def _used_up(reader: Reader) -> dict[str, int]:
    spared = reader.spared
    return {name: count for name, count in reader.counts.items() if name not in spared}


def _may_start(job: Dependant, event: RunEnded) -> bool:
    """A run that takes its dependants along starts only its own team's jobs."""
    return not (event.date and event.date.along_from and event.team_id != job.team_id)


def _lacks_only_undated_terms(reader: Reader) -> bool:
    return reader.would_hold(lambda term: None if reader.goes_by_date(term) else Truth.TRUE)


def _dates(
    terms: list[Term], ended: dict[str, list[RunEnded]], job: Dependant, lookups: Lookups
) -> Iterator[_Candidate]:
    """Yields each date for which `date` terms may now start the job."""
    for waiting in job.pending.values():
        yield _Candidate(waiting, lookups.along(waiting, None))
    for term in terms:
        for event in ended.get(term.name, ()) if term.tests_a_result and not term.has_age else ():
            if event.date is None:
                continue
            # The work for a date that is no longer the newest must not become current downstream.
            its = event.date if event.count else event.date.chosen()
            if along := lookups.along(its, event):
                yield _Candidate(its, along, event.result, bool(event.count))
            elif term.by_date and _starts_by_date(job, its.day, lookups):
                yield _Candidate(
                    its._replace(along_from=None), None, event.result, bool(event.count)
                )


def _starts_by_date(job: Dependant, day: date, lookups: Lookups) -> bool:
    if job.started_by is StartedBy.SCHEDULE:
        return lookups.has_had_its_slots(day)
    return job.started_by is StartedBy.CONDITION


def _start_on_news(
    starts: Starts,
    condition: Condition,
    job: Dependant,
    state: State,
    ended: dict[str, list[RunEnded]],
    lookups: Lookups,
) -> None:
    """Starts the job once if something that it follows has changed since it last ran."""
    undated = Reader(condition, job, state, RunDate(state.now.date()))
    news = _news(undated, ended)
    if not news:
        return
    jobs = [result for name in news if name.startswith("@") and (result := undated.current(name))]
    values = [value for name in news if not name.startswith("@") and (value := undated.value(name))]
    trigger = max(jobs, key=lambda result: (result.at, result.date.day), default=None)
    if trigger and any(value.at > trigger.at for value in values):
        trigger = None
    its = trigger.date._replace(along_from=None) if trigger else lookups.today()
    reader = replace(undated, date=its)
    if reader.holds:
        starts.runs.setdefault(its.day, Start(its, reader.sources, trigger))
        starts.pending.pop(its.day, None)
        starts.seen |= _used_up(reader)


def _news(reader: Reader, ended: dict[str, list[RunEnded]]) -> set[str]:
    """Returns the jobs and globals whose changes may start the job at this moment."""
    job, state = reader.job, reader.state
    terms = list(conditions.terms(reader.condition))
    followed = [term for term in terms if term.kind != "n"] or terms
    changed = [
        term
        for term in followed
        if not term.by_date and reader.count(term.name) > job.seen.get(term.name, 0)
    ]
    if any(
        any(event.count for event in ended.get(term.name, ()))
        or name_of_global(job.team_id, term.name) in state.new_values
        for term in changed
    ):
        return {term.name for term in changed}
    if not any(
        term.kind == "n" or not (term.by_date or event.is_for_another_day)
        for term in terms
        for event in ended.get(term.name, ())
    ):
        return set()
    # Earlier news may have been kept back by the run that has now ended.
    return {
        term.name
        for term in changed
        if reader.readings[term].result
        or (not term.tests_a_result and reader.readings[term].truth is Truth.TRUE)
    }
