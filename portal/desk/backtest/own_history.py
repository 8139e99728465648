"""The desk's own records, in the form that a backtest reads."""

from collections import deque
from collections.abc import Collection, Iterator
from datetime import datetime, timedelta
from typing import NamedTuple

import sqlalchemy as sa

from portal.accounts.models import User
from portal.db import db
from portal.desk.dispatch.availability import to_datetime
from portal.desk.dispatch.roster import Roster
from portal.desk.files.history import PastQuery
from portal.desk.files.shift_sheets import Shifts
from portal.desk.models import CLOSED_STATES, Assignment, Query, Topic
from portal.desk.shifts import HORIZON

PERIOD = timedelta(days=366)


class Record(NamedTuple):
    """A query's first wait, and its first assignment that was started."""

    ticket: int
    arrived_at: datetime
    started_at: datetime | None
    ended_at: datetime | None  # with no start, when it was cancelled
    advisor: str | None
    topic: str | None
    not_before: datetime | None
    advisor_id: int | None


def last_year(now: datetime) -> Iterator[Record]:
    return _records(Query.posted_at >= now - PERIOD)


def records_of(numbers: Collection[int]) -> Iterator[Record]:
    return _records(Query.number.in_(numbers))


def _records(chosen: sa.ColumnElement[bool]) -> Iterator[Record]:
    first = (
        sa.select(sa.func.min(Assignment.id))
        .where(Assignment.query_number == Query.number, Assignment.started_at.is_not(None))
        .correlate(Query)
        .scalar_subquery()
    )
    never_started = Assignment.id.is_(None)
    rows = (
        sa.select(
            *(Query.number, Query.posted_at, Assignment.started_at),
            sa.case(
                (never_started & Query.state.in_(CLOSED_STATES), Query.since),
                else_=Assignment.ended_at,
            ),
            *(User.name, Topic.name),
            Query.first_not_before(),
            User.id,
        )
        .select_from(Query)
        .outerjoin(Assignment, Assignment.id == first)
        .outerjoin(User, User.id == Assignment.advisor_id)
        .outerjoin(Topic, Topic.id == Query.topic_id)
        .where(chosen)
        .order_by(Query.number)
    )
    for record in map(Record._make, db.session.execute(rows)):
        # Processes on several machines wrote these times, so they may be slightly out of order.
        started = record.started_at and max(record.started_at, record.arrived_at)
        ended = record.ended_at and max(record.ended_at, started or record.arrived_at)
        yield record._replace(started_at=started, ended_at=ended)


def history(now: datetime, limit: int) -> list[PastQuery]:
    """Returns the latest queries. Advisors are named by their ids, as two may share a name."""

    def seconds(moment: datetime | None) -> float | None:
        return moment.timestamp() if moment else None

    return [
        PastQuery(
            each.arrived_at.timestamp(),
            seconds(each.started_at),
            seconds(each.ended_at),
            str(each.advisor_id) if each.advisor_id else None,
            each.topic,
            seconds(each.not_before),
        )
        for each in deque(last_year(now), limit)
    ]


def shifts_by_todays_rotas(since: float, now: datetime) -> Shifts:
    """Rota keeps no past version of a weekly rota, so these are right only if none has changed."""
    entries = Roster(now, to_datetime(since), now + HORIZON).entries
    return {
        str(key): [s[:2] for s in each.planned] for key, each in entries.items() if each.planned
    }
