"""`rota worker`. The first signal drains it, and a second cancels its runs."""

import logging
import resource
import sys
import time
from collections.abc import Sequence

from portal.accounts.models import DEFAULT_POOL
from portal.accounts.teams import NewGrant
from portal.alerts import background_loops as alerts
from portal.cli.service import service
from portal.cli.stop_signals import StopSignals
from portal.desk import background_loops as desk
from portal.errors import Refusal
from portal.executor.executor import Executor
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
from portal.scheduler.worker.startup import start_executor
from portal.tasks import runner as tasks

log = logging.getLogger(__name__)

DEFAULT_CAPACITY = 100
# Counts of open files. The worker needs some for the database and Redis. A call needs its spool,
# its socket, a copy of the socket, and one more copy after a redirect. A command needs fewer.
FILES_FOR_ITSELF, FILES_FOR_A_RUN = 112, 4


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
    wanted = capacity or DEFAULT_CAPACITY
    capacity, files = _capacity_within_file_limit(wanted)
    sys.setswitchinterval(0.001)  # so that a report being built does not make a run late
    with service(ProcessKind.WORKER, pools, capacity, role) as (loops, heartbeat, signals):
        if capacity < wanted:
            log.warning(
                "This worker holds %s runs at once, not %s, as it may open only %s files. "
                "Others wait. To hold them all, raise `ulimit -n` to %s.",
                *(capacity, wanted, files, _files_for(wanted)),
            )
        if heartbeat.told_to_drain:
            log.warning("This worker was drained before it restarted, so it takes no runs yet.")
        executor = start_executor(loops, heartbeat.id, pools, capacity, heartbeat.told_to_drain)
        scheduler.start_in_worker(loops)
        if role is None:
            _start_chores(loops)
        while not signals.received:
            if heartbeat.told_to_drain:
                executor.drain()
            else:
                executor.draining.clear()
            time.sleep(0.2)
        heartbeat.stopping = True
        _wait_for_runs(executor, signals)
    executor.close()


def _start_chores(loops: Loops) -> None:
    desk.start_in_worker(loops)
    sending.start(loops, held=maintenance_windows.held_after_restore)
    handlers = scheduler.TASKS | alerts.TASKS | insight.TASKS | {imports.TASK: imports.work}
    tasks.start(loops, handlers, slow=reports.TASK)
    ops.start_in_worker(loops)
    insight.start_in_worker(loops)


def _wait_for_runs(executor: Executor, signals: StopSignals) -> None:
    executor.shut_down()
    if running := [
        each for each, execution in executor.held.copy().values() if not execution.result
    ]:
        names = ", ".join(f"{each.run_id} ({each.job_name})" for each in running)
        log.info("Waiting for these runs; a second signal cancels them: %s", names)
    while executor.held:
        if signals.cancel_requested:
            executor.cancel_all("Cancelled because its worker was stopped.")
        time.sleep(0.05)


def _files_for(capacity: int) -> int:
    return FILES_FOR_ITSELF + FILES_FOR_A_RUN * capacity


def _capacity_within_file_limit(wanted: int) -> tuple[int, int]:
    """Raises the limit on open files if it needs to. Returns the capacity that fits, and the limit."""
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    if soft == resource.RLIM_INFINITY or soft >= _files_for(wanted):
        return wanted, soft
    files = _files_for(wanted) if hard == resource.RLIM_INFINITY else min(_files_for(wanted), hard)
    resource.setrlimit(resource.RLIMIT_NOFILE, (files, hard))
    if files < _files_for(1):
        raise Refusal(
            f"A worker needs to open {_files_for(1)} files, and may open only {files}. "
            "Raise `ulimit -n`."
        )
    return (files - FILES_FOR_ITSELF) // FILES_FOR_A_RUN, files
