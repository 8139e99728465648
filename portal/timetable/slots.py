"""The moments at which a schedule is due.

Slots come in sorted blocks, one a day for cron. Finding the next slot, or counting a year of slots
that are a second apart, is then a binary search of each block.
"""

from bisect import bisect_right
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import MAXYEAR, UTC, date, datetime, time, timedelta
from functools import lru_cache
from typing import NamedTuple
from zoneinfo import ZoneInfo

from croniter import CroniterBadDateError, croniter

from portal.timetable import zones
from portal.timetable.cron import Cron
from portal.timetable.days import LONGEST_MOVE, DayRule

TICK = timedelta(microseconds=1)
END_OF_TIME = datetime(2200, 1, 1, tzinfo=UTC)
_MILLISECOND = timedelta(milliseconds=1)
_DAY = timedelta(days=1)
# A schedule whose calendars leave it no day for this long counts as ended, until one is edited.
_LONGEST_GAP = timedelta(days=5 * 366)
# Dates and weekdays line up again within this many years, even across 2100.
_CALENDAR_CYCLE = 40

_EVERY_DAY = f"0 0 * {','.join(map(str, range(1, 13)))} *"

# A base moment, and the slots as sorted offsets from it in milliseconds.
Block = tuple[datetime, Sequence[int]]


class Stretch(NamedTuple):
    """How many slots a period has, with the first and the last of them."""

    size: int
    first: datetime
    last: datetime


@dataclass(frozen=True)
class Slots:
    """The slots of one schedule. In every method, `after` is exclusive and `until` inclusive."""

    starts_at: datetime | None
    ends_at: datetime | None

    def _blocks(self, after: datetime) -> Iterator[Block]:
        raise NotImplementedError

    def _clipped(
        self, after: datetime, until: datetime
    ) -> Iterator[tuple[datetime, Sequence[int], range]]:
        after = max(after, self.starts_at - TICK) if self.starts_at else after
        until = min(until, self.ends_at or until)
        for base, offsets in self._blocks(after):
            low = bisect_right(offsets, (after - base) // _MILLISECOND)
            high = bisect_right(offsets, (until - base) // _MILLISECOND)
            if low < high:
                yield base, offsets, range(low, high)
                # When the clocks skip midnight, a day's last slot can land on the next day's
                # first. Moving `after` keeps that slot from being yielded twice.
                after = base + offsets[high - 1] * _MILLISECOND
            if high < len(offsets):
                return

    def between(self, after: datetime, until: datetime = END_OF_TIME) -> Iterator[datetime]:
        for base, offsets, indexes in self._clipped(after, until):
            for index in indexes:
                yield base + offsets[index] * _MILLISECOND

    def next(self, after: datetime) -> datetime | None:
        return next(self.between(after), None)

    def stretch(self, after: datetime, until: datetime) -> Stretch | None:
        found = None
        for base, offsets, indexes in self._clipped(after, until):
            first, last = (base + offsets[indexes[end]] * _MILLISECOND for end in (0, -1))
            size, first = (found.size, found.first) if found else (0, first)
            found = Stretch(size + len(indexes), first, last)
        return found


@dataclass(frozen=True)
class Grid(Slots):
    """A slot at `first` and, if there is a `step`, one at each step after it.

    Each slot is calculated from `first`, so the slots cannot drift.
    """

    first: datetime
    step: timedelta | None = None

    def _blocks(self, after: datetime) -> Iterator[Block]:
        end = (END_OF_TIME - self.first) // _MILLISECOND
        yield self.first, range(0, end, self.step // _MILLISECOND) if self.step else (0,)


@dataclass(frozen=True)
class CronSlots(Slots):
    crons: tuple[Cron, ...]
    zone: ZoneInfo
    rule: DayRule | None = None

    def _blocks(self, after: datetime) -> Iterator[Block]:
        first = (after - timedelta(seconds=1)).astimezone(self.zone).date()
        for day, crons in (
            self._days_under_rule(first, self.rule) if self.rule else self._days(first)
        ):
            yield _block_of_day(crons, day, self.zone)

    def _days_under_rule(
        self, first: date, rule: DayRule
    ) -> Iterator[tuple[date, tuple[Cron, ...]]]:
        """Yields each day on which slots run after the rule has moved them, with its expressions."""
        run_day: date | None = None
        crons_of_day: dict[Cron, None] = {}
        for day, crons in self._days(first - timedelta(LONGEST_MOVE if rule.move else 0)):
            if day - (run_day or first) > _LONGEST_GAP:
                break
            if (target := rule.run_day_for(day)) is None or target < first:
                continue
            if run_day and target != run_day:
                yield run_day, tuple(crons_of_day)
                crons_of_day = {}
            run_day, crons_of_day = target, crons_of_day | dict.fromkeys(crons)
        if run_day:
            yield run_day, tuple(crons_of_day)

    def _days(self, day: date) -> Iterator[tuple[date, tuple[Cron, ...]]]:
        while True:
            coming = {cron: found for cron in self.crons if (found := _first_day(cron, day))}
            if not coming:
                return
            day = min(coming.values())
            yield day, tuple(cron for cron in coming if coming[cron] == day)
            day += _DAY

    def moved_by_a_calendar(self, slot: datetime) -> bool:
        day = slot.astimezone(self.zone).date()
        return all(_first_day(cron, day) != day for cron in self.crons)

    def moved(self, slot: datetime) -> bool:
        """Returns whether a change of the clocks moved this slot off its scheduled time of day."""
        wall = slot.astimezone(self.zone)
        offset = (wall.hour * 3600 + wall.minute * 60 + wall.second) * 1000
        return offset not in _times_of_day(self.crons)


def ever_fires(cron: Cron) -> bool:
    return _first_day(cron, date(1970, 1, 1)) is not None


@lru_cache(maxsize=8192)
def _first_day(cron: Cron, earliest: date) -> date | None:
    """Returns the first day, from `earliest` on, on which this expression fires."""
    for year in cron.years or (earliest.year,):
        if year < earliest.year:
            continue
        start = datetime.combine(max(earliest, date(year, 1, 1)), time()) - timedelta(seconds=1)
        days = _next_before_last(cron, start.date() + _DAY)
        for pattern in cron.day_patterns():
            if pattern == _EVERY_DAY:
                days.append(start.date() + _DAY)
                continue
            try:
                days.append(croniter(pattern, start, day_or=False).get_next(datetime).date())
            except CroniterBadDateError:
                continue
        if not days:
            return None
        day: date = min(days)
        if not cron.years or day.year in cron.years:
            return day
    return None


def _next_before_last(cron: Cron, earliest: date) -> list[date]:
    """Returns the days that terms such as L-2 give in the first month that has any left."""
    if not cron.before_last:
        return []
    for year in range(earliest.year, min(earliest.year + _CALENDAR_CYCLE, MAXYEAR) + 1):
        for month in cron.months:
            if days := [day for day in cron.days_before_last(year, month) if day >= earliest]:
                return days
    return []


@lru_cache(maxsize=512)
def _times_of_day(crons: tuple[Cron, ...]) -> Sequence[int]:
    """Returns the times at which these expressions fire, in milliseconds since midnight."""
    return sorted(
        {
            (hour * 3600 + minute * 60 + second) * 1000
            for cron in crons
            for hour in cron.hours
            for minute in cron.minutes
            for second in cron.seconds
        }
    )


def _block_of_day(crons: tuple[Cron, ...], day: date, zone: ZoneInfo) -> Block:
    start, end = (datetime.combine(day, clock, zone) for clock in (time.min, time.max))
    if start.utcoffset() == end.replace(fold=1).utcoffset():
        return start.astimezone(UTC), _times_of_day(crons)
    return _block_of_clock_change(crons, day, zone)


@lru_cache(maxsize=256)
def _block_of_clock_change(crons: tuple[Cron, ...], day: date, zone: ZoneInfo) -> Block:
    midnight = datetime.combine(day, time())
    base = zones.resolve(midnight, zone)
    moments: set[datetime] = set()
    for cron in crons:
        for offset in _times_of_day((cron,)):
            wall = midnight + offset * _MILLISECOND
            moments.update(
                [zones.resolve(wall, zone)] if cron.fixed_time else zones.occurrences(wall, zone)
            )
    return base, sorted((moment - base) // _MILLISECOND for moment in moments)
