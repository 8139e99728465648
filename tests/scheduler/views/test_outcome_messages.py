"""A page says only what happened."""

import pytest

from portal.clock import utcnow
from portal.scheduler import background_loops
from portal.scheduler.actions import approval_decisions, bulk, editing, lifecycle
from portal.scheduler.jobs import approvals, team_values
from portal.scheduler.jobs.team_values import Global, Secret
from portal.tasks.runner import work_on_next
from tests.support import make
from tests.support.client import text_of


@pytest.fixture
def after(admin, browse_as):
    client = browse_as(admin)
    return lambda path, data=None: text_of(client.submit(path, data, follow_redirects=True))


def test_resuming_and_undeleting_say_when_there_was_nothing_to_do(admin, after):
    first, second = (make.job(admin, name=name) for name in "ab")
    both = {"ids": [first.id, second.id]}
    assert "Nothing was changed. 2 jobs were not paused." in after("/jobs/resume", both)
    assert "the job was not paused" in after(f"/jobs/{first.id}/resume")
    assert "the job was not deleted" in after(f"/jobs/{first.id}/undelete")
    lifecycle.pause(admin, first, lifecycle.Pause(reason="Mine"), utcnow())
    assert "Paused 1 job. 1 job was paused already." in after(
        "/jobs/pause", both | {"reason": "No"}
    )
    assert first.pause_reason == "Mine"
    assert "Resumed 2 jobs." in after("/jobs/resume", both)


def test_a_long_bulk_action_counts_only_what_changed(admin, monkeypatch):
    monkeypatch.setattr(bulk, "MAX_INLINE_ITEMS", 1)
    jobs = [make.job(admin, name=name) for name in "abc"]
    lifecycle.pause(admin, jobs[0], lifecycle.Pause(), utcnow())
    task = bulk.start(admin, [job.id for job in jobs], "resume", {}, utcnow())
    work_on_next(background_loops.TASKS, utcnow())
    assert task.outcome == "Resumed 1 job. 2 jobs were not paused."


def test_reverting_to_what_the_job_is_already_says_so(admin, after):
    job = make.job(admin)
    editing.edit(admin, job, {"command": "false"}, utcnow())
    assert "Reverted to version 1, as version 3." in after(f"/jobs/{job.id}/versions/1/revert")
    assert "already the same as version 1" in after(f"/jobs/{job.id}/versions/1/revert")
    assert job.version == 3


def test_a_rejected_job_says_so_and_saving_it_asks_again(admin, developer, api_as, api):
    job = make.job(developer, timeout=None)
    approval_decisions.reject(
        admin, approvals.latest_for(job), approval_decisions.Rejection(reason="No"), utcnow()
    )
    assert api("GET", f"/jobs/{job.id}")["state"] == "rejected"
    assert api("GET", "/jobs?state=pending_approval")["items"] == []
    assert len(api("GET", "/jobs?state=rejected")["items"]) == 1
    for _ in range(2):
        saved = api_as(developer)("PATCH", f"/jobs/{job.id}", {"confirm": True})
        assert (saved["state"], saved["version"]) == ("pending_approval", 2)
    assert [each["version"] for each in api("GET", "/approvals")["items"]] == [2]
    assert api("POST", f"/jobs/{job.id}/approve")["state"] == "active"


@pytest.mark.parametrize("kind", ["secrets", "globals"])
def test_an_old_proposal_cannot_overwrite_a_newer_value(admin, developer, api, api_as, kind):
    api("PUT", f"/{kind}/KEY", {"value": "first"})
    make.job(admin, timeout=None, **{kind: ["KEY"]})
    proposal = api_as(developer)("PUT", f"/{kind}/KEY", {"value": "proposed"})["approval_id"]
    api("PUT", f"/{kind}/KEY", {"value": "newer"})
    assert "out of date" in api("POST", f"/approvals/{proposal}/approve", status=409)["message"]
    model = Secret if kind == "secrets" else Global
    assert team_values.read_all(model, admin.teams[0].id, ["KEY"]) == {"KEY": "newer"}


def test_undeleting_a_job_warns_of_what_has_gone_meanwhile(admin, api, browse_as):
    api("PUT", "/secrets/KEY", {"value": "value"})
    box = make.job(admin, name="box", box={})
    job = make.job(admin, secrets=["KEY"], in_box="box")
    for path in (f"/jobs/{job.id}", f"/jobs/{box.id}", "/secrets/KEY"):
        api("DELETE", path)
    warnings = api("POST", f"/jobs/{job.id}/restore")["warnings"]
    assert warnings == [
        "Its secret KEY has been deleted, so its runs will fail. Add it under Secrets.",
        "Its box is main/box, which has been deleted.",
    ]
    assert warnings[0] in text_of(browse_as(admin).get(f"/jobs/{job.id}"))
    api("PUT", "/secrets/KEY", {"value": "value"})
    assert warnings[0] not in text_of(browse_as(admin).get(f"/jobs/{job.id}"))
