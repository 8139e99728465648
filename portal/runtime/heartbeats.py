"""Which processes are alive. A worker's heartbeat is its lease on its attempts."""

import os
import re
import socket
import time
import uuid
from collections.abc import Sequence
from datetime import datetime, timedelta
from enum import StrEnum
from importlib.metadata import version
from typing import Any

import psutil
import sqlalchemy as sa
from sqlalchemy.orm import InstrumentedAttribute, Mapped, mapped_column

from portal.db import Model, db, lock, on_sqlite, table, transaction
from portal.runtime.database_clock import database_now, follow_database_clock

BEAT = 2.0
WEB_BEAT = 4.0
LEASE = timedelta(seconds=12)
# How long the row of a stopped process is kept, and with it the fact that a worker was drained.
REMEMBERED = timedelta(days=7)


class ProcessKind(StrEnum):
    WEB = "web"
    SCHEDULER = "scheduler"
    WORKER = "worker"
    AGENT = "agent"  # it has no database, so a web process keeps its row


class WorkerRole(StrEnum):
    RUNS = "runs"  # payloads, conditions and boxes
    CHORES = "chores"  # the desk, mail, tasks such as reports, and clean-up


class Process(Model):
    __tablename__ = "processes"

    id: Mapped[str] = mapped_column(primary_key=True)
    kind: Mapped[ProcessKind]
    host: Mapped[str]
    pid: Mapped[int]
    version: Mapped[str]
    pools: Mapped[list[str]] = mapped_column(sa.JSON)
    capacity: Mapped[int]
    only: Mapped[WorkerRole | None]  # None for a worker that does both
    draining: Mapped[bool] = mapped_column(default=False)
    told_to_drain: Mapped[bool] = mapped_column(default=False)
    # Only a process of release 0.1.0 fills this in. See installation.py.
    key_print: Mapped[str] = mapped_column(default="")
    skew: Mapped[float]  # seconds by which its clock is ahead of the database's
    seen_at: Mapped[datetime]
    load_average: Mapped[float | None]  # of an agent's machine, over a minute
    # Of a worker or an agent: how it can run commands, as `executor/abilities.py` describes it.
    abilities: Mapped[dict[str, Any] | None]
    # Whether it is known to have ended, and whether another worker has taken its place.
    stopped: Mapped[bool] = mapped_column(default=False, server_default=sa.false())
    replaced: Mapped[bool] = mapped_column(default=False, server_default=sa.false())

    def does(self, role: WorkerRole) -> bool:
        return self.kind is ProcessKind.WORKER and self.only in (None, role)

    @property
    def takes_runs(self) -> bool:
        return not (self.draining or self.told_to_drain)


_rows = table(Process)
# Loading the row as an object would make beats a third of an idle Rota's work.
_RENEW = (
    _rows.update()
    .where(_rows.c.id == sa.bindparam("own_id"))
    .values(draining=_rows.c.told_to_drain | sa.bindparam("stopping", type_=sa.Boolean))
    .returning(_rows.c.told_to_drain)
)


def machine_of(process_id: str) -> str:
    """A process's id is its host's or its machine's name, a number and a random word."""
    return process_id.rsplit("-", 2)[0]


def is_on_machine(process_id: InstrumentedAttribute[str], name: str) -> sa.ColumnElement[bool]:
    """As `machine_of`, in SQL and in any letter case. The first test is only for speed."""
    text = sa.func.lower(process_id)
    whole = rf"^{re.escape(name.lower())}-[0-9]+-[^-]+$"
    return text.startswith(f"{name.lower()}-", autoescape=True) & text.regexp_match(whole)


def alive(*kinds: ProcessKind) -> Sequence[Process]:
    """Returns the living processes of these kinds or, if none is given, of every kind."""
    query = (
        sa.select(Process)
        .where(Process.seen_at > database_now() - LEASE, ~Process.stopped, ~Process.replaced)
        .order_by(Process.id)
    )
    return db.session.scalars(query.where(Process.kind.in_(kinds)) if kinds else query).all()


def executors() -> Sequence[Process]:
    """Returns the workers and the agents that are alive."""
    return alive(ProcessKind.WORKER, ProcessKind.AGENT)


@transaction()
def mark_dead_local_processes() -> None:
    """With SQLite every process is on this machine, so a dead one is known before its lease ends."""
    local = sa.select(Process).where(Process.kind != ProcessKind.AGENT)
    for process in db.session.scalars(local).all() if on_sqlite() else ():
        if process.host == socket.gethostname() and not psutil.pid_exists(process.pid):
            process.stopped = True


class Heartbeat:
    def __init__(
        self,
        kind: ProcessKind,
        pools: Sequence[str] = (),
        capacity: int = 0,
        only: WorkerRole | None = None,
        abilities: dict[str, Any] | None = None,
    ) -> None:
        host = socket.gethostname()
        self.id = f"{host}-{os.getpid()}-{uuid.uuid4().hex[:6]}"
        self.stopping = self.told_to_drain = False
        self._columns = {
            "kind": kind,
            "host": host,
            "pid": os.getpid(),
            "version": version("rota"),
            "pools": sorted(pools),
            "capacity": capacity,
            "only": only,
            "abilities": abilities,
        }
        self._last = self._steady_since = float("-inf")

    def beat(self) -> None:
        with transaction():
            seen_at, skew = follow_database_clock()
            columns = self._columns | {"seen_at": seen_at, "skew": skew.total_seconds()}
            own = {"own_id": self.id, "stopping": self.stopping}
            told = db.session.connection().scalar(_RENEW, columns | own)
            if told is None:
                db.session.add(Process(id=self.id, draining=self.stopping, **columns))
            self.told_to_drain = bool(told)
        if time.monotonic() - self._last > 2 * BEAT:
            self._steady_since = time.monotonic()
        self._last = time.monotonic()

    @transaction()
    def inherit_drain(self) -> None:
        """Keeps this worker drained if the one that it replaces was. Call it before the first beat.

        It replaces the last worker to have stopped on the same host with the same pools.
        """
        lock("drains")
        neighbours = sa.select(Process).filter_by(
            host=self._columns["host"], kind=ProcessKind.WORKER
        )
        for old in db.session.scalars(neighbours.order_by(Process.seen_at.desc())).all():
            # In a container, a restarted worker often has the same process id.
            gone = old.stopped or old.pid == os.getpid() or not psutil.pid_exists(old.pid)
            if gone and not old.replaced and sorted(old.pools) == self._columns["pools"]:
                old.replaced = True
                me = Process(id=self.id, seen_at=database_now(), skew=0, **self._columns)
                me.told_to_drain = old.told_to_drain
                db.session.add(me)
                return

    def steady_since(self) -> float:
        """Returns the monotonic time since which this process has beaten without a gap."""
        now = time.monotonic()
        return now if now - self._last > 2 * BEAT else self._steady_since

    @transaction()
    def retire(self) -> None:
        delete_old_processes()
        db.session.execute(
            sa.update(Process).filter_by(id=self.id).values(stopped=True, seen_at=database_now())
        )


def delete_old_processes() -> None:
    db.session.execute(sa.delete(Process).where(Process.seen_at < database_now() - REMEMBERED))


def lately_dead() -> Sequence[Process]:
    """Returns the processes, apart from agents, that fell silent unexpectedly in the last hour."""
    span = Process.seen_at.between(database_now() - timedelta(hours=1), database_now() - LEASE)
    return db.session.scalars(
        sa.select(Process)
        .where(span, ~Process.stopped, Process.kind != ProcessKind.AGENT)
        .order_by(Process.id)
        .limit(20)
    ).all()
