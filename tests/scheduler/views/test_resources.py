"""The Resources page and API, and saving a job that names a resource."""

import pytest

from portal.clock import utcnow
from portal.scheduler.runs.models import RunState
from tests.support import make
from tests.support.client import text_of

CALL = {"url": "https://example.com/"}


def save(api, name, resources, status=201, **more):
    payload = {} if "box" in more else {"http": CALL}
    return api("POST", "/jobs", {"name": name, "resources": resources} | payload | more, status)


def sizes(api, query=""):
    return {each["name"]: each["units"] for each in api("GET", f"/resources{query}")["items"]}


def test_adding_changing_and_deleting_are_audited_once_each(api):
    assert sizes(api) == {}
    for units in (2, 2, 3):
        assert api("PUT", "/resources/Ledger", {"units": units})["units"] == units
    assert sizes(api) == {"ledger": 3}
    api("DELETE", "/resources/ledger")
    api("DELETE", "/resources/ledger", status=404)
    entries = api("GET", "/audit?what=resource.")["items"]
    assert [(each["action"], each["detail"]) for each in entries] == [
        ("resource.deleted", ""),
        ("resource.changed", "3 units, from 2"),
        ("resource.created", "2 units"),
    ]


@pytest.mark.parametrize("name, units", [("a", 0), ("a", 1_000_001), ("a", "x"), ("a b", 1)])
def test_a_bad_name_or_number_is_refused(api, name, units):
    api("PUT", f"/resources/{name}", {"units": units}, 422)


def test_another_team_neither_sees_nor_changes_them(api, api_as):
    api("PUT", "/resources/ledger", {"units": 2})
    outsider = api_as(make.person("outsider", "developer", teams=["others"]))
    assert sizes(outsider) == {}
    outsider("GET", "/resources?team=main", status=403)
    outsider("PUT", "/resources/ledger", {"units": 1, "team": "main"}, 403)
    outsider("DELETE", "/resources/ledger?team=main", status=403)
    assert "Did you mean" not in save(outsider, "j", {"ledgr": 1}, 422)["message"]


def test_a_missing_resource_takes_confirm_and_is_made_with_one_unit(api):
    api("PUT", "/resources/ledger", {"units": 2})
    assert "Did you mean ledger?" in save(api, "j", {"ledgr": 1}, 422)["message"]
    assert sizes(api) == {"ledger": 2}
    job = save(api, "j", {"ledgr": 1}, confirm=True)
    assert sizes(api) == {"ledger": 2, "ledgr": 1}
    api("PATCH", f"/jobs/{job['id']}", {"resources": {"tape": 1}}, 422)


def test_confirming_a_resource_needs_no_approval(api_as, developer):
    assert save(api_as(developer), "j", {"ledger": 1}, confirm=True)["state"] == "active"


def test_a_job_that_needs_more_units_than_exist_is_refused(api):
    assert "no such resource" in save(api, "j", {"cpu": 4}, 422, confirm=True)["message"]
    api("PUT", "/resources/cpu", {"units": 3})
    refusal = save(api, "j", {"cpu": 4}, 422, confirm=True)["message"]
    assert "needs 4 units of cpu, and the team has only 3" in refusal


def test_a_job_can_still_be_edited_after_its_units_are_lowered(api):
    api("PUT", "/resources/cpu", {"units": 3})
    job = save(api, "j", {"cpu": 3})
    api("PUT", "/resources/cpu", {"units": 1})
    assert api("PATCH", f"/jobs/{job['id']}", {"description": "More"})["version"] == 2


def test_a_member_may_not_need_more_than_its_box_takes(api):
    api("PUT", "/resources/cpu", {"units": 9})
    box = save(api, "box", {"cpu": 2}, box={})
    save(api, "inner", {}, box={}, in_box="box")
    assert "takes only 2" in save(api, "member", {"cpu": 3}, 422, in_box="inner")["message"]
    save(api, "member", {"cpu": 2}, in_box="inner")
    refusal = api("PATCH", f"/jobs/{box['id']}", {"resources": {"cpu": 1}}, 422)
    assert "member needs 2 units of cpu, and draws them from the box box" in refusal["message"]


def test_a_version_that_waits_for_approval_uses_its_resources(api, api_as, developer):
    api("PUT", "/resources/cpu", {"units": 2})
    job = save(api_as(developer), "j", {"cpu": 2, "tape": 1}, timeout=None, confirm=True)
    assert job["state"] == "pending_approval"
    assert "in use by j" in api("DELETE", "/resources/tape", status=409)["message"]
    api("PUT", "/resources/cpu", {"units": 1})
    assert "has only 1" in api("POST", f"/jobs/{job['id']}/approve", status=422)["message"]
    api("PUT", "/resources/cpu", {"units": 2})
    assert api("POST", f"/jobs/{job['id']}/approve")["state"] == "active"


def test_a_copy_for_another_team_takes_confirm_for_a_resource_of_its_own(api):
    make.person("outsider", "developer", teams=["others"])
    job = save(api, "j", {"ledger": 1}, confirm=True)
    copy = {"name": "copy", "team": "others"}
    api("POST", f"/jobs/{job['id']}/copy", copy, 422)
    api("POST", f"/jobs/{job['id']}/copy", copy | {"confirm": True}, 201)
    assert sizes(api, "?team=others") == {"ledger": 1}


def test_undeleting_a_job_makes_its_deleted_resource_again(api):
    job = save(api, "j", {"ledger": 1}, confirm=True)
    api("DELETE", "/resources/ledger", status=409)
    api("DELETE", f"/jobs/{job['id']}")
    api("DELETE", "/resources/ledger")
    api("POST", f"/jobs/{job['id']}/restore")
    assert sizes(api) == {"ledger": 1}


def test_a_resource_that_a_run_still_holds_cannot_be_deleted(api):
    job = save(api, "j", {"ledger": 1}, confirm=True)
    run = api("POST", f"/jobs/{job['id']}/run")
    make.tick(utcnow())
    api("PATCH", f"/jobs/{job['id']}", {"resources": {}})
    refusal = api("DELETE", "/resources/ledger", status=409)
    assert refusal["message"] == f"Run {run['id']} still holds ledger."


def test_the_page_shows_holders_and_waiters_and_releases_a_lost_run(api, admin, browse_as):
    jobs = [save(api, name, {"ledger": 1}, confirm=True) for name in "ab"]
    a, b = (api("POST", f"/jobs/{job['id']}/run")["id"] for job in jobs)
    make.end(*make.tick(utcnow()), utcnow(), RunState.LOST)
    client = browse_as(admin)
    text = text_of(client.get("/resources"))
    assert f"1 of 1 unit a, run {a} lost 1 unit Release…" in text
    assert f"b, run {b} waiting 1 unit" in text
    assert f"held by a (run {a}," in api("GET", f"/runs/{b}")["reason"]
    answer = client.submit(f"/resources/runs/{a}/release", follow_redirects=True)
    assert f"The units of run {a} are released." in answer.text
    assert [work.run_id for work in make.tick(utcnow())] == [b]


def test_the_form_keeps_what_was_typed_and_says_what_changed(admin, browse_as):
    client, typed = browse_as(admin), {"name": "ledger", "units": "none", "team": "main"}
    refused = client.submit("/resources", typed)
    assert refused.status_code == 422
    assert 'value="none"' in refused.text
    for says in ("now has", "already has"):
        answer = client.submit("/resources", typed | {"units": "2"}, follow_redirects=True)
        assert f"ledger {says} 2 units." in answer.text


def test_lowering_the_units_names_the_jobs_that_need_more(admin, api, browse_as):
    api("PUT", "/resources/tape", {"units": 2})
    large, small = save(api, "large", {"tape": 2}), save(api, "small", {"tape": 1})
    browser, form = browse_as(admin), {"name": "tape", "units": "1"}
    shown = text_of(browser.submit("/resources", form, follow_redirects=True))
    assert "That is too few for large, whose runs will wait." in shown
    assert "It needs 2 units of tape" in text_of(browser.get(f"/jobs/{large['id']}"))
    assert "It needs" not in text_of(browser.get(f"/jobs/{small['id']}"))


def test_an_undeleted_job_is_warned_that_its_new_resource_is_too_small(api):
    api("PUT", "/resources/tape", {"units": 2})
    job = f"/jobs/{save(api, 'large', {'tape': 2})['id']}"
    api("DELETE", job)
    api("DELETE", "/resources/tape")
    [warning] = api("POST", f"{job}/restore")["warnings"]
    assert "It needs 2 units of tape, and the team has only 1" in warning
