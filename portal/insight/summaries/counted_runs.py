"""Which runs the job figures count, and reading them by time in batches of a bounded size."""

from collections.abc import Iterable, Iterator
from datetime import datetime, timedelta
from typing import Any, NamedTuple

import sqlalchemy as sa

from portal.db import db
from portal.insight.summaries.models import Axis
from portal.scheduler.runs.models import FAILURES, RunState, runs

BATCH = 2000
# A dashboard with up to this many runs in its period reads them all, and needs no summaries.
FEW = 1000
STATES = (RunState.SUCCEEDED, *sorted(FAILURES))
WAS_ATTEMPTED = runs.c.attempts > 0  # boxes, fan-outs and marks have results, but did no work
TIMES = {Axis.DUE: runs.c.due_at, Axis.ENDED: runs.c.finished_at}


class CountedRun(NamedTuple):
    id: int
    team_id: int
    pool: str
    state: RunState
    due_at: datetime
    slot: datetime | None
    started_at: datetime | None
    finished_at: datetime
    run_seconds: float | None
    is_pinged: bool

    @property
    def has_failed(self) -> bool:
        return self.state is not RunState.SUCCEEDED

    def time(self, axis: Axis) -> datetime:
        return self.due_at if axis is Axis.DUE else self.finished_at


_COLUMNS = sa.select(*runs.c[CountedRun._fields[:-1]], runs.c.ping_key.is_not(None))


def between(axis: Axis, since: datetime, until: datetime) -> sa.ColumnElement[bool]:
    """Tests for runs with a result in this period, attempted or not, so an index can answer."""
    return runs.c.state.in_(STATES) & (TIMES[axis] >= since) & (TIMES[axis] < until)


def count_up_to(limit: int, where: sa.ColumnElement[bool], *index: sa.ColumnElement[Any]) -> int:
    """`index` is an index's columns. With no order, PostgreSQL may scan from the oldest run on."""
    found = sa.select(*index).where(where).order_by(*index).limit(limit)
    return db.session.scalar(sa.select(sa.func.count()).select_from(found.subquery())) or 0


def fit_in(most: int, periods: Iterable[tuple[Axis, datetime, datetime]]) -> bool:
    """Whether reading these periods means looking at no more than `most` runs."""
    for axis, since, until in periods:
        most -= count_up_to(most + 1, between(axis, since, until), runs.c.state, TIMES[axis])
        if most < 0:
            return False
    return True


def end_of_batch(axis: Axis, since: datetime, until: datetime, size: int) -> datetime:
    """A time before which each state has at most `size` runs, unless more share one moment."""
    time = TIMES[axis]
    in_order = sa.select(time).where(time >= since, time < until).order_by(time)
    beyond = (in_order.where(runs.c.state == each).offset(size).limit(1) for each in STATES)
    found = db.session.execute(sa.select(*(each.scalar_subquery() for each in beyond))).one()
    end: datetime = min(filter(None, found), default=until)
    return max(end, since + timedelta(microseconds=1))


def read(
    axis: Axis, since: datetime, until: datetime, *where: sa.ColumnElement[bool]
) -> Iterator[CountedRun]:
    found = _COLUMNS.where(between(axis, since, until), WAS_ATTEMPTED, *where)
    return map(CountedRun._make, db.session.connection().execute(found).yield_per(BATCH))


def read_in_batches(
    axis: Axis, since: datetime, until: datetime, *where: sa.ColumnElement[bool]
) -> Iterator[Iterator[CountedRun]]:
    while since < until:
        end = end_of_batch(axis, since, until, BATCH)
        yield read(axis, since, end, *where)
        since = end
