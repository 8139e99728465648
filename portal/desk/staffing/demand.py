"""How much work arrives at the desk, and how well the rota covers it."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import date, datetime, time, timedelta
from itertools import groupby, pairwise
from math import ceil
from zoneinfo import ZoneInfo

import sqlalchemy as sa

from portal.db import db
from portal.desk import settings
from portal.desk.dispatch.roster import Roster
from portal.desk.models import Assignment, Query
from portal.timetable import zones

WEEKS = 8


@dataclass(frozen=True)
class HandledQuery:
    number: int
    arrived_at: datetime
    minutes: float
    waited_minutes: float


@dataclass(frozen=True)
class Hour:
    starts_at: datetime
    on_duty: float
    needed: float  # the hours of work that usually arrive in this hour


def handled_queries(since: datetime) -> Iterator[HandledQuery]:
    """Yields each query that advisors have worked on, with the total time that they spent."""
    rows = db.session.execute(
        sa.select(Query.number, Query.posted_at, Assignment.started_at, Assignment.ended_at)
        .join(Assignment)
        .where(Query.posted_at >= since, Assignment.started_at.is_not(None))
        .where(Assignment.ended_at.is_not(None))
        .order_by(Query.number, Assignment.id)
    )
    for number, group in groupby(rows, lambda row: row.number):
        assignments = list(group)
        spent = sum((each.ended_at - each.started_at).total_seconds() for each in assignments)
        waited = (assignments[0].started_at - assignments[0].posted_at).total_seconds()
        yield HandledQuery(
            number, assignments[0].posted_at, round(spent / 60, 2), round(waited / 60, 2)
        )


def _usual_demand(now: datetime, zone: ZoneInfo) -> dict[tuple[int, int], float]:
    """Returns the hours of work that usually arrive, by weekday and hour of the day."""
    since = now - timedelta(weeks=WEEKS)
    posted = db.session.scalars(sa.select(Query.posted_at).where(Query.posted_at >= since)).all()
    lengths = [each.minutes for each in handled_queries(since)]
    mean = sum(lengths) / len(lengths) if lengths else settings.current().usual_minutes
    weeks = ceil((now - min(posted, default=now)) / timedelta(weeks=1)) or 1
    counts = Counter(
        (local.weekday(), local.hour) for local in (at.astimezone(zone) for at in posted)
    )
    return {key: count / weeks * mean / 60 for key, count in counts.items()}


def week_coverage(day: date, now: datetime) -> list[list[Hour]]:
    """Returns the week that contains `day`: 7 days of 24 hours from Monday, in the desk's zone."""
    zone = ZoneInfo(settings.current().timezone)
    monday = datetime.combine(day - timedelta(day.weekday()), time())
    edges = [zones.resolve(monday + timedelta(hours=hour), zone) for hour in range(7 * 24 + 1)]
    entries = Roster(now, edges[0], edges[-1]).entries.values()
    stints, usual = (
        [stint for entry in entries for stint in entry.planned],
        _usual_demand(now, zone),
    )
    hours = []
    for index, (start, end) in enumerate(pairwise(edges)):
        low, high = start.timestamp(), end.timestamp()
        covered = sum(max(0, min(high, stint.end) - max(low, stint.start)) for stint in stints)
        needed = usual.get(divmod(index, 24), 0)
        hours.append(Hour(start, round(covered / ((high - low) or 1), 1), round(needed, 1)))
    return [hours[index : index + 24] for index in range(0, 7 * 24, 24)]
