"""Work that is stored as rows, such as tasks and outgoing messages: leasing it and retrying it.

A worker leases a row by counting a try and moving `next_try_at` to the end of the lease. If the
worker dies, the row falls due again at that time, and another worker takes it.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import TypeVar

import sqlalchemy as sa
from sqlalchemy.orm import Mapped, mapped_column

from portal.db import Model, db, transaction
from portal.runtime.sweeps import WorkCheck, now_in_sql


class Leasable(Model):
    __abstract__ = True

    id: Mapped[int] = mapped_column(primary_key=True, sort_order=-1)
    tries: Mapped[int] = mapped_column(default=0)
    # When the row is due or, during a try, when its lease ends. None once the work is finished.
    next_try_at: Mapped[datetime | None]


Row = TypeVar("Row", bound=Leasable)


@dataclass(frozen=True)
class Lease:
    """One worker's try at one row.

    It copies the row's id and try number, because each transaction reloads the row itself, which
    may by then show another worker's try or have been deleted.
    """

    model: type[Leasable]
    row_id: int
    try_number: int

    def lock_if_held(self) -> bool:
        """Locks the row, and returns False if it is gone or another worker has taken it since."""
        tries = sa.select(self.model.tries).where(self.model.id == self.row_id)
        return db.session.scalar(tries.with_for_update()) == self.try_number


@contextmanager
def lock_next_due(
    model: type[Row], now: datetime, *where: sa.ColumnElement[bool]
) -> Iterator[Row | None]:
    """Yields the row that has been due for longest, locked in a transaction, or else None."""
    due = sa.select(model).where(model.next_try_at <= now, *where)
    due = due.order_by(model.next_try_at).limit(1)
    # Reading first keeps an idle worker from taking SQLite's write lock.
    if db.session.scalar(due) is None:
        yield None
        return
    with transaction():
        yield db.session.scalar(due.with_for_update(skip_locked=True))


def any_due(model: type[Leasable]) -> WorkCheck:
    return sa.exists().where(model.next_try_at <= now_in_sql())


def take(row: Leasable, until: datetime) -> Lease:
    """Counts a try, and keeps other workers off the row until that time. Needs a transaction."""
    row.tries += 1
    row.next_try_at = until
    return Lease(type(row), row.id, row.tries)


def backoff(tries: int, first: timedelta, longest: timedelta = timedelta.max) -> timedelta:
    """The delay after this many failed tries. It starts at `first` and doubles each time."""
    doublings = min(tries - 1, 20)  # bounded, or a large count would overflow a timedelta
    return min(first * (1 << doublings), longest)
