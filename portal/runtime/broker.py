"""Sends wake-ups to workers through Redis, at once or by a timer.

A wake-up may come late, twice or never. A sweep of the database finds any work that one misses.
"""

import logging
import ssl
import time
from dataclasses import dataclass
from datetime import datetime
from functools import lru_cache
from typing import Any
from urllib.parse import parse_qs, unquote, urlsplit

from redis import Redis, RedisError, Sentinel
from redis.backoff import NoBackoff
from redis.connection import parse_url
from redis.exceptions import AskError, ClusterCrossSlotError, ClusterError
from redis.retry import Retry
from rq import Queue

from portal.clock import utcnow
from portal.db import after_commit, settings
from portal.errors import Refusal
from portal.runtime.queues import MessageQueue
from portal.runtime.timers import Timers
from portal.settings import SENTINELS

log = logging.getLogger(__name__)

# Seconds for which nothing is sent after Redis fails. Otherwise a Redis that hangs would cost
# every change a timeout.
PAUSE_AFTER_FAILURE = 2
_USE_ONE_PRIMARY = "Use a Redis with cluster mode off. For failover, use Sentinel, or a managed primary with replicas."


@dataclass(frozen=True)
class Message:
    queue: str
    task: str
    args: tuple[object, ...] = ()  # must be JSON
    at: datetime | None = None  # None means at once


class Broker:
    """A process's connection to one Redis, which all of its threads share."""

    def __init__(self, url: str) -> None:
        self.connection = new_connection(url)
        self.timers = Timers(self.connection)
        self._paused_until = 0.0

    def send(self, message: Message) -> None:
        """Drops the message if Redis is down."""
        if time.monotonic() < self._paused_until:
            return
        try:
            if message.at and message.at > utcnow():
                self.timers.enqueue_at(
                    message.at,
                    message.task,
                    *message.args,
                    queue_name=message.queue,
                    job_description=message.task,
                )
            else:
                MessageQueue(message.queue, self.connection).send(message.task, message.args)
        except RedisError as error:
            self._paused_until = time.monotonic() + PAUSE_AFTER_FAILURE
            log.warning("Cannot reach Redis, so a sweep will find this work instead: %s", error)


_broker_at = lru_cache(maxsize=8)(Broker)


def current() -> Broker:
    """The broker for the Redis that the settings name."""
    return _broker_at(settings().redis())


def new_connection(url: str, timeout: float = 1) -> Redis:
    # One retry replaces a connection that a restart broke; more would hold a request up.
    options: dict[str, Any] = {
        "socket_timeout": timeout,
        "socket_connect_timeout": 1,
        "retry": Retry(NoBackoff(), 1),
    }
    if url.startswith("rediss"):  # as in trust.tls_context
        options["ssl_include_verify_flags"] = [ssl.VERIFY_X509_PARTIAL_CHAIN]
        options["ssl_exclude_verify_flags"] = [ssl.VERIFY_X509_STRICT]
    if not url.startswith(SENTINELS):
        return Redis.from_url(url, **options)
    # redis+sentinel://:password@one:26379,two:26379/service/0
    parts = urlsplit(url)
    service, _, database = parts.path.strip("/").partition("/")
    if url.startswith("rediss"):
        url_options = parse_url(f"rediss://?{parts.query}")  # type: ignore[no-untyped-call]
        options |= {"ssl": True} | {
            name: url_options[name] for name in url_options if name.startswith("ssl_")
        }
    sentinel_password = parse_qs(parts.query).get("sentinel_password", [None])[0]
    sentinels = Sentinel(
        sentinels_in(url), sentinel_kwargs=options | {"password": sentinel_password}
    )
    login: dict[str, Any] = {
        name: unquote(getattr(parts, name) or "") or None for name in ("username", "password")
    }
    primary: Redis = sentinels.master_for(service, db=int(database or 0), **login, **options)
    return primary


def sentinels_in(url: str) -> list[tuple[str, int]]:
    """Returns the host and the port of each Sentinel that the URL names."""
    hosts = (urlsplit(f"//{each}") for each in urlsplit(url).netloc.rpartition("@")[2].split(","))
    return [(host.hostname or "", host.port or 26379) for host in hosts]


def timers() -> Timers:
    return current().timers


def _probe() -> None:
    """A cluster answers PING, but refuses RQ's commands, which name keys in several slots."""
    current().connection.exists("rq:queues", "rq:workers")


def is_up() -> bool:
    try:
        _probe()
    except RedisError:
        return False
    return True


def check_url() -> None:
    """Refuses a REDIS_URL that can never work. A Redis that is only down does not stop a start."""
    try:
        _probe()
    except (ValueError, TypeError):  # its message could repeat a part of the password
        raise Refusal("REDIS_URL: check its port, its database's number and its options.") from None
    except (AskError, ClusterCrossSlotError, ClusterError):
        raise Refusal(
            f"REDIS_URL names a Redis Cluster, which Rota's queues cannot use. {_USE_ONE_PRIMARY}"
        ) from None
    except RedisError as error:
        # Redis and Valkey word this differently, and neither gives it an error code.
        if "SELECT is not allowed" in str(error) or "DB index is out of range" in str(error):
            raise Refusal(
                "REDIS_URL names a database number that the server does not have. "
                f"It may be a Redis Cluster, which Rota's queues cannot use. {_USE_ONE_PRIMARY}"
            ) from None


def wake(message: Message) -> None:
    """Sends the message after the current transaction commits. Equal messages are sent once."""
    after_commit(message, lambda: current().send(message))


def depths() -> dict[str, int] | None:
    """How many messages each queue holds, or None if Redis is down."""
    try:
        _probe()
        found = {queue.name: queue.count for queue in Queue.all(current().connection)}
        return dict(sorted(found.items())) | {"timers": timers().count()}
    except RedisError:
        return None
