import pytest

from portal.scheduler.actions import manual_runs
from portal.scheduler.runs.models import RunState
from tests.support import make
from tests.support.make import at, end, runs_of, story, tick


def test_skip(admin):
    job = make.job(admin, schedule={"every": 60})
    [first] = tick(at(60))
    assert tick(at(120)) == []
    end(first, at(130))
    tick(at(180))
    assert story(job) == [(60, "succeeded"), (120, "skipped"), (180, "running")]
    assert runs_of(job)[1].reason == "The previous run was still going."


def test_a_long_stretch_of_skips_is_one_entry(admin):
    job = make.job(admin, schedule={"every": 60})
    for minute in range(1, 27):
        tick(at(minutes=minute))
    _, stretch = runs_of(job)
    assert (stretch.state, stretch.slots, stretch.last_slot) == ("skipped", 25, at(minutes=26))


def test_queue_runs_them_one_at_a_time_in_order(admin):
    make.job(admin, schedule={"every": 60}, overlap="queue")
    [work] = tick(at(60))
    assert tick(at(120)) == tick(at(180)) == []
    for due in (120, 180):
        end(work, at(190))
        [work] = tick(at(190))
        assert work.due_at == at(due)


def test_allow(admin):
    job = make.job(admin, schedule={"every": 60}, overlap="allow")
    tick(at(60))
    tick(at(120))
    assert story(job) == [(60, "running"), (120, "running")]


def test_replace_starts_only_once_the_old_run_has_ended(admin):
    job = make.job(admin, schedule={"every": 60}, overlap="replace")
    [first] = tick(at(60))
    assert tick(at(120)) == []
    assert "Replaced" in runs_of(job)[0].stop_reason
    end(first, at(121), RunState.CANCELLED)
    tick(at(121))
    assert story(job) == [(60, "cancelled"), (120, "running")]


@pytest.mark.parametrize("overlap", ["skip", "queue", "replace"])
def test_an_ad_hoc_run_delays_slots_but_costs_none(admin, overlap):
    job = make.job(admin, schedule={"every": 60}, overlap=overlap)
    manual_runs.run_ad_hoc(admin, job, manual_runs.AdHoc(), at(10))
    [work], ends = tick(at(10)), 200
    for second in range(20, 480, 10):
        if work and second >= ends:
            end(work, at(second))
            work = None
        for work in tick(at(second)):  # noqa: B007
            ends = second + 30
    assert story(job) == [(due, "succeeded") for due in (10, 60, 120, 180, 240, 300, 360, 420)]
    assert not any(run.stop_reason for run in runs_of(job))


def test_a_slot_that_would_have_been_skipped_anyway_still_is(admin):
    job = make.job(admin, schedule={"every": 60})
    manual_runs.run_ad_hoc(admin, job, manual_runs.AdHoc(), at(10))
    [ad_hoc] = tick(at(10))
    tick(at(60))
    tick(at(120))
    end(ad_hoc, at(125))
    end(*tick(at(125)), at(195))  # it takes 70 s, so it would have covered the slot at 120
    tick(at(195))
    assert story(job)[1:] == [(60, "succeeded"), (120, "skipped"), (180, "running")]


def test_an_ad_hoc_run_waits_for_a_slot_and_says_so(admin):
    job = make.job(admin, schedule={"every": 60}, overlap="replace")
    [first] = tick(at(60))
    manual_runs.run_ad_hoc(admin, job, manual_runs.AdHoc(), at(61))
    assert tick(at(61)) == []
    slot, ad_hoc = runs_of(job)
    assert (slot.stop_reason, ad_hoc.reason) == (
        None,
        f"Waits for the previous run, {first.run_id}.",
    )


def test_cancelling_a_queued_run_lets_the_next_one_through(admin):
    job = make.job(admin)
    asked = [manual_runs.run_ad_hoc(admin, job, manual_runs.AdHoc(), at(n)) for n in range(3)]
    end(*tick(at(5)), at(6))
    manual_runs.cancel(admin, asked[1], at(6))
    assert [work.run_id for work in tick(at(7))] == [asked[2].id]
