"""Sets of days, and the rules by which they skip or move a schedule's slots."""

from calendar import monthrange
from dataclasses import dataclass
from datetime import date, timedelta
from typing import Any, Literal, Self

from portal.timetable import public_holidays

_NO_HOLIDAYS = public_holidays.Year({}, frozenset(), frozenset())


@dataclass(frozen=True)
class Days:
    """The days that are listed, together with the holidays of a country, region or exchange."""

    listed: frozenset[date] = frozenset()
    holidays: str | None = None

    def json(self) -> dict[str, Any]:
        return {"holidays": self.holidays, "dates": sorted(day.isoformat() for day in self.listed)}

    @classmethod
    def from_json(cls, fields: dict[str, Any]) -> Self:
        return cls(frozenset(map(date.fromisoformat, fields["dates"])), fields["holidays"])

    def _holidays_in(self, year: int) -> public_holidays.Year:
        return public_holidays.of_year(self.holidays, year) if self.holidays else _NO_HOLIDAYS

    def __contains__(self, day: date) -> bool:
        return day in self.listed or day in self._holidays_in(day.year).holidays

    def is_business_day(self, day: date) -> bool:
        year = self._holidays_in(day.year)
        weekend = day in year.weekends if self.holidays else day.weekday() >= 5
        return day not in self and (not weekend or day in year.make_up_days)

    def add_business_days(self, day: date, count: int) -> date:
        """-1 gives the last business day before `day`. 0 gives `day`, whether it is worked or not."""
        step = timedelta(1 if count > 0 else -1)
        for _ in range(abs(count)):
            following = (day + n * step for n in range(1, LONGEST_MOVE))
            day = next(filter(self.is_business_day, following), day + step)
        return day

    def names_in(self, year: int) -> dict[date, str]:
        """Returns the year's days in order, with each holiday's name. A listed day has no name."""
        own = {day: "" for day in self.listed if day.year == year}
        return dict(sorted((own | self._holidays_in(year).holidays).items()))

    def make_up_days(self, year: int) -> list[date]:
        """Returns the year's weekend days that are worked in exchange for a day off."""
        return sorted(filter(self.is_business_day, self._holidays_in(year).make_up_days))

    @property
    def last_day_of_holidays(self) -> date | None:
        """The end of the list of holidays. None if there is no list, or it has no end."""
        return public_holidays.last_day(self.holidays) if self.holidays else None

    @property
    def last_day(self) -> date | None:
        """The day on which the dates run out. None if there are none, or the holidays go on."""
        if not self.holidays:
            return max(self.listed, default=None)
        end = self.last_day_of_holidays
        return end and max([end, *self.listed])


# A slot is moved by fewer than this many days. With no business day that near, it is skipped.
LONGEST_MOVE = 40


@dataclass(frozen=True)
class DayRule:
    """How calendars skip or move the days on which a schedule would fire."""

    only: Days | None
    closed: Days
    move: Literal["before", "after"] | None
    business_day: int | None

    def run_day_for(self, day: date) -> date | None:
        """Returns the day on which this day's slots run, or None if they are skipped.

        The order is kept: a later day's slots never run on a day before an earlier day's.
        """
        if self.only is not None and day not in self.only:
            return None
        if self.business_day:
            return day if day == self._nth_business_day(day, self.business_day) else None
        if not self.move:
            return None if day in self.closed else day
        step = timedelta(1 if self.move == "after" else -1)
        return next(
            filter(self.closed.is_business_day, (day + n * step for n in range(LONGEST_MOVE))), None
        )

    def _nth_business_day(self, within: date, number: int) -> date | None:
        month = (within.replace(day=n + 1) for n in range(monthrange(within.year, within.month)[1]))
        worked = list(filter(self.closed.is_business_day, month))
        return worked[number - (number > 0)] if abs(number) <= len(worked) else None
