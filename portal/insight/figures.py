"""The parts of every dashboard: a scope, tables of figures, and counts and percentiles in SQL."""

from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import UTC, datetime, time, timedelta
from functools import cached_property
from itertools import pairwise
from typing import Any, Literal, NamedTuple, TypeVar
from zoneinfo import ZoneInfo

import sqlalchemy as sa

from portal.db import db, on_sqlite
from portal.errors import Refusal
from portal.insight.subjects import Subject

Cell = str | float | None
Rows = list[list[Cell]]
Condition = sa.ColumnElement[bool]
TimeColumn = sa.SQLColumnExpression[datetime | None]
Key = TypeVar("Key")
Result = TypeVar("Result")

SHARES = (0.5, 0.9, 0.99)
PERCENTILES = ["Median", "90th percentile", "99th percentile"]


class NotReady(Refusal):
    """A figure needs summaries that a scheduler has yet to make."""

    status = 503


class Caveats(NamedTuple):
    """The ways in which a figure is not exact and up to date."""

    as_of: datetime | None = None  # runs that ended later are left out
    is_being_corrected: bool = False  # late results may be missing, and deleted runs included
    percentile_error: float = 0  # as a share of the true value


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
    days: int | None = None  # the length of a dashboard's period
    row: str | None = None  # the key of the only row that is wanted; others may be returned too
    _results: dict[object, Any] = field(default_factory=dict, init=False, compare=False)

    def shared(self, work_out: Callable[["Scope"], Result]) -> Result:
        """Calls the function only once, for figures that are drawn from the same data."""
        if work_out not in self._results:
            try:
                self._results[work_out] = work_out(self)
            except NotReady as error:
                self._results[work_out] = error
        result: Result | NotReady = self._results[work_out]
        if isinstance(result, NotReady):
            raise result
        return result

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

    @cached_property
    def starts(self) -> list[datetime]:
        """When each hour or day of the period begins. A day is the reader's, of 23 to 25 hours."""
        count = (self.until - self.since) // self.step + 2
        if self.step < timedelta(days=1):
            later = (self.since + n * self.step for n in range(1, count))
        else:
            midnight = datetime.combine(self.since.astimezone(self.zone), time(), self.zone)
            later = ((midnight + n * self.step).astimezone(UTC) for n in range(1, count))
        return [self.since, *(start for start in later if start < self.until)]

    def steps(self) -> list[str]:
        """A label for each hour or day of the period."""
        pattern = "%-d %b %H:%M" if self.step < timedelta(days=1) else "%-d %b %Y"
        return [start.astimezone(self.zone).strftime(pattern) for start in self.starts]

    def step_of(self, column: TimeColumn) -> sa.ColumnElement[int]:
        """The index of the step in which a time falls."""

        def counted_from(index: int) -> sa.ColumnElement[int]:
            steps = (seconds(column) - self.starts[index].timestamp()) / self.step.total_seconds()
            return index + sa.cast(steps if on_sqlite() else sa.func.floor(steps), sa.Integer)

        # Division serves for the steps between the days on which the clocks change.
        cases: list[tuple[Condition, Any]] = []
        first = 0
        for index, (start, end) in enumerate(pairwise([*self.starts, self.until])):
            if end - start > self.step or (end - start < self.step and end < self.until):
                cases += [(column < start, counted_from(first)), (column < end, index)]
                first = min(index + 1, len(self.starts) - 1)
        return sa.case(*cases, else_=counted_from(first)) if cases else counted_from(0)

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
    caveats: Callable[[Scope], Caveats] = lambda _: Caveats()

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
