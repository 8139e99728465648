"""Says why a run has not started, as things stand now."""

import uuid
from collections import Counter
from collections.abc import Sequence
from datetime import datetime, timedelta
from functools import cached_property

import sqlalchemy as sa

from portal.accounts.models import Team
from portal.db import db, transaction
from portal.executor.attempt import AttemptState
from portal.machines import status
from portal.machines.status import MachineStatus
from portal.runtime import heartbeats
from portal.runtime.heartbeats import Process
from portal.runtime.sweeps import TimeInSql, now_in_sql
from portal.scheduler.jobs.models import lock_jobs
from portal.scheduler.runs.admission import maintenance_windows, overlap
from portal.scheduler.runs.admission.limits import TeamOrPool, running_by
from portal.scheduler.runs.admission.models import MaintenanceWindow, Pool
from portal.scheduler.runs.backfills import is_in_a_backfill
from portal.scheduler.runs.models import (
    Attempt,
    Run,
    RunRow,
    RunState,
    WaitsFor,
    open_attempts_in,
    run_rows,
    runs,
)
from portal.scheduler.runs.placement import EVERY_MACHINE
from portal.scheduler.runs.reasons import Reason, ReasonCode
from portal.scheduler.runs.resources.usage import TeamUsage
from portal.scheduler.runs.transitions import Transitions
from portal.timetable.words import plural

NOTABLY_LATE = timedelta(seconds=2)
BATCH = 200
_SAID_BY_THE_RUN = (WaitsFor.APPROVAL, WaitsFor.CONDITION, WaitsFor.OPERATOR, WaitsFor.OTHER_ITEMS)


def worker_loads() -> dict[str, int]:
    """Returns how many attempts each worker is running, by the worker's id."""
    query = sa.select(Attempt.worker, sa.func.count()).where(open_attempts_in(AttemptState.RUNNING))
    return dict(db.session.execute(query.group_by(Attempt.worker)).all())


class WaitReasons:
    """Call this with each run of a page. What they share, such as the workers, is read once."""

    def __init__(self, now: datetime) -> None:
        self.now = now
        self._usage: dict[int, TeamUsage] = {}

    @cached_property
    def _workers(self) -> Sequence[Process]:
        return heartbeats.executors()

    @cached_property
    def _machines(self) -> dict[str, MachineStatus]:
        return status.enrolled()

    @cached_property
    def _held(self) -> dict[str, int]:
        return worker_loads()

    @cached_property
    def room(self) -> Counter[str]:
        """Free places in each pool that has a worker."""
        room: Counter[str] = Counter()
        for worker in self._workers:
            if worker.takes_runs:
                free = max(0, worker.capacity - self._held.get(worker.id, 0))
                room.update(dict.fromkeys(worker.pools, free))
        return room

    @cached_property
    def _limits(self) -> dict[TeamOrPool, int | None]:
        teams, pools = sa.select(Team.id, Team.max_running), sa.select(Pool.name, Pool.max_running)
        return dict([*db.session.execute(teams).all(), *db.session.execute(pools).all()])

    @cached_property
    def _running(self) -> Counter[TeamOrPool]:
        return running_by(Run.team_id) + running_by(Run.pool)

    @cached_property
    def _maintenance(self) -> Sequence[MaintenanceWindow]:
        return maintenance_windows.in_force(self.now)

    @cached_property
    def _started(self) -> dict[uuid.UUID, int]:
        """The id of a run that is running or waits to retry, for each job that has one."""
        started = Run.started_at.is_not(None) & Run.finished_at.is_(None)
        running_last = (
            sa.select(Run.job_id, Run.id).where(started).order_by(Run.state == RunState.RUNNING)
        )
        return dict(db.session.execute(running_last).all())

    def __call__(self, run: RunRow) -> str | None:
        """The reason on a run's row dates from when a worker last tried it, maybe long ago."""
        if run.state not in (RunState.SCHEDULED, RunState.WAITING):
            return run.reason
        if run.waits_for in _SAID_BY_THE_RUN:
            return run.reason
        if run.waits_for is WaitsFor.RESOURCE:
            usage = self._usage.setdefault(run.team_id, TeamUsage(run.team_id))
            if why := usage.why_waiting(run):
                return why
        if self._is_not_ready(run) and run.waits_for in (None, WaitsFor.RUN_WINDOW):
            jittered = run.due_at <= self.now
            return run.reason or ("Waits for its jitter." if jittered else "Waits for its time.")
        obstacle = self.obstacle(run)
        return obstacle.text if obstacle else run.reason

    def _is_not_ready(self, run: RunRow) -> bool:
        return run.ready_at is not None and run.ready_at > self.now

    def obstacle(self, run: RunRow) -> Reason | None:
        """Returns what is in the way of a run whose time has come, unless its own reason says."""
        for window in self._maintenance:
            if window.pool in (None, run.pool):
                return maintenance_windows.reason_for(window)
        is_queued = run.waits_for is WaitsFor.PREVIOUS_RUN
        if is_queued and self._started.get(run.job_id, run.id) != run.id:
            return overlap.waits_for(self._started[run.job_id])
        if why := self._why_not_on_its_machine(run):
            return Reason(ReasonCode.CAPACITY, why)
        if run.pool not in self.room and run.machine != EVERY_MACHINE:
            return Reason(ReasonCode.CAPACITY, self._why_no_worker(run.pool))
        if is_queued:
            return Reason(ReasonCode.OVERLAP, "Waits for its turn behind this job's other runs.")
        if self._is_not_ready(run):
            return None
        return Reason(ReasonCode.CAPACITY, self._why_no_room(run))

    def _why_not_on_its_machine(self, run: RunRow) -> str | None:
        if run.machine is None or run.machine == EVERY_MACHINE:
            return None
        if why := status.obstacle(self._machines, run.machine, run.pool):
            return why
        agent = self._machines[run.machine].process
        is_full = agent and self._held.get(agent.id, 0) >= agent.capacity
        return f"The machine {run.machine} is full." if is_full else None

    def _why_no_worker(self, pool: str) -> str:
        if any(each.told_to_drain and pool in each.pools for each in self._workers):
            return f"Every worker in the pool {pool} is drained. An admin can undo that."
        if any(each.machine.pool == pool for each in self._machines.values()):
            return f"No machine of the pool {pool} is up, and it has no worker."
        return f"No worker is running in the pool {pool}."

    def _why_no_room(self, run: RunRow) -> str:
        if run.machine == EVERY_MACHINE:
            return "Waits to fan out over the machines of its pool."
        if not self.room[run.pool]:
            return f"Every worker in the pool {run.pool} is full."
        if (limit := self._limits.get(run.team_id)) and self._running[run.team_id] >= limit:
            return f"The team is at its limit of {plural(limit, 'run')} at once."
        if (limit := self._limits.get(run.pool)) and self._running[run.pool] >= limit:
            return f"The pool {run.pool} is at its limit of {plural(limit, 'run')} at once."
        if is_in_a_backfill(run):
            return "Waits for room. Backfills take at most half of a worker, or of a limit."
        if run.machine:
            return f"Waits for the machine {run.machine} to ask for it."
        return f"Waits for a worker in the pool {run.pool} to reach it."


def _is_late(edge: TimeInSql) -> sa.ColumnElement[bool]:
    return (runs.c.state == RunState.SCHEDULED) & (runs.c.due_at < edge) & (runs.c.ready_at < edge)


HAS_LATE_RUNS = sa.exists().where(_is_late(now_in_sql(-NOTABLY_LATE)))


def record_late_runs(now: datetime) -> None:
    """Writes into a late run's history why it is late, while that can still be found out."""
    late = _is_late(now - NOTABLY_LATE)
    found = db.session.execute(sa.select(runs.c.id, runs.c.job_id).where(late).limit(BATCH)).all()
    if not found:
        return
    with transaction():
        lock_jobs({run.job_id for run in found})
        transitions, reasons = Transitions(now), WaitReasons(now)
        for run in run_rows(runs.c.id.in_([run.id for run in found])):
            if run.state is RunState.SCHEDULED:
                transitions.move(
                    run, RunState.WAITING, reasons.obstacle(run), ready_at=run.ready_at
                )
        transitions.write(wake_workers=False)
