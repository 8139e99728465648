import pytest

from portal.timetable import cron
from tests.support.imports import read


def schedules(text, **options):
    return [draft.body["schedule"] for draft in read(text, "UTC", **options).jobs]


def expressions(text, **options):
    return [schedule["cron"] for schedule in schedules(text, **options)]


@pytest.mark.parametrize(
    ("fields", "expression", "words"),
    [
        ("*/10 * * * * * *", "*/10 * * * * * *", "every 10 seconds"),
        ("0 0 12 * * ? 2031", "0 0 12 * * ? 2031", "at 12:00, every day, in 2031"),
        ("0 0 12 ? * MON-FRI", "0 0 12 ? * MON-FRI", "at 12:00, on Monday to Friday"),
        ("0 0 12 * * mon", "0 0 12 * * mon", "at 12:00, on Monday"),
        ("0 30 2 * * *", "0 30 2 * * *", "at 02:30, every day"),
        ("0 12 * * * 2031", "0 0 12 * * * 2031", "at 12:00, every day, in 2031"),
        ("0 12 ? * MON *", "0 0 12 ? * MON *", "at 12:00, on Monday"),
    ],
)
def test_six_and_seven_fields_are_read_with_a_finding_that_says_how(fields, expression, words):
    found = read(f"{fields} /opt/poll --since $(date +%F)", "UTC", False)
    [draft], [finding] = found.jobs, found.findings
    assert draft.body["schedule"]["cron"] == expression
    assert draft.body["command"] == "/opt/poll --since $(date +%F)"
    assert draft.body["overlap"] == "skip"
    assert words in finding.message


def test_six_fields_with_two_meanings_are_refused_with_both():
    found = read("*/10 * * * * * poll\n@daily tidy", "UTC")
    [finding] = found.findings
    assert [draft.name for draft in found.jobs] == ["tidy"]
    assert "“*/10 * * * * * *” to run every 10 seconds" in finding.message
    assert "“*/10 * * * *” to run every 10 minutes" in finding.message


@pytest.mark.parametrize(
    ("others", "expected"),
    [
        (["0 30 2 * * * a"], "*/10 * * * * *"),
        (["0 2 * * * 2031 a"], "0 */10 * * * * *"),
        (["0 30 2 * * * a", "0 2 * * * 2031 b"], "0 30 2 * * *"),
    ],
)
def test_other_lines_settle_six_fields_only_if_they_agree(others, expected):
    assert expressions("\n".join(["*/10 * * * * * poll", *others]))[0] == expected


@pytest.mark.parametrize("command", ["w", "7z a x", "2to3 .", "~/bin/tidy", "sun", "monit reload"])
def test_a_command_is_not_taken_for_a_sixth_field(command):
    assert expressions(f"0 3 * * * {command}") == ["0 3 * * *"]


def test_a_user_may_have_a_weekdays_name():
    [draft] = read("0 3 * * * mon /usr/bin/check", "UTC", True).jobs
    assert (draft.owner, draft.body["schedule"]["cron"]) == ("mon", "0 3 * * *")


def test_a_random_time_is_the_same_wherever_and_whenever_its_line_is_read():
    found = read("# Poll\n@daily tidy\n~\t*  * * *\t/opt/bin/poll", "UTC")
    [finding] = found.findings
    assert expressions("~ * * * * /opt/bin/poll") == ["52 * * * *"]
    assert found.jobs[1].body["schedule"]["cron"] == "52 * * * *"
    assert "52 * * * *" in finding.message


@pytest.mark.parametrize(
    ("fields", "part", "expected"),
    [
        ("10~13 * * * *", "minutes", {(10,), (11,), (12,), (13,)}),
        ("?10-11 * * * *", "minutes", {(10,), (11,)}),
        ("0 ~1,12 * * *", "hours", {(0, 12), (1, 12)}),
        ("0 ~/12 * * *", "hours", {(hour, hour + 12) for hour in range(12)}),
        ("0 0 27~ * *", "days", {(27,), (28,)}),
        ("0 0 * * Mon~Tue", "weekdays", {(1,), (2,)}),
    ],
)
def test_random_times_spread_over_their_range(fields, part, expected):
    text = "\n".join(f"{fields} /opt/poll {number}" for number in range(100))
    assert {getattr(cron.parse(each), part) for each in expressions(text)} == expected


@pytest.mark.parametrize("minute", ["30~10", "~60", "~/0", "1~2~3"])
def test_a_bad_random_range_is_refused(minute):
    found = read(f"{minute} * * * * poll", "UTC")
    assert [finding.level for finding in found.findings] == ["refused"]


@pytest.mark.parametrize(
    ("fields", "schedule"),
    [
        ("@every_minute", {"cron": "* * * * *", "timezone": "UTC"}),
        ("@every_second", {"cron": "* * * * * *", "timezone": "UTC"}),
        ("@300", {"delay": 300}),
        ("@every 1h30m", {"every": 5400}),
        ("0 3 L-2 * *", {"cron": "0 3 L-2 * *", "timezone": "UTC"}),
    ],
)
def test_other_crons_schedules(fields, schedule):
    assert schedules(f"{fields} poll") == [schedule]
