"""Queueing mail."""

import hashlib
from datetime import datetime, timedelta

import sqlalchemy as sa

from portal.db import db, lock, settings, transaction
from portal.engine import broker
from portal.outbox.models import Letter

SEND = broker.Message("chores", "outbox.send")
# Anyone can type anyone's address into a public form.
UNASKED_A_DAY = 5


def works() -> bool:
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
) -> bool:
    """Says whether it will be sent, so that no page claims more than is true."""
    if not to or not works():
        return False
    mailbox = _mailbox(to) if by_a_stranger else None
    if mailbox:
        lock(f"mailbox {mailbox}")
        recent = (Letter.mailbox == mailbox) & (Letter.created_at > now - timedelta(days=1))
        if (
            db.session.execute(sa.select(sa.func.count()).where(recent)).scalar_one()
            >= UNASKED_A_DAY
        ):
            return False
    db.session.add(
        Letter(
            recipient=to,
            subject=" ".join(subject.split()),
            body=body,
            about=about,
            mailbox=mailbox,
            created_at=now,
            next_try_at=now,
        )
    )
    broker.wake(SEND)
    return True


def _mailbox(address: str) -> str:
    """Many providers deliver "a.b+c@" to "ab@". A digest, so that erasing leaves no address."""
    local, _, domain = address.rpartition("@")
    plain = f"{local.partition('+')[0].replace('.', '')}@{domain}"
    return hashlib.sha256(plain.encode()).hexdigest()[:32]


def forget(about: list[str]) -> None:
    db.session.execute(sa.delete(Letter).where(Letter.about.in_(about)))
