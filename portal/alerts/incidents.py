"""Opens and closes incidents, and tells whoever has asked to know."""

import logging
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from datetime import datetime

import sqlalchemy as sa

from portal.alerts.models import Incident
from portal.alerts.notifications import (
    News,
    send,
)
from portal.db import db, lock, transaction

log = logging.getLogger(__name__)


class Alerts:
    def __init__(self, now: datetime) -> None:
        self.now = now
        self.news: list[News] = []

    def open(self, incident: Incident, at: datetime | None = None) -> None:
        known = db.session.scalar(sa.select(Incident).filter_by(key=incident.key, closed_at=None))
        if known is None:
            incident.opened_at = incident.last_at = at or self.now
            incident.count = 1
            db.session.add(incident)
            log.info("Alert: %s", incident.title, extra={"correlation_id": incident.correlation})
            self.news.append(News(incident))
        else:
            known.count, known.last_at = known.count + 1, max(known.last_at, at or self.now)
            known.detail, known.path = incident.detail, incident.path

    def close(self, incident: Incident, quietly: bool = False) -> None:
        incident.closed_at = self.now
        if not quietly:
            self.news.append(News(incident, recovered=True))

    def match(
        self,
        which: sa.ColumnElement[bool],
        current: Sequence[Incident],
        has_recovered: Callable[[Incident], bool] = lambda _: True,
    ) -> None:
        """For troubles that are states: of those that `which` picks, exactly these are open.

        One that no longer applies, but has not recovered either, is closed without a message.
        """
        before = db.session.scalars(
            sa.select(Incident).where(which, Incident.closed_at.is_(None))
        ).all()
        had, has = {each.key for each in before}, {each.key for each in current}
        for incident in (each for each in before if each.key not in has):
            self.close(incident, quietly=not has_recovered(incident))
        for incident in (each for each in current if each.key not in had):
            self.open(incident)


@contextmanager
def raising(now: datetime) -> Iterator[Alerts]:
    """All that one block has for a channel, or for a person from one team, is one message."""
    with transaction():
        lock("alerts")
        alerts = Alerts(now)
        yield alerts
        db.session.flush()
        # A savepoint that was rolled back may have taken some of the news with it.
        send([news for news in alerts.news if news.is_stored], now)
