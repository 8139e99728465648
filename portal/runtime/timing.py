"""Records timing events without making the caller wait.

An event goes into a bounded buffer, from there to an RQ queue, and from there to a worker, which
stores it. Events may be lost on the way, and the loss is counted. The audit trail and a run's
history never go this way.
"""

import threading
from collections import deque
from dataclasses import dataclass, field
from itertools import islice

from redis import RedisError

from portal.clock import utcnow
from portal.db import settings
from portal.runtime import broker
from portal.runtime.correlation import correlation_id
from portal.runtime.queues import MessageQueue

QUEUE, TASK = "timings", "timings.store"
BUFFER = 20_000
BATCH = 500
# With no worker to store them, only this many batches wait in Redis.
MAX_QUEUED_BATCHES = 40
# Seconds until the next flush: usually, and while a full batch is waiting.
USUAL_PAUSE, SHORT_PAUSE = 4, 0.1


@dataclass
class EventBuffer:
    """The events that a process has recorded and not yet sent."""

    events: deque[dict[str, object]] = field(default_factory=deque)
    lost: int = 0
    length_at_last_flush: int = 0
    lock: threading.Lock = field(default_factory=threading.Lock)


# The process owns it, because threads with no application context record events too.
buffer = EventBuffer()


def record(
    component: str, operation: str, duration: float | None = None, **details: object
) -> None:
    """`details` are other columns of the timings table, such as `stage` and `work_item`."""
    event = {
        "at": utcnow().timestamp(),
        "component": component,
        "operation": operation,
        "duration": duration,
        "correlation": correlation_id.get(),
        **details,
    }
    with buffer.lock:
        if len(buffer.events) < BUFFER:
            buffer.events.append(event)
        else:
            buffer.lost += 1


def room() -> int:
    """How many more events the buffer can take."""
    return BUFFER - len(buffer.events)


def count_lost(count: int) -> None:
    with buffer.lock:
        buffer.lost += count


def flush(source: str, defer_in_burst: bool = False) -> float:
    """Sends one batch, and returns the seconds to wait before sending the next.

    The batch stays in the buffer if Redis is down or the queue is full. With `defer_in_burst`, it
    also stays while events are arriving fast, so that sending them does not delay the runs.
    """
    with buffer.lock:
        batch, lost, length = list(islice(buffer.events, BATCH)), buffer.lost, len(buffer.events)
        growth, buffer.length_at_last_flush = length - buffer.length_at_last_flush, length
    can_wait = defer_in_burst and growth > BATCH // 5 and length < BUFFER // 4
    if can_wait or not (batch or lost):
        return USUAL_PAUSE
    queue = MessageQueue(QUEUE, broker.current().connection, message_ttl=None)
    defaults: dict[str, object] = {"environment": settings().environment, "source": source}
    try:
        if queue.count >= MAX_QUEUED_BATCHES:
            return USUAL_PAUSE
        queue.send(TASK, [[defaults | event for event in batch], lost])
    except RedisError:
        return USUAL_PAUSE
    with buffer.lock:
        for _ in batch:
            buffer.events.popleft()
        buffer.lost -= lost
        return SHORT_PAUSE if len(buffer.events) >= BATCH else USUAL_PAUSE
