"""A job is changed while a run of it is pending or going."""

from itertools import permutations

import pytest

from portal.scheduler.actions import editing, lifecycle, manual_runs
from portal.scheduler.actions.rerun_failures import rerun_failures
from portal.scheduler.runs.job_status import status_of
from portal.scheduler.runs.models import RunState
from tests.support import make
from tests.support.make import at, end, runs_of, story, tick

KINDS = {
    "command": {"command": "true"},
    "http": {"http": {"url": "http://127.0.0.1:1/"}},
    "file": {"file": {"path": "/tmp/x"}},
    "box": {"box": {}},
    "placeholder": {"placeholder": True},
}
CHANGES = [pair for pair in permutations(KINDS, 2) if pair[0] != "placeholder"]


@pytest.mark.parametrize(("old", "new"), CHANGES)
def test_a_pending_run_takes_the_new_kind(admin, old, new):
    job = make.job(admin, **KINDS[old])
    manual_runs.run_ad_hoc(admin, job, manual_runs.AdHoc(at=at(2)), at(0))
    editing.edit(admin, job, KINDS[new] | {"shell": "/bin/echo x"}, at(1))
    works = tick(at(2))
    does = [work.call.url if work.call else work.program.script for work in works]
    signs = {"command": "true", "http": "http://127.0.0.1:1/", "file": "/tmp/x"}
    assert [signs[new] in each for each in does] == [True] * (new in signs)
    expected = {"placeholder": "cancelled", "box": "succeeded"}.get(new, "running")
    assert story(job) == [(2, expected)]


@pytest.mark.parametrize("new", ["box", "placeholder", "http"])
def test_a_running_command_keeps_its_own_outcome(admin, new):
    job = make.job(admin)
    manual_runs.run_ad_hoc(admin, job, manual_runs.AdHoc(), at(0))
    [work] = tick(at(0))
    editing.edit(admin, job, KINDS[new], at(1))
    make.job(admin, at(2), name="member", **({"in_box": "job"} if new == "box" else {}))
    assert (tick(at(3)), story(job)) == ([], [(0, "running")])
    end(work, at(4), RunState.FAILED)
    assert story(job) == [(0, "failed")]


def test_an_open_box_that_becomes_a_command_does_not_stay_open_for_ever(admin):
    make.job(admin, name="outside")
    job = make.job(admin, box={"success": "s(outside)"})
    manual_runs.run_ad_hoc(admin, job, manual_runs.AdHoc(), at(0))
    tick(at(0))
    editing.edit(admin, job, KINDS["command"], at(1))
    assert (tick(at(2)), runs_of(job)[0].reason) == ([], "The job is no longer a box.")


@pytest.mark.parametrize("paused_at", [601, 603], ids=["during an attempt", "between attempts"])
def test_a_pause_lets_a_started_run_go_on_with_its_retries(admin, paused_at):
    job = make.job(admin, schedule={"every": 600}, retries=1, retry_delay=10)
    [work] = tick(at(600))
    steps = {
        paused_at: lambda now: lifecycle.pause(admin, job, lifecycle.Pause(), now),
        602: lambda now: end(work, now, RunState.FAILED),
    }
    for second in sorted(steps):
        steps[second](at(second))
    end(*tick(at(612)), at(613))
    assert (tick(at(1200)), story(job)) == ([], [(600, "succeeded")])


@pytest.mark.parametrize("undeleted_at", [200, 2000], ids=["before its end", "after its end"])
def test_a_timed_pause_still_ends_after_a_delete_and_an_undelete(admin, undeleted_at):
    job = make.job(admin, schedule={"every": 600})
    lifecycle.pause(admin, job, lifecycle.Pause(until=at(1000)), at(1))
    lifecycle.delete(admin, job, at(100))
    lifecycle.undelete(admin, job, lifecycle.Undelete(), at(undeleted_at))
    assert job.state == ("paused" if undeleted_at < 1000 else "active")
    lifecycle.end_pauses(at(max(1000, undeleted_at)))
    assert job.state == "active"
    assert status_of(job).next_slot_at == at(1200 if undeleted_at < 1000 else 2400)


@pytest.mark.parametrize("count", [1, 2, 5])
@pytest.mark.parametrize("state", [RunState.FAILED, RunState.CANCELLED])
def test_a_box_is_rerun_from_any_number_of_failures(admin, api, count, state):
    box = make.job(admin, name="box", box={})
    for number in range(count):
        make.job(admin, name=f"m{number}", in_box="box")
    last = make.job(admin, name="last", in_box="box", condition="s(m0)")
    box_run = manual_runs.run_ad_hoc(admin, box, manual_runs.AdHoc(), at(0))
    for _ in range(2):
        for work in tick(at(1)):
            end(work, at(1), state)
        tick(at(1))
        assert story(box) == [(0, "failed")]
        rerun_failures(admin, box_run, manual_runs.Rerun(), at(1))
    works = tick(at(2))
    assert len(works) == count
    for work in works:
        end(work, at(3))
    end(*tick(at(3)), at(4))
    tick(at(4))
    assert (story(box), runs_of(last)[-1].state) == ([(0, "succeeded")], "succeeded")
