"""Which schedulers and workers are alive. A worker's heartbeat is its lease on its attempts."""

import hashlib
import os
import socket
import time
import uuid
from collections.abc import Sequence
from datetime import datetime, timedelta
from enum import StrEnum

import sqlalchemy as sa
from sqlalchemy.orm import Mapped, mapped_column

from portal.db import Model, database_now, db, settings, transaction
from portal.errors import Invalid

BEAT = 2.0
LEASE = timedelta(seconds=12)


class Kind(StrEnum):
    SCHEDULER = "scheduler"
    WORKER = "worker"


class Process(Model):
    __tablename__ = "processes"

    id: Mapped[str] = mapped_column(primary_key=True)
    kind: Mapped[Kind]
    host: Mapped[str]
    pools: Mapped[list[str]] = mapped_column(sa.JSON)
    capacity: Mapped[int]
    draining: Mapped[bool] = mapped_column(default=False)
    key_print: Mapped[str]
    seen_at: Mapped[datetime]


def alive(kind: Kind | None = None) -> Sequence[Process]:
    query = sa.select(Process).where(Process.seen_at > database_now() - LEASE)
    return db.session.scalars(query.where(Process.kind == kind) if kind else query).all()


def _key_print() -> str:
    return hashlib.sha256(f"print:{settings().key()}".encode()).hexdigest()[:8]


def check_key() -> None:
    """Machines that each generated a key would sign people out and misread secrets."""
    if any(process.key_print != _key_print() for process in alive()):
        raise Invalid(
            "Other Rota processes on this database use a different secret key. "
            "Give every one the same ROTA_SECRET_KEY."
        )


class Heartbeat:
    def __init__(self, kind: Kind, pools: Sequence[str] = (), capacity: int = 0) -> None:
        host = socket.gethostname()
        self.id = f"{host}-{os.getpid()}-{uuid.uuid4().hex[:6]}"
        self.draining = False
        self._facts = {
            "kind": kind,
            "host": host,
            "pools": list(pools),
            "capacity": capacity,
            "key_print": _key_print(),
        }
        self._last = self._steady_since = float("-inf")

    def beat(self) -> None:
        with transaction():
            now = database_now()
            db.session.merge(
                Process(id=self.id, seen_at=now, draining=self.draining, **self._facts)
            )
        if time.monotonic() - self._last > 2 * BEAT:
            self._steady_since = time.monotonic()
        self._last = time.monotonic()

    @property
    def may_judge(self) -> bool:
        """Whether the database has been within reach for a whole lease.

        If it has not, the others' silence proves nothing: they could not renew either.
        """
        now = time.monotonic()
        return now - self._last < 2 * BEAT and now - self._steady_since > LEASE.total_seconds()

    @transaction()
    def retire(self) -> None:
        long_dead = Process.seen_at < database_now() - timedelta(days=1)
        db.session.execute(sa.delete(Process).where((Process.id == self.id) | long_dead))
