"""Decides what becomes of a run that exists, and waits for its condition."""

import uuid
from collections.abc import Sequence
from typing import NamedTuple

from portal.scheduler.jobs.conditions import Term
from portal.scheduler.runs.models import RunRow, Sources, WaitsFor
from portal.scheduler.runs.run_date import RunDate
from portal.scheduler.workflow.evaluator.terms import Reader, Truth


class Release(NamedTuple):
    sources: Sources
    seen: dict[str, int]
    along_from: uuid.UUID | None = None


class Wait(NamedTuple):
    terms: list[Term]
    for_newer_results: bool = False  # the terms are true, but the job has run on those results


class Skip(NamedTuple):
    terms: list[Term]


def decide(reader: Reader | None, only_for_order: bool = False) -> Release | Wait | Skip:
    """`reader` is None for a job that has no condition.

    `only_for_order` is for the rerun of a member that a person had started despite its condition.
    """
    if reader is None:
        return Release({}, {})
    if reader.truth is Truth.NEVER:
        return release(reader) if only_for_order else Skip(reader.unmet)
    if not reader.holds:
        return Wait(reader.unmet)
    if reader.members is None and (used := _used_up(reader)):
        return Wait(used, for_newer_results=True)
    return release(reader)


def release(reader: Reader) -> Release:
    """A run for another day uses up none of the results that the newest day's run is waiting on."""
    state, counts = reader.state, reader.counts
    newest = (state.jobs[name].newest_date for name in counts if name.startswith("@"))
    dates = (reader.job.newest_date(), *newest) if reader.date.is_chosen and counts else ()
    is_for_another_day = any(reader.date.is_for_another_day(each, state.now) for each in dates)
    return Release(reader.sources, {} if is_for_another_day else counts)


def _used_up(reader: Reader) -> list[Term]:
    """Returns the `date` terms, if the condition holds only on results that have been run on."""
    dated = [term for term, (_, result) in reader.readings.items() if term.by_date and result]
    if not dated or reader.has_unused_result:
        return []
    undated = {term.name for term in reader.readings if not term.by_date and term.kind != "n"}
    has_other_news = bool(undated & reader.counts.keys())
    holds_without = reader.would_hold(lambda term: Truth.NOT_YET if term.by_date else None)
    return [] if has_other_news or holds_without else dated


def superseded(waiting: Sequence[RunRow], goes_by_date: bool) -> list[RunRow]:
    """Of a job's runs that wait for its condition or on hold, in due order, returns those to drop.

    Only the newest goes on waiting, except that work for a particular date keeps its own run.
    """

    def kind(run: RunRow) -> object:
        its = RunDate.of(run)
        gives_way = run.slot is not None and run.waits_for is not WaitsFor.OPERATOR
        return its.day if not gives_way and (goes_by_date or its.is_chosen) else None

    newest = {kind(run): run.id for run in waiting}
    return [run for run in waiting if newest[kind(run)] != run.id]
