"""Sends the messages that are due, and retries those that fail.

Delivery is at least once: a worker that crashes after sending leaves the message to be sent again.
"""

import logging
import time
from collections.abc import Callable
from datetime import datetime, timedelta
from typing import NamedTuple

import sqlalchemy as sa
from sqlalchemy.orm import aliased

from portal.clock import utcnow
from portal.db import transaction
from portal.network import failures
from portal.outbox import chat, mail, queueing, smtp, webhook
from portal.outbox.models import Channel, Deferred, DeliveryState, OutgoingMessage, Undeliverable
from portal.runtime import breakers, leases, timing
from portal.runtime.consumer import work_when_woken
from portal.runtime.loops import Loops
from portal.text import one_line

log = logging.getLogger(__name__)

# Longer than a try at a slow server takes, so that no other worker takes the message meanwhile.
LEASE = timedelta(minutes=4)
FIRST_RETRY = timedelta(seconds=5)
LONGEST_RETRY = timedelta(hours=1)
MAX_TRIES = 32  # about a day
LONGEST_MAIL_OUTAGE = timedelta(days=1)
BREAKER = breakers.Circuit("the mail server")

_SENDERS = {Channel.EMAIL: smtp.send, Channel.WEBHOOK: webhook.send, Channel.APPRISE: chat.send}

# A recovery that overtook its own alert would close nothing, and the alert would then stay open.
_earlier = aliased(OutgoingMessage)
_WAITS_FOR_EARLIER_MESSAGE = sa.exists().where(
    _earlier.next_try_at.is_not(None),
    _earlier.about == OutgoingMessage.about,
    _earlier.correlation == OutgoingMessage.correlation,
    _earlier.id < OutgoingMessage.id,
)
_IS_MAIL = OutgoingMessage.channel == Channel.EMAIL


class _Result(NamedTuple):
    """How one try went."""

    state: DeliveryState
    error: str | None = None
    retry_at: datetime | None = None
    server_is_up: bool = True


def start(loops: Loops, held: Callable[[datetime], bool]) -> None:
    """Starts the sending threads. They send nothing while `held` returns True.

    Mail has a thread to itself, so that a slow webhook does not delay an answer to a customer.
    """
    threads = {
        "mail": lambda: not held(utcnow()) and send_next(utcnow(), by_mail=True),
        "notifications": lambda: not held(utcnow()) and send_next(utcnow(), by_mail=False),
    }
    work_when_woken(loops, queueing.WAKE, leases.any_due(OutgoingMessage), threads)


def send_next(now: datetime, by_mail: bool = True) -> bool:
    """Tries the next email, or the next message of another channel. Returns whether there was one."""
    if by_mail and not mail.is_configured():
        return False
    eligible = _IS_MAIL if by_mail else ~_IS_MAIL & ~_WAITS_FOR_EARLIER_MESSAGE
    with leases.lock_next_due(OutgoingMessage, now, eligible) as message:
        if message is None or (by_mail and breakers.open_until(BREAKER, now)):
            return False
        lease = leases.take(message, now + LEASE)
    began = time.monotonic()
    result = _try_to_send(message, now)
    _record_timing(message, result, time.monotonic() - began)
    with transaction():
        if lease.lock_if_held():
            _save(message, result)
        if by_mail and result.server_is_up:
            breakers.record_success(BREAKER)
        elif by_mail:
            breakers.record_failure(BREAKER, now)
    return True


def _try_to_send(message: OutgoingMessage, now: datetime) -> _Result:
    try:
        _SENDERS[message.channel](message)
    except Exception as error:
        raw = message.without_recipient(failures.raw(error))  # an erasure cannot reach the log
        log.warning("Message %s was not sent on try %s: %s", message.id, message.tries, raw)
        return _result_of_failure(message, error, now)
    return _Result(DeliveryState.SENT)


def _result_of_failure(message: OutgoingMessage, error: Exception, now: datetime) -> _Result:
    server_is_up = isinstance(error, Undeliverable | Deferred)
    text = one_line(error if server_is_up else failures.describe(error), 500)
    give_up = isinstance(error, Undeliverable) or message.tries >= MAX_TRIES
    if message.channel is Channel.EMAIL and not server_is_up:
        # The breaker paces these tries, so that all mail goes as soon as the server is back.
        # They come too often for their count alone to say when to give up.
        delay = FIRST_RETRY
        give_up = give_up and now - message.created_at >= LONGEST_MAIL_OUTAGE
    else:
        delay = leases.backoff(message.tries, FIRST_RETRY, LONGEST_RETRY)
    if give_up:
        return _Result(DeliveryState.FAILED, text, None, server_is_up)
    return _Result(DeliveryState.PENDING, text, now + delay, server_is_up)


def _save(message: OutgoingMessage, result: _Result) -> None:
    message.state = result.state
    message.error = result.error
    message.next_try_at = result.retry_at
    if result.state is DeliveryState.SENT:
        message.body = ""
        message.sealed = message.headers = None
        message.files = []


def _record_timing(message: OutgoingMessage, result: _Result, seconds: float) -> None:
    timing.record(
        "outbox",
        message.channel,
        seconds,
        stage="deferred" if result.state is DeliveryState.PENDING else result.state,
        level="warning" if result.error else "info",
        work_item=f"letter {message.id}",
        team_id=message.team_id,
        correlation=message.correlation,
    )
