"""Timing events, recorded without waiting: a bounded buffer, then an RQ queue, then a worker.

They may be lost, and the loss is counted. Audit and history never go this way.
"""

import threading
from collections import deque
from typing import Any

from redis import RedisError

from portal.clock import utcnow
from portal.db import settings
from portal.runtime import broker
from portal.runtime.correlation import correlation_id

QUEUE, TASK = "timings", "timings.store"
BUFFER = 20_000
BATCH = 500
# With no worker to store them, only this many batches wait in Redis.
MAX_QUEUED_BATCHES = 40

_buffer: deque[dict[str, Any]] = deque()
_lock = threading.Lock()
_lost = [0]
_seen = [0]  # the buffer's length at the last look


def record(component: str, operation: str, duration: float | None = None, **details: Any) -> None:
    event = {"at": utcnow().timestamp(), "component": component, "operation": operation}
    event |= {"duration": duration, "correlation": correlation_id.get(), **details}
    with _lock:
        if len(_buffer) < BUFFER:
            _buffer.append(event)
        else:
            _lost[0] += 1


def room() -> int:
    return BUFFER - len(_buffer)


def flush(source: str, defer_in_burst: bool = False) -> float:
    """One batch. If Redis is away or behind, it stays in the buffer.

    If `patient`, it also stays while a burst is filling the buffer, as starts come first.
    """
    with _lock:
        batch, lost = [_buffer[index] for index in range(min(BATCH, len(_buffer)))], _lost[0]
    grown, _seen[0] = len(_buffer) - _seen[0], len(_buffer)
    if (not batch and not lost) or (
        defer_in_burst and grown > BATCH // 5 and len(_buffer) < BUFFER // 4
    ):
        return 2
    try:
        if broker.timers().depth(QUEUE) >= MAX_QUEUED_BATCHES:
            return 2
        defaults = {"environment": settings().environment, "source": source}
        broker.timers().send_now(
            QUEUE, TASK, [[defaults | event for event in batch], lost], keep=True
        )
    except RedisError:
        return 2
    with _lock:
        for _ in batch:
            _buffer.popleft()
        _lost[0] -= lost
        return 0.1 if len(_buffer) >= BATCH else 2


def count_lost(count: int) -> None:
    with _lock:
        _lost[0] += count
