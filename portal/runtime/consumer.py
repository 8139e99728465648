"""An RQ worker that runs on a thread, forks nothing, and outlives Redis's outages."""

import logging
import threading
from collections.abc import Callable, Mapping, Sequence
from functools import partial

from flask import current_app
from redis import RedisError
from rq import Queue, SimpleWorker
from rq.exceptions import DequeueTimeout, StopRequested
from rq.job import Job
from rq.serializers import JSONSerializer
from rq.timeouts import BaseDeathPenalty

from portal.db import settings
from portal.runtime.broker import Message, new_connection
from portal.runtime.loops import Loops
from portal.runtime.queues import JsonJob

Tasks = Mapping[str, Callable[..., object]]


class _NoTimeout(BaseDeathPenalty):
    """RQ times a job out with an alarm signal, which only the main thread can receive."""

    def setup_death_penalty(self) -> None:
        pass

    def cancel_death_penalty(self) -> None:
        pass


class _Consumer(SimpleWorker):
    death_penalty_class = _NoTimeout
    stopping: threading.Event
    outage: RedisError | None = None
    # Seconds to wait for a Redis that hangs. RQ's default is seven minutes.
    connection_timeout = 3

    def _install_signal_handlers(self) -> None:
        pass

    def procline(self, message: str) -> None:
        """Leaves the process's title alone, because this consumer is only one of its threads."""

    def subscribe(self) -> None:
        """Rota takes no orders from Redis, such as RQ's "shutdown"."""

    def dequeue_job_and_maintain_ttl(
        self, timeout: int | None, max_idle_time: int | None = None
    ) -> tuple[Job, Queue] | None:
        """Stops the consumer when Redis fails. RQ would retry, and log the error every second."""
        while not self.stopping.is_set():
            try:
                # This returns each second, so that the loop can check `stopping`.
                return self.queue_class.dequeue_any(
                    self.queues,
                    1,
                    connection=self.connection,
                    job_class=self.job_class,
                    serializer=self.serializer,
                    death_penalty_class=self.death_penalty_class,
                )
            except DequeueTimeout:
                pass
            except RedisError as error:
                self.outage = error
                break
        raise StopRequested


def consume(queues: Sequence[str], tasks: Tasks, stopping: threading.Event) -> None:
    """Runs the task that each message names, until `stopping` is set.

    It raises an error if Redis fails, so call it from a loop that tries again.
    """

    class Task(JsonJob):
        def _execute(self) -> None:
            # A message can name only one of `tasks`. RQ would import and call any function.
            with current_app.app_context():
                tasks[self.func_name or ""](*self.args)

    for name in ("rq.worker", "rq.job"):
        logging.getLogger(name).setLevel(logging.WARNING)
    with new_connection(settings().redis()) as redis:
        worker = _Consumer(queues, connection=redis, job_class=Task, serializer=JSONSerializer)
        worker.stopping = stopping
        worker.work(logging_level="WARNING")
    if worker.outage:
        raise worker.outage


def work_when_woken(loops: Loops, wake: Message, threads: Mapping[str, Callable[[], bool]]) -> None:
    """Starts a thread for each step in `threads`, and a consumer that wakes them all.

    On a `wake` message, and every 2 s anyway, each thread calls its step until it returns False.
    """
    woken = {name: threading.Event() for name in threads}

    def work(name: str) -> float:
        woken[name].wait(2)
        woken[name].clear()
        while not loops.stopping.is_set() and threads[name]():
            pass
        return 0

    def wake_all() -> None:
        for event in woken.values():
            event.set()

    tasks = {wake.task: wake_all}
    loops.start(f"{wake.queue} queue", lambda: consume([wake.queue], tasks, loops.stopping))
    for name in threads:
        loops.start(name, partial(work, name))
