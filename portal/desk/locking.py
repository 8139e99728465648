"""The lock that every change at the desk takes, and the wake-up for the dispatcher that follows."""

from collections.abc import Iterator
from contextlib import contextmanager
from datetime import datetime

from portal.db import db, lock, transaction
from portal.desk.models import Desk, Query
from portal.errors import NotFound
from portal.runtime import broker

QUEUE = "desk"
TASK = "desk.dispatch"


@contextmanager
def locked() -> Iterator[Desk]:
    """One change at a time, so that numbers are given out in the order in which they commit."""
    with transaction():
        lock("desk")
        db.session.flush()
        db.session.expire_all()  # whatever was read before the lock may be stale
        desk = db.session.get(Desk, 1) or Desk(id=1, settings={}, revision=0)
        db.session.add(desk)
        yield desk


@contextmanager
def changing_desk() -> Iterator[Desk]:
    """For a change after which an assignment may be possible, and the estimate is stale."""
    with locked() as desk:
        desk.revision += 1
        yield desk
        dispatch_at(None)


@contextmanager
def changing_ticket(query: Query) -> Iterator[None]:
    """For a change to a ticket that may have been erased since it was looked up."""
    with changing_desk():
        if query.erased:
            raise NotFound("This ticket has been erased.")
        yield


def dispatch_at(when: datetime | None) -> None:
    broker.wake(broker.Message(QUEUE, TASK, at=when))
