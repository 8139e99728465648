from datetime import date

import pytest

from portal.calendars import reading
from portal.timetable import typed, words


@pytest.mark.parametrize(
    ("text", "seconds"),
    [("90 s", 90), ("1h30m", 5400), ("1,5 Hours", 5400), ("1 day, 2 hours", 93600), ("0", 0)],
)
def test_lengths(text, seconds):
    assert typed.seconds(text) == seconds
    assert typed.seconds(words.duration(seconds)) == seconds


@pytest.mark.parametrize("text", ["90", "1:30", "1,500 s", "-5 min", "5 months", "soon"])
def test_an_unclear_length_is_refused(text):
    with pytest.raises(ValueError, match="number and its unit"):
        typed.seconds(text)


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
    assert reading.typed(text) == {date(2027, 12, 24), date(2027, 12, 25)}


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
        reading.typed(text)
