"""Starts a worker's executor, and feeds it from the pools' RQ queues and from the sweep."""

from collections.abc import Sequence
from functools import partial

from portal.clock import utcnow
from portal.db import db, settings
from portal.executor.executor import Executor
from portal.executor.host import Host
from portal.runtime.consumer import Tasks, consume
from portal.runtime.loops import Loops
from portal.scheduler.runs import enqueue
from portal.scheduler.runs.enqueue import MessageItem, ReadyRun
from portal.scheduler.worker import own_servers, sweep
from portal.scheduler.worker.sql_backend import SqlBackend


def this_host() -> Host:
    servers = own_servers.find()
    db.session.remove()  # its transaction must not wait while bubblewrap is fetched
    return Host(settings().data, servers.paths, servers.ports)


def start_executor(
    loops: Loops,
    worker: str,
    pools: Sequence[str],
    capacity: int,
    host: Host,
    waiting_shells: int,
    drained: bool = False,
) -> Executor:
    backend = SqlBackend(worker, pools)
    executor = Executor(backend, capacity, settings(), host, waiting_shells=waiting_shells)
    if drained:
        executor.drain()

    def take(ready: Sequence[ReadyRun]) -> None:
        backend.add_ready(ready)
        executor.wake()

    def take_message(is_backfill: bool, box_run_id: int | None, *items: MessageItem) -> None:
        take([ReadyRun.from_item(item, is_backfill, box_run_id) for item in items])

    def take_overdue() -> float | None:
        found = [] if executor.draining.is_set() else sweep.overdue(pools, utcnow())
        if found:
            take(found)
        return 0.2 if len(found) >= sweep.BATCH else None

    queues = [enqueue.queue_of(pool) for pool in pools]
    tasks: Tasks = {
        enqueue.TASK: partial(take_message, False, None),
        enqueue.BACKFILL_TASK: partial(take_message, True, None),
        enqueue.MEMBERS_TASK: take_message,
    }
    # A worker that is draining stops consuming, so that the messages go to the other workers.
    loops.start("runs", lambda: consume(queues, tasks, executor.draining))
    loops.start_sweep("run sweep", take_overdue, sweep.any_overdue(pools))
    for name, step in executor.loops().items():
        loops.start(name, step)
    return executor
