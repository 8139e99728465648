"""The parts of every dashboard: a scope, tables of figures, and counts and percentiles in SQL."""

from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from typing import Literal, TypeVar
from zoneinfo import ZoneInfo

import sqlalchemy as sa

from portal.db import db, on_sqlite
from portal.insight.subjects import Subject

Cell = str | float | None
Rows = list[list[Cell]]
Condition = sa.ColumnElement[bool]
TimeColumn = sa.SQLColumnExpression[datetime | None]
Key = TypeVar("Key")

SHARES = (0.5, 0.9, 0.99)
PERCENTILES = ["Median", "90th percentile", "99th percentile"]


@dataclass(frozen=True)
class Scope:
    """The period and the teams that a figure covers."""

    since: datetime
    until: datetime
    teams: Sequence[int] | None = None  # None means every team
    zone: ZoneInfo = ZoneInfo("UTC")  # noqa: RUF009
    # A dashboard counts work in the period in which it began. A threshold counts it when its
    # outcome is known, or work that outlasts the threshold's window would never be seen.
    by_outcome: bool = False

    def covers(self, began: TimeColumn, outcome: TimeColumn) -> list[Condition]:
        """Conditions that select the work of this period, by whichever time dates it."""
        column = outcome if self.by_outcome else began
        return [column >= self.since, column < self.until]

    @property
    def step(self) -> timedelta:
        return (
            timedelta(hours=1)
            if self.until - self.since <= timedelta(days=2)
            else timedelta(days=1)
        )

    def steps(self) -> list[str]:
        """A label for each hour or day of the period."""
        pattern = "%-d %b %H:%M" if self.step < timedelta(days=1) else "%-d %b %Y"
        starts = (
            self.since + n * self.step for n in range(-((self.since - self.until) // self.step))
        )
        return [start.astimezone(self.zone).strftime(pattern) for start in starts]

    def step_of(self, column: TimeColumn) -> sa.ColumnElement[int]:
        """The index of the step in which a time falls."""
        steps = (seconds(column) - self.since.timestamp()) / self.step.total_seconds()
        return sa.cast(steps if on_sqlite() else sa.func.floor(steps), sa.Integer)

    def of_teams(self, column: sa.SQLColumnExpression[int | None]) -> Condition:
        return sa.true() if self.teams is None else column.in_(self.teams)


@dataclass(frozen=True)
class Figure:
    """A table whose first column names its rows, and how to chart it."""

    title: str
    columns: list[str]
    # Returns every row that has data, with its subject's key in the first cell. Thresholds check
    # all of these, and not only the shortlist.
    rows: Callable[[Scope], Rows]
    chart: Literal["line", "bar", "ranking"] | None = None
    charted: Sequence[int] = ()  # the indexes of the columns to draw
    note: str = ""
    subject: Subject = Subject("row")  # noqa: RUF009
    shortlist: Callable[[Rows], Rows] | None = None  # picks and orders the rows to show
    # Columns that are truly 0 when nothing happened. Any other column then has no value.
    amounts: Collection[str] = ()
    # Maps a column that counts failures to the column that counts all the work. Zero failures
    # are not a recovery if there was no work.
    failures: Mapping[str, str] = field(default_factory=dict)

    def table(self, scope: Scope) -> Rows:
        """The rows that a dashboard shows, with names in place of their keys."""
        rows = self.shortlist(self.rows(scope)) if self.shortlist else self.rows(scope)
        names = self.subject.names([str(row[0]) for row in rows])
        return [[names.get(str(key), key), *cells] for key, *cells in rows]

    @property
    def can_alert(self) -> bool:
        """False for a line chart. Its rows are past hours or days, which could never recover."""
        return self.chart != "line"


def seconds(column: TimeColumn) -> sa.ColumnElement[float]:
    """A time as seconds since 1970."""
    if on_sqlite():
        return (sa.func.julianday(column, type_=sa.Float) - 2440587.5) * 86400
    return sa.cast(sa.extract("epoch", column), sa.Float)


def percentiles(
    group: sa.SQLColumnExpression[Key],
    value: sa.SQLColumnExpression[float | None],
    *where: Condition,
) -> dict[Key, list[float | None]]:
    """The exact percentiles in SHARES for each group, by the nearest-rank method."""
    plain = (
        sa.select(group.label("grouped"), value.label("value"))
        .where(value.is_not(None), *where)
        .subquery()
    )
    share = sa.func.cume_dist().over(partition_by=plain.c.grouped, order_by=plain.c.value)
    ranked = sa.select(plain, share.label("share")).subquery()
    cuts = (sa.func.min(ranked.c.value).filter(ranked.c.share >= each) for each in SHARES)
    found = db.session.execute(sa.select(ranked.c.grouped, *cuts).group_by(ranked.c.grouped))
    return {key: [round(each, 3) for each in values] for key, *values in found}


def counts(
    group: sa.SQLColumnExpression[Key], where: Sequence[Condition], *kinds: Condition
) -> dict[Key, list[int]]:
    """For each group: the number of rows, then the number that meet each of `kinds`."""
    flags = (sa.case((kind, 1), else_=0).label(f"kind_{n}") for n, kind in enumerate(kinds))
    plain = sa.select(group.label("grouped"), *flags).where(*where).subquery()
    sums = (sa.func.sum(plain.c[f"kind_{n}"]) for n in range(len(kinds)))
    found = db.session.execute(
        sa.select(plain.c.grouped, sa.func.count(), *sums).group_by(plain.c.grouped)
    )
    return {key: [int(each) for each in values] for key, *values in found}


def per_cent(part: float, whole: float) -> float | None:
    return round(100 * part / whole, 1) if whole else None


def highest(count: int, rows: Rows) -> Rows:
    """The rows with the highest values in their first column of figures."""
    return sorted(rows, key=lambda row: (-float(row[1] or 0), str(row[0])))[:count]


def over_time(scope: Scope, found: Mapping[int, Sequence[Cell]], width: int = 3) -> Rows:
    """A row for each step of the period. A step with no data gets `width` empty cells."""
    return [[label, *found.get(index, [None] * width)] for index, label in enumerate(scope.steps())]


ONE_GROUP = sa.literal_column("0", sa.Integer)
NO_PERCENTILES = [None] * len(SHARES)
