"""Circuit breakers: while another system is down, one call at a time goes to see if it is back."""

from datetime import datetime, timedelta

import sqlalchemy as sa
from sqlalchemy.orm import Mapped, mapped_column

from portal.db import Model, db, insert

OPENS_AFTER = 5
FIRST_PROBE, LONGEST_PROBE = 5, 60


class Breaker(Model):
    """A row exists only while its target's last call failed."""

    __tablename__ = "breakers"

    target: Mapped[str] = mapped_column(primary_key=True)
    failures: Mapped[int]
    since: Mapped[datetime]
    probe_at: Mapped[datetime | None]  # set once it is open

    def wait(self, now: datetime) -> None:
        seconds = min(FIRST_PROBE * 2 ** min(self.failures - OPENS_AFTER, 10), LONGEST_PROBE)
        self.probe_at = now + timedelta(seconds=seconds)


def _locked(target: str, skip: bool = False) -> Breaker | None:
    query = sa.select(Breaker).filter_by(target=target).with_for_update(skip_locked=skip)
    return db.session.scalar(query.execution_options(populate_existing=True))


def holds_until(target: str, now: datetime) -> datetime | None:
    """None lets this call through. If it is the probe, those after it are held."""
    probe_at = db.session.scalar(sa.select(Breaker.probe_at).filter_by(target=target))
    if probe_at is None or probe_at > now:
        return probe_at
    breaker = _locked(target, skip=True)
    if breaker is None or breaker.probe_at != probe_at:
        return now + timedelta(seconds=1)  # someone else is probing
    breaker.wait(now)
    return None


def failed(target: str, now: datetime) -> None:
    first = insert(Breaker).values(target=target, failures=0, since=now)
    db.session.execute(first.on_conflict_do_nothing())
    if breaker := _locked(target):
        breaker.failures += 1
        if breaker.failures >= OPENS_AFTER:
            breaker.wait(now)


def worked(target: str) -> bool:
    """Says whether calls were being held."""
    gone = sa.delete(Breaker).filter_by(target=target).returning(Breaker.probe_at)
    return db.session.scalar(gone) is not None


def open_ones() -> list[Breaker]:
    return list(db.session.scalars(sa.select(Breaker).where(Breaker.probe_at.is_not(None))))
