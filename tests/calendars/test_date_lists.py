from datetime import date

import pytest

from portal.calendars import date_lists


@pytest.mark.parametrize(
    "text",
    [
        "2027-12-24\n2027-12-25",
        "Closed days 2027\n\n24/12/2027\tChristmas Eve\r\n25/12/2027\tChristmas Day\r\n",
        "12/24/2027, 12/25/2027",
        "24.12.27 - 25.12.27",
        "Friday 24th December 2027; Dec 25, 2027",
        "20271224 to 20271225  # the 2 days",
    ],
)
def test_dates_in_any_spelling(text):
    assert date_lists.parse(text) == {date(2027, 12, 24), date(2027, 12, 25)}


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("01/02/2027", "day or the month"),
        ("2027-12-24\n25 December", "Line 2"),
        ("24-26 December 2027", "Line 1"),
        ("25/12/2027\n12/26/2027", "Line 2"),
        ("2027-02-30", "Line 1"),
    ],
)
def test_an_unclear_date_is_refused_by_line(text, cause):
    with pytest.raises(ValueError, match=cause):
        date_lists.parse(text)


@pytest.mark.parametrize(
    "text",
    [
        "Friday 24 December 2027 - Friday 31 December 2027",
        "2027-12-24 through 2027-12-31",
        "Shutdown: from Fri, Dec 24, 2027, thru Fri, Dec 31, 2027 inclusive",
        "24/12/2027 (Christmas Eve) TILL 31/12/2027 (New Year's Eve)",
        "the 24th of December 2027 up to and including the 31st of December 2027",
        "between 2027-12-24 and 2027-12-31",
        "2027-12-24 00:00 – 2027-12-31 23:59",
        "2027-12-24/2027-12-31",
        "Start: 2027-12-24, End: 2027-12-31",
        "Shutdown from: 2027-12-24; to: 2027-12-31",
        "2027-12-24-2027-12-31",
        "24.12.2027 bis 31.12.2027",
        "Name\tStart date\tEnd date\nShutdown\t2027-12-24\t2027-12-31",
        "Name,From,To\nShutdown,2027-12-24,2027-12-31",
        "End;Name;Start\n2027-12-31;Shutdown;2027-12-24\n;;",
        "2027-12-24 to 2027-12-28, 2027-12-26 to 2027-12-31",
    ],
)
def test_a_range_in_any_spelling_has_all_of_its_days(text):
    assert date_lists.parse(text) == {date(2027, 12, day) for day in range(24, 32)}


@pytest.mark.parametrize(
    "text",
    [
        "2027-12-24, 2027-12-31",
        "2027-12-24 and 2027-12-31",
        "Closed from October to December\n2027-12-24, 2027-12-31",
        "- 2027-12-24\n- 2027-12-31",
        "2027-12-24 - Christmas Eve; 2027-12-31 - New Year's Eve",
        "Christmas Eve 2027-12-24, New Year's Eve 2027-12-31",
        "2027-12-24 2027-12-31 2027-12-24",
        "Term end 2027-12-24, year end 2027-12-31",
        "2027-12-24 Start of the break\n2027-12-31 End of the year",
    ],
)
def test_a_list_is_not_a_range(text):
    assert date_lists.parse(text) == {date(2027, 12, 24), date(2027, 12, 31)}


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("2027-12-24\t2027-12-31", "two days or a range"),
        ("Shutdown,2027-12-24,2027-12-31", "two days or a range"),
        ("2027-12-24,2027-12-31,Shutdown", "two days or a range"),
        ("From: 2027-12-24\nTo: 2027-12-31", "Line 2: a range needs both"),
        ("2027-12-24 jusqu'au 2027-12-31", "two days or a range"),
        ("2027-12-24 Christmas Eve - 2027-12-31", "two days or a range"),
        ("2027-12-20 - 2027-12-24 - 2027-12-31", "two days or a range"),
        ("2027-12-24 to\n2027-12-31", "Line 1: a range needs both"),
        ("2027-12-24\nuntil 2027-12-31", "Line 2: a range needs both"),
        ("2027-12-31 through 2027-12-24", "ends before it starts"),
        ("2027-12-24 to 9999-12-31", "at most 10,000"),
    ],
)
def test_an_unclear_range_is_refused(text, cause):
    with pytest.raises(ValueError, match=cause):
        date_lists.parse(text)


def test_a_long_line_is_read_to_its_end():
    days = {date.fromordinal(740_000 + 2 * n) for n in range(1000)}
    assert date_lists.parse(", ".join(map(str, days))) == days
