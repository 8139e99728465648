"""A run's business date, with what is known of where it came from. These are pure rules."""

import uuid
from datetime import date, datetime
from typing import NamedTuple, Self, TypedDict

from portal.scheduler.runs.models import RunRow
from portal.scheduler.runs.pending_dates import PendingDate


class DateColumns(TypedDict):
    business_date: date
    date_is_chosen: bool
    future_until: datetime | None
    origin_slot: datetime | None
    along_from: uuid.UUID | None


class RunDate(NamedTuple):
    """A run passes all of this on to its members, its dependants and its reruns."""

    day: date
    # False if the clock gave it. True for a date that a person gave, a rerun and a backfill.
    is_chosen: bool = False
    future_until: datetime | None = None  # set if the day was still to come when it was chosen
    origin_slot: datetime | None = None  # the slot at the head of the chain that led to the run
    along_from: uuid.UUID | None = None  # the job that was asked to take its dependants along

    @classmethod
    def of(cls, row: RunRow | PendingDate) -> Self:
        day = row.business_date if isinstance(row, PendingDate) else _day_of(row)
        return cls(day, row.date_is_chosen, row.future_until, row.origin_slot, row.along_from)

    @property
    def columns(self) -> DateColumns:
        return DateColumns(
            business_date=self.day,
            date_is_chosen=self.is_chosen,
            future_until=self.future_until,
            origin_slot=self.origin_slot,
            along_from=self.along_from,
        )

    def chosen(self) -> Self:
        return self._replace(is_chosen=True)

    def is_future(self, now: datetime) -> bool:
        return self.future_until is not None and now < self.future_until

    def is_for_another_day(self, newest: date | None, now: datetime) -> bool:
        """Whether it was chosen, and is either older than a job's newest date or still to come."""
        return self.is_future(now) or (self.is_chosen and newest is not None and self.day < newest)

    def is_current(
        self, due_at: datetime, newest: date | None, newest_due_at: datetime | None, now: datetime
    ) -> bool:
        """Whether a result for this date replaces its job's current one.

        The clock's dates can go back, as when a job's zone or `date_offset` is changed. Such a
        date counts if its work fell due later, or the job's dependants would silently stop.
        """
        if self.is_for_another_day(newest, now):
            return False
        if newest is None or newest_due_at is None or self.day >= newest:
            return True
        return (self.origin_slot or due_at) > newest_due_at

    def becomes_current(self, due_at: datetime, newest: "Newest", now: datetime) -> bool:
        """As `is_current`, but a chosen date also gives way to a newer one that is running."""
        is_overtaken = self.is_for_another_day(newest.running_day, now)
        return not is_overtaken and self.is_current(due_at, newest.day, newest.due_at, now)


class Newest(NamedTuple):
    """How far a job has got."""

    day: date | None  # of its current result
    due_at: datetime | None
    running_day: date | None


def _day_of(run: RunRow) -> date:
    return run.business_date or run.due_at.date()
