"""The desk's background loops: dispatch in each worker, estimates and reminders in a scheduler."""

import time

from portal.clock import utcnow
from portal.desk import locking
from portal.desk.dispatch.offers import dispatch
from portal.desk.forecast import estimates
from portal.desk.queries.reminders import follow_up_silent_customers
from portal.runtime.consumer import consume
from portal.runtime.loops import Loops


def start_in_worker(loops: Loops) -> None:
    tasks = {locking.TASK: lambda: dispatch(utcnow())}
    loops.start("desk", lambda: consume([locking.QUEUE], tasks, loops.stopping))
    loops.start("desk sweep", lambda: dispatch(utcnow()))


def start_in_scheduler(loops: Loops) -> None:
    """The forecast runs in the scheduler, because its CPU use in a worker would make runs late."""

    def estimate() -> float:
        began = time.monotonic()
        estimates.refresh(utcnow())
        return max(1, 9 * (time.monotonic() - began))  # uses at most a tenth of a core

    loops.start("estimates", estimate)
    loops.start("silent customers", lambda: follow_up_silent_customers(utcnow()), every=30)
