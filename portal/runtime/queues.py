"""RQ's job and queue, as Rota uses them: JSON messages that expire, in queues of bounded length."""

from collections.abc import Sequence
from typing import Any

from redis import Redis
from redis.client import Pipeline
from rq import Queue
from rq.job import Job
from rq.serializers import JSONSerializer

# Seconds for which Redis keeps a message that no worker takes. A sweep finds its work in SQL.
MESSAGE_TTL = 60
# A queue with no consumer keeps only this many ids, so that Redis stays small.
QUEUE_LIMIT = 10_000

# The fields of a job's hash that Rota reads back. RQ and rq-scheduler import the code that some
# of the others name: the callbacks, and `queue_class_name` in `meta`.
_SAFE_FIELDS = {
    *(b"data", b"origin", b"description", b"status", b"worker_name"),
    *(b"created_at", b"enqueued_at", b"started_at", b"ended_at", b"last_heartbeat"),
    *(b"timeout", b"ttl", b"result_ttl", b"failure_ttl"),
}


class JsonJob(Job):
    """An RQ job that is only data. Nothing in it is unpickled, and nothing names code to import."""

    def __init__(self, id: str | None = None, connection: Redis | None = None, **_: object) -> None:
        super().__init__(id, connection, serializer=JSONSerializer)

    def restore(self, raw_data: dict[bytes, bytes]) -> None:
        super().restore({name: raw_data[name] for name in raw_data.keys() & _SAFE_FIELDS})


class MessageQueue(Queue):
    job_class = JsonJob

    def __init__(
        self, name: str, connection: Redis, *, message_ttl: int | None = MESSAGE_TTL, **options: Any
    ) -> None:
        """Set `message_ttl` to None for messages that hold data which no sweep can find again."""
        super().__init__(name, connection, **options)
        self.message_ttl = message_ttl

    def send(self, task: str, args: Sequence[object] = ()) -> None:
        self.enqueue_call(task, tuple(args), description=task)

    def enqueue_job(
        self, job: Job, pipeline: Pipeline | None = None, *args: Any, **options: Any
    ) -> Job:
        """Every message passes through here, whether it is sent at once or by a timer."""
        job.ttl = self.message_ttl
        commands = self.connection.pipeline() if pipeline is None else pipeline
        super().enqueue_job(job, commands, *args, **options)
        commands.ltrim(self.key, -QUEUE_LIMIT, -1)
        if pipeline is None:
            commands.execute()
        return job
