"""Circuit breakers: while another system is down, calls wait, and one at a time probes it."""

from datetime import datetime, timedelta
from typing import NamedTuple

import sqlalchemy as sa
from sqlalchemy.orm import Mapped, mapped_column

from portal.db import Model, db, insert

OPENS_AFTER = 5
FIRST_PROBE, LONGEST_PROBE = 5, 60


class Circuit(NamedTuple):
    """One team's calls from one pool to one host. Rota's own calls have no team or pool.

    One team's endpoint can fail while another's on that host works, and one pool's network can
    fail while another's does not.
    """

    target: str
    team_id: int = 0
    pool: str = ""


class Breaker(Model):
    """A row exists only while its circuit's last call failed."""

    __tablename__ = "breakers"

    target: Mapped[str] = mapped_column(primary_key=True)
    team_id: Mapped[int] = mapped_column(primary_key=True, server_default="0")
    pool: Mapped[str] = mapped_column(primary_key=True, server_default=sa.text("''"))
    failures: Mapped[int]
    since: Mapped[datetime]
    probe_at: Mapped[datetime | None]  # set once the breaker is open

    def schedule_probe(self, now: datetime) -> None:
        seconds = min(FIRST_PROBE * 2 ** min(self.failures - OPENS_AFTER, 10), LONGEST_PROBE)
        self.probe_at = now + timedelta(seconds=seconds)


def _locked(circuit: Circuit, skip_locked: bool = False) -> Breaker | None:
    query = (
        sa.select(Breaker).filter_by(**circuit._asdict()).with_for_update(skip_locked=skip_locked)
    )
    return db.session.scalar(query.execution_options(populate_existing=True))


def open_until(circuit: Circuit, now: datetime) -> datetime | None:
    """The time until which this call must wait, or None if it may go ahead.

    A call that goes ahead while the breaker is open is the probe, and later calls wait again.
    """
    probe_at = db.session.scalar(sa.select(Breaker.probe_at).filter_by(**circuit._asdict()))
    if probe_at is None or probe_at > now:
        return probe_at
    breaker = _locked(circuit, skip_locked=True)
    if breaker is None or breaker.probe_at != probe_at:
        return now + timedelta(seconds=1)  # another process is probing
    breaker.schedule_probe(now)
    return None


def record_failure(circuit: Circuit, now: datetime) -> None:
    first = insert(Breaker).values(**circuit._asdict(), failures=0, since=now)
    db.session.execute(first.on_conflict_do_nothing())
    if breaker := _locked(circuit):
        breaker.failures += 1
        if breaker.failures >= OPENS_AFTER:
            breaker.schedule_probe(now)


def record_success(circuit: Circuit) -> None:
    db.session.execute(sa.delete(Breaker).filter_by(**circuit._asdict()))


def open_breakers() -> list[Breaker]:
    return list(db.session.scalars(sa.select(Breaker).where(Breaker.probe_at.is_not(None))))
