"""Why a run has not started."""

import uuid
from collections import Counter
from collections.abc import Sequence
from datetime import datetime
from functools import cached_property
from typing import Any

import sqlalchemy as sa

from portal.accounts.models import Team
from portal.db import db
from portal.runtime import heartbeats
from portal.runtime.heartbeats import Process, ProcessKind
from portal.scheduler.runs.admission import limits, maintenance_windows
from portal.scheduler.runs.models import (
    Attempt,
    MaintenanceWindow,
    Pool,
    Run,
    RunState,
    WaitsFor,
    is_in_a_backfill,
)
from portal.timetable.words import plural

# Attempts that take up a worker's room, and need its lease.
ON_A_WORKER = Attempt.finished_at.is_(None) & Attempt.answer_by.is_(None)


def behind(other: int | None) -> str:
    return "Waits for the previous run" + (f", {other}." if other else ".")


class WaitReasons:
    """Gives each run's reason as it stands now. The workers are looked up at most once."""

    def __init__(self, now: datetime) -> None:
        self.now = now

    @cached_property
    def _workers(self) -> Sequence[Process]:
        return heartbeats.alive(ProcessKind.WORKER)

    @cached_property
    def room(self) -> Counter[str]:
        """Free places in each pool that has a worker."""
        load = (
            sa.select(Attempt.worker, sa.func.count()).where(ON_A_WORKER).group_by(Attempt.worker)
        )
        held = dict(db.session.execute(load).all())
        room: Counter[str] = Counter()
        for worker in self._workers:
            if worker.takes_runs:
                free = max(0, worker.capacity - held.get(worker.id, 0))
                room.update(dict.fromkeys(worker.pools, free))
        return room

    @cached_property
    def _limits(self) -> dict[object, int | None]:
        teams, pools = sa.select(Team.id, Team.max_running), sa.select(Pool.name, Pool.max_running)
        return dict([*db.session.execute(teams).all(), *db.session.execute(pools).all()])

    @cached_property
    def _running(self) -> Counter[object]:
        return limits.running_by(Run.team_id) + limits.running_by(Run.pool)

    @cached_property
    def _closures(self) -> Sequence[MaintenanceWindow]:
        return maintenance_windows.in_force(self.now)

    @cached_property
    def _begun(self) -> dict[uuid.UUID, int]:
        """For each job that has one, a run that is running or waits to retry."""
        begun = Run.started_at.is_not(None) & Run.finished_at.is_(None)
        running_last = (
            sa.select(Run.job_id, Run.id).where(begun).order_by(Run.state == RunState.RUNNING)
        )
        return dict(db.session.execute(running_last).all())

    def __call__(self, run: Any) -> str | None:
        """The reason on a run's row is as old as a worker's last look, which may be long ago."""
        stored: str | None = run.reason
        if run.state not in (RunState.SCHEDULED, RunState.WAITING):
            return stored
        if run.hold in (WaitsFor.APPROVAL, WaitsFor.CONDITION, WaitsFor.OPERATOR):
            return stored
        not_ready = run.ready_at and run.ready_at > self.now
        if not_ready and run.hold in (None, WaitsFor.WINDOW):
            jittered = run.due_at <= self.now
            return stored or ("Waits for its jitter." if jittered else "Waits for its time.")
        if closure := next((c for c in self._closures if c.pool in (None, run.pool)), None):
            return maintenance_windows.held_by(closure)
        if run.hold is WaitsFor.PREVIOUS_RUN and self._begun.get(run.job_id, run.id) != run.id:
            return behind(self._begun[run.job_id])
        if run.pool not in self.room:
            if any(each.told_to_drain and run.pool in each.pools for each in self._workers):
                return f"Every worker in the pool {run.pool} is drained. An admin can undo that."
            return f"No worker is running in the pool {run.pool}."
        if run.hold is WaitsFor.PREVIOUS_RUN:
            return "Waits for its turn behind this job's other runs."
        if not_ready:
            return stored
        if not self.room[run.pool]:
            return f"Every worker in the pool {run.pool} is full."
        if (limit := self._limits.get(run.team_id)) and self._running[run.team_id] >= limit:
            return f"The team is at its limit of {plural(limit, 'run')} at once."
        if (limit := self._limits.get(run.pool)) and self._running[run.pool] >= limit:
            return f"The pool {run.pool} is at its limit of {plural(limit, 'run')} at once."
        if is_in_a_backfill(run):
            return "Waits for room. Backfills take at most half of a worker, or of a limit."
        return f"Waits for a worker in the pool {run.pool} to reach it."
