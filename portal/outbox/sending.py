"""Sends what is due, and tries again what fails. At least once: a crash can repeat a letter."""

import logging
from datetime import datetime, timedelta

import sqlalchemy as sa

from portal.db import db, transaction, utcnow
from portal.outbox import mail, smtp
from portal.outbox.models import Delivery, Letter

log = logging.getLogger(__name__)

# Longer than any one try can take, so that nobody else picks the letter up meanwhile.
LEASE = timedelta(minutes=5)
FIRST_RETRY = timedelta(seconds=5)
LONGEST_RETRY = timedelta(hours=1)
MAX_TRIES = 32  # about a day


def send_due() -> None:
    while send_next(utcnow()):
        pass


def send_next(now: datetime) -> bool:
    due = sa.select(Letter).where(Letter.next_try_at <= now).order_by(Letter.next_try_at).limit(1)
    if not mail.works() or db.session.scalar(due) is None:
        return False
    with transaction():
        letter = db.session.scalar(due.with_for_update(skip_locked=True))
        if letter is None:
            return False
        letter.tries, letter.next_try_at = letter.tries + 1, now + LEASE
    result: dict[str, object] = {"state": Delivery.SENT, "body": "", "error": None}
    try:
        smtp.send(letter)
    except Exception as error:
        log.warning("Letter %s was not sent, on try %s: %r", letter.id, letter.tries, error)
        result = {"error": (str(error) or type(error).__name__).replace("\0", "")[:500]}
        if isinstance(error, smtp.Undeliverable) or letter.tries >= MAX_TRIES:
            result["state"] = Delivery.FAILED
        else:
            result["next_try_at"] = now + min(FIRST_RETRY * 2 ** (letter.tries - 1), LONGEST_RETRY)
    with transaction():
        db.session.execute(
            sa.update(Letter).filter_by(id=letter.id).values({"next_try_at": None} | result)
        )
    return True
