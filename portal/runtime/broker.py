"""Wake-ups through RQ. Each may come late, twice or never: a sweep of SQL stands behind all."""

import logging
import ssl
import time
from dataclasses import dataclass
from datetime import datetime
from functools import partial
from typing import Any
from urllib.parse import parse_qs, unquote, urlsplit

from flask import current_app
from redis import Redis, RedisError, Sentinel
from redis.backoff import NoBackoff
from redis.connection import parse_url
from redis.exceptions import AskError, ClusterCrossSlotError, ClusterError
from redis.retry import Retry
from rq import Queue

from portal.clock import utcnow
from portal.db import after_commit, settings
from portal.errors import Refusal
from portal.runtime.timers import Timers
from portal.settings import SENTINELS

log = logging.getLogger(__name__)

PAUSE_AFTER_FAILURE = 2
_USE_ONE_PRIMARY = "Name a Redis with cluster mode off. For failover, use Sentinel, or a managed primary with replicas."


@dataclass(frozen=True)
class Message:
    queue: str
    task: str
    args: tuple[Any, ...] = ()
    at: datetime | None = None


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
    hosts = [urlsplit(f"//{each}") for each in parts.netloc.rpartition("@")[2].split(",")]
    service, _, database = parts.path.strip("/").partition("/")
    if url.startswith("rediss"):
        url_options = parse_url(f"rediss://?{parts.query}")  # type: ignore[no-untyped-call]
        options |= {"ssl": True} | {
            name: url_options[name] for name in url_options if name.startswith("ssl_")
        }
    sentinel_password = parse_qs(parts.query).get("sentinel_password", [None])[0]
    sentinels = Sentinel(
        [(host.hostname or "", host.port or 26379) for host in hosts],
        sentinel_kwargs=options | {"password": sentinel_password},
    )
    login: dict[str, Any] = {
        name: unquote(getattr(parts, name) or "") or None for name in ("username", "password")
    }
    primary: Redis = sentinels.master_for(service, db=int(database or 0), **login, **options)
    return primary


def timers() -> Timers:
    if "timers" not in current_app.extensions:
        current_app.extensions["timers"] = Timers(new_connection(settings().redis()))
    shared: Timers = current_app.extensions["timers"]
    return shared


def connection() -> Redis:
    return timers().connection


def _probe() -> None:
    """A cluster answers PING, but refuses RQ's commands, which name keys in several slots."""
    connection().exists("rq:queues", "rq:workers")


def is_up() -> bool:
    try:
        _probe()
    except RedisError:
        return False
    return True


def check_url() -> None:
    """Refuses a Redis that can never work. One that is only away is no reason not to start."""
    try:
        _probe()
    except (ValueError, TypeError):  # its message could repeat a part of the password
        raise Refusal("REDIS_URL: check its port, its database's number and its options.") from None
    except (AskError, ClusterCrossSlotError, ClusterError):
        raise Refusal(
            f"REDIS_URL names a Redis Cluster, which Rota's queues cannot use. {_USE_ONE_PRIMARY}"
        ) from None
    except RedisError as error:
        # Redis and Valkey each have their own words for this, and no code.
        if "SELECT is not allowed" in str(error) or "DB index is out of range" in str(error):
            raise Refusal(
                "REDIS_URL names a database number that the server does not have. "
                f"It may be a Redis Cluster, which Rota's queues cannot use. {_USE_ONE_PRIMARY}"
            ) from None


def wake(message: Message) -> None:
    """Send it once the current transaction has committed, and only once."""
    after_commit(message, partial(_send, message))


def _send(message: Message) -> None:
    state = current_app.extensions
    if time.monotonic() < state.get("redis rests until", 0):
        return
    try:
        if message.at and message.at > utcnow():
            timers().set(message.at, message.queue, message.task, message.args)
        else:
            timers().send_now(message.queue, message.task, message.args)
    except RedisError as error:
        # A Redis that hangs would otherwise cost every change a timeout.
        state["redis rests until"] = time.monotonic() + PAUSE_AFTER_FAILURE
        log.warning("Redis is away, so the sweep will find this work instead: %s", error)


def depths() -> dict[str, int] | None:
    """How many messages each queue holds, or None if Redis is away."""
    try:
        _probe()
        found = {queue.name: queue.count for queue in Queue.all(connection())}
        return dict(sorted(found.items())) | {"timers": timers().count()}
    except RedisError:
        return None
