from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from portal.fields import decode
from portal.importers.jil.syntax import KEYS
from tests.support.imports import read

CLOSE = (Path(__file__).parents[1] / "close.jil").read_text()


def bodies(text, **options):
    return {draft.name: draft.body for draft in read(text, "UTC", **options).jobs}


def refused(text):
    return [finding.line for finding in read(text, "UTC").findings if finding.level == "refused"]


def test_a_box_and_its_members():
    jobs = bodies(CLOSE)
    assert (len(jobs), refused(CLOSE), jobs["eod"]["box"]) == (6, [], {})
    assert jobs["eod_rates"]["schedule"]["cron"] == ["0 6 * * *", "30 18 * * *"]
    assert jobs["eod_post"]["condition"] == "s(eod_extract, 9999) & s(eod_rates, 12.00)"
    assert jobs["eod_post"]["success_codes"] == [0, 1]
    assert jobs["eod_extract"]["timeout"] == 2700
    assert jobs["eod_extract"]["command"].endswith(" http://ledger.example.com/day")


def test_a_condition_gets_brackets_for_its_order_from_left_to_right():
    condition = bodies(CLOSE)["eod_report"]["condition"]
    assert condition == "(s(eod_post, 9999) | e(eod_post, 9999) = 4) & n(eod_purge)"


def test_a_body_holds_only_what_differs_from_a_new_job():
    assert bodies(CLOSE)["eod_purge"] == {
        "name": "eod_purge",
        "command": "rm -f /var/spool/ledger/*.tmp",
        "stop_on_error": False,
        "env": {"AUTO_JOB_NAME": "eod_purge"},
        "timeout": None,
    }


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "cp1252"])
def test_a_file_reads_the_same_as_windows_saves_it(encoding):
    assert bodies(decode(CLOSE.replace("\n", " \r\n").encode(encoding))) == bodies(CLOSE)


@pytest.mark.parametrize(
    ("line", "command"),
    [
        ("command: ls /*.tmp /* why */", "ls /*.tmp"),
        ("command: du -s /* | sort", "du -s /* | sort"),
        ('command: "echo owner: x"', "echo owner: x"),
        ("command: pay amount: 3 due_on: 4", "pay amount: 3 due_on: 4"),
        ("command: a \\\n  b", "a b"),
    ],
)
def test_a_command_keeps_what_only_looks_like_jil(job, line, command):
    found = job(f"{line}\nmachine: m\n/* next */")
    assert (found.body["command"], found.draft.machine) == (command, "m")


def test_any_key_may_follow_a_plain_value_on_its_line(job):
    found = job("command: x\nmachine: m auto_hold: 1")
    assert found.draft.machine == "m"
    assert "auto_hold has no effect" in found.notes


def test_a_comment_may_come_before_the_first_statement_on_its_line():
    assert list(bodies("/* first */ insert_job: j\ncommand: x")) == ["j"]


def test_a_key_that_is_given_twice_is_reported(job):
    found = job("command: a\ncommand: b")
    assert found.body["command"] == "b"
    assert "given again on line 3" in found.notes


def test_one_bad_job_stops_no_other_and_nothing_goes_unsaid():
    text = "insert_job: bad\ncommand: x\nn_retrys: many\ninsert_machine: m\n"
    text += "insert_job: good\ncommand: x\npriority: 3\nstray words"
    found = read(text)
    assert [draft.name for draft in found.jobs] == ["good"]
    assert [(each.line, each.level) for each in found.findings] == [
        (3, "refused"),
        (4, "refused"),
        (7, "approximated"),
        (8, "refused"),
    ]


def test_a_misspelt_key_that_decides_when_a_job_starts_refuses_it(job):
    assert "Is it condition?" in job("command: x\nconditon: s(a)").refusals
    assert job("command: x\ndata_conditions: 0").body


def test_a_job_that_is_refused_has_no_other_findings(job):
    found = job("command: x\npriority: 1\nn_retrys: 99")
    assert (found.body, found.notes) == (None, "")


@pytest.mark.parametrize(
    "condition",
    ["(" * 9999, "s(a) & " * 20_000, ("s(a) & " * 9000 + "\n") * 2],
    ids=["deep", "one long line", "two lines"],
)
def test_a_job_is_not_kept_without_a_condition_that_is_too_long(job, condition):
    found = job(f"command: x\ncondition: {condition}")
    assert found.body is None
    assert "at most" in found.refusals


SCRAPS = [
    *"\"'`*/\\%#=$:,-+(){}&| \t\0é",
    *["/*", "*/", "$$", "$$A", "s(a)", "1", "y", "b", "f", "http", "09:00", "all", "99", "j"],
]
values = st.lists(st.sampled_from(SCRAPS), max_size=6).map("".join)
keys = st.sampled_from([*sorted(KEYS), "calendar", "cycle", "extended_calendar", "amount"])


@given(st.lists(st.tuples(keys, values).map(": ".join), max_size=8))
def test_any_jil_gives_jobs_or_findings(lines):
    found = read("\n".join(["insert_job: j", "command: x", "date_conditions: 1", *lines]))
    assert found.jobs or found.findings
