"""What the desk needs done in the background."""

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
    """Here and not in a worker, where the forecast's arithmetic would make runs late."""

    def estimate() -> float:
        began = time.monotonic()
        estimates.refresh(utcnow())
        return max(1, 9 * (time.monotonic() - began))  # a tenth of a core at most

    loops.start("estimates", estimate)
    loops.start("silent customers", lambda: follow_up_silent_customers(utcnow()), every=30)
