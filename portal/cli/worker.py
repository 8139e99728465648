"""`rota worker`. The first signal drains it, and a second cancels its runs."""

import logging
import sys
from collections.abc import Sequence
from functools import cache

from portal.accounts.models import DEFAULT_POOL
from portal.accounts.teams import NewGrant
from portal.alerts import background_loops as alerts
from portal.cli import executing
from portal.cli.service import service
from portal.desk import background_loops as desk
from portal.errors import Refusal
from portal.executor import waiting_shells
from portal.fields import parse
from portal.importers import imports
from portal.insight import background_loops as insight
from portal.insight import reports
from portal.ops import background_loops as ops
from portal.outbox import sending
from portal.runtime.heartbeats import ProcessKind, WorkerRole
from portal.runtime.loops import Loops
from portal.scheduler import background_loops as scheduler
from portal.scheduler.runs.admission import maintenance_windows
from portal.scheduler.worker.startup import start_executor, this_host
from portal.tasks import runner as tasks

log = logging.getLogger(__name__)


def run(capacity: int | None, named_pools: Sequence[str], only: str | None = None) -> None:
    role = WorkerRole(only) if only else None
    if role is WorkerRole.CHORES:
        if capacity or named_pools:
            raise Refusal("A worker that does only chores takes no --pool or --capacity.")
        with service(ProcessKind.WORKER, only=role) as (loops, _, signals):
            _start_chores(loops)
            signals.wait()
        return
    pools = [parse(NewGrant, {"pool": name}).pool for name in named_pools] or [DEFAULT_POOL]
    wanted = capacity or executing.DEFAULT_CAPACITY
    capacity = executing.capacity_within_file_limit(wanted)
    shells = executing.shells_within_file_limit(capacity, waiting_shells.MOST)
    sys.setswitchinterval(0.001)  # so that a report being built does not make a run late
    host = cache(this_host)  # it needs the database, which the service opens
    started = service(ProcessKind.WORKER, pools, capacity, role, lambda: host().abilities())
    with started as (loops, heartbeat, signals):
        executing.warn_if_reduced(wanted, capacity)
        if heartbeat.told_to_drain:
            log.warning("This worker was drained before it restarted, so it takes no runs yet.")
        executor = start_executor(
            loops, heartbeat.id, pools, capacity, host(), shells, heartbeat.told_to_drain
        )
        scheduler.start_in_worker(loops)
        if role is None:
            _start_chores(loops)
        while not signals.received:
            if heartbeat.told_to_drain:
                executor.drain()
            else:
                executor.draining.clear()
            signals.wait(1)
        heartbeat.stopping = True
        executing.wait_for_runs(executor, signals)
    executor.close()


def _start_chores(loops: Loops) -> None:
    desk.start_in_worker(loops, held=maintenance_windows.held_after_restore)
    sending.start(loops, held=maintenance_windows.held_after_restore)
    handlers = scheduler.TASKS | alerts.TASKS | insight.TASKS | {imports.TASK: imports.work}
    tasks.start(loops, handlers | desk.TASKS, slow={reports.TASK, *desk.TASKS})
    ops.start_in_worker(loops)
    insight.start_in_worker(loops)
