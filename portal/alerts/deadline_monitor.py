"""Decides how often a scheduler looks at deadlines."""

import time
from dataclasses import dataclass
from datetime import datetime, timedelta

import sqlalchemy as sa

from portal.alerts import deadlines
from portal.alerts.models import Incident
from portal.clock import utcnow
from portal.db import batches, db
from portal.loops import rest_after
from portal.scheduler.workflow.deadlines import judging
from portal.scheduler.workflow.deadlines.models import Deadline, Outcome

NEAR = timedelta(minutes=15)
BATCH = 1000

_FINDINGS = (
    sa.select(Deadline.job_id).exists(),
    sa.exists().where(judging.HAS_NEW_RESULT),
    sa.select(Outcome.job_id).where(sa.text("is_new")).exists(),
    sa.select(Incident.id).where(deadlines.HAS_NO_DEADLINE).exists(),
)
HAS_WORK = sa.or_(*_FINDINGS)
_WHAT_IS_THERE = sa.select(sa.select(sa.func.min(Deadline.next_at)).scalar_subquery(), *_FINDINGS)


@dataclass
class _Pace:
    """Spaces out rounds of predictions, so that they take a fixed share of the time at most."""

    times: float  # how many times as long as a round the rest after it is
    shortest: float
    longest: float
    due_at: float = 0

    def end_round(self, began: float) -> None:
        self.due_at = time.monotonic() + rest_after(began, self.times, self.shortest, self.longest)

    @property
    def is_due(self) -> bool:
        return time.monotonic() >= self.due_at


class Monitor:
    def __init__(self) -> None:
        self._near, self._all = _Pace(10, 0.5, 4), _Pace(50, 2, 60)

    def step(self) -> float | None:
        """Returns the seconds to wait before the next step, or None if no job has a deadline."""
        has_any, next_at = follow_outcomes(utcnow())
        if not has_any:
            return None
        is_near = next_at is not None and next_at < utcnow() + NEAR
        if self._all.is_due:
            self._predict(self._all, sa.true())
        elif is_near and self._near.is_due:
            self._predict(self._near, Deadline.next_at < utcnow() + NEAR)
        if next_at is None:
            return 1
        return min(1, max(0.05, (next_at + judging.GRACE - utcnow()).total_seconds()))

    def _predict(self, pace: _Pace, which: sa.ColumnElement[bool]) -> None:
        began = time.monotonic()
        try:
            for batch in batches(sa.select(Deadline).where(which), Deadline.job_id, BATCH):
                deadlines.check_risks(batch, utcnow())
                if len(batch) == BATCH:
                    follow_outcomes(utcnow())
        finally:
            pace.end_round(began)


def follow_outcomes(now: datetime) -> tuple[bool, datetime | None]:
    """Judges, settles and announces all that is due.

    Returns whether any job has a deadline, and the time of the next.
    """
    next_at, has_any, has_result, has_news, has_orphans = db.session.execute(_WHAT_IS_THERE).one()
    if has_result:
        judging.settle_late()
    while next_at and next_at <= now - judging.GRACE and judging.judge_due(now):
        deadlines.announce_outcomes(now)
    while (has_result or has_news) and deadlines.announce_outcomes(now):
        pass
    if has_orphans:
        deadlines.close_orphans(now)
    return has_any, next_at
