"""rq-scheduler, made exact: fractions of a second, JSON, and no lock to fail over."""

from collections.abc import Sequence
from datetime import datetime
from typing import Any

from redis import Redis
from redis.client import Pipeline
from rq import Queue
from rq.job import Job
from rq.serializers import JSONSerializer
from rq_scheduler import Scheduler

from portal.clock import utcnow

# Seconds for which a message that nobody takes is kept. The sweep does not need it.
MESSAGE_TTL = 60
# A queue with no consumer keeps only this many ids, so that Redis stays small.
QUEUE_LIMIT = 10_000
# The longest sleep, and so how late a timer can be that was set for sooner than this. A
# run's timer is set for well before the run is due, so that makes no run late.
POLL = 0.5


class JsonJob(Job):
    """rq-scheduler gives its jobs no serializer, which would mean pickle."""

    def __init__(self, id: str | None = None, connection: Redis | None = None, **_: Any) -> None:
        super().__init__(id, connection, serializer=JSONSerializer)


class Timers(Scheduler):  # type: ignore[misc]
    connection: Redis

    def __init__(self, connection: Redis) -> None:
        super().__init__(connection=connection, job_class=JsonJob)
        self._queues: dict[str, Queue] = {}

    def set(self, at: datetime, queue: str, task: str, args: Sequence[Any]) -> None:
        """As enqueue_at, which would drop the fraction of a second and so fire early."""
        job = self._create_job(task, tuple(args), queue_name=queue, description=task, commit=False)
        with self.connection.pipeline() as pipeline:
            job.save(pipeline)
            pipeline.zadd(self.scheduled_jobs_key, {job.id: at.timestamp()})
            pipeline.execute()

    def send_now(self, queue: str, task: str, args: Sequence[Any], keep: bool = False) -> None:
        """`keep` is for a message that is itself the data, which no sweep can find again."""
        job = JsonJob.create(
            task, args=tuple(args), connection=self.connection, origin=queue, description=task
        )
        with self.connection.pipeline() as pipeline:
            self._push(job, pipeline, keep)
            pipeline.execute()

    def depth(self, queue: str) -> int:
        return Queue(queue, self.connection).count

    def fire_due(self) -> float:
        """Queue what is due, and return the seconds to sleep.

        Every scheduler does this. Whoever removes a timer owns it, so there is no leader
        whose death or stall holds the others up.
        """
        key, now = self.scheduled_jobs_key, utcnow().timestamp()
        first: Any = self.connection.zrange(key, 0, 199, withscores=True)
        due = [job_id for job_id, score in first if score <= now]
        if not due:
            return min(POLL, float(first[0][1]) - now) if first else POLL
        with self.connection.pipeline() as pipeline:
            for job_id in due:
                pipeline.zrem(key, job_id)
            owned = [
                job_id.decode() for job_id, won in zip(due, pipeline.execute(), strict=True) if won
            ]
            for job in JsonJob.fetch_many(owned, self.connection):
                if job:
                    self._push(job, pipeline)
            pipeline.execute()
        return 0

    def _push(self, job: Job, pipeline: Pipeline, keep: bool = False) -> None:
        # A Queue asks for the server's version once, so each is kept.
        if job.origin not in self._queues:
            self._queues[job.origin] = Queue(job.origin, self.connection, job_class=JsonJob)
        queue = self._queues[job.origin]
        job.ttl, job.failure_ttl, job.result_ttl = None if keep else MESSAGE_TTL, MESSAGE_TTL, 0
        queue.enqueue_job(job, pipeline=pipeline)
        pipeline.ltrim(queue.key, -QUEUE_LIMIT, -1)
