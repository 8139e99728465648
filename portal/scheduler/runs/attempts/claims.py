"""A worker takes runs for itself. Only here does a run start."""

import uuid
from collections import defaultdict
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from functools import partial
from typing import Any

import sqlalchemy as sa
from pydantic import ValidationError

from portal.accounts.credentials import digest
from portal.accounts.models import Grant, Team
from portal.db import db, table, transaction
from portal.isolation import in_one_batch
from portal.scheduler.jobs.models import UNREADABLE, Job, Mode, Version, lock_jobs
from portal.scheduler.jobs.spec import JobSpec, Overlap
from portal.scheduler.runs import completion, signals
from portal.scheduler.runs.admission import checks, limits, overlap
from portal.scheduler.runs.admission.overlap import Action, StartedRun
from portal.scheduler.runs.admission.wait_reasons import ON_A_WORKER, behind
from portal.scheduler.runs.attempts.preparation import ClaimedAttempt, prepare
from portal.scheduler.runs.models import (
    OUT_OF_THE_QUEUE,
    Attempt,
    MaintenanceWindow,
    Pool,
    RunState,
    WaitsFor,
    in_a_backfill,
    is_box_run,
    is_in_a_backfill,
)
from portal.scheduler.runs.transitions import Transitions, runs

SKIPPED = "The previous run was still going."
ON_HOLD = "The job is on hold."

attempts, jobs, versions, grants = map(table, (Attempt, Job, Version, Grant))

_IDS: sa.BindParameter[Any] = sa.bindparam("ids", expanding=True)
_NOW = sa.bindparam("now", type_=runs.c.due_at.type)
_other = runs.alias("other")
_BEHIND_ANOTHER = sa.exists().where(
    _other.c.job_id == runs.c.job_id,
    _other.c.finished_at.is_(None),
    _other.c.hold.is_(None) | sa.and_(*(_other.c.hold != hold for hold in OUT_OF_THE_QUEUE)),
    # A job's runs go in due order, except that a backfill gives way to any other run that is due.
    sa.case(
        (
            in_a_backfill(_other.c) == in_a_backfill(runs.c),
            sa.tuple_(_other.c.due_at, _other.c.id) < sa.tuple_(runs.c.due_at, runs.c.id),
        ),
        else_=in_a_backfill(runs.c) & (_other.c.due_at <= _NOW),
    ),
)
_CLOSURE = (
    sa.select(MaintenanceWindow.id)
    .where(
        MaintenanceWindow.starts_at <= _NOW,
        MaintenanceWindow.ends_at > _NOW,
        MaintenanceWindow.pool.is_(None) | (MaintenanceWindow.pool == runs.c.pool),
    )
    .order_by(MaintenanceWindow.ends_at.desc())
    .limit(1)
)
_CANDIDATES = (
    sa.select(
        runs,
        jobs.c.busy_until,
        jobs.c.mode,
        versions.c.body,
        grants.c.account,
        grants.c.pool.is_not(None).label("granted"),
        _BEHIND_ANOTHER.label("behind_another"),
        _CLOSURE.scalar_subquery().label("closure_id"),
        sa.select(Team.max_running)
        .where(Team.id == runs.c.team_id)
        .scalar_subquery()
        .label("team_limit"),
        sa.select(Pool.max_running)
        .where(Pool.name == runs.c.pool)
        .scalar_subquery()
        .label("pool_limit"),
    )
    .join_from(runs, jobs)
    .join(versions, (versions.c.job_id == runs.c.job_id) & (versions.c.number == runs.c.version))
    .outerjoin(grants, (grants.c.team_id == runs.c.team_id) & (grants.c.pool == runs.c.pool))
    .where(runs.c.id.in_(_IDS))
)
_BEGUN = runs.select().where(
    runs.c.job_id.in_(_IDS), runs.c.started_at.is_not(None), runs.c.finished_at.is_(None)
)
_NEW_ATTEMPTS = attempts.insert().returning(attempts.c.run_id, attempts.c.id)


@dataclass
class Claimed:
    works: list[ClaimedAttempt] = field(default_factory=list)
    over_a_limit: list[int] = field(default_factory=list)  # still ready, and left as they were


def claim(worker: str, pools: Collection[str], run_ids: Sequence[int], now: datetime) -> Claimed:
    """Any of these may be gone, taken, or not ready after all; those are passed over."""
    parts = in_one_batch(
        run_ids, lambda some: _claim(worker, pools, some, now), partial(_fail_unstarted, now=now)
    )
    return Claimed(
        [work for part in parts for work in part.works],
        [run_id for part in parts for run_id in part.over_a_limit],
    )


def _fail_unstarted(run_id: int, cause: str, now: datetime) -> None:
    lock_jobs(sa.select(runs.c.job_id).where(runs.c.id == run_id))
    ready = runs.select().where(runs.c.id == run_id, runs.c.ready_at.is_not(None))
    if run := db.session.execute(ready).first():
        transitions = Transitions(now)
        transitions.move(run, RunState.FAILED, f"It could not start. {cause}")
        completion.apply(transitions)


def _claim(worker: str, pools: Collection[str], run_ids: Sequence[int], now: datetime) -> Claimed:
    lock_jobs(sa.select(runs.c.job_id).where(runs.c.id.in_(run_ids)))
    connection = db.session.connection()
    found = connection.execute(_CANDIDATES, {"ids": run_ids, "now": now})
    ready = [run for run in found if run.ready_at and run.ready_at <= now and run.pool in pools]
    if not ready:
        return Claimed()
    batch = _Batch(worker, ready, now)
    for run in sorted(ready, key=_claim_order):
        batch.consider(run)
    if works := batch.claimed.works:
        made = connection.execute(_NEW_ATTEMPTS, [_attempt(work, worker, now) for work in works])
        ids: dict[int, int] = dict(made.all())
        for work in works:
            work.attempt_id = ids[work.run_id]
    completion.apply(batch.transitions)
    completion.release_next(batch.parked_jobs, now)
    return batch.claimed


def _claim_order(run: Any) -> tuple[bool, bool, datetime, int]:
    """Backfills come last. Other retries come first: by the time that a later slot would replace
    one, it must be running.
    """
    is_backfill = is_in_a_backfill(run)
    return is_backfill, is_backfill or not run.attempts, run.due_at, run.id


class _Batch:
    def __init__(self, worker: str, ready: Sequence[Any], now: datetime) -> None:
        self.worker, self.now = worker, now
        self.transitions, self.claimed, self.limits = (
            Transitions(now),
            Claimed(),
            limits.Limits(ready),
        )
        found = db.session.connection().execute(_BEGUN, {"ids": [run.job_id for run in ready]})
        self.under_way = {row.id: row for row in found}
        self.parked_jobs: set[uuid.UUID] = set()  # a run of each has left its job's queue
        self.begun = defaultdict(list)
        self.resting: set[int] = set()  # runs of backfills that are between two attempts
        for row in self.under_way.values():
            self.begun[row.job_id].append(StartedRun(row.id, row.slot, row.started_at))
            if row.state is RunState.WAITING and is_in_a_backfill(row):
                self.resting.add(row.id)

    def consider(self, run: Any) -> None:
        try:
            spec = JobSpec.stored(run.body)
        except ValidationError:
            self.transitions.move(run, RunState.FAILED, UNREADABLE)
            return
        if spec.placeholder:
            self._leave_to_its_placeholder(run)
            return
        if not run.attempts and self._set_aside(run, spec):
            return
        ruling = self._overlap(run, spec)
        if ruling.step is Action.SKIP:
            self.transitions.move(run, RunState.SKIPPED, SKIPPED)
        elif gate := checks.shut_gate(run, spec, self.now):
            self._wait(run, *gate)
        elif ruling.step is not Action.START:
            self._wait_for_previous(run, ruling)
        elif not spec.box and not self.limits.allow(run):
            self.claimed.over_a_limit.append(run.id)
        elif gate := checks.breaker_gate(run, spec, self.now):
            self._wait(run, *gate)
        else:
            self._start(run, spec)

    def _overlap(self, run: Any, spec: JobSpec) -> overlap.Decision:
        policy, begun = spec.overlap, self.begun[run.job_id]
        if not is_in_a_backfill(run):
            policy = Overlap.ALLOW if run.attempts else policy  # a retry still has its turn
        elif spec.box:
            policy = Overlap.QUEUE  # boxes take no room, so all of them would open at once
        if run.attempts or not is_in_a_backfill(run):
            # Between its attempts, a backfill's run holds up only the rest of the backfill.
            begun = [other for other in begun if other.id not in self.resting]
        return overlap.decide(policy, run.slot, begun, run.behind_another, run.busy_until, self.now)

    def _leave_to_its_placeholder(self, run: Any) -> None:
        """The job has become a placeholder since this run was made, so there is nothing to start."""
        if run.box_run_id:
            self._wait(run, WaitsFor.CONDITION, "Waits for its status to be set.", None)
        else:
            self.transitions.move(run, RunState.CANCELLED, "The job has become a placeholder.")

    def _set_aside(self, run: Any, spec: JobSpec) -> bool:
        """By an operator's mode, or to wait for its condition. A run by hand passes both."""
        if run.requested_by or run.forced:
            return False
        if run.mode is Mode.ICE:
            self.transitions.move(run, RunState.SKIPPED, "The job is on ice.")
        elif run.mode is Mode.HOLD:
            self._wait(run, WaitsFor.OPERATOR, ON_HOLD, None)
            signals.send(signals.SignalKind.LOOK, job_id=run.job_id)
        elif spec.condition and not run.cleared:
            self._wait(run, WaitsFor.CONDITION, "Waits for its condition.", None)
            signals.send(signals.SignalKind.LOOK, job_id=run.job_id)
        elif run.mode is Mode.NO_EXEC:
            self.transitions.move(
                run, RunState.SUCCEEDED, "No-exec: it counts as a success.", exit_code=0
            )
        else:
            return False
        return True

    def _wait(self, run: Any, hold: WaitsFor, reason: str, until: datetime | None) -> None:
        if hold in OUT_OF_THE_QUEUE:
            self.parked_jobs.add(run.job_id)
        if (run.state, run.reason) == (RunState.WAITING, reason):
            self.transitions.set(run, hold=hold, ready_at=until)
        else:
            self.transitions.move(run, RunState.WAITING, reason, hold=hold, ready_at=until)

    def _wait_for_previous(self, run: Any, ruling: overlap.Decision) -> None:
        again = ruling.look_again_at
        if ruling.step is Action.REPLACE:
            if other := self.under_way.pop(ruling.other or 0, None):
                stop(self.transitions, other, f"Replaced by the next slot's run, {run.id}.")
            else:  # it started in this very batch
                again = self.now
        self._wait(run, WaitsFor.PREVIOUS_RUN, behind(ruling.other), again)

    def _start(self, run: Any, spec: JobSpec) -> None:
        started_at = run.started_at or self.now
        self.begun[run.job_id].append(StartedRun(run.id, run.slot, started_at))
        self.under_way.pop(run.id, None)
        self.resting.discard(run.id)
        if spec.box:
            self.transitions.move(
                run, RunState.RUNNING, None, "The box opened.", started_at=started_at
            )
            signals.send(signals.SignalKind.LOOK, job_id=run.job_id)
            return
        work = prepare(run, spec)
        self.limits.take(run)
        self.claimed.works.append(work)
        note = f"Attempt {work.number} started on {self.worker}."
        self.transitions.move(
            run, RunState.RUNNING, None, note, started_at=started_at, attempts=work.number
        )


def stop(transitions: Transitions, run: Any, reason: str) -> None:
    """Cancel an open run: at once or, if it is running, by asking whoever runs it."""
    if run.state is not RunState.RUNNING:
        transitions.move(run, RunState.CANCELLED, reason)
    elif not run.stop_reason:
        transitions.move(run, RunState.RUNNING, f"Stopping. {reason}", stop_reason=reason)
        if is_box_run(run):
            signals.send(signals.SignalKind.LOOK, job_id=run.job_id)


def _attempt(work: ClaimedAttempt, worker: str, now: datetime) -> dict[str, Any]:
    return {
        "run_id": work.run_id,
        "number": work.number,
        "worker": worker,
        "state": RunState.RUNNING,
        "started_at": now,
        "callback": work.callback and digest(work.callback),
    }


@transaction()
def give_back(attempt_ids: Collection[int], now: datetime) -> None:
    """For attempts that their worker claimed, and knows that it never started."""
    mine = attempts.c.id.in_(attempt_ids) & ON_A_WORKER
    lock_jobs(sa.select(runs.c.job_id).join(attempts).where(mine))
    transitions = Transitions(now)
    for run in db.session.execute(runs.select().join(attempts).where(mine)).all():
        note, before = "Its worker never started it.", run.attempts - 1
        if run.stop_reason:
            transitions.move(run, RunState.CANCELLED, run.stop_reason, attempts=before)
        else:
            transitions.move(
                run,
                RunState.WAITING,
                None,
                note,
                ready_at=now,
                attempts=before,
                started_at=run.started_at if before else None,
            )
    db.session.execute(attempts.delete().where(mine))
    completion.apply(transitions)
