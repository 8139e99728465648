"""What every dashboard is made of: a scope, tables of figures, and percentiles in SQL."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import Any, Literal
from zoneinfo import ZoneInfo

import sqlalchemy as sa

from portal.db import db, on_sqlite

Cell = str | float | None
SHARES = (0.5, 0.9, 0.99)
PERCENTILES = ["Median", "90th percentile", "99th percentile"]


@dataclass(frozen=True)
class Scope:
    since: datetime
    until: datetime
    teams: Sequence[int] | None = None  # None: all
    zone: ZoneInfo = ZoneInfo("UTC")  # noqa: RUF009

    @property
    def step(self) -> timedelta:
        return (
            timedelta(hours=1)
            if self.until - self.since <= timedelta(days=2)
            else timedelta(days=1)
        )

    def steps(self) -> list[str]:
        pattern = "%-d %b %H:%M" if self.step < timedelta(days=1) else "%-d %b %Y"
        starts = (
            self.since + n * self.step for n in range(-((self.since - self.until) // self.step))
        )
        return [start.astimezone(self.zone).strftime(pattern) for start in starts]

    def step_of(self, column: Any) -> Any:
        steps = (seconds(column) - self.since.timestamp()) / self.step.total_seconds()
        return sa.cast(steps if on_sqlite() else sa.func.floor(steps), sa.Integer)

    def of_teams(self, column: Any) -> Any:
        return sa.true() if self.teams is None else column.in_(self.teams)


@dataclass(frozen=True)
class Figure:
    """A table whose first column names its rows, and how to chart it."""

    title: str
    columns: list[str]
    rows: Callable[[Scope], Sequence[Sequence[Cell]]]
    chart: Literal["line", "bar", "ranking"] | None = None
    charted: Sequence[int] = ()  # which columns
    note: str = ""

    @property
    def can_alert(self) -> bool:
        """A row that is a stretch of time would never recover."""
        return self.chart != "line"


def seconds(column: Any) -> Any:
    if on_sqlite():
        return (sa.func.julianday(column, type_=sa.Float) - 2440587.5) * 86400
    return sa.cast(sa.extract("epoch", column), sa.Float)


def percentiles(group: Any, value: Any, *where: Any) -> dict[Any, list[float | None]]:
    """Exactly, by nearest rank, for each group."""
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


def counts(group: Any, where: Sequence[Any], *kinds: Any) -> dict[Any, list[int]]:
    """For each group: how many rows, then how many of each kind."""
    flags = (sa.case((kind, 1), else_=0).label(f"kind_{n}") for n, kind in enumerate(kinds))
    plain = sa.select(group.label("grouped"), *flags).where(*where).subquery()
    sums = (sa.func.sum(plain.c[f"kind_{n}"]) for n in range(len(kinds)))
    found = db.session.execute(
        sa.select(plain.c.grouped, sa.func.count(), *sums).group_by(plain.c.grouped)
    )
    return {key: [int(each) for each in values] for key, *values in found}


def per_cent(part: float, whole: float) -> float | None:
    return round(100 * part / whole, 1) if whole else None


def over_time(scope: Scope, found: dict[Any, Any], width: int = 3) -> list[list[Cell]]:
    return [[label, *found.get(index, [None] * width)] for index, label in enumerate(scope.steps())]


ALL = sa.literal_column("0", sa.Integer)
NONE = [None] * len(SHARES)
