"""Queues email, and finds or deletes it again by its tag."""

import hashlib
from collections.abc import Sequence
from datetime import datetime, timedelta

import sqlalchemy as sa

from portal.db import db, lock, settings, transaction
from portal.outbox.models import DeliveryState, OutgoingFile, OutgoingMessage
from portal.outbox.queueing import enqueue

# The daily limit on email to one mailbox from public forms, where anyone can type any address.
DAILY_LIMIT_FROM_STRANGERS = 5


def is_configured() -> bool:
    return bool(settings().smtp_url)


@transaction()
def queue(
    to: str | None,
    subject: str,
    body: str,
    now: datetime,
    *,
    about: str | None = None,
    by_a_stranger: bool = False,
    allowance: str = "",
    correlation: str | None = None,
    sender: str | None = None,
    headers: dict[str, str] | None = None,
    files: Sequence[tuple[str, bytes]] = (),
) -> bool:
    """Queues an email, and returns whether it did, so that a page does not promise one in vain.

    `about` is a tag by which the caller can find the email again. Email that a stranger can cause
    has a daily limit for each mailbox, and each `allowance` is counted separately.
    """
    if not to or not is_configured():
        return False
    mailbox = allowance + _mailbox_hash(to) if by_a_stranger else None
    if mailbox and _has_had_its_limit(mailbox, now):
        return False
    enqueue(
        OutgoingMessage(
            recipient=to,
            subject=subject,
            body=body,
            about=about,
            mailbox=mailbox,
            correlation=correlation,
            sender=sender,
            headers=headers,
            files=[OutgoingFile(name=name, data=data) for name, data in files],
        ),
        now,
    )
    return True


def _has_had_its_limit(mailbox: str, now: datetime) -> bool:
    lock(f"mailbox {mailbox}")
    count = sa.select(sa.func.count()).where(
        OutgoingMessage.mailbox == mailbox, OutgoingMessage.created_at > now - timedelta(days=1)
    )
    return db.session.execute(count).scalar_one() >= DAILY_LIMIT_FROM_STRANGERS


def _mailbox_hash(address: str) -> str:
    """Identifies a mailbox by a hash, so that no address is left when a customer is erased.

    Dots and a "+" suffix are ignored, because many providers deliver "a.b+c@" to "ab@".
    """
    local, _, domain = address.rpartition("@")
    plain = f"{local.partition('+')[0].replace('.', '')}@{domain}"
    return hashlib.sha256(plain.encode()).hexdigest()[:32]


def state_of_last(about: str | sa.ColumnElement[str]) -> sa.Select[DeliveryState]:
    of_the_tag = sa.select(OutgoingMessage.state).where(OutgoingMessage.about == about)
    return of_the_tag.order_by(OutgoingMessage.id.desc()).limit(1)


def last_has_failed(about: str) -> bool:
    """Whether Rota has given up on the latest message with this tag."""
    return db.session.scalar(state_of_last(about)) is DeliveryState.FAILED


def tags_for_address(address: str) -> set[str]:
    """The `about` tags of the messages that are stored for this address."""
    found = db.session.scalars(sa.select(OutgoingMessage.about).filter_by(recipient=address))
    return {about for about in found if about}


def delete_tagged(about: list[str], address: str | None = None) -> None:
    """Deletes the messages with these tags, sent or not, to this address or else to any."""
    tagged = sa.delete(OutgoingMessage).where(OutgoingMessage.about.in_(about))
    db.session.execute(tagged.filter_by(recipient=address) if address else tagged)
