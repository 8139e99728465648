"""Whether a condition's terms are true just now."""

import uuid
from contextlib import suppress
from datetime import datetime
from decimal import Decimal, InvalidOperation
from functools import cached_property
from typing import NamedTuple

import sqlalchemy as sa

from portal.db import db
from portal.scheduler.jobs import conditions, references
from portal.scheduler.jobs.conditions import COMPARISONS, Term
from portal.scheduler.jobs.models import Dependency, DependencyKind, Job, Mode
from portal.scheduler.jobs.variables import Variable
from portal.scheduler.runs.models import Run, RunState, WaitsFor
from portal.scheduler.runs.signals import Signal, SignalKind

_TERMINATED = {RunState.CANCELLED, RunState.TIMED_OUT}
_WANTS = {
    "s": {RunState.SUCCEEDED},
    "f": {RunState.FAILED},
    "t": _TERMINATED,
    "d": {RunState.SUCCEEDED, RunState.FAILED, *_TERMINATED},
}
# A run that has been let go counts as running, or two jobs that exclude each other could both start.
UNDER_WAY = Run.finished_at.is_(None) & (
    Run.started_at.is_not(None)
    | (Run.cleared & (Run.hold.is_(None) | (Run.hold == WaitsFor.PREVIOUS_RUN)))
)


class Status(NamedTuple):
    result: str | None = None
    code: int | None = None
    at: datetime | None = None
    is_news: bool = True  # since the job that asks last ran
    running: bool = False
    iced: bool = False


class ConditionEvaluator:
    """As one job sees them. `within` has the statuses of the jobs that share its box's run."""

    def __init__(
        self,
        job: Job,
        now: datetime,
        signal: Signal | None = None,
        within: dict[uuid.UUID, Status] | None = None,
    ) -> None:
        self.job, self.now, self.within = job, now, within or {}
        self.signal = (
            signal if signal and signal.kind in (SignalKind.RESULT, SignalKind.VALUE) else None
        )

    # Read only when asked for: a box looks at all its waiting members after each one's end, and
    # `within` answers most of that.
    @cached_property
    def needs(self) -> dict[str, Dependency]:
        uses = Dependency.use.in_([DependencyKind.JOB, DependencyKind.VARIABLE])
        found = db.session.scalars(
            sa.select(Dependency).where(Dependency.job_id == self.job.id, uses)
        )
        return {need.name: need for need in found}

    @cached_property
    def _jobs(self) -> dict[uuid.UUID, Job]:
        ids = [need.upstream_id for need in self.needs.values() if need.upstream_id]
        fresh = sa.select(Job).where(Job.id.in_(ids)).execution_options(populate_existing=True)
        return {each.id: each for each in db.session.scalars(fresh)}

    @cached_property
    def _running(self) -> set[uuid.UUID]:
        found = sa.select(Run.job_id).where(Run.job_id.in_(self._jobs), UNDER_WAY)
        return set(db.session.scalars(found))

    def _is_signalled(self, need: Dependency) -> bool:
        return bool(self.signal and need.name in (self.signal.name, f"@{self.signal.job_id}"))

    def _variable(self, name: str) -> Variable | None:
        return db.session.get(Variable, (self.job.team_id, name))

    def _count(self, need: Dependency) -> int:
        if self.signal and self._is_signalled(need):
            return self.signal.count
        if need.upstream_id:
            return self._jobs[need.upstream_id].results
        return variable.values if (variable := self._variable(need.name)) else 0

    def has_news(self) -> bool:
        """Whether anything that the job follows has changed since it last ran."""
        followed = [need for need in self.needs.values() if need.follows] or self.needs.values()
        return any(self._count(need) > need.seen for need in followed)

    def use_up(self) -> None:
        for need in self.needs.values():
            need.seen = max(need.seen, self._count(need))

    def _status(self, reference: str) -> Status:
        if (key := references.id_of(reference)) in self.within:
            return self.within[key]
        if (need := self.needs.get(reference)) is None:  # named by an older version only
            return Status()
        other, is_news = self._jobs[key], self._count(need) > need.seen
        iced = other.mode is Mode.ICE
        if self.signal and self._is_signalled(need) and self.signal.result:
            return Status(self.signal.result, self.signal.code, self.now, is_news, False, iced)
        return Status(
            other.result, other.result_code, other.result_at, is_news, key in self._running, iced
        )

    def is_true(self, term: Term) -> bool:
        if term.kind == "v":
            signalled = self.signal and self.signal.name == term.name
            variable = self._variable(term.name)
            return _compare(
                self.signal.result if self.signal and signalled else variable and variable.value,
                term,
            )
        status = self._status(term.name)
        if status.iced and not status.running:
            return term.kind in "sdn"
        if term.kind == "n" or status.running:
            return term.kind == "n" and not status.running
        too_old = term.max_age and status.at and self.now - status.at > term.max_age
        if too_old or (term.since_last_run and not status.is_news):
            return False
        if term.kind == "e":
            return status.code is not None and _compare(str(status.code), term)
        return status.result in _WANTS[term.kind]

    def unmet(self, condition: str | None) -> list[Term]:
        return conditions.unmet(conditions.parse(condition), self.is_true) if condition else []

    def in_words(self, terms: list[Term]) -> str:
        said = [str(references.named_term(term, self.job.team_id)) for term in terms[:10]]
        return ", ".join(said) + (f" and {len(terms) - 10} more" if len(terms) > 10 else "")


def _compare(value: str | None, term: Term) -> bool:
    """As numbers if both are numbers, else as text. A variable that is not set matches nothing."""
    compare = COMPARISONS[term.comparison or "="]
    if value is None:
        return False
    with suppress(InvalidOperation):
        return compare(Decimal(value), Decimal(term.value or ""))
    return compare(value, term.value or "")
