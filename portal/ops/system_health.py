"""How the installation itself is doing."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime

import sqlalchemy as sa

from portal.accounts import audit
from portal.accounts.models import DEFAULT_POOL, User
from portal.db import db, get, on_sqlite, transaction
from portal.errors import Conflict
from portal.machines import status as machines
from portal.machines.status import MachineState
from portal.runtime import breakers, broker, heartbeats
from portal.runtime.breakers import Breaker
from portal.runtime.heartbeats import Process, ProcessKind, WorkerRole
from portal.scheduler.runs.admission import limits, maintenance_windows
from portal.scheduler.runs.admission.models import MaintenanceWindow, Pool
from portal.scheduler.runs.admission.wait_reasons import worker_loads
from portal.scheduler.runs.models import Run

_WITHOUT_A_WORKER_FOR = {
    WorkerRole.RUNS: "Every worker was started with --only chores, so no job runs.",
    WorkerRole.CHORES: (
        "Every worker was started with --only runs, so no query is assigned, no email or alert is "
        "sent, and no report is built."
    ),
}


@dataclass
class PoolLoad:
    name: str
    workers: int = 0
    capacity: int = 0
    running: int = 0
    waiting: int = 0  # the runs that wait for nothing but a worker with room
    oldest_wait_seconds: float = 0
    max_running: int | None = None


@dataclass(frozen=True)
class Health:
    warnings: list[str]
    processes: Sequence[Process]
    loads: dict[str, int]
    pools: list[PoolLoad]
    queues: dict[str, int] | None
    breakers: list[Breaker]
    maintenance_windows: Sequence[MaintenanceWindow]


def pools(now: datetime) -> list[PoolLoad]:
    found: dict[str, PoolLoad] = {}

    def of(name: str) -> PoolLoad:
        return found.setdefault(name, PoolLoad(name))

    of(DEFAULT_POOL)
    for worker in heartbeats.executors():
        for pool in map(of, worker.pools if worker.takes_runs else ()):
            pool.workers, pool.capacity = pool.workers + 1, pool.capacity + worker.capacity
    for name, count in limits.running_by(Run.pool).items():
        of(name).running = count
    ready = sa.select(Run.pool, sa.func.count(), sa.func.min(Run.ready_at)).where(
        Run.ready_at <= now
    )
    for name, count, oldest in db.session.execute(ready.group_by(Run.pool)):
        of(name).waiting = count
        of(name).oldest_wait_seconds = (now - (oldest or now)).total_seconds()
    for limited in db.session.scalars(sa.select(Pool)):
        of(limited.name).max_running = limited.max_running
    return sorted(found.values(), key=lambda pool: pool.name)


def _replication_warnings() -> list[str]:
    modes = (
        []
        if on_sqlite()
        else list(db.session.scalars(sa.text("SELECT sync_state FROM pg_stat_replication")))
    )
    if modes and None in modes:
        return [
            "The database has a standby. Grant Rota's role pg_monitor, so that it can tell whether that is synchronous."
        ]
    if modes and not {"sync", "quorum"} & set(modes):
        return [
            "The database's standbys are all asynchronous. A failover can lose claims, so a run could start twice."
        ]
    return []


def health(now: datetime) -> Health:
    processes, queues = heartbeats.alive(), broker.depths()
    kinds = {process.kind for process in processes}
    own = [each for each in processes if each.kind is not ProcessKind.AGENT]
    problems = {
        "No scheduler is alive, so no slot is being planned.": ProcessKind.SCHEDULER not in kinds,
        "No worker is alive, so nothing runs and no query is assigned.": ProcessKind.WORKER
        not in kinds,
        "Redis is out of reach. Work goes on, about a second late.": queues is None,
        "The processes are of different versions.": len({each.version for each in own}) > 1,
        "A machine's clock is over a second out. Rota follows the database's.": any(
            abs(each.skew) > 1 for each in own
        ),
    }
    if ProcessKind.WORKER in kinds:
        for role, warning in _WITHOUT_A_WORKER_FOR.items():
            problems[warning] = not any(process.does(role) for process in processes)
    for dead in heartbeats.lately_dead():
        problems[f"The {dead.kind} {dead.id} fell silent within the last hour."] = True
    absent = (MachineState.DOWN, MachineState.REFUSED)
    if names := [name for name, its in machines.enrolled().items() if its.state in absent]:
        more = f", and {len(names) - 5} more" if len(names) > 5 else ""
        problems[f"These machines are down or refused: {', '.join(names[:5])}{more}."] = True
    return Health(
        warnings=[text for text, is_so in problems.items() if is_so] + _replication_warnings(),
        processes=processes,
        loads=worker_loads(),
        pools=pools(now),
        queues=queues,
        breakers=breakers.open_breakers(),
        maintenance_windows=maintenance_windows.coming(now),
    )


@transaction()
def drain(actor: User, worker_id: str, wanted: bool, now: datetime) -> Process:
    process = get(Process, worker_id, "worker")
    if process.kind is ProcessKind.AGENT:
        raise Conflict("This is an agent. Drain its machine, under Machines.")
    if process.only is WorkerRole.CHORES:
        raise Conflict("This worker does only chores, so it has no runs to drain.")
    if process.kind is not ProcessKind.WORKER or process.stopped:
        raise Conflict("Only a worker that is running can be drained, or take work again.")
    if process.told_to_drain == wanted:
        return process
    process.told_to_drain = wanted
    audit.record(actor, "system.drained" if wanted else "system.undrained", worker_id, now)
    return process
