import json
from datetime import UTC, datetime, timedelta
from itertools import islice
from pathlib import Path
from zoneinfo import ZoneInfo

import pytest
from hypothesis import given
from hypothesis import strategies as st

from portal.cli.commands import main
from portal.errors import Invalid
from portal.fields import parse
from portal.timetable import cron, words
from portal.timetable.schedule import Schedule

CASES = json.loads((Path(__file__).parent / "cron.json").read_text())


@pytest.mark.parametrize("case", CASES, ids=lambda case: case["case"])
def test_rota_next(case, capsys):
    options = [] if case.get("refused") else ["--tz", case["timezone"], "--after", case["after"]]
    with pytest.raises(SystemExit) as stopped:
        main(["next", case["cron"], "--count", "5", *options])
    out, err = capsys.readouterr()
    if case.get("refused"):
        assert (stopped.value.code, out, len(err.splitlines())) == (2, "", 1)
    else:
        assert not stopped.value.code
        assert out.splitlines() == case["next"]


@pytest.mark.parametrize(
    ("expression", "description"),
    [
        ("*/15 * * * *", "every 15 minutes"),
        ("*/45 * * * *", "at minutes 0 and 45 of every hour"),
        ("*/90 * * * *", "at minute 0 of every hour"),
        ("*/15 8-18 * * Mon-Fri", "every 15 minutes from 08:00 to 18:45, on Monday to Friday"),
        ("0 0 13 * 5", "at 00:00, on day 13 of the month, and also on Friday"),
        ("0 0 */15 * 5", "at 00:00, on days 1, 16 and 31 of the month, but only on Friday"),
        ("0 0 1-31 * 5", "at 00:00, every day"),
        ("0 9 1,L * *", "at 09:00, on day 1 and the last day of the month"),
        ("*/10 * * * * *", "every 10 seconds"),
        ("0 9 L-2 * *", "at 09:00, on the third to last day of the month"),
        ("0 9 L-0,L-30 * *", "at 09:00, on the last day and the 31st to last day of the month"),
    ],
)
def test_the_words_are_true(expression, description):
    assert words.describe(cron.parse(expression)) == description


def field(low, high):
    number = st.integers(low, high)
    return st.one_of(
        st.just("*"),
        st.integers(2, high).map("*/{}".format),
        st.lists(number, min_size=1, max_size=3).map(lambda each: ",".join(map(str, each))),
        st.tuples(number, number).map(lambda ends: f"{ends[0]}-{ends[1]}"),
    )


@given(
    st.tuples(field(0, 59), field(0, 23), st.just("*"), st.just("*"), field(0, 7)).map(" ".join),
    st.sampled_from(
        [
            ("America/New_York", "2027-03-13"),
            ("America/New_York", "2027-11-06"),
            ("America/Santiago", "2027-04-03"),
            ("America/Santiago", "2027-09-04"),
            ("America/Nuuk", "2027-03-27"),
            ("Australia/Lord_Howe", "2027-10-02"),
        ]
    ),
)
def test_slots_match_a_walk_of_the_clock_across_its_changes(expression, change):
    fields, zone = cron.parse(expression), ZoneInfo(change[0])
    start, minute = datetime.fromisoformat(change[1]).replace(tzinfo=UTC), timedelta(minutes=1)
    expected, reached = [], start.astimezone(zone).replace(tzinfo=None)
    for step in range(1, 3 * 1440 + 1):
        wall = (start + step * minute).astimezone(zone).replace(tzinfo=None)
        # A fixed time answers for every wall minute not yet passed; any other, for this one.
        passed = [reached + n * minute for n in range(1, (wall - reached) // minute + 1)]
        if any(
            w.minute in fields.minutes
            and w.hour in fields.hours
            and w.isoweekday() % 7 in fields.weekdays
            for w in (passed if fields.fixed_time else [wall])
        ):
            expected.append(start + step * minute)
        reached = max(reached, wall)
    slots, end = Schedule(cron=expression, timezone=change[0]).slots(start), start + timedelta(3)
    assert list(slots.between(start, end)) == expected
    assert slots.stretch(start, end) == (
        (len(expected), expected[0], expected[-1]) if expected else None
    )


@given(st.text("0123456789*/,-?#LW@ MONFRI\t²", max_size=30))
def test_any_text_is_read_or_refused(text):
    try:
        schedule = parse(Schedule, {"cron": text})
    except Invalid as refusal:
        assert refusal.fields["cron"]
    else:
        assert schedule.describe()


def first_days(expression, count):
    start = datetime(2027, 1, 1, tzinfo=UTC)
    slots = Schedule(cron=expression).slots(start).between(start)
    return [slot.date().isoformat() for slot in islice(slots, count)]


@pytest.mark.parametrize(
    ("expression", "days"),
    [
        ("0 9 L-2 * *", ["2027-01-29", "2027-02-26", "2027-03-29", "2027-04-28"]),
        ("0 0 9 l-2 2 ?", ["2027-02-26", "2028-02-27"]),
        ("0 9 L-30 * *", ["2027-01-01", "2027-03-01", "2027-05-01"]),
        ("0 9 L-28 2 *", ["2028-02-01", "2032-02-01"]),
        ("0 9 15,L-1,L-3,L * *", ["2027-01-15", "2027-01-28", "2027-01-30", "2027-01-31"]),
        ("0 9 L-2 * MON#1", ["2027-01-04", "2027-01-29", "2027-02-01"]),
        ("0 9 L-2 * */7", ["2027-08-29", "2027-11-28"]),
        ("0 9 */40,L-2 * 5L", ["2027-01-29", "2027-02-26"]),
        ("0 9 */40,L-2 * FRI#4", ["2027-02-26"]),
        ("0 0 9 L-2 12 ? 2029,2031", ["2029-12-29", "2031-12-29"]),
    ],
)
def test_days_count_back_from_the_end_of_each_month(expression, days):
    assert first_days(expression, len(days)) == days


@pytest.mark.parametrize(
    ("expression", "reason"),
    [
        ("0 9 L-31 * *", "must be 1 to 30"),
        ("0 9 L- * *", "must be 1 to 30"),
        ("0 9 L-2W * *", "cannot combine W"),
        ("0 9 LW-2 * *", "cannot combine W"),
        ("0 9 L-30 2,4 *", "never fires"),
    ],
)
def test_a_count_from_the_end_is_refused_for_its_true_reason(expression, reason):
    with pytest.raises(Invalid, match=reason):
        parse(Schedule, {"cron": expression})


def test_a_year_of_seconds_is_counted_without_a_walk():
    start = datetime(2027, 1, 1, tzinfo=UTC)
    slots = Schedule(cron="* * * * * *", timezone="Europe/London").slots(start)
    assert slots.stretch(start, start + timedelta(365)).size == 365 * 86400


def test_several_expressions_share_a_slot_that_both_have():
    start = datetime(2027, 1, 1, tzinfo=UTC)
    slots = Schedule(cron=["0 6,12 * * *", "0 12,18 * * *"]).slots(start)
    assert [slot.hour for slot in islice(slots.between(start), 4)] == [6, 12, 18, 6]
