"""Reads the state that the evaluator needs for some jobs. Most of it is read only if it is used."""

import uuid
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import date, datetime
from functools import cache, cached_property, partial
from typing import Generic, TypeVar

import sqlalchemy as sa
from sqlalchemy.orm import joinedload

from portal.db import db, list_parameter
from portal.scheduler.jobs import conditions
from portal.scheduler.jobs.models import Dependency, DependencyKind, Job, Mode
from portal.scheduler.jobs.team_values import Global
from portal.scheduler.runs import members
from portal.scheduler.runs.job_status import jobs as job_rows
from portal.scheduler.runs.job_status import status_of
from portal.scheduler.runs.members import Place
from portal.scheduler.runs.models import (
    Run,
    RunRow,
    RunState,
    Sources,
    WaitsFor,
    correlation_of,
    has_a_result,
    run_rows,
    runs,
)
from portal.scheduler.runs.pending_dates import PendingDate
from portal.scheduler.runs.reasons import ReasonCode
from portal.scheduler.runs.run_date import RunDate
from portal.scheduler.workflow.evaluator.state import (
    Dependant,
    Member,
    OpenRun,
    Result,
    RunEnded,
    Stage,
    StartedBy,
    State,
    Upstream,
    Value,
    name_of,
    name_of_global,
)
from portal.scheduler.workflow.evaluator.terms import Reader

Key = TypeVar("Key")
Item = TypeVar("Item")

# How many of a job's runs for one date are searched for the results that it has run on.
_USED_BY = 20
_RUNNING = runs.c.started_at.is_not(None) | (
    runs.c.condition_met
    & (
        runs.c.waits_for.is_(None)
        | runs.c.waits_for.in_([WaitsFor.PREVIOUS_RUN, WaitsFor.RESOURCE])
    )
)
_IS_HELD = sa.and_(
    # A run that has just been released keeps its reason until a worker takes it.
    (job_rows.c.mode == Mode.HOLD) | (runs.c.reason_code == ReasonCode.ON_HOLD),
    runs.c.started_at.is_(None),
    runs.c.requested_by.is_(None),
    ~runs.c.forced,
    runs.c.item.is_(None),
    runs.c.due_at <= sa.bindparam("now"),
)
_STAGE = sa.case(
    (_IS_HELD, Stage.HELD.value), (_RUNNING, Stage.RUNNING.value), else_=Stage.IN_A_BOX.value
)
_IDS = list_parameter("ids")
_OPEN_RUNS = (
    sa.select(runs.c.job_id, _STAGE)
    .add_columns(
        *runs.c["business_date", "date_is_chosen", "future_until", "counts_for_dependants"]
    )
    .distinct()
    .join_from(runs, job_rows)
    .where(
        runs.c.job_id.in_(_IDS),
        runs.c.finished_at.is_(None),
        runs.c.id != sa.bindparam("except"),
        _IS_HELD | _RUNNING | runs.c.box_run_id.is_not(None),
    )
)
_JOBS = sa.select(Job).where(Job.id.in_(_IDS)).options(joinedload(Job.live))
_STATUSES = job_rows.select().where(job_rows.c.id.in_(_IDS))
_RUNS = runs.select().where(runs.c.id.in_(_IDS))
_NAMED = sa.select(
    Dependency.job_id, Dependency.name, Dependency.upstream_id, Dependency.seen
).where(
    Dependency.job_id.in_(_IDS), Dependency.use.in_([DependencyKind.JOB, DependencyKind.VARIABLE])
)
_PENDING = (
    sa.select(PendingDate)
    .where(PendingDate.job_id.in_(_IDS))
    .execution_options(populate_existing=True)
)


class _OnDemand(dict[Key, Item], Generic[Key, Item]):
    def __init__(self, load: Callable[[Key], Item]) -> None:
        self._load = load

    def __missing__(self, key: Key) -> Item:
        return self.setdefault(key, self._load(key))


@dataclass
class Events:
    ended: dict[str, list[RunEnded]] = field(default_factory=lambda: defaultdict(list))
    values: dict[str, Value] = field(default_factory=dict)
    as_if_ended: int = 0  # for a preview: the id of an open run that is to be overlooked


def jobs_by_id(job_ids: Collection[uuid.UUID]) -> dict[uuid.UUID, Job]:
    found = db.session.scalars(_JOBS, {"ids": list(job_ids)}) if job_ids else ()
    return {job.id: job for job in found}


def result_of(run: RunRow) -> Result:
    return Result(
        run.state,
        run.exit_code,
        run.finished_at or run.due_at,
        RunDate.of(run),
        run.id,
        run.result_number or 0,
        run.backfill_id,
        correlation_of(run),
    )


class Snapshot:
    """Make a new one after writing anything that a condition can see."""

    def __init__(self, jobs: Collection[Job], events: Events, now: datetime) -> None:
        self._jobs, self._as_if_ended = {job.id: job for job in jobs}, events.as_if_ended
        self._seen: dict[uuid.UUID, dict[str, int]] = defaultdict(dict)
        self._names: dict[uuid.UUID, set[uuid.UUID]] = defaultdict(set)  # each job's upstreams
        self._dependants: dict[uuid.UUID, Dependant] = {}
        named = db.session.execute(_NAMED, {"ids": list(self._jobs)}) if jobs else ()
        for job_id, name, upstream_id, seen in named:
            self._seen[job_id][name] = seen
            if upstream_id:
                self._names[job_id].add(upstream_id)
        self._upstream_ids = set[uuid.UUID]().union(*self._names.values())
        self.state = State(
            now,
            jobs=_OnDemand(lambda name: self._upstreams.get(name, Upstream())),
            results_on=_OnDemand(self._results_on),
            values=_OnDemand(lambda name: self._values.get(name)),
            ended=dict(events.ended),
            new_values=events.values,
        )

    def dependant(self, job: Job) -> Dependant:
        if job.id not in self._dependants:
            started_by = StartedBy.SCHEDULE if job.spec.schedule else StartedBy.CONDITION
            self._dependants[job.id] = Dependant(
                job.team_id,
                StartedBy.BOX if job.box_id else started_by,
                self._seen[job.id],
                _OnDemand(partial(_used, job.id)),
                self._pending[job.id],
                lambda: status_of(job).newest_date,
                cache(partial(_last_ran_at, job.id)),
            )
        return self._dependants[job.id]

    def reader(
        self,
        job: Job,
        condition: str,
        day: RunDate,
        within: Mapping[str, Member] | None = None,
        outside_is_met: bool = False,
    ) -> Reader:
        parsed = conditions.parse_accepted(condition)
        return Reader(parsed, self.dependant(job), self.state, day, None, within, outside_is_met)

    def within(self, box_run_id: int, job_ids: Iterable[uuid.UUID]) -> dict[str, Member]:
        """Returns what these jobs' conditions name in one run of a box, or in the boxes around it."""
        named = set[uuid.UUID]().union(*(self._names[job_id] for job_id in job_ids))
        places = members.find(box_run_id, named)
        return {name_of(key): _member(place, box_run_id) for key, place in places.items()}

    @cached_property
    def _pending(self) -> dict[uuid.UUID, dict[date, RunDate]]:
        found: dict[uuid.UUID, dict[date, RunDate]] = defaultdict(dict)
        for row in db.session.scalars(_PENDING, {"ids": list(self._jobs)}):
            found[row.job_id][row.business_date] = RunDate.of(row)
        return found

    @cached_property
    def _values(self) -> dict[str, Value]:
        names = {name for seen in self._seen.values() for name in seen if not name.startswith("@")}
        query = sa.select(
            Global.team_id, Global.name, Global.value, Global.times_changed, Global.set_at
        ).where(
            Global.team_id.in_({job.team_id for job in self._jobs.values()}), Global.name.in_(names)
        )
        return {
            name_of_global(team_id, name): Value(text, changes, at)
            for team_id, name, text, changes, at in db.session.execute(query)
        }

    @cached_property
    def _upstreams(self) -> dict[str, Upstream]:
        # A run that ends between these reads is then seen both as open and by its result, which
        # starts nothing. In the other order it would be seen as neither, and an old result would.
        open_runs = _open_runs(self._upstream_ids, self._as_if_ended, self.state.now)
        rows = db.session.execute(_STATUSES, {"ids": list(self._upstream_ids)}).all()
        ids = [row.result_run_id for row in rows if row.result and row.result_run_id]
        by_id = {run.id: run for run in db.session.execute(_RUNS, {"ids": ids})} if ids else {}
        found = {}
        for row in rows:
            current = None
            if row.result:
                # The run may have been removed for its age, or have been reopened since.
                run, day = by_id.get(row.result_run_id), row.newest_date or row.result_at.date()
                known = (
                    result_of(run) if run else Result(row.result, None, row.result_at, RunDate(day))
                )
                current = known._replace(
                    state=RunState(row.result), exit_code=row.result_code, at=row.result_at
                )
            found[name_of(row.id)] = Upstream(
                row.mode is Mode.ICE,
                current,
                row.results,
                row.newest_date,
                open_runs[row.id],
                is_on_hold=row.mode is Mode.HOLD,
            )
        return found

    def _results_on(self, day: date) -> dict[str, Result]:
        if not self._upstreams:  # which also reads the open runs first, as they must be
            return {}
        its = runs.alias("its")
        newest = (
            sa.select(its.c.id)
            .where(its.c.job_id == job_rows.c.id, its.c.business_date == day)
            .where(its.c.result_number.is_not(None))
            .order_by(its.c.result_number.desc(), its.c.id.desc())
            .limit(1)
        )
        ids = sa.select(newest.scalar_subquery()).where(job_rows.c.id.in_(self._upstream_ids))
        found = run_rows(runs.c.id.in_(ids), runs.c.finished_at.is_not(None))
        return {name_of(run.job_id): result_of(run) for run in found}


def _open_runs(
    job_ids: Collection[uuid.UUID], except_id: int, now: datetime
) -> dict[uuid.UUID, list[OpenRun]]:
    values = {"ids": list(job_ids), "except": except_id, "now": now}
    found = defaultdict(list)
    for job_id, number, day, is_chosen, future_until, counts in db.session.execute(
        _OPEN_RUNS, values
    ):
        its = RunDate(day or now.date(), is_chosen, future_until)
        found[job_id].append(OpenRun(Stage(number), its, counts))
    return found


def _last_ran_at(job_id: uuid.UUID) -> datetime | None:
    its = sa.select(Run.due_at).where(Run.job_id == job_id, Run.condition_met)
    return db.session.scalar(its.order_by(Run.due_at.desc()).limit(1))


def _used(job_id: uuid.UUID, day: date) -> Sources:
    query = sa.select(runs.c.sources).where(
        runs.c.job_id == job_id, runs.c.business_date == day, runs.c.condition_met
    )
    recent: Sequence[Sources | None] = db.session.scalars(
        query.where(runs.c.replay_of.is_(None)).order_by(runs.c.id.desc()).limit(_USED_BY)
    ).all()
    used: Sources = {}
    for sources in reversed(recent):
        for name, (run_id, number) in (sources or {}).items():
            if name not in used or number >= used[name][1]:
                used[name] = (run_id, number)
    return used


def _member(place: Place, seen_from: int) -> Member:
    run, box_run, is_deleted = place
    if run is None:
        is_to_come = not box_run.members_created and (box_run.started_at or not box_run.finished_at)
        if is_to_come and not is_deleted:
            # A large box opens in steps, and the next may start this job beside the one that asks.
            return Member(is_settled=False, is_released=box_run.id == seen_from)
        # A box that was passed over without opening, as on ice, passes for the jobs in it too.
        was_passed = not box_run.started_at and _has_result(box_run)
        return Member(True, result_of(box_run) if was_passed else None)
    if run.finished_at is None:
        is_released = run.condition_met and run.waits_for is not WaitsFor.CONDITION
        return Member(False, None, bool(run.started_at or run.forced), run.id, is_released)
    return Member(True, result_of(run) if _has_result(run) else None, False, run.id)


def _has_result(run: RunRow) -> bool:
    return has_a_result(run.state, run.started_at is not None, run.reason_code)
