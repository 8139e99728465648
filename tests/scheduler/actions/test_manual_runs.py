import re

import pytest

from portal.errors import Conflict
from portal.scheduler.actions import editing, manual_runs
from portal.scheduler.runs.job_status import status_of
from portal.scheduler.runs.models import RunState
from tests.support import make
from tests.support.make import at, end, runs_of, tick


def test_an_ad_hoc_run_at_a_chosen_time_leaves_the_schedule_alone(admin):
    job = make.job(admin, schedule={"every": 600}, overlap="allow")
    manual_runs.run_ad_hoc(admin, job, manual_runs.AdHoc(at=at(600)), at(1))
    assert (status_of(job).next_slot_at, tick(at(599))) == (at(600), [])
    assert len(tick(at(600))) == 2


def test_a_rerun_keeps_the_due_time_and_runs_the_mended_version(admin):
    job = make.job(admin, schedule={"every": 600})
    end(*tick(at(600)), at(601), RunState.FAILED)
    editing.edit(admin, job, {"command": "echo mended"}, at(700))
    failed = runs_of(job)[0]
    manual_runs.rerun(admin, failed, manual_runs.RunOptions(), at(710))
    with pytest.raises(Conflict, match="already being rerun"):
        manual_runs.rerun(admin, failed, manual_runs.RunOptions(), at(710))
    [work] = tick(at(710))
    assert (work.due_at, work.program.script, status_of(job).failed_run_id) == (
        at(600),
        "echo mended",
        failed.id,
    )
    end(work, at(711))
    assert status_of(job).failed_run_id is None


def test_every_way_of_asking_for_a_run_counts_against_the_backlog(admin, app, api, monkeypatch):
    job = make.job(admin, schedule={"every": 600})
    end(*tick(at(600)), at(601), RunState.FAILED)
    failed = runs_of(job)[0]
    monkeypatch.setattr(app.config["ROTA"], "max_backlog", 2)
    other = make.job(admin, name="other")
    manual_runs.run_ad_hoc(admin, other, manual_runs.AdHoc(), at(602))
    manual_runs.run_ad_hoc(admin, other, manual_runs.AdHoc(at=at(days=1)), at(602))
    for path in (f"/runs/{failed.id}/rerun", f"/jobs/{job.id}/force-start", f"/jobs/{job.id}/run"):
        assert "may have 2 runs waiting" in api("POST", path, {}, 429)["message"]
    tick(at(603))
    api("POST", f"/runs/{failed.id}/rerun", {}, 202)


@pytest.mark.parametrize("action", ["cancel", "rerun"])
def test_an_upcoming_run_that_an_edit_has_just_replaced_is_refused_plainly(admin, action):
    job = make.job(admin, schedule={"every": 600})
    tick(at(597))
    [upcoming] = runs_of(job)
    editing.edit(admin, job, {"command": "echo new"}, at(598))
    given = [manual_runs.RunOptions()] if action == "rerun" else []
    with pytest.raises(Conflict, match="has just been removed, as its job was changed"):
        getattr(manual_runs, action)(admin, upcoming, *given, at(598))
    assert make.story(job) == [(600, "scheduled")]


def test_the_history_shows_each_runs_version(admin, browse_as):
    job = make.job(admin, schedule={"every": 600})
    end(*tick(at(600)), at(601))
    editing.edit(admin, job, {"command": "echo new"}, at(700))
    end(*tick(at(1200)), at(1201))
    page = browse_as(admin).get(f"/jobs/{job.id}").text
    assert re.findall(r">version (\d+)<", page) == ["2", "1"]


def test_a_failure_shows_what_changed_since_the_last_success(admin, browse_as):
    job = make.job(admin, schedule={"every": 600}, command="echo good")
    end(*tick(at(600), "old-worker"), at(602))
    editing.edit(admin, job, {"command": "echo bad"}, at(700))
    end(*tick(at(1200), "new-worker"), at(1209), RunState.FAILED)
    page = browse_as(admin).get(f"/runs/{runs_of(job)[1].id}").text
    for said in ("- echo good", "+ echo bad", "old-worker, now new-worker", "2.0 s, now 9.0 s"):
        assert said in page
