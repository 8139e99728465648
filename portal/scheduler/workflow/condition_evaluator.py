"""Tells whether a condition's terms are true at this moment."""

import uuid
from collections.abc import Sequence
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
from portal.scheduler.jobs.team_values import Global
from portal.scheduler.runs.job_status import JobStatus, statuses_of
from portal.scheduler.runs.models import Run, RunState, WaitsFor
from portal.scheduler.runs.signals import Signal, SignalKind

_TERMINATED = {RunState.CANCELLED, RunState.TIMED_OUT}
_WANTS = {
    "s": {RunState.SUCCEEDED},
    "f": {RunState.FAILED},
    "t": _TERMINATED,
    "d": {RunState.SUCCEEDED, RunState.FAILED, *_TERMINATED},
}
# A run whose condition has been met counts as running even before it starts. Otherwise two jobs
# that exclude each other with n() could both start.
UNDER_WAY = Run.finished_at.is_(None) & (
    Run.started_at.is_not(None)
    | (Run.condition_met & (Run.waits_for.is_(None) | (Run.waits_for == WaitsFor.PREVIOUS_RUN)))
)


class UpstreamStatus(NamedTuple):
    result: str | None = None
    code: int | None = None
    at: datetime | None = None
    is_news: bool = True  # the result has come since the dependant last ran
    running: bool = False
    iced: bool = False


class ConditionEvaluator:
    """Evaluates one job's conditions. `within` has the statuses of the jobs in its box's run."""

    def __init__(
        self,
        job: Job,
        now: datetime,
        signal: Signal | None = None,
        within: dict[uuid.UUID, UpstreamStatus] | None = None,
    ) -> None:
        self.job, self.now, self.within = job, now, within or {}
        self.signal = (
            signal if signal and signal.kind in (SignalKind.RESULT, SignalKind.VALUE) else None
        )

    # These are read only when needed. A box evaluates all its waiting members whenever one ends,
    # and `within` is enough for most of them.
    @cached_property
    def dependencies(self) -> dict[str, Dependency]:
        uses = Dependency.use.in_([DependencyKind.JOB, DependencyKind.VARIABLE])
        found = db.session.scalars(
            sa.select(Dependency).where(Dependency.job_id == self.job.id, uses)
        )
        return {dependency.name: dependency for dependency in found}

    @cached_property
    def _jobs(self) -> dict[uuid.UUID, tuple[Job, JobStatus]]:
        ids = [each.upstream_id for each in self.dependencies.values() if each.upstream_id]
        query = sa.select(Job, JobStatus).where(Job.id.in_(ids))
        found = db.session.execute(query.execution_options(populate_existing=True))
        return {job.id: (job, status) for job, status in found}

    @cached_property
    def _running(self) -> set[uuid.UUID]:
        found = sa.select(Run.job_id).where(Run.job_id.in_(self._jobs), UNDER_WAY)
        return set(db.session.scalars(found))

    def _is_signalled(self, dependency: Dependency) -> bool:
        return bool(self.signal and dependency.name in (self.signal.name, f"@{self.signal.job_id}"))

    def _variable(self, name: str) -> Global | None:
        return db.session.get(Global, (self.job.team_id, name))

    def _count(self, dependency: Dependency) -> int:
        if self.signal and self._is_signalled(dependency):
            return self.signal.count
        if dependency.upstream_id:
            return self._jobs[dependency.upstream_id][1].results
        return variable.times_set if (variable := self._variable(dependency.name)) else 0

    def has_news(self) -> bool:
        """Whether anything that the job follows has changed since it last ran."""
        followed = [
            dependency for dependency in self.dependencies.values() if dependency.follows
        ] or self.dependencies.values()
        return any(self._count(dependency) > dependency.seen for dependency in followed)

    def mark_results_used(self) -> None:
        """Notes that the job runs on the present results, so that they do not start it again."""
        for dependency in self.dependencies.values():
            dependency.seen = max(dependency.seen, self._count(dependency))

    def _status(self, reference: str) -> UpstreamStatus:
        if (key := references.id_of(reference)) in self.within:
            return self.within[key]
        if (
            dependency := self.dependencies.get(reference)
        ) is None:  # named by an older version only
            return UpstreamStatus()
        (job, other), is_news = self._jobs[key], self._count(dependency) > dependency.seen
        iced = job.mode is Mode.ICE
        if self.signal and self._is_signalled(dependency) and self.signal.result:
            return UpstreamStatus(
                self.signal.result, self.signal.code, self.now, is_news, False, iced
            )
        return UpstreamStatus(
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


def ignore_earlier_results(status: JobStatus, added: Sequence[Dependency]) -> None:
    """When a job gains a dependency, a result from before the job last ran must not start it."""
    upstream = {each.upstream_id: each for each in added if each.upstream_id}
    if upstream and status.result_at:
        for job_id, other in statuses_of(upstream).items():
            if other.result_at and other.result_at <= status.result_at:
                upstream[job_id].seen = other.results


def _compare(value: str | None, term: Term) -> bool:
    """Compares as numbers if both are numbers, else as text. An unset global matches nothing."""
    compare = COMPARISONS[term.comparison or "="]
    if value is None:
        return False
    with suppress(InvalidOperation):
        return compare(Decimal(value), Decimal(term.value or ""))
    return compare(value, term.value or "")
