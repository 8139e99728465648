"""An RQ worker that runs on a thread, forks nothing, and outlives Redis's outages."""

import logging
import threading
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import Any

from flask import current_app
from redis import Redis, RedisError
from rq import Queue, SimpleWorker
from rq.exceptions import DequeueTimeout, StopRequested
from rq.job import Job
from rq.serializers import JSONSerializer
from rq.timeouts import BaseDeathPenalty

from portal.db import settings
from portal.runtime.broker import Message, new_connection
from portal.runtime.loops import Loops, log_error
from portal.runtime.queues import JsonJob
from portal.runtime.sweeps import WorkCheck

Tasks = Mapping[str, Callable[..., object]]


class _NoTimeout(BaseDeathPenalty):
    """RQ times a job out with an alarm signal, which only the main thread can receive."""

    def setup_death_penalty(self) -> None:
        pass

    def cancel_death_penalty(self) -> None:
        pass


class _Queue(Queue):
    @classmethod
    def lmove(cls, connection: Redis, queue_key: str, timeout: int | None) -> Any:
        """RQ would keep the id in a second list until the job starts. Here a sweep does that job."""
        return cls.lpop([queue_key], timeout, connection)


class _Consumer(SimpleWorker):
    queue_class = _Queue
    death_penalty_class = _NoTimeout
    tasks: Tasks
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

    def check_for_suspension(self, burst: bool) -> None:
        """Rota ignores RQ's order to "suspend" too."""

    def heartbeat(self, timeout: int | None = None, pipeline: object = None) -> None:
        """RQ's heartbeat is left out, because Rota keeps each process's heartbeat in SQL."""

    def execute_job(self, job: Job, queue: Queue) -> None:
        """RQ would spend some 50 Redis commands on records of the job, which nothing reads.

        A message can name only one of `tasks`. RQ would import and call any function.
        """
        self.connection.delete(job.key)
        try:
            with current_app.app_context():
                self.tasks[job.func_name or ""](*job.args)
        except Exception as error:
            log_error(f"A message on {queue.name} failed", error)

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
    for name in ("rq.worker", "rq.job"):
        logging.getLogger(name).setLevel(logging.WARNING)
    with new_connection(settings().redis()) as redis:
        worker = _Consumer(queues, connection=redis, job_class=JsonJob, serializer=JSONSerializer)
        worker.tasks, worker.stopping = tasks, stopping
        worker.work(logging_level="WARNING")
    if worker.outage:
        raise worker.outage


def work_when_woken(
    loops: Loops, wake: Message, when: WorkCheck, threads: Mapping[str, Callable[[], bool]]
) -> None:
    """Starts a sweep for each step in `threads`, and a consumer that wakes them all.

    On a `wake` message, or `when` there is work, each calls its step until it returns False.
    """

    def work(step: Callable[[], bool]) -> float | None:
        return 0 if step() else None

    woken = [loops.start_sweep(name, partial(work, step), when) for name, step in threads.items()]

    def wake_all() -> None:
        for event in woken:
            event.set()

    tasks = {wake.task: wake_all}
    loops.start(f"{wake.queue} queue", lambda: consume([wake.queue], tasks, loops.stopping))
