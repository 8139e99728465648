"""A set of days: those listed, and a country's or an exchange's holidays."""

from calendar import monthrange
from dataclasses import dataclass
from datetime import date, timedelta
from functools import lru_cache
from typing import Any, Literal


def _holidays(code: str, year: int | None = None) -> Any:
    import holidays  # slow to load, and most processes never need it

    name, _, region = code.partition("-")
    return holidays.country_holidays(name, subdiv=region or None, years=year)


def holiday_code(text: str) -> str:
    """GB, GB-SCT, US-NY, NYSE."""
    code = "-".join(text.upper().replace("_", " ").replace("-", " ").split())
    try:
        found = _holidays(code)
    except NotImplementedError:
        raise ValueError(
            f"There are no holidays for {text[:20]!r}. Give a country (DE), a country and "
            "region (GB-SCT, US-NY) or an exchange (NYSE)."
        ) from None
    if found.subdiv is None and getattr(found, "country", None) == "GB":
        raise ValueError("UK holidays differ by nation: give GB-ENG, GB-SCT, GB-WLS or GB-NIR.")
    return code


@lru_cache(maxsize=256)
def _year(code: str, year: int) -> dict[date, str]:
    return dict(_holidays(code, year))


@lru_cache(maxsize=256)
def _weekend(code: str) -> frozenset[int]:
    return frozenset(_holidays(code).weekend)


@dataclass(frozen=True)
class Days:
    listed: frozenset[date] = frozenset()
    holidays: str | None = None

    def __contains__(self, day: date) -> bool:
        return day in self.listed or bool(self.holidays and day in _year(self.holidays, day.year))

    def is_business_day(self, day: date) -> bool:
        weekend = _weekend(self.holidays) if self.holidays else (5, 6)
        return day.weekday() not in weekend and day not in self

    def named(self, year: int) -> dict[date, str]:
        own = {day: "" for day in self.listed if day.year == year}
        return dict(sorted((own | (_year(self.holidays, year) if self.holidays else {})).items()))


# The furthest that a slot is moved. A calendar that is closed for longer drops it.
LONGEST_MOVE = 40


@dataclass(frozen=True)
class DayRule:
    """What calendars do to a day on which a schedule would fire."""

    only: Days | None
    closed: Days
    move: Literal["before", "after"] | None
    business_day: int | None

    def place(self, day: date) -> date | None:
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
