"""`rota worker`. The first signal drains it, and a second cancels its runs."""

import logging
import resource
import sys
import time
from collections.abc import Sequence

from portal.accounts.models import DEFAULT_POOL
from portal.accounts.teams import NewGrant
from portal.cli.service import service
from portal.desk import duties as desk
from portal.engine.heartbeats import Kind
from portal.fields import parse
from portal.importers import applying
from portal.insight import duties as insight
from portal.insight import reports
from portal.outbox import sending
from portal.repair import duties as repair
from portal.runs import duties as runs
from portal.runs.execution.runner import Runner
from portal.tasks import working

log = logging.getLogger(__name__)


def run(capacity: int, named: Sequence[str]) -> None:
    pools = [parse(NewGrant, {"pool": name}).pool for name in named] or [DEFAULT_POOL]
    _allow_open_files(4 * capacity + 256)
    sys.setswitchinterval(0.001)  # so that a report being built does not make a run late
    with service(Kind.WORKER, pools, capacity) as (loops, heartbeat, signals):
        runner = Runner(heartbeat.id, pools, capacity)
        runner.start(loops)
        runs.start_working(loops)
        desk.start_working(loops)
        sending.start(loops)
        working.start(
            loops,
            runs.TASKS | repair.TASKS | insight.TASKS | {applying.TASK: applying.work},
            slow=reports.TASK,
        )
        repair.start_working(loops)
        insight.start_working(loops)
        while not signals.received:
            runner.drain() if heartbeat.told_to_drain else runner.draining.clear()
            time.sleep(0.2)

        heartbeat.stopping = True
        runner.drain()
        if going := [each.work for each in runner.held.copy().values() if not each.outcome]:
            names = ", ".join(f"{work.run_id} ({work.spec.name})" for work in going)
            log.info("Waiting for these runs; a second signal cancels them: %s", names)
        while runner.held:
            if len(signals.received) > 1:
                runner.cancel_all("Cancelled because its worker was stopped.")
            time.sleep(0.05)
    runner.close()


def _allow_open_files(count: int) -> None:
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    if 0 <= soft < count:
        resource.setrlimit(resource.RLIMIT_NOFILE, (min(count, hard) if hard >= 0 else count, hard))
