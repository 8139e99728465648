"""`rota worker`. The first signal drains it, and a second cancels its runs."""

import logging
import resource
import sys
import time
from collections.abc import Sequence

from portal.accounts.models import DEFAULT_POOL
from portal.accounts.teams import NewGrant
from portal.alerts import background_loops as repair
from portal.cli.service import service
from portal.desk import background_loops as desk
from portal.errors import Refusal
from portal.fields import parse
from portal.importers import applying
from portal.insight import background_loops as insight
from portal.insight import reports
from portal.ops import background_loops as ops
from portal.outbox import sending
from portal.runtime.heartbeats import ProcessKind
from portal.scheduler import background_loops as runs
from portal.scheduler.runs.admission import maintenance_windows
from portal.scheduler.worker.startup import start_executor
from portal.tasks import runner as working

log = logging.getLogger(__name__)

# Open files. A worker has connections to the database and Redis. A call has its spool, its socket
# and a copy of that, and one more copy after a redirect; a command has less.
FILES_FOR_ITSELF, FILES_FOR_A_RUN = 112, 4


def run(capacity: int, named: Sequence[str]) -> None:
    pools = [parse(NewGrant, {"pool": name}).pool for name in named] or [DEFAULT_POOL]
    wanted, (capacity, files) = capacity, _capacity_within_file_limit(capacity)
    sys.setswitchinterval(0.001)  # so that a report being built does not make a run late
    with service(ProcessKind.WORKER, pools, capacity) as (loops, heartbeat, signals):
        if capacity < wanted:
            log.warning(
                "This worker holds %s runs at once, not %s, as it may open only %s files. "
                "Others wait. To hold them all, raise `ulimit -n` to %s.",
                *(capacity, wanted, files, _files_for(wanted)),
            )
        executor = start_executor(loops, heartbeat.id, pools, capacity, heartbeat.told_to_drain)
        if heartbeat.told_to_drain:
            log.warning("This worker was drained before it restarted, so it takes no runs yet.")
        runs.start_in_worker(loops)
        desk.start_in_worker(loops)
        sending.start(loops, held=maintenance_windows.held_after_restore)
        working.start(
            loops,
            runs.TASKS | repair.TASKS | insight.TASKS | {applying.TASK: applying.work},
            slow=reports.TASK,
        )
        ops.start_in_worker(loops)
        insight.start_in_worker(loops)
        while not signals.received:
            executor.drain() if heartbeat.told_to_drain else executor.draining.clear()
            time.sleep(0.2)

        heartbeat.stopping = True
        executor.shut_down()
        if going := [
            each.attempt for each in executor.held.copy().values() if not each.execution.result
        ]:
            names = ", ".join(f"{each.run_id} ({each.job_name})" for each in going)
            log.info("Waiting for these runs; a second signal cancels them: %s", names)
        while executor.held:
            if signals.hurried:
                executor.cancel_all("Cancelled because its worker was stopped.")
            time.sleep(0.05)
    executor.close()


def _files_for(capacity: int) -> int:
    return FILES_FOR_ITSELF + FILES_FOR_A_RUN * capacity


def _capacity_within_file_limit(wanted: int) -> tuple[int, int]:
    """Raises the limit on open files as far as it must and may. Returns the capacity and the limit."""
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
