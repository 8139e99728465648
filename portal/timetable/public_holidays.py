"""The holidays of countries, regions and exchanges, from the `holidays` package."""

import re
import unicodedata
from datetime import date, timedelta
from functools import lru_cache
from typing import TYPE_CHECKING, NamedTuple

if TYPE_CHECKING:
    from holidays import HolidayBase

# In these countries, two thirds or more of the regions keep a holiday that the national list
# lacks, so that list is wrong for most people. A test compares this with the package's data.
NEED_A_REGION = frozenset({"AU", "BA", "CA", "CH", "ES", "GB", "MY", "SH"})
# The package gives this as the last year of every list that has no end of its own.
_NO_END = 2100


class Year(NamedTuple):
    holidays: dict[date, str]
    weekends: frozenset[date]
    make_up_days: frozenset[date]  # weekend days that are worked, in exchange for a day off


def _load(code: str, years: range | int | None = None) -> "HolidayBase":
    import holidays  # slow to load, and most processes never need it

    name, _, region = code.partition("-")
    return holidays.country_holidays(name, subdiv=region or None, years=years)


def _normalise(name: str) -> str:
    """Returns the name without case, accents or punctuation."""
    return re.sub(r"[\W_]", "", unicodedata.normalize("NFKD", name)).casefold()


def canonical(text: str) -> str:
    """Returns the code for what was typed: "us ny" is US-NY, and "de-bayern" is DE-BY."""
    from holidays.registry import EntityLoader

    name, _, region = "-".join(re.split(r"[\s_-]+", text.strip().upper())).partition("-")
    if name not in {*EntityLoader.get_country_codes(), *EntityLoader.get_financial_codes()}:
        raise ValueError(
            f"There are no holidays for {text[:40]!r}. Give a country (DE), a country and "
            "region (GB-SCT, US-NY) or an exchange (NYSE)."
        )
    if not region:
        return name
    whole = _load(name)
    spellings = {**whole.subdivisions_aliases, **{each: each for each in whole.subdivisions}}
    regions = {_normalise(spelling): each for spelling, each in spellings.items()}
    code = f"{name}-{regions.get(_normalise(region), region)}"
    try:
        _load(code)
    except NotImplementedError:
        advice = f"Give one of {_regions(name)}." if regions else f"Give {name} alone."
        raise ValueError(f"There are no holidays for {text[:40]!r}. {advice}") from None
    return code


def _regions(country: str) -> str:
    return ", ".join(f"{country}-{region}" for region in _load(country).subdivisions)


def missing_region(code: str) -> str | None:
    """Returns a message that asks for a region, if this code is a country that needs one."""
    if "-" in code or getattr(_load(code), "country", None) not in NEED_A_REGION:
        return None
    return (
        f"{code} alone lacks holidays that most of its regions keep. Give one of {_regions(code)}."
    )


@lru_cache(maxsize=256)
def last_day(code: str) -> date | None:
    """Returns the end of the list, for a country whose holidays are announced year by year."""
    last_year = _load(code).end_year
    return date(last_year, 12, 31) if last_year < _NO_END else None


@lru_cache(maxsize=256)
def of_year(code: str, year: int) -> Year:
    # A day off near New Year may be made up for in the year before or after it.
    found = _load(code, range(year - 1, year + 2))
    days = (date(year, 1, 1) + timedelta(n) for n in range(366))
    return Year(
        {day: name for day, name in found.items() if day.year == year},
        frozenset(day for day in days if found.is_weekend(day)),
        frozenset(day for day in found.weekend_workdays if day.year == year),
    )
