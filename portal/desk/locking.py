"""The lock that every change at the desk takes, and the wake-up for the dispatcher that follows."""

from collections.abc import Iterator
from contextlib import contextmanager
from datetime import datetime

from portal.db import db, lock, transaction
from portal.desk.models import Desk, Query
from portal.errors import Conflict, NotFound
from portal.runtime import broker

QUEUE = "desk"
TASK = "desk.dispatch"


@contextmanager
def locked() -> Iterator[Desk]:
    """Opens a transaction that holds the desk's lock, and yields the desk's row.

    Changes happen one at a time, so tickets are numbered in the order in which they commit.
    """
    with transaction():
        lock("desk")
        db.session.flush()
        db.session.expire_all()  # whatever was read before the lock may be stale
        desk = db.session.get(Desk, 1) or Desk(id=1, settings={}, revision=0)
        db.session.add(desk)
        yield desk


@contextmanager
def changing_desk() -> Iterator[Desk]:
    """Locks the desk for a change that may make a new offer possible.

    It marks the forecast as out of date, and wakes the dispatcher after the commit.
    """
    with locked() as desk:
        desk.revision += 1
        yield desk
        dispatch_at(None)


@contextmanager
def changing_ticket(query: Query) -> Iterator[None]:
    """Does what `changing_desk` does, and refuses a ticket that is erased or merged.

    Either can have happened since the caller read it.
    """
    with changing_desk():
        if query.erased:
            raise NotFound("This ticket has been erased.")
        if query.merged_into:
            raise Conflict(f"This ticket has been merged into ticket {query.merged_into}.")
        yield


def dispatch_at(when: datetime | None) -> None:
    """Wakes the dispatcher at this time or, given None, as soon as the transaction commits."""
    broker.wake(broker.Message(QUEUE, TASK, at=when))
