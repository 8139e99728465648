"""Puts a message for any channel in the outbox."""

from datetime import datetime

from portal.db import db
from portal.outbox.models import DeliveryState, OutgoingMessage
from portal.runtime import broker
from portal.runtime.correlation import correlation_id

WAKE = broker.Message("outbox", "outbox.send")


def enqueue(message: OutgoingMessage, now: datetime) -> None:
    """Queues a new message, or a failed one with its count of tries reset."""
    message.state = DeliveryState.PENDING
    message.tries = 0
    message.next_try_at = now
    message.noticed = False
    message.subject = " ".join(message.subject.split())
    message.created_at = message.created_at or now
    message.correlation = message.correlation or correlation_id.get()
    db.session.add(message)
    broker.wake(WAKE)
