"""Which processes are alive. A worker's heartbeat is its lease on its attempts."""

import hashlib
import os
import socket
import time
import uuid
from collections.abc import Collection, Sequence
from datetime import datetime, timedelta
from enum import StrEnum
from importlib.metadata import version

import psutil
import sqlalchemy as sa
from sqlalchemy.orm import Mapped, mapped_column

from portal.clock import database_now, follow_database_clock
from portal.db import Model, db, on_sqlite, settings, transaction
from portal.errors import Invalid

BEAT = 2.0
LEASE = timedelta(seconds=12)


class Kind(StrEnum):
    WEB = "web"
    SCHEDULER = "scheduler"
    WORKER = "worker"


class Process(Model):
    __tablename__ = "processes"

    id: Mapped[str] = mapped_column(primary_key=True)
    kind: Mapped[Kind]
    host: Mapped[str]
    pid: Mapped[int]
    version: Mapped[str]
    pools: Mapped[list[str]] = mapped_column(sa.JSON)
    capacity: Mapped[int]
    draining: Mapped[bool] = mapped_column(default=False)
    told_to_drain: Mapped[bool] = mapped_column(default=False)
    key_print: Mapped[str]
    skew: Mapped[float]  # seconds by which its clock is ahead of the database's
    seen_at: Mapped[datetime]


def alive(kind: Kind | None = None) -> Sequence[Process]:
    query = sa.select(Process).where(Process.seen_at > database_now() - LEASE).order_by(Process.id)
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


@transaction()
def forget_dead_neighbours() -> None:
    """SQLite's users all share this machine, so their death can be seen without waiting."""
    for process in db.session.scalars(sa.select(Process)).all() if on_sqlite() else ():
        if process.host == socket.gethostname() and not psutil.pid_exists(process.pid):
            db.session.delete(process)


class Heartbeat:
    def __init__(self, kind: Kind, pools: Sequence[str] = (), capacity: int = 0) -> None:
        host = socket.gethostname()
        self.id = f"{host}-{os.getpid()}-{uuid.uuid4().hex[:6]}"
        self.stopping = self.told_to_drain = False
        self._facts = {
            "kind": kind,
            "host": host,
            "pid": os.getpid(),
            "version": version("rota"),
            "pools": list(pools),
            "capacity": capacity,
            "key_print": _key_print(),
        }
        self._last = self._steady_since = float("-inf")
        self._watched: dict[str, tuple[datetime | None, float]] = {}

    def beat(self) -> None:
        with transaction():
            skew = follow_database_clock().total_seconds()
            me = db.session.merge(
                Process(id=self.id, seen_at=database_now(), skew=skew, **self._facts)
            )
            self.told_to_drain = bool(me.told_to_drain)
            me.draining = self.stopping or self.told_to_drain
        if time.monotonic() - self._last > 2 * BEAT:
            self._steady_since = time.monotonic()
        self._last = time.monotonic()

    def silent(self, ids: Collection[str]) -> set[str]:
        """Those that have not renewed for a whole lease, in which this process could.

        After an outage of the database their silence proves nothing. It is timed here, and
        not by subtracting dates, so that a clock that steps cannot end a lease.
        """
        query = sa.select(Process.id, Process.seen_at).where(Process.id.in_(ids))
        seen, now = dict(db.session.execute(query).all()) if ids else {}, time.monotonic()
        before, self._watched = self._watched, {}
        for each in ids:
            unchanged = each in before and before[each][0] == seen.get(each)
            self._watched[each] = before[each] if unchanged else (seen.get(each), now)
        if now - self._last > 2 * BEAT:
            return set()
        edge = now - LEASE.total_seconds()
        return {each for each in ids if max(self._watched[each][1], self._steady_since) < edge}

    @transaction()
    def retire(self) -> None:
        long_dead = Process.seen_at < database_now() - timedelta(days=1)
        db.session.execute(sa.delete(Process).where((Process.id == self.id) | long_dead))


def lately_dead() -> Sequence[Process]:
    """One that stops in good order removes its own row."""
    span = Process.seen_at.between(database_now() - timedelta(hours=1), database_now() - LEASE)
    return db.session.scalars(sa.select(Process).where(span).order_by(Process.id).limit(20)).all()
