"""Starts and stops what a scheduler and a worker share: logs, a heartbeat and background loops."""

import logging
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import asdict

from portal.cli import logs, startup, watchdog
from portal.cli.context import application
from portal.cli.stop_signals import StopSignals
from portal.db import OUTAGES, db, settings
from portal.errors import Refusal
from portal.executor.abilities import Abilities
from portal.executor.sandbox import private_paths
from portal.runtime import heartbeats, timing
from portal.runtime.heartbeats import Heartbeat, ProcessKind, WorkerRole
from portal.runtime.loops import Loops

log = logging.getLogger(__name__)


@contextmanager
def service(
    kind: ProcessKind,
    pools: Sequence[str] = (),
    capacity: int = 0,
    only: WorkerRole | None = None,
    abilities: Callable[[], Abilities] | None = None,
) -> Iterator[tuple[Loops, Heartbeat, StopSignals]]:
    logs.start(kind)
    signals = StopSignals()
    # A frozen scheduler's locks must be gone before the slots that it was planning are due.
    with application(stall_limit=2 if kind is ProcessKind.SCHEDULER else 5) as app:
        if not settings().redis_url and not settings().file("redis.sock").is_symlink():
            raise Refusal("Set REDIS_URL, or use `rota up`, which starts a Redis of its own.")
        private_paths.record_installation([settings().data])  # for an agent of this account
        reported = asdict(abilities()) if abilities else None
        heartbeat, loops = Heartbeat(kind, pools, capacity, only, reported), Loops(app)
        if kind is ProcessKind.WORKER:
            heartbeat.inherit_drain()
        heartbeat.beat()
        db.session.remove()
        watchdog.send_pulses(loops)
        loops.start("heartbeat", heartbeat.beat, every=heartbeats.BEAT)
        if reported and abilities:
            # Each beat writes what `reported` holds. Trying a sandbox must not hold a beat up.
            loops.start("abilities", lambda: reported.update(asdict(abilities())), every=5)
        loops.start("timings", lambda: timing.flush(kind, defer_in_burst=True))
        startup.finish()  # or each full collection walks every module, and a run starts late
        log.debug("Started as %s", heartbeat.id)
        yield loops, heartbeat, signals
        loops.stop()
        while timing.flush(kind) < 1:
            pass
        with suppress(*OUTAGES):
            heartbeat.retire()
