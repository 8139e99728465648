from datetime import date
from itertools import permutations

import pytest

from tests.support.imports import read

FILES = {
    "jobs.jil": "insert_job: j\ncommand: $$BIN/x\ndate_conditions: 1\nrun_calendar: ENDS\n"
    "start_times: 18:00\nresources: (DB, QUANTITY=2, FREE=A)",
    "changes.jil": "update_job: j\nn_retrys: 2",
    "rules.txt": "extended_calendar: ENDS\nholcal: HOL\ncyccal: Q\ncondition: CWRK#L",
    "holidays.txt": "calendar: HOL\n03/31/2027 00:00",
    "cycles.txt": "cycle: Q\nstart_date: 01/01/2027\nend_date: 03/31/2027",
    "globals.sh": 'sendevent -E SET_GLOBAL -G "BIN=/opt/bin"',
    "resources.jil": "insert_resource: DB\nres_type: R\namount: 3",
}


def messages(reading, level="refused"):
    return " ".join(each.message for each in reading.findings if each.level == level)


def commands(reading):
    return {each.name: each.body.get("command") for each in reading.jobs}


@pytest.mark.parametrize("names", [list(FILES), list(reversed(FILES))])
def test_files_are_read_as_one_in_any_order(names):
    found = read({name: FILES[name] for name in names}, "UTC")
    [job] = found.jobs
    assert messages(found) == ""
    assert (job.body["retries"], job.body["resources"]) == (2, {"db": 2})
    assert found.calendars["ends"].days.listed == {date(2027, 3, 30)}
    assert (found.globals["BIN"].value, found.resources["db"].units) == ("/opt/bin", 3)


def test_a_body_is_the_same_on_any_day_and_without_what_it_names():
    whole = read(FILES, "UTC")
    alone = {name: FILES[name] for name in ("jobs.jil", "changes.jil")}
    assert read(alone, "UTC", today=date(2031, 7, 4)).jobs[0].body == whole.jobs[0].body


def test_a_whole_definition_under_update_job_is_a_job_with_a_finding():
    found = read("update_job: load   job_type: CMD\nmachine: m1\ncommand: /opt/bin/load.sh")
    assert commands(found) == {"load": "/opt/bin/load.sh"}
    assert [each.level for each in found.findings] == ["approximated"]


def test_a_whole_update_takes_changes_from_any_file():
    files = {"a": "update_job: j\ncommand: new", "b": "update_job: j\nmachine: m\ncommand: old"}
    assert commands(read(files)) == {"j": "new"}


@pytest.mark.parametrize("keys", ["command: x", "job_type: CMD\nmachine: m", "n_retrys: 1"])
def test_a_part_of_a_definition_never_stands_for_the_whole(keys):
    found = read(f"update_job: j\n{keys}")
    assert found.jobs == []
    assert "only a part" in messages(found)


def test_an_update_with_no_value_clears_the_key(job):
    assert "condition" not in job("command: x\ncondition: s(a)", "update_job: j\ncondition:").body


def test_an_update_before_the_insert_in_one_file_is_refused():
    found = read("update_job: j\ncommand: old\ninsert_job: j\ncommand: new")
    assert commands(found) == {"j": "new"}
    assert "comes before" in messages(found)


def test_a_delete_and_then_an_insert_is_just_the_job():
    found = read("delete_job: j\ninsert_job: j\ncommand: x")
    assert (commands(found), found.findings) == ({"j": "x"}, [])


def test_a_delete_of_a_job_that_no_file_defines_is_refused():
    assert "deletes nothing" in messages(read("delete_job: j"))


def test_delete_box_takes_the_jobs_that_are_still_in_it():
    text = "insert_job: b\njob_type: b\n"
    text += (
        "insert_job: stays\nbox_name: b\ncommand: x\ninsert_job: goes\nbox_name: b\ncommand: x\n"
    )
    text += "update_job: stays\nbox_name:\ndelete_box: b"
    assert list(commands(read(text))) == ["stays"]


def test_the_same_definition_twice_is_one_and_a_different_one_is_refused():
    files = {
        name: f"insert_job: j\ncommand: {work}" for name, work in zip("abc", "xxy", strict=True)
    }
    found = read(files)
    assert commands(found) == {"j": "x"}
    assert [(each.file, each.message) for each in found.findings] == [
        ("c", "j is already defined, on a, line 1.")
    ]


@pytest.mark.parametrize(
    ("definition", "names", "kept"),
    [
        ("insert_job: {}\ncommand: x", ["a/b", "a-b"], "jobs"),
        ("insert_job: {}\ncommand: x", ["LOAD", "load"], "jobs"),
        ("calendar: {}\n01/01/2027", ["US#HOL", "us-hol"], "calendars"),
        ("insert_global: {}\nvalue: 1", ["A.B", "A_B"], "globals"),
        ("insert_resource: {}\namount: 1", ["DB", "db"], "resources"),
    ],
)
def test_of_two_names_that_become_one_the_same_one_is_always_refused(definition, names, kept):
    readings = [read("\n".join(map(definition.format, each))) for each in permutations(names)]
    assert [len(getattr(each, kept)) for each in readings] == [1, 1]
    assert "Rename one" in messages(readings[0])
    assert messages(readings[0]) == messages(readings[1])


def test_a_job_is_not_pointed_at_the_calendar_that_took_its_calendars_name(job):
    calendars = "calendar: hol\n01/01/2027\ncalendar: HOL\n02/02/2027"
    assert job("command: x\ndate_conditions: 1\nrun_calendar: HOL", calendars).body is None
    assert job("command: x\ndate_conditions: 1\nrun_calendar: hol", calendars).body


def test_two_names_that_are_only_used_are_read_as_one_with_a_finding(job):
    found = job("command: echo $${A.B} $${A-B}")
    assert found.body["globals"] == ["A_B"]
    assert "read as one" in found.notes


@pytest.mark.parametrize("written", ['"A=b c"', "'A=b c'", 'A="b c"'])
def test_a_global_may_be_set_with_sendevent(written):
    assert read(f"sendevent -E SET_GLOBAL -G {written}").globals["A"].value == "b c"


def test_a_global_that_rota_could_not_store_is_refused():
    found = read(f"insert_global: A\nvalue: {'x' * 4001}")
    assert found.globals == {}
    assert "4,000" in messages(found)


@pytest.mark.parametrize(("value", "words"), [("", "is empty"), ("$HOME/in", "as text")])
def test_a_global_that_would_act_differently_has_a_finding(value, words):
    assert words in messages(read(f"insert_global: A\nvalue: {value}"), "approximated")
