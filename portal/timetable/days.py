"""A set of days: those listed, and a country's or an exchange's holidays."""

from calendar import monthrange
from dataclasses import dataclass
from datetime import date, timedelta
from typing import Literal

from portal.timetable import public_holidays

_NO_HOLIDAYS = public_holidays.Year({}, frozenset(), frozenset())


@dataclass(frozen=True)
class Days:
    listed: frozenset[date] = frozenset()
    holidays: str | None = None

    def _holidays_in(self, year: int) -> public_holidays.Year:
        return public_holidays.of_year(self.holidays, year) if self.holidays else _NO_HOLIDAYS

    def __contains__(self, day: date) -> bool:
        return day in self.listed or day in self._holidays_in(day.year).holidays

    def is_business_day(self, day: date) -> bool:
        year = self._holidays_in(day.year)
        weekend = day in year.weekends if self.holidays else day.weekday() >= 5
        return day not in self and (not weekend or day in year.make_up_days)

    def names_in(self, year: int) -> dict[date, str]:
        own = {day: "" for day in self.listed if day.year == year}
        return dict(sorted((own | self._holidays_in(year).holidays).items()))

    def make_up_days(self, year: int) -> list[date]:
        return sorted(filter(self.is_business_day, self._holidays_in(year).make_up_days))

    @property
    def last_day_of_holidays(self) -> date | None:
        """None if it has no holidays, or their list has no end."""
        return public_holidays.last_day(self.holidays) if self.holidays else None

    @property
    def last_day(self) -> date | None:
        """The day after which it knows no dates. None if it is empty, or its holidays go on."""
        if not self.holidays:
            return max(self.listed, default=None)
        end = self.last_day_of_holidays
        return end and max([end, *self.listed])


# The furthest that a slot is moved. A calendar that is closed for longer drops it.
LONGEST_MOVE = 40


@dataclass(frozen=True)
class DayRule:
    """What calendars do to a day on which a schedule would fire."""

    only: Days | None
    closed: Days
    move: Literal["before", "after"] | None
    business_day: int | None

    def run_day_for(self, day: date) -> date | None:
        """The day on which it runs, if any. A later day is never placed before an earlier."""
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
