from datetime import date

import pytest

from portal.importers.jil import calendars
from portal.timetable.days import Days
from tests.support.imports import read

# In 2027, 1 January is a Friday and 31 May is a Monday.
OTHERS = """
calendar: HOL
01/01/2027 00:00
05/31/2027 00:00:00
cycle: Q
start_date: 01/04/2027
end_date: 01/17/2027
start_date: 05/22/2027
end_date: 05/31/2027
"""


def extended(keys, **options):
    return read(f"extended_calendar: c\n{keys}\n{OTHERS}", **options)


def days_in(month, keys, **options):
    listed = extended(keys, **options).calendars["c"].days.listed
    return sorted(day.day for day in listed if (day.year, day.month) == (2027, month))


def messages(reading):
    return " ".join(each.message for each in reading.findings)


def test_a_standard_calendars_dates_are_read_month_first():
    found = read("calendar: US Days\n02/03/2027 06:30")
    assert found.calendars["us-days"].days.listed == {date(2027, 2, 3)}
    assert "times of day" in messages(found)


@pytest.mark.parametrize("dates", ["", "25/12/2027", "01/01/2027\n" * 10_001], ids=len)
def test_a_standard_calendar_is_whole_or_left_out(dates):
    found = read(f"calendar: c\n{dates}")
    assert found.calendars == {}
    assert "left out" in messages(found)


@pytest.mark.parametrize(
    ("condition", "january"),
    [
        ("EOMWORK", [29]),
        ("FOMWORK", [4]),
        ("workd#02 | WORKDM2", [5, 28]),
        ("FOMWEEK | EOMWEEK", [1, 29]),
        ("FOM, EOM", [1, 31]),
        ("MNTHD#15\ncondition: MNTHDM02", [15, 30]),
        ("TUE#2 OR FRI#L", [12, 29]),
        ("{JAN#09} | {FEB & MON}", [9]),
        ("WEEK#01 & WEEKDAYS", [4, 5, 6, 7]),
        ("WEEK#E & SUN", [10, 24]),
        ("FRI & XFRI#1 & NOT EOMWORK", [8, 15, 22]),
        ("SAT, MNTHDX02", [9, 16, 23, 30]),
        ("CYCLE & MON", [4, 11]),
        ("CYCL#002 | CWRK#L", [5, 15]),
        ("CYCP#01 & CWEEK#02 & WED", [13]),
        ("Ctue#02", [12]),
    ],
)
def test_each_keyword_picks_its_days(condition, january):
    assert days_in(1, f"holcal: HOL\ncyccal: Q\ncondition: {condition}") == january


@pytest.mark.parametrize(
    ("keys", "month", "days"),
    [
        ("condition: EOM\nholiday: P", 5, [28]),
        ("condition: FOM\nholiday: N", 1, [2]),
        ("condition: FOM\nholiday: W", 1, [4]),
        ("condition: FOM\nholiday: S\nnon_workday: W", 1, [1]),
        ("condition: FOM\nnon_workday: N", 1, [4]),
        ("condition: EOM\nnon_workday: P", 1, [29]),
        ("holiday: O", 5, [31]),
        ("condition: EOMWORK\nholiday: S", 5, [31]),
        ("condition: EOMWORK\nholiday: P", 5, [28]),
        ("condition: WEEK#01\nnon_workday: O", 1, [1, 2, 3]),
        ("condition: FOM\nadjust: -1", 12, [31]),
        ("condition: EOMWORK\nworkday: XXXXXX.", 1, [30]),
        ("condition: EOMWORK\nworkday: su-th", 1, [31]),
    ],
)
def test_actions_keep_or_move_the_days_that_are_not_worked(keys, month, days):
    assert days_in(month, f"holcal: HOL\n{keys}") == days


def test_an_exports_empty_keys_mean_nothing():
    keys = "description:\nnon_workday:\nholiday:\nholcal:\ncyccal:\nadjust: 0\ncondition: EOM"
    assert days_in(2, keys) == [28]


def test_dates_are_for_ten_whole_years_and_a_finding_says_until_when():
    found = extended("holcal: HOL\nholiday: S")
    listed = found.calendars["c"].days.listed
    assert (min(listed), max(listed)) == (date(2027, 1, 1), date(2036, 12, 31))
    assert "until 2036-12-31" in messages(found)
    assert "known only until 2027-05-31" in messages(found)


def test_holidays_may_be_a_calendar_that_rota_has():
    known = {"uk": Days(holidays="GB-ENG")}
    assert days_in(1, "holcal: UK\ncondition: FOMWORK", known_calendars=known) == [4]


def test_the_files_holidays_come_before_those_that_rota_has():
    known = {"hol": Days(frozenset([date(2027, 1, 4)]))}
    assert days_in(1, "holcal: HOL\ncondition: FOMWORK", known_calendars=known) == [4]


@pytest.mark.parametrize(
    ("keys", "words"),
    [
        ("condition: EOM | WEKRMon#01", "WEKRMon#01"),
        ("condition: WORKDX01", "WORKDX01"),
        ("condition: MNTHD#0", "MNTHD#0"),
        ("condition: MON TUE", "before TUE"),
        ("condition: (MON", "not closed"),
        ("condition: MON &", "too soon"),
        ("condition: " + "(" * 999, "at most 200"),
        ("condition: CYCLE", "cyccal"),
        ("condition: FEB#30", "no date"),
        ("cyccal: other", "Import that cycle"),
        ("holcal: other", "Import that calendar"),
        ("holcal: c", "standard one"),
        ("holiday: W", "holcal"),
        ("workday: .......\nnon_workday: W", "no workday"),
    ],
    ids=lambda text: text[:30],
)
def test_a_rule_that_cannot_be_honoured_is_refused_by_name(keys, words):
    found = extended(keys)
    assert list(found.calendars) == ["hol"]
    assert words in messages(found)


@pytest.mark.parametrize(
    ("keys", "words"),
    [
        ("condition: MON | TUE & JAN", "left to right"),
        ("holcal: HOL\ncondition: FRI", "stay in"),
        ("holcal: HOL\nholiday: W\ncondition: WORKD#2", "counted as workdays"),
    ],
)
def test_a_rule_that_could_mean_two_things_has_a_finding(keys, words):
    assert words in messages(extended(keys))


@pytest.mark.parametrize("end", ["", "end_date: 01/01/2027", "end_date: 01/01/2030"])
def test_a_cycle_with_a_bad_period_is_refused(end):
    assert "The cycle q is left out" in messages(read(f"cycle: q\nstart_date: 02/01/2027\n{end}"))


def test_extended_calendars_past_the_limit_are_refused(monkeypatch):
    monkeypatch.setattr(calendars, "MAX_EXTENDED", 2)
    found = read("\n".join(f"extended_calendar: {name}\ncondition: EOM" for name in "abc"))
    assert list(found.calendars) == ["a", "b"]
    assert "at most 2" in messages(found)
