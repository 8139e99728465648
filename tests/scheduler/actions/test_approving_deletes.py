"""In a team that needs a second person, a delete waits as any other change does."""

import pytest

from portal.accounts import teams
from portal.clock import utcnow
from tests.support import make
from tests.support.client import text_of


@pytest.fixture
def job(admin):
    made, team = make.job(admin, schedule={"every": 600}), admin.teams[0]
    teams.change(admin, team, teams.TeamSettings(name=team.name, second_approval=True), utcnow())
    return f"/jobs/{made.id}"


@pytest.fixture
def asker(api_as, developer):
    return api_as(developer)


def test_the_job_runs_until_another_developer_approves(admin, api, api_as, browse_as, asker, job):
    asked = asker("DELETE", job, status=202)
    assert asked["state"] == "active"
    assert asker("DELETE", job, status=202)["approval_id"] == asked["approval_id"]
    assert len(make.tick(make.at(600))) == 1
    assert "asked to delete" in text_of(browse_as(admin).get(job))
    assert "deleting the job" in text_of(browse_as(admin).get("/approvals"))
    asker("POST", f"{job}/approve", status=403)
    api_as(make.person("operator", "operator", teams=["main"]))(
        "POST", f"{job}/approve", status=403
    )
    assert api("POST", f"{job}/approve")["state"] == "deleted"
    [decided] = api("GET", "/approvals?verdict=approved")["items"]
    assert decided["deletes"]


def test_a_rejected_delete_changes_nothing_and_can_be_asked_again(api, asker, job):
    first = asker("DELETE", job)["approval_id"]
    assert api("POST", f"{job}/reject", {"reason": "We need it"})["state"] == "active"
    assert asker("DELETE", job)["approval_id"] != first


def test_an_edit_withdraws_it(api, asker, job):
    asked = asker("DELETE", job)["approval_id"]
    asker("PATCH", job, {"command": "false"})
    api("POST", f"/approvals/{asked}/approve", status=409)


def test_approving_a_version_never_approves_a_delete_by_mistake(api, asker, job):
    asker("PATCH", job, {"command": "false"})
    asker("DELETE", job)
    assert "Both" in api("POST", f"{job}/approve", status=409)["message"]
    assert api("POST", f"{job}/approve", {"version": 2})["state"] == "active"


def test_a_box_that_has_gained_a_member_is_not_deleted(admin, api, asker, job):
    box = asker("POST", "/jobs", {"name": "box", "box": {}})["id"]
    api("POST", f"/jobs/{box}/approve")
    asked = asker("DELETE", f"/jobs/{box}")["approval_id"]
    asker("PATCH", job, {"in_box": "box", "schedule": None})
    api("POST", f"{job}/approve")
    assert "still holds" in api("POST", f"/approvals/{asked}/approve", status=409)["message"]


def test_whoever_asked_can_withdraw_it(browse_as, developer, asker, job):
    asked, pages = asker("DELETE", job)["approval_id"], browse_as(developer)
    assert "Withdraw" in text_of(pages.get("/approvals"))
    pages.submit(f"/approvals/{asked}/reject", {"reason": "Withdrawn."})
    assert "asked to delete" not in text_of(pages.get(job))
