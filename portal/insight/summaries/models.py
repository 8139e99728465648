"""The tables of summaries. All of them can be made again from the runs, so none has a foreign key."""

from datetime import datetime, timedelta
from enum import StrEnum
from typing import Any

import sqlalchemy as sa
from sqlalchemy.orm import Mapped, mapped_column

from portal.db import Model, table
from portal.insight.figures import Scope
from portal.insight.summaries import buckets

EVERY_TEAM = 0  # the `team_id` of a row that covers all teams


class Axis(StrEnum):
    """Which of its times puts a run in a bucket. Dashboards use the first, thresholds the second."""

    DUE = "due"
    ENDED = "ended"

    @classmethod
    def of(cls, scope: Scope) -> "Axis":
        return cls.ENDED if scope.by_outcome else cls.DUE

    def oldest_quarter(self, now: datetime) -> int:
        """Summaries go back a day further than the longest period, to a whole largest bucket."""
        quarter = buckets.quarter_of(now - timedelta(91 if self is Axis.DUE else 32))
        return quarter - quarter % buckets.SIZES[-1]


class SummaryState(Model):
    """One row, which says how far the summaries have got. Without it they are built afresh."""

    __tablename__ = "summary_state"

    id: Mapped[int] = mapped_column(primary_key=True, autoincrement=False)
    version: Mapped[int]  # counts the writes, so that two schedulers cannot both take one step
    cutoff: Mapped[datetime | None]  # None while a rebuild deletes the old summaries
    building_from: Mapped[datetime | None]  # the first run's end, until the cutoff has caught up
    # The last run event that was read. Its run shows whether its id has been reused.
    event_id: Mapped[int]
    event_run_id: Mapped[int | None]
    events_read_at: Mapped[datetime | None]


class Summary(Model):
    """A `Tally` of one team's runs in one bucket. A bucket with no runs has no row."""

    __tablename__ = "run_summaries"

    axis: Mapped[Axis] = mapped_column(primary_key=True)
    bucket: Mapped[int] = mapped_column(primary_key=True)
    team_id: Mapped[int] = mapped_column(primary_key=True)
    runs: Mapped[int]
    failures: Mapped[int]
    pool_use: Mapped[dict[str, Any]]
    durations: Mapped[bytes]
    lateness: Mapped[bytes]


class StaleQuarter(Model):
    """A quarter of an hour whose runs have changed since they were counted."""

    __tablename__ = "stale_quarters"

    axis: Mapped[Axis] = mapped_column(primary_key=True)
    quarter: Mapped[int] = mapped_column(primary_key=True)


class CountedLostRun(Model):
    """Where a lost run was counted. No other run's result and end can change afterwards."""

    __tablename__ = "counted_lost_runs"
    __table_args__ = (sa.Index(None, "axis", "quarter"),)

    run_id: Mapped[int] = mapped_column(primary_key=True)
    axis: Mapped[Axis] = mapped_column(primary_key=True)
    quarter: Mapped[int] = mapped_column(primary_key=True)


class SkippedEvent(Model):
    """An id that no run event had when later ones were read. PostgreSQL may yet commit it."""

    __tablename__ = "skipped_events"

    id: Mapped[int] = mapped_column(primary_key=True, autoincrement=False)
    skipped_at: Mapped[datetime]


class Ranking(Model):
    """A team's slowest and flakiest jobs, in the `days` before `as_of`, as rows of their figures."""

    __tablename__ = "job_rankings"

    days: Mapped[int] = mapped_column(primary_key=True)
    team_id: Mapped[int] = mapped_column(primary_key=True)
    as_of: Mapped[datetime]
    rows: Mapped[dict[str, Any]]  # by the figure's key


class NextRanking(Model):
    """When a period is next ranked. The scheduler that moves this time on does the work."""

    __tablename__ = "next_rankings"

    days: Mapped[int] = mapped_column(primary_key=True, autoincrement=False)
    due_at: Mapped[datetime]


summaries = table(Summary)
