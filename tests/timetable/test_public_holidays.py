from collections import Counter
from datetime import date

import holidays
import pytest

from portal.timetable import public_holidays
from portal.timetable.days import DayRule, Days


@pytest.mark.parametrize(
    ("typed", "code"),
    [
        ("DE-Augsburg", "DE-Augsburg"),
        ("de augsburg", "DE-Augsburg"),
        ("DE-Baden-Württemberg", "DE-BW"),
        ("ch stadt zürich", "CH-Stadt Zurich"),
        ("BR-Sao Paulo Capital", "BR-São Paulo Capital"),
        ("gb_scotland", "GB-SCT"),
        (" us - ny ", "US-NY"),
        ("nyse", "NYSE"),
    ],
)
def test_a_region_in_any_spelling(typed, code):
    assert public_holidays.canonical(typed) == code == public_holidays.canonical(code)


def test_a_city_has_its_own_holidays():
    peace_festival = date(2027, 8, 8)
    assert peace_festival in Days(holidays="DE-Augsburg")
    assert peace_festival not in Days(holidays="DE-BY")


@pytest.mark.parametrize(
    ("typed", "advice"),
    [("PUBLIC", "Give a country"), ("AU-XX", "Give one of AU-ACT"), ("NYSE-NY", "Give NYSE alone")],
)
def test_an_unknown_code_is_refused(typed, advice):
    with pytest.raises(ValueError, match=advice):
        public_holidays.canonical(typed)


def test_a_region_is_needed_wherever_most_regions_keep_a_day_that_the_country_lacks():
    needed = set()
    for country, regions in holidays.list_supported_countries(include_aliases=False).items():
        national = holidays.country_holidays(country, years=2027) if regions else ()
        kept = Counter(
            day
            for region in regions
            for day in holidays.country_holidays(country, subdiv=region, years=2027)
            if day not in national
        )
        if kept and 3 * max(kept.values()) >= 2 * len(regions):
            needed.add(country)
    assert needed == public_holidays.NEED_A_REGION


@pytest.mark.parametrize(("code", "day"), [("CN", date(2025, 10, 11)), ("HU", date(2025, 5, 17))])
def test_a_make_up_saturday_is_a_business_day(code, day):
    assert Days(holidays=code).is_business_day(day)
    assert day in Days(holidays=code).make_up_days(2025)
    assert not Days(frozenset({day}), code).is_business_day(day)


def test_make_up_days_count_when_business_days_are_numbered():
    # In October 2025 China was off until the 8th, and worked on Saturday the 11th.
    third = DayRule(None, Days(holidays="CN"), None, 3)
    assert [n for n in range(1, 32) if third.run_day_for(date(2025, 10, n))] == [11]
    assert not Days(holidays="XSHG").is_business_day(date(2025, 10, 11))  # its exchange was shut


def test_the_weekend_is_that_of_the_country_at_the_time():
    emirates = Days(holidays="AE")
    assert not emirates.is_business_day(date(2021, 3, 5))
    assert emirates.is_business_day(date(2027, 3, 5))


def test_the_last_day_is_where_the_dates_end():
    listed, end = frozenset({date(2099, 5, 1)}), date(holidays.LK().end_year, 12, 31)
    assert Days().last_day is None
    assert Days(listed).last_day == date(2099, 5, 1)
    assert Days(listed, "DE").last_day is None
    assert Days(holidays="LK").last_day == end
    assert Days(listed, "LK").last_day == date(2099, 5, 1)
