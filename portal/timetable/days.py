"""A set of days: those listed, and a country's or an exchange's holidays."""

from dataclasses import dataclass
from datetime import date
from functools import lru_cache
from typing import Any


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
