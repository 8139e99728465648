import pytest

from portal.errors import Conflict, Invalid
from portal.scheduler import background_loops
from portal.scheduler.actions import (
    backfills,
    editing,
    lifecycle,
    manual_runs,
    operator_actions,
    pools,
)
from portal.scheduler.runs.job_status import status_of
from portal.scheduler.runs.models import RunState
from portal.scheduler.worker import sweep
from portal.scheduler.worker.ready_queue import Entry, Lane, ReadyQueue
from portal.tasks.runner import work_on_next
from tests.support import make
from tests.support.client import text_of
from tests.support.make import at, end, runs_of, tick

PAST = {"start": "2020-01-01T00:00:00Z", "end": "2020-01-01T00:02:00Z"}
EVERY_MINUTE = {"cron": "* * * * *"}


def backfill(user, job, slots, now=make.T0):
    wanted = backfills.BackfillRange(start=at(minutes=-slots), end=at(minutes=-1))
    return backfills.start(user, job, wanted, now)


def counts(made):
    return backfills.progress_of([made])[0].counts


def test_a_backfill_runs_in_order_and_leaves_out_what_is_done(admin):
    job = make.job(admin, schedule={"every": 600})
    end(*tick(at(600)), at(601))
    wanted = backfills.BackfillRange(start=at(-1200), end=at(9999))
    preview = backfills.preview(job, wanted, at(700))
    assert (preview.slots, preview.left_out) == ([at(-1200), at(-600), at(0)], 1)
    backfills.start(admin, job, wanted, at(700))
    assert backfills.start(admin, job, wanted, at(700)) is None
    for due in preview.slots:
        [work] = tick(at(701))
        assert work.due_at == due
        end(work, at(701))
    with pytest.raises(Invalid, match="more than 1,000"):
        backfills.preview(job, backfills.BackfillRange(start=at(days=-30), end=at(0)), at(700))


@pytest.mark.parametrize("overlap", ["skip", "queue", "replace"])
def test_a_scheduled_run_waits_for_no_more_than_the_backfill_run_that_is_going(admin, overlap):
    job = make.job(admin, schedule=EVERY_MINUTE, overlap=overlap)
    made, going = backfill(admin, job, 30), []
    for second in range(0, 1000, 2):  # each run takes 18 s
        if going and second - going[1] >= 18:
            end(going[0], at(second))
            going = []
        for work in tick(at(second)):
            assert not going
            going = [work, second]
    scheduled = [run for run in runs_of(job) if run.slot]
    assert {run.state for run in scheduled} == {"succeeded"}
    assert max((run.started_at - run.slot).total_seconds() for run in scheduled) <= 18
    assert counts(made) == {"succeeded": 30}


def test_a_backfill_goes_on_while_a_scheduled_run_is_held_or_far_off(admin):
    job = make.job(admin, schedule=EVERY_MINUTE)
    operator_actions.set_mode(admin, job, operator_actions.NewMode(mode="hold"), at(1))
    manual_runs.run_ad_hoc(admin, job, manual_runs.AdHoc(at=at(days=7)), at(1))
    backfill(admin, job, 2, at(60))
    assert [work.due_at for work in tick(at(60))] == [at(-120)]


def test_a_job_that_is_due_every_few_seconds_can_be_backfilled(admin):
    job = make.job(admin, schedule={"every": 4})
    made = backfills.start(admin, job, backfills.BackfillRange(start=at(-20), end=at(0)), at(0))
    for second in range(12):
        for work in tick(at(second)):
            end(work, at(second))
    assert counts(made) == {"succeeded": 6}


def test_a_backfill_that_waits_to_retry_holds_up_no_scheduled_run(admin):
    job = make.job(admin, schedule=EVERY_MINUTE, retries=3, retry_delay=50)
    made = backfill(admin, job, 2)
    [first] = tick(at(0))
    assert tick(at(60)) == []
    end(first, at(61), RunState.FAILED)
    [scheduled] = tick(at(61))
    assert (scheduled.due_at, tick(at(111))) == (at(60), [])  # the retry does not overlap it
    end(scheduled, at(112))
    [retry] = tick(at(112))
    assert (retry.run_id, retry.number) == (first.run_id, 2)
    end(retry, at(113), RunState.FAILED)
    backfills.cancel(admin, made, at(114))
    assert counts(made) == {"cancelled": 2}


def test_reruns_of_a_backfills_failures_give_way_too(admin):
    job = make.job(admin, schedule=EVERY_MINUTE)
    made = backfill(admin, job, 3)
    for second in range(3):
        end(*tick(at(second)), at(second), RunState.FAILED)
    for failed in runs_of(job):
        manual_runs.rerun(admin, failed, manual_runs.RunOptions(), at(50))
    [first] = tick(at(50))
    assert tick(at(60)) == []
    end(first, at(61))
    assert [work.due_at for work in tick(at(61))] == [at(60)]
    assert counts(made) == {"failed": 3}


def test_a_pause_that_only_stops_a_backfill_is_audited(admin, api):
    job = make.job(admin, schedule=EVERY_MINUTE)
    lifecycle.pause(admin, job, lifecycle.Pause(), at(0))
    made = backfill(admin, job, 2)
    lifecycle.pause(admin, job, lifecycle.Pause(), at(1))
    latest = api("GET", f"/jobs/{job.id}/audit")["items"][0]
    assert (latest["action"], latest["detail"]) == ("job.backfill_cancelled", f"backfill {made.id}")


def test_a_backfill_leaves_half_of_a_limit_free(admin):
    pools.limit_pool(admin, pools.PoolLimit(name="default", max_running=4), at(0))
    backfill(admin, make.job(admin, schedule=EVERY_MINUTE, overlap="allow"), 9)
    assert [len(tick(at(second))) for second in (0, 1)] == [2, 0]
    assert [work.due_at for work in tick(at(60))] == [at(60)]


def test_a_box_is_backfilled_one_slot_at_a_time_and_its_members_count_as_a_backfill(admin):
    box = make.job(admin, name="box", box={}, schedule=EVERY_MINUTE, overlap="allow")
    member = make.job(admin, name="member", in_box="box", overlap="allow")
    end(*tick(at(60)), at(61), RunState.FAILED)
    tick(at(61))
    made = backfill(admin, box, 5, at(62))
    [work] = tick(at(62))
    assert work.is_backfill
    backfills.cancel(admin, made, at(63))
    end(work, at(64))
    assert (tick(at(64)), counts(made)) == ([], {"succeeded": 1, "cancelled": 4})
    assert status_of(member).failed_run_id == runs_of(member)[-1].id  # an old slot is no recovery


def test_queueing_a_long_backfill_is_not_announced_as_its_end(admin, browse_as):
    backfill(admin, make.job(admin, schedule=EVERY_MINUTE), 60)
    work_on_next(background_loops.TASKS, at(1))
    assert "backfill of job" not in text_of(browse_as(admin).get("/jobs")).lower()


def test_a_worker_takes_backfills_last_and_only_as_many_as_it_is_told():
    turns = ReadyQueue()
    for run_id in range(1, 6):
        turns.add(Entry(1, run_id, Lane("pool", 1, is_backfill=True)))
    turns.add(Entry(9, 99, Lane("pool", 1)))
    assert [turn.run_id for turn in turns.take(10, now=10, most_backfills=2)] == [99, 1, 2]
    assert (turns.next_at(), turns.next_at(with_backfills=False)) == (1, float("inf"))


def test_the_sweep_finds_a_scheduled_run_behind_a_long_backfill(admin, monkeypatch):
    monkeypatch.setattr(sweep, "BATCH", 3)
    backfill(admin, make.job(admin, schedule=EVERY_MINUTE, overlap="allow"), 5)
    other = make.job(admin, name="other", schedule={"every": 4})
    assert runs_of(other)[0].id in [run.id for run in sweep.overdue(["default"], at(5))]


@pytest.mark.parametrize("how", ["cancel", "pause", "delete"])
@pytest.mark.parametrize("slots", [3, 60], ids=["made at once", "still being made"])
def test_stopping_a_backfill_drops_what_has_not_started(admin, how, slots):
    job = make.job(admin, schedule=EVERY_MINUTE)
    made = backfill(admin, job, slots)
    going = tick(at(1))
    if how == "cancel":
        backfills.cancel(admin, made, at(2))
    elif how == "pause":
        lifecycle.pause(admin, job, lifecycle.Pause(), at(2))
    else:
        lifecycle.delete(admin, job, at(2))
    work_on_next(background_loops.TASKS, at(3))
    for work in going:
        end(work, at(4))
    assert tick(at(5)) == []
    assert counts(made) == ({"succeeded": 1, "cancelled": 2} if slots == 3 else {})
    assert backfills.progress_of([made])[0].state == "cancelled"
    with pytest.raises(Conflict, match="no run left to start"):
        backfills.cancel(admin, made, at(6))


def test_a_paused_job_can_be_backfilled_and_edited_meanwhile(admin):
    job = make.job(admin, schedule=EVERY_MINUTE)
    lifecycle.pause(admin, job, lifecycle.Pause(), at(0))
    made = backfill(admin, job, 2)
    editing.edit(admin, job, {"command": "echo mended"}, at(1))
    end(*tick(at(2)), at(3))
    end(*tick(at(3)), at(4), RunState.FAILED)
    assert counts(made) == {"succeeded": 1, "failed": 1}


def test_cancelling_one_backfill_leaves_another(admin, api, browse_as):
    job = make.job(admin, schedule=EVERY_MINUTE)
    first = api("POST", f"/jobs/{job.id}/backfill", PAST)
    later = {"start": "2020-02-01T00:00:00Z", "end": "2020-02-01T00:01:00Z"}
    second = api("POST", f"/jobs/{job.id}/backfill", later)
    assert (first["count"], len(first["run_ids"])) == (3, 3)
    assert api("POST", f"/jobs/{job.id}/backfill", PAST)["id"] is None
    cancelled = api("POST", f"/backfills/{first['id']}/cancel")
    assert (cancelled["state"], cancelled["runs"]) == ("cancelled", {"cancelled": 3})
    listed = api("GET", f"/jobs/{job.id}/backfills")["items"]
    assert [(each["id"], each["state"]) for each in listed] == [
        (second["id"], "running"),
        (first["id"], "cancelled"),
    ]
    page = text_of(browse_as(admin).get(f"/jobs/{job.id}"))
    assert f"Backfill {second['id']} is under way: 0 of 2 runs ended" in page
    assert f"Backfill {first['id']} is" not in page
