from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from portal.errors import Invalid
from portal.fields import decode
from tests.support.imports import read

TEAM = (Path(__file__).parent.parent / "team.crontab").read_text()


def bodies(text):
    return {draft.name: draft.body for draft in read(text, "UTC").jobs}


def only_job(text, **options):
    """Returns the body of a file's one job, and the messages of its findings."""
    found = read(text, "UTC", **options)
    [draft] = found.jobs
    return draft.body, [finding.message for finding in found.findings]


def refusals(text):
    findings = read(text, "UTC").findings
    return {each.line: each.message for each in findings if each.level == "refused"}


def test_a_users_crontab():
    jobs = bodies(TEAM)
    assert list(jobs) == ["dump", "sync-prices", "tidy", "open-market", "wc", "reconcile"]
    assert list(refusals(TEAM)) == [10, 11]
    assert jobs["dump"] == {
        "name": "dump",
        "stop_on_error": False,
        "description": "Dump the ledger",
        "command": "/opt/ledger/dump.sh > /var/backups/ledger-$(date +%F).sql 2>&1",
        "shell": "/bin/bash",
        "env": {"SHELL": "/bin/bash", "PATH": "/usr/local/bin:/usr/bin:/bin"},
        "schedule": {"cron": "30 2 * * *", "timezone": "UTC"},
        "timeout": None,
        "overlap": "allow",
        "missed": "skip",
    }
    assert (jobs["wc"]["command"], jobs["wc"]["stdin"]) == ("wc -l", "Zoë\nRenée\n")
    assert jobs["open-market"]["schedule"]["timezone"] == "America/New_York"


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "cp1252"])
def test_it_reads_the_same_as_windows_saves_it(encoding):
    assert bodies(decode(TEAM.replace("\n", " \r\n").encode(encoding))) == bodies(TEAM)


def test_a_file_of_comments_gives_nothing():
    found = read("# 0 3 * * * tidy\n\n", "UTC")
    assert (found.jobs, found.findings) == ([], [])


def test_too_many_jobs_are_refused_at_once():
    with pytest.raises(Invalid, match="20,000 jobs"):
        read("* * * * * x\n" * 10_000 + "~ * * * * x\n" * 10_001)


@pytest.mark.parametrize(
    ("line", "overlap", "flags"),
    [
        ("0 3 * * * -n tidy -q", "allow", ["flag -n"]),
        ("0 3 * * * -n\t-q tidy -q", "allow", ["flag -n", "flag -q"]),
        ("0 3 * * * -ns tidy -q", "skip", ["flag -n", "flag -s"]),
        ("-0 3 * * * tidy -q", "allow", ["leading -"]),
        ("-@daily -s tidy -q", "skip", ["leading -", "flag -s"]),
    ],
)
def test_each_of_crons_flags_leaves_the_command_with_a_finding(line, overlap, flags):
    body, messages = only_job(line)
    assert (body["command"], body["overlap"]) == ("tidy -q", overlap)
    assert all(flag in message for flag, message in zip(flags, messages, strict=True))


def test_flags_follow_the_user():
    body, _ = only_job("0 3 * * * root -n tidy", system=True)
    assert body["command"] == "tidy"


@pytest.mark.parametrize(
    ("typed", "command", "stdin"),
    [
        ("date +%F", "date +", "F\n"),
        ("curl http://host/a%20b", "curl http://host/a", "20b\n"),
        ("sleep $((RANDOM % 60))", "sleep $((RANDOM ", " 60))\n"),
        ("echo 100%", "echo 100", "\n"),
        (r"mail ops%Disk is 90\% full%Bye%", "mail ops", "Disk is 90% full\nBye\n"),
        (r"date +\\%F", "date +\\\\", "F\n"),
    ],
)
def test_every_percent_that_ends_a_command_has_a_finding(typed, command, stdin):
    body, messages = only_job(f"0 3 * * * {typed}")
    assert (body["command"], body["stdin"]) == (command, stdin)
    assert "ends the command" in messages[0]


def test_an_escaped_percent_needs_no_finding():
    body, messages = only_job(r"0 3 * * * date +\%F")
    assert (body["command"], messages) == ("date +%F", [])


@pytest.mark.parametrize(
    ("command", "words"), [("tidy \\", "does not join lines"), (r"grep a\\.b", "one backslash")]
)
def test_a_backslash_that_may_mislead_is_kept_with_a_finding(command, words):
    body, [message] = only_job(f"0 3 * * * {command}")
    assert body["command"] == command
    assert words in message


def test_cron_tz_is_applied_with_a_finding_until_it_is_emptied():
    found = read("CRON_TZ=asia/tokyo\n@daily a\nCRON_TZ=\n@daily b", "Europe/Paris")
    [finding] = found.findings
    zones = [draft.body["schedule"]["timezone"] for draft in found.jobs]
    assert zones == ["Asia/Tokyo", "Europe/Paris"]
    assert finding.line == 1
    assert "Debian" in finding.message


def test_no_job_runs_in_a_zone_that_does_not_exist():
    assert list(refusals("@daily a\nCRON_TZ=Mars\n@daily b")) == [3]


@pytest.mark.parametrize("name", ["MAILFROM", "RANDOM_DELAY", "START_HOURS_RANGE", "CRON_WITHIN"])
def test_a_setting_that_is_not_applied_has_a_finding(name):
    _, [message] = only_job(f"{name}=5\n@daily tidy")
    assert f"{name} is not applied" in message


def test_mailto_gives_an_alert_for_each_address_until_it_is_emptied():
    found = read('MAILTO=a@example.com, b@example.com\n@daily a\nMAILTO=""\n@daily b', "UTC")
    assert [len(draft.alerts) for draft in found.jobs] == [2, 0]


@pytest.mark.parametrize(
    "setting", ["ROTA_X=1", "É=1", "Aé=1", "A=\0", "A=" + "x" * 100_000, "MAILTO=" + "a," * 50]
)
def test_a_bad_setting_stops_no_job(setting):
    text = f"{setting}\n@daily tidy"
    assert list(refusals(text)) == [1]
    assert bodies(text)["tidy"]["env"] == {"PATH": "/usr/bin:/bin"}


def test_variables_past_a_jobs_limit_are_refused():
    text = "".join(f"V{number}=1\n" for number in range(201)) + "V0=2\n@daily tidy"
    assert list(refusals(text)) == [200, 201]
    assert bodies(text)["tidy"]["env"]["V0"] == "2"


@pytest.mark.parametrize(
    ("line", "reason"),
    [
        ("0 3 * * /opt/tidy --all", "not a valid day of the week. A line has five"),
        ("0 3 * * *", "no command"),
        ("0 3 * * * -n", "no command"),
        ("0 3 * * * %input", "no command"),
        ("0 3 * * * -x tidy", "flags are -n, -q and -s"),
        ("* * * * * * * * tidy", "more time fields"),
        ("0 3 30 2 * tidy", "never fires"),
        ("export A=1", "without “export”"),
        ("7 10 weekly tidy", "anacrontab"),
        ("@monthly 15 monthly tidy", "anacrontab"),
    ],
)
def test_a_bad_line_is_refused_for_its_own_reason(line, reason):
    text = f"@daily first\n{line}\n@daily last"
    assert reason in refusals(text)[2]
    assert list(bodies(text)) == ["first", "last"]


SCRAPS = [
    *"\"'`*/\\%#=$:;,-()<>&|~? \t\0é",
    *("1", "99", "L", "mon", "@daily", "@every ", "* * * * * ", "-n ", "-c ", "root ", "$("),
    *("sh ", "su ", "cd ", "docker run ", "python -m ", "curl ", "http://", "git -C ", "ssh "),
]
beginnings = st.sampled_from(["", "* * * * * ", "* * * * * ", "~ ", "A=", "CRON_TZ=", "SHELL="])
scraps = st.lists(st.sampled_from(SCRAPS), max_size=8).map("".join)


@settings(derandomize=True)
@given(st.lists(st.tuples(beginnings, scraps).map("".join), max_size=6), st.booleans())
def test_every_entry_gives_a_job_or_a_refusal(lines, system):
    found = read("\n".join(lines), "UTC", system)
    kept = {draft.place.line for draft in found.jobs}
    refused = {each.line for each in found.findings if each.level == "refused"}
    entries = {number for number, line in enumerate(lines, 1) if line.startswith("*")}
    assert kept | refused >= entries
