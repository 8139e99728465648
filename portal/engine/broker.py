"""Wake-ups through RQ. Each may come late, twice or never: a sweep of SQL stands behind all."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import Any

from flask import current_app
from redis import Redis, RedisError
from redis.backoff import NoBackoff
from redis.retry import Retry

from portal.db import after_commit, settings, utcnow
from portal.engine.timers import Timers

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Message:
    queue: str
    task: str
    args: tuple[Any, ...] = ()
    at: datetime | None = None


def new_connection(url: str, timeout: float = 1) -> Redis:
    # One retry replaces a connection that a restart broke; more would hold a request up.
    return Redis.from_url(
        url, socket_timeout=timeout, socket_connect_timeout=1, retry=Retry(NoBackoff(), 1)
    )


def timers() -> Timers:
    if "timers" not in current_app.extensions:
        current_app.extensions["timers"] = Timers(new_connection(settings().redis()))
    shared: Timers = current_app.extensions["timers"]
    return shared


def connection() -> Redis:
    return timers().connection


def is_up() -> bool:
    try:
        return bool(connection().ping())
    except RedisError:
        return False


def wake(*messages: Message) -> None:
    """Send these once the current transaction has committed."""
    if messages:
        after_commit(lambda: _send(messages))


def _send(messages: Sequence[Message]) -> None:
    now = utcnow()
    try:
        for message in messages:
            if message.at and message.at > now:
                timers().set(message.at, message.queue, message.task, message.args)
            else:
                timers().send_now(message.queue, message.task, message.args)
    except RedisError as error:
        log.warning("Redis is away, so the sweep will find this work instead: %s", error)
