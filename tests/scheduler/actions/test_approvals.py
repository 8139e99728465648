import pytest

from portal.clock import utcnow
from portal.db import transaction
from tests.support import make

OFTEN = {"schedule": {"cron": "* * * * * *"}}


@pytest.fixture
def author(api_as, developer):
    return api_as(developer)


@pytest.fixture
def job(author):
    return f"/jobs/{author('POST', '/jobs', {'name': 'j', 'command': 'echo old'})['id']}"


@pytest.mark.parametrize(
    ("risk", "said"),
    [
        (OFTEN, "86,400 runs a day"),
        ({"schedule": {"delay": 59}}, "more often than once a minute"),
        ({"schedule": {"cron": ["0 0 0 1 1 *", "30 0 0 * * *"]}}, "more often than once a minute"),
        ({"timeout": None}, "no time limit"),
    ],
)
def test_a_risk_needs_confirming_and_then_an_admin(author, api, risk, said):
    body = {"name": "risky", "command": "true", **risk}
    assert said in author("POST", "/jobs", body, 422)["detail"]["confirm"]
    job = author("POST", "/jobs", body | {"confirm": True})
    assert (job["state"], job["next_runs"]) == ("pending_approval", [])
    author("POST", f"/jobs/{job['id']}/run", {"timeout": 5}, 409)
    author("POST", f"/jobs/{job['id']}/approve", status=403)
    assert api("POST", f"/jobs/{job['id']}/approve")["state"] == "active"


def test_an_admin_only_confirms(api):
    api("POST", "/jobs", {"name": "j", "command": "true", **OFTEN}, 422)
    assert (
        api("POST", "/jobs", {"name": "j", "command": "true", "confirm": True, **OFTEN})["state"]
        == "active"
    )


def test_the_approved_version_runs_meanwhile_and_after_a_rejection(
    author, api, job, browse_as, admin
):
    author("PATCH", job, {"command": "echo new", "confirm": True, **OFTEN})
    assert author("POST", f"{job}/run")["version"] == 1
    inbox = browse_as(admin).get("/approvals").text
    assert "- echo old" in inbox and "+ echo new" in inbox
    api("POST", f"{job}/reject", status=422)
    after = api("POST", f"{job}/reject", {"reason": "Too often"})
    assert (after["state"], after["version"], after["command"]) == ("active", 1, "echo old")
    assert "Too often" in browse_as(admin).get(job).text
    assert author("PATCH", job, {"retries": 1})["version"] == 3


def test_an_approval_is_of_the_version_that_was_read(author, api, job):
    author("PATCH", job, {"confirm": True, **OFTEN})
    [read] = api("GET", "/approvals")["items"]
    author("PATCH", job, {"confirm": True, "command": "echo swapped"})
    api("POST", f"/approvals/{read['id']}/approve", status=409)
    api("POST", f"{job}/approve", {"version": 2}, 409)


def test_a_second_person_covers_edits_one_off_values_and_secrets(author, api, job, admin):
    author("PUT", "/secrets/KEY", {"value": "first"})
    author("PATCH", job, {"secrets": ["KEY"]})
    with transaction():
        admin.teams[0].second_approval = True
    assert api("PATCH", job, {"retries": 1})["state"] == "pending_approval"
    api("POST", f"{job}/approve", status=403)
    author("POST", f"{job}/approve")

    assert author("POST", f"{job}/run", {"env": {"A": "b"}})["state"] == "waiting"
    assert author("PUT", "/secrets/KEY", {"value": "second"})["approval_id"]
    author("POST", f"{job}/run")
    [plain] = make.tick(utcnow())
    assert (plain.one_off_env, plain.secrets) == ({}, {"KEY": "first"})
    make.end(plain, utcnow())
    for request in api("GET", "/approvals")["items"]:
        api("POST", f"/approvals/{request['id']}/approve")
    [approved] = make.tick(utcnow())
    assert (approved.one_off_env, approved.secrets) == ({"A": "b"}, {"KEY": "second"})


def test_an_ad_hoc_run_needs_a_time_limit(api, job, browse_as, admin):
    api("PATCH", job, {"timeout": None, "confirm": True})
    assert "timeout" in api("POST", f"{job}/run", status=422)["detail"]
    assert 'value="1 hour"' in browse_as(admin).submit(f"{job}/run").text
    api("POST", f"{job}/run", {"timeout": 60}, 202)
    assert make.tick(utcnow())[0].timeout == 60


def test_a_globals_own_value_needs_no_approval_but_a_secrets_does(author, job, admin):
    for path in ("/globals/MODE", "/secrets/KEY"):
        author("PUT", path, {"value": "first"})
    author("PATCH", job, {"globals": ["MODE"], "secrets": ["KEY"]})
    with transaction():
        admin.teams[0].second_approval = True
    assert author("PUT", "/globals/MODE", {"value": "second"})["approval_id"]
    assert author("PUT", "/globals/MODE", {"value": "first"})["approval_id"] is None
    assert author("GET", "/approvals")["items"] == []
    assert author("PUT", "/secrets/KEY", {"value": "first"})["approval_id"]
