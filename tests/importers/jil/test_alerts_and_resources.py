import pytest

from tests.support.imports import read

FAILURES = ["failed", "lost", "recovered"]
TO = "notification_emailaddress"


def events(found):
    return {each["target"]: each["events"] for each in found.draft.alerts}


def test_a_job_with_no_alarm_has_no_rule(job):
    assert events(job("command: x")) == {}


def test_an_alarm_with_no_address_has_a_rule_with_no_target(job):
    assert events(job("command: x\nalarm_if_fail: 1")) == {"": FAILURES}


def test_every_address_gets_one_rule(job):
    addresses = f"{TO}: a@example.com; b@example.com\n{TO}: c@example.com\n{TO}: A@example.com"
    found = job(f"command: x\nsend_notification: F\n{addresses}")
    assert events(found) == {f"{name}@example.com": FAILURES for name in "abc"}
    assert found.notes == ""


def test_an_address_may_hear_of_only_some_events(job):
    addresses = f"{TO}_on_failure: a@example.com\n{TO}_on_success: b@example.com"
    assert events(job(f"command: x\nmax_run_alarm: 5\n{addresses}")) == {
        "a@example.com": FAILURES,
        "b@example.com": ["succeeded"],
        "": ["too_long", "recovered"],
    }


def test_send_notification_says_whether_an_address_hears_of_every_end(job):
    keys = f"command: x\n{TO}: a@example.com\nsend_notification: "
    assert "succeeded" in events(job(keys + "y"))["a@example.com"]
    assert events(job(keys + "n")) == {}
    assert "gets no alerts" in job(keys + "n").notes


def test_a_bad_address_is_reported_and_stops_no_other(job):
    found = job(f"command: x\n{TO}: 123@10.0.0.1, a@example.com")
    assert list(events(found)) == ["a@example.com"]
    assert "123@10.0.0.1" in found.notes


def test_a_job_takes_units_of_several_resources(job):
    found = job("command: x\nresources: (DB,QUANTITY=2,FREE=A) AND\n (tape, quantity=1, free=a)")
    assert (found.body["resources"], found.notes) == ({"db": 2, "tape": 1}, "")


@pytest.mark.parametrize("free", ["", ", FREE=Y", ", FREE=N"])
def test_units_that_autosys_would_keep_have_a_finding(job, free):
    assert "however it ends" in job(f"command: x\nresources: (DB, QUANTITY=1{free})").notes


def test_a_resource_that_is_measured_on_a_machine_is_left_out_with_a_finding(job):
    found = job("command: x\nresources: (MEM, VALUEOP=GT, VALUE=100)")
    assert "resources" not in found.body
    assert "MEM is measured" in found.notes


@pytest.mark.parametrize("needs", ["(a) OR (b)", "a", "(a, QUANTITY=x)", "(a, QUANTITY=0)", "(a"])
def test_a_job_is_not_kept_without_a_resource_that_cannot_be_read(job, needs):
    assert job(f"command: x\nresources: {needs}").body is None


@pytest.mark.parametrize(
    ("keys", "units", "levels"),
    [
        ("res_type: R amount: 4", [4], []),
        ("amount: 4\nupdate_resource: db\namount: 5", [5], []),
        ("res_type: D\namount: 4", [4], ["approximated"]),
        ("amount: 4\nmachine: m1", [4], ["approximated"]),
        ("amount: 0", [], ["refused"]),
    ],
)
def test_a_resource_has_its_amount_as_units(keys, units, levels):
    found = read(f"insert_resource: db {keys}")
    assert [each.units for each in found.resources.values()] == units
    assert [each.level for each in found.findings] == levels
