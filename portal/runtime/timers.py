"""Timers, which rq-scheduler stores and fires.

As it comes, rq-scheduler has four traps: it truncates times to whole seconds, polls once a minute,
pickles its jobs, and can fire a timer twice. `Timers` closes those, and changes nothing else.
"""

from collections.abc import Iterator
from datetime import datetime, timedelta

from redis import Redis
from rq.job import Job
from rq_scheduler import Scheduler

from portal.clock import utcnow
from portal.runtime.queues import JsonJob, MessageQueue

# The longest sleep, in seconds. A timer that is set during a sleep can fire this late. A run's
# timer is set for well before the run is due, so that makes no run late.
POLL = 1
# The most timers that one call reads from Redis.
BATCH = 200


class Timers(Scheduler):  # type: ignore[misc]
    def __init__(self, connection: Redis) -> None:
        """rq-scheduler takes no serializer and would pickle, so the job class brings its own."""
        super().__init__(connection=connection, job_class=JsonJob, queue_class=MessageQueue)

    def enqueue_at(
        self, scheduled_time: datetime, func: str, *args: object, **options: object
    ) -> Job:
        """rq-scheduler drops the fraction of a second, so the timer would fire early.

        The timer is set for the next second, and then moved to its exact time.
        """
        job: Job = super().enqueue_at(scheduled_time + timedelta(seconds=1), func, *args, **options)
        # `xx` keeps a timer that has fired meanwhile from being added again.
        self.connection.zadd(self.scheduled_jobs_key, {job.id: scheduled_time.timestamp()}, xx=True)
        return job

    def get_jobs_to_queue(self, with_times: bool = False) -> Iterator[Job | tuple[Job, datetime]]:
        """rq-scheduler drops the fraction of a second from the time now, so it would fire late."""
        yield from self.get_jobs(utcnow().timestamp(), with_times, offset=0, length=BATCH)

    def enqueue_job(self, job: Job) -> None:
        """rq-scheduler queues a timer before it removes it, and only a lock keeps it to once.

        A scheduler that stalls outlives that lock. Here only the scheduler that removes a timer
        queues it, so all can fire timers at once, and none waits for a leader that has died.
        """
        if self.connection.zrem(self.scheduled_jobs_key, job.id):
            super().enqueue_job(job)

    def fire_due(self) -> float:
        """Call this from a loop, in place of rq-scheduler's `run`, which polls once a minute.

        It queues the timers that are due, and returns the seconds to sleep until the next one.
        """
        wait = self._seconds_to_the_first()
        if wait <= 0:
            self.enqueue_jobs()
            wait = self._seconds_to_the_first()
        return min(max(0, wait), POLL)

    def _seconds_to_the_first(self) -> float:
        first = self.connection.zrange(self.scheduled_jobs_key, 0, 0, withscores=True)
        return float(first[0][1]) - utcnow().timestamp() if first else POLL
