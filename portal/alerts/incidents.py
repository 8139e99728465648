"""Opens and closes incidents, and has their alerts and recoveries sent."""

import logging
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from datetime import datetime

import sqlalchemy as sa

from portal.alerts import silences
from portal.alerts.models import Incident
from portal.alerts.notifications import Notification, send
from portal.db import db, lock, transaction

log = logging.getLogger(__name__)


class Alerts:
    """Changes incidents, and collects the notifications about them. See `changing_incidents`."""

    def __init__(self, now: datetime) -> None:
        self.now = now
        self.news: list[Notification] = []

    def open(self, incident: Incident, at: datetime | None = None) -> Incident:
        """Opens the incident or, if one with its key is open already, counts one more occurrence."""
        existing = db.session.scalar(
            sa.select(Incident).filter_by(key=incident.key, closed_at=None)
        )
        if existing is None:
            incident.opened_at = incident.last_at = at or self.now
            incident.count = 1
            db.session.add(incident)
            log.info("Alert: %s", incident.title, extra={"correlation_id": incident.correlation})
            self.news.append(Notification(incident))
        else:
            existing.count += 1
            existing.last_at = max(existing.last_at, at or self.now)
            existing.detail, existing.path = incident.detail, incident.path
            # An alert that is still to be sent is then about the newest occurrence throughout.
            existing.facts = incident.facts
        return existing or incident

    def announce(self, news: Incident) -> None:
        """Sends news that has no recovery. It is stored so that a failed message can be replayed."""
        news.opened_at = news.last_at = news.closed_at = self.now
        db.session.add(news)
        self.news.append(Notification(news))

    def close(self, incident: Incident, quietly: bool = False) -> None:
        incident.closed_at = self.now
        if not quietly:
            self.news.append(Notification(incident, recovered=True))

    def reconcile(
        self,
        which: sa.ColumnElement[bool],
        current: Sequence[Incident],
        has_recovered: Callable[[Incident], bool] = lambda _: True,
        update_text: bool = False,
    ) -> None:
        """Opens and closes incidents so that, of those that `which` selects, `current` are open.

        This is for problems that are found by looking, such as a late run. An incident that no
        longer applies but has not recovered either is closed without a message. With
        `update_text`, one that stays open takes its title and detail from `current`.
        """
        found = db.session.scalars(sa.select(Incident).where(which, Incident.closed_at.is_(None)))
        open_now = {incident.key: incident for incident in found}
        current_keys = {incident.key for incident in current}
        for key, incident in open_now.items():
            if key not in current_keys:
                self.close(incident, quietly=not has_recovered(incident))
        for incident in current:
            if incident.key not in open_now:
                self.open(incident)
            elif update_text:
                open_now[incident.key].title = incident.title
                open_now[incident.key].detail = incident.detail


@contextmanager
def changing_incidents(now: datetime) -> Iterator[Alerts]:
    """A transaction in which to open and close incidents. Their messages are queued as it ends.

    The block's news for one rule, or for one address from one team, is sent together.
    """
    with transaction():
        lock("alerts")
        alerts = Alerts(now)
        yield alerts
        db.session.flush()
        # A savepoint that was rolled back may have undone the change behind some of the news.
        send(_withhold_silenced([news for news in alerts.news if news.is_stored], now), now)


def _withhold_silenced(items: Sequence[Notification], now: datetime) -> list[Notification]:
    """Marks the alerts of silenced jobs as withheld, and returns the rest.

    A recovery is sent if its alert was, even in a silence, or a pager's incident would stay open.
    """
    alerts = [news.incident for news in items if not (news.recovered or news.is_success)]
    silenced = silences.among({each.job_id for each in alerts if each.job_id}, now)
    for incident in alerts:
        incident.withheld = incident.job_id in silenced
    return [news for news in items if not news.incident.withheld]


WITHHELD = sa.select(Incident).where(
    Incident.closed_at.is_(None), Incident.withheld, Incident.acknowledged_by.is_(None)
)


def send_withheld(now: datetime) -> None:
    """Sends the alerts whose silence is over, if their problems remain and nobody has them in hand."""
    jobs = set(db.session.scalars(WITHHELD.with_only_columns(Incident.job_id)))
    if due := jobs - silences.among([each for each in jobs if each], now):
        with changing_incidents(now) as raised:
            found = db.session.scalars(
                WITHHELD.where(Incident.job_id.in_(due)).order_by(Incident.id)
            )
            raised.news += map(Notification, found)
