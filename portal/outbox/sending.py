"""Sends what is due, and tries again what fails. At least once: a crash can repeat a letter."""

import logging
import time
from collections.abc import Callable
from datetime import datetime, timedelta
from typing import Any

import sqlalchemy as sa
from sqlalchemy.orm import aliased

from portal.clock import utcnow
from portal.db import db, transaction
from portal.outbox import chat, mail, smtp, webhook
from portal.outbox.models import Channel, Deferred, Delivery, OutgoingMessage, Undeliverable
from portal.runtime import breakers, timing
from portal.runtime.consumer import work_when_woken
from portal.runtime.loops import Loops

log = logging.getLogger(__name__)

# Longer than a try at a slow server takes, so that nobody else picks the letter up meanwhile.
LEASE = timedelta(minutes=4)
FIRST_RETRY = timedelta(seconds=5)
LONGEST_RETRY = timedelta(hours=1)
MAX_TRIES = 32  # about a day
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


def start(loops: Loops, held: Callable[[datetime], bool]) -> None:
    """Mail has a thread to itself, so that a slow webhook holds up no customer's answer.

    While `held` says so, nothing is sent, and every message waits.
    """
    threads = {
        "mail": lambda: not held(utcnow()) and send_next(utcnow(), by_mail=True),
        "notifications": lambda: not held(utcnow()) and send_next(utcnow(), by_mail=False),
    }
    work_when_woken(loops, mail.SEND, threads)


def send_next(now: datetime, by_mail: bool = True) -> bool:
    due = sa.select(OutgoingMessage).where(
        OutgoingMessage.next_try_at <= now, (OutgoingMessage.channel == Channel.EMAIL) == by_mail
    )
    due = (
        (due if by_mail else due.where(~_WAITS_FOR_EARLIER_MESSAGE))
        .order_by(OutgoingMessage.next_try_at)
        .limit(1)
    )
    if (by_mail and not mail.works()) or db.session.scalar(due) is None:
        return False
    with transaction():
        message = db.session.scalar(due.with_for_update(skip_locked=True))
        if message is None or (by_mail and breakers.holds_until(BREAKER, now)):
            return False
        message.tries, message.next_try_at = message.tries + 1, now + LEASE
    result: dict[str, Any] = {"state": Delivery.SENT, "body": "", "sealed": None, "error": None}
    server_is_up, began = True, time.monotonic()
    try:
        _SENDERS[message.channel](message)
    except Exception as error:
        log.warning(
            "Letter %s was not sent, on try %s: %s", message.id, message.tries, type(error).__name__
        )
        server_is_up = isinstance(error, Undeliverable | Deferred)
        result = _after_failure(message, error, server_is_up, now)
    about = {
        "work_item": f"letter {message.id}",
        "team_id": message.team_id,
        "correlation": message.correlation,
    }
    level = "warning" if result["error"] else "info"
    timing.record(
        "outbox",
        message.channel,
        time.monotonic() - began,
        stage=result.get("state", "deferred"),
        level=level,
        **about,
    )
    with transaction():
        mine = sa.update(OutgoingMessage).filter_by(id=message.id, tries=message.tries)
        db.session.execute(mine.values({"next_try_at": None} | result))
        if by_mail and server_is_up:
            breakers.worked(BREAKER)
        elif by_mail:
            breakers.failed(BREAKER, now)
    return True


def _after_failure(
    message: OutgoingMessage, error: Exception, server_is_up: bool, now: datetime
) -> dict[str, Any]:
    result: dict[str, Any] = {"error": (str(error) or type(error).__name__).replace("\0", "")[:500]}
    # While a mail server is down the breaker paces the tries, so all go as soon as it is back.
    paced = message.channel is Channel.EMAIL and not server_is_up
    expired = message.tries >= MAX_TRIES and not (paced and now - message.created_at < timedelta(1))
    if isinstance(error, Undeliverable) or expired:
        return result | {"state": Delivery.FAILED}
    wait = (
        FIRST_RETRY if paced else min(FIRST_RETRY * 2 ** min(message.tries - 1, 20), LONGEST_RETRY)
    )
    return result | {"next_try_at": now + wait}
