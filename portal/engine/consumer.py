"""An RQ worker that runs on a thread, forks nothing, and outlives Redis's outages."""

import logging
import threading
from collections.abc import Callable, Mapping, Sequence
from typing import Any

from flask import current_app
from rq import SimpleWorker
from rq.exceptions import StopRequested
from rq.serializers import JSONSerializer
from rq.timeouts import BaseDeathPenalty

from portal.db import settings
from portal.engine.broker import new_connection
from portal.engine.timers import JsonJob

Tasks = Mapping[str, Callable[..., object]]


class _NoTimeout(BaseDeathPenalty):
    """RQ's own is an alarm signal, which only the main thread can take."""

    def setup_death_penalty(self) -> None:
        pass

    def cancel_death_penalty(self) -> None:
        pass


class _Consumer(SimpleWorker):
    death_penalty_class = _NoTimeout
    stopping: threading.Event

    def _install_signal_handlers(self) -> None:
        pass

    def procline(self, message: str) -> None:
        """The process is more than this one consumer, so it keeps its own title."""

    def subscribe(self) -> None:
        """Rota takes no orders from Redis, such as RQ's "shutdown"."""

    def dequeue_job_and_maintain_ttl(self, timeout: int | None, max_idle_time: Any = None) -> Any:
        while not self.stopping.is_set():
            # Back each second to look at `stopping`.
            if found := super().dequeue_job_and_maintain_ttl(1, max_idle_time=1):
                return found
        raise StopRequested


def consume(queues: Sequence[str], tasks: Tasks, stopping: threading.Event) -> None:
    """Work until told to stop, or until Redis fails: call it from a loop."""

    class Task(JsonJob):
        def _execute(self) -> None:
            # A message picks from `tasks`. RQ would import and call whatever it named.
            with current_app.app_context():
                tasks[self.func_name or ""](*self.args)

    for name in ("rq.worker", "rq.job"):
        logging.getLogger(name).setLevel(logging.WARNING)
    with new_connection(settings().redis()) as redis:
        worker = _Consumer(queues, connection=redis, job_class=Task, serializer=JSONSerializer)
        worker.stopping = stopping
        worker.exponential_backoff_factor = 1
        worker.work(logging_level="WARNING")
