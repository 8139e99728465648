import sys
from datetime import date

import pytest

from portal.calendars import ical, ical_reader
from portal.errors import Invalid
from tests.calendars.files import all_day, event, file_of

TODAY = date(2027, 6, 1)


def events(*written):
    """Without a process for each, for files that are known to be quick."""
    return ical_reader.events_of(file_of(*written).encode(), TODAY.year)


def days(*written):
    return sorted(str(day) for each in ical.choose(events(*written), None) for day in each.dates)


def test_events_on_days_in_a_row_are_read():
    first = all_day("First", "20260101", "DTEND;VALUE=DATE:20260102")
    second = all_day("Second", "20260102", "DTEND;VALUE=DATE:20260103")
    found = ical.read(file_of(first, second), TODAY)
    assert [each.dates for each in found] == [[date(2026, 1, 1)], [date(2026, 1, 2)]]


@pytest.mark.parametrize("line_end", ["\n", "\r", " \r\n"])
def test_a_file_may_end_its_lines_in_any_way(line_end):
    text = "\ufeff" + file_of(all_day("Day", "20270101")).replace("\r\n", line_end)
    assert [each.dates for each in ical.read(text, TODAY)] == [[date(2027, 1, 1)]]


def test_every_day_that_an_event_touches_counts():
    assert days(
        all_day("Twice", "20271224", "DTEND;VALUE=DATE:20271226", "RRULE:FREQ=YEARLY;COUNT=2"),
        event(
            "Tokyo",
            "DTSTART;TZID=Asia/Tokyo:20270601T010000",
            "DTEND;TZID=Asia/Tokyo:20270602T000000",
        ),
        event("Night", "DTSTART:20270701T220000Z", "DTEND:20270702T060000Z"),
        event("Noon to noon", "DTSTART;TZID=Europe/Berlin:20270801T120000", "DURATION:PT24H"),
    ) == [
        *("2027-06-01", "2027-07-01", "2027-07-02", "2027-08-01", "2027-08-02"),
        *("2027-12-24", "2027-12-25", "2028-12-24", "2028-12-25"),
    ]


def test_an_endless_event_is_read_from_last_year_to_ten_years_ahead():
    found = days(all_day("Christmas", "19001225", "RRULE:FREQ=YEARLY"))
    assert found == [f"{year}-12-25" for year in range(2026, 2038)]


@pytest.mark.parametrize(
    "header", [[], ["X-WR-TIMEZONE:Europe/Lisbon"], ["X-WR-TIMEZONE:America/Chicago"]]
)
@pytest.mark.parametrize(
    ("start", "end"),
    [
        ("20270704T220000Z", "20270705T220000Z"),  # Berlin
        ("20270704T183000Z", "20270705T183000Z"),  # Delhi
        ("20270704T110000Z", "20270705T110000Z"),  # Tonga
        ("20270705T070000Z", "20270706T070000Z"),  # Los Angeles
        ("20270705T000000Z", "20270706T000000Z"),
        ("20270704T230000Z", "20270705T225959Z"),
    ],
)
def test_an_all_day_event_in_utc_is_one_day(header, start, end):
    assert days(header, event("Day off", f"DTSTART:{start}", f"DTEND:{end}")) == ["2027-07-05"]


def test_an_all_day_event_in_utc_may_span_a_change_of_the_clocks():
    easter = event("Easter", "DTSTART:20270326T230000Z", "DTEND:20270329T220000Z")
    assert days(easter) == ["2027-03-27", "2027-03-28", "2027-03-29"]


@pytest.mark.parametrize("status", ["CANCELLED", "Cancelled", "cancelled ", "CANCELED"])
def test_a_cancelled_event_does_not_count(status):
    assert days(all_day("On", "20270101"), all_day("Off", "20270102", f"STATUS:{status}")) == [
        "2027-01-01"
    ]


def test_one_occurrence_may_be_moved_or_cancelled():
    assert days(
        all_day("Day", "20270101", "UID:a", "RRULE:FREQ=YEARLY;COUNT=3"),
        all_day("Day", "20280103", "UID:a", "RECURRENCE-ID;VALUE=DATE:20280101"),
        all_day(
            "Day", "20290101", "UID:a", "RECURRENCE-ID;VALUE=DATE:20290101", "STATUS:Cancelled"
        ),
    ) == ["2027-01-01", "2028-01-03"]


def test_events_that_share_an_id_all_count_unless_one_replaces_the_other():
    reused = all_day("A", "20270101", "UID:a"), all_day("B", "20270102", "UID:a")
    edited = all_day("C", "20270201", "UID:c"), all_day("C", "20270202", "UID:c", "SEQUENCE:1")
    assert days(*reused, *edited) == ["2027-01-01", "2027-01-02", "2027-02-02"]


@pytest.mark.parametrize(
    ("name", "line", "is_observance"),
    [
        ("Green day", "DESCRIPTION:Observance", True),
        ("Grüner Tag", "DESCRIPTION:Gedenktag", True),
        ("Jour vert", r"DESCRIPTION:Fête\nOuvrez Google Agenda > Jours fériés", True),
        ("Carnival", "DESCRIPTION:In February. Not a Public Holiday.", True),
        ("Green day", "CATEGORIES:Holidays,Observances", True),
        ("Halloween", "CATEGORIES:Holidays", True),
        ("Working Saturday", "X-APPLE-SPECIAL-DAY:ALTERNATE-WORKDAY", True),
        ("Away day", r"DESCRIPTION:Agenda\nJoin on Google Meet <https://example.com>", False),
        ("Mother's Day", "DESCRIPTION:Public holiday", False),
        ("Christmas Day (observed)", "DESCRIPTION:In observance of Christmas", False),
    ],
)
def test_observances_are_told_from_days_off(name, line, is_observance):
    [found] = events(all_day(name, "20270317", line))
    assert found.observance is is_observance


def test_where_a_file_marks_its_days_off_the_rest_are_observances():
    day_off = all_day("Day off", "20271001", "X-APPLE-SPECIAL-DAY:WORK-HOLIDAY")
    assert days(day_off, all_day("Equinox", "20270923")) == ["2027-10-01"]


def test_events_are_listed_by_name_and_regions_apart():
    found = events(
        all_day("Summer", "20270802", "DESCRIPTION:Public holiday in Scotland"),
        all_day("Summer", "20270830", "DESCRIPTION:Public holiday in Wales"),
        all_day("Christmas", "20271225"),
        all_day("Christmas", "20281225"),
    )
    assert [(each.name, len(each.dates)) for each in found] == [
        ("Summer (Public holiday in Scotland)", 1),
        ("Summer (Public holiday in Wales)", 1),
        ("Christmas", 2),
    ]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (
            file_of(all_day("Tick", "20270101", "RRULE:FREQ=SECO\r\n NDLY")),
            "'Tick' repeats within a day",
        ),
        (
            file_of(all_day("Tick", "20270101", "RRULE:FREQ=DAILY;BYHOUR=1,2")),
            "repeats within a day",
        ),
        (
            file_of(all_day("Long", "20270101", "DTEND;VALUE=DATE:20990101")),
            "'Long' has too many days",
        ),
        (file_of(all_day("Old", "20010101")), "no event from 2026 to 2037"),
        (file_of(event("Never")), "'Never' has no start"),
        (file_of(all_day("Cut", "20270101"))[:-30], "cut short"),
        (file_of(all_day("Odd", "20270230")), "In the event 'Odd', DTSTART cannot be read"),
        ("/etc/hostname", "not an iCalendar"),
    ],
    ids=lambda value: value[-25:],
)
def test_an_unusable_file_is_refused_with_its_cause(text, cause):
    with pytest.raises(Invalid, match=cause):
        ical.read(text, TODAY)


def test_a_rule_that_yields_nothing_is_stopped(monkeypatch):
    monkeypatch.setattr(ical, "CPU_SECONDS", 2)
    never = "RRULE:FREQ=DAILY;BYMONTH=2;BYMONTHDAY=30"
    with pytest.raises(Invalid, match="more than 2 seconds"):
        ical.read(file_of(*(all_day("Never", "20270101", never) for _ in range(100))), TODAY)


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux limits a process's memory")
def test_a_file_that_expands_without_end_is_stopped(monkeypatch):
    monkeypatch.setattr(ical, "MEMORY_BYTES", 120 * 2**20)
    daily = (all_day("Daily", "00020101", "RRULE:FREQ=DAILY") for _ in range(100))
    with pytest.raises(Invalid, match=r"too much memory|more than 10 seconds"):
        ical.read(file_of(*daily), TODAY)
