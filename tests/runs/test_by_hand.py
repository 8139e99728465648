import pytest

from portal.errors import Conflict, Invalid
from portal.jobs import editing, lifecycle
from portal.runs import answers, backfills, by_hand
from portal.runs.models import State
from tests.support import make
from tests.support.make import at, end, runs_of, tick


def test_an_ad_hoc_run_at_a_chosen_time_leaves_the_schedule_alone(admin):
    job = make.job(admin, schedule={"every": 600}, overlap="allow")
    by_hand.run_ad_hoc(admin, job, by_hand.AdHoc(at=at(600)), at(1))
    assert (job.next_slot_at, tick(at(599))) == (at(600), [])
    assert len(tick(at(600))) == 2


def test_a_rerun_keeps_the_due_time_and_runs_the_mended_version(admin):
    job = make.job(admin, schedule={"every": 600})
    end(*tick(at(600)), at(601), State.FAILED)
    editing.edit(admin, job, {"command": "echo mended"}, at(700))
    failed = runs_of(job)[0]
    by_hand.rerun(admin, failed, by_hand.Limited(), at(710))
    with pytest.raises(Conflict, match="already being rerun"):
        by_hand.rerun(admin, failed, by_hand.Limited(), at(710))
    [work] = tick(at(710))
    assert (work.due_at, work.spec.command, job.failed_run_id) == (
        at(600),
        "echo mended",
        failed.id,
    )
    end(work, at(711))
    assert job.failed_run_id is None


def test_a_backfill_runs_in_order_and_leaves_out_what_is_done(admin):
    job = make.job(admin, schedule={"every": 600})
    end(*tick(at(600)), at(601))
    wanted = backfills.Backfill(start=at(-1200), end=at(9999))
    preview = backfills.preview(job, wanted, at(700))
    assert (preview.slots, preview.left_out) == ([at(-1200), at(-600), at(0)], 1)
    backfills.start(admin, job, wanted, at(700))
    assert backfills.start(admin, job, wanted, at(700)) == []
    for due in preview.slots:
        [work] = tick(at(701))
        assert work.due_at == due
        end(work, at(701))
    with pytest.raises(Invalid, match="more than 1,000"):
        backfills.preview(job, backfills.Backfill(start=at(days=-30), end=at(0)), at(700))


def test_why_it_did_not_run(admin):
    job = make.job(admin, schedule={"every": 600}, missed="skip")
    end(*tick(at(600)), at(601))
    lifecycle.pause(admin, job, lifecycle.Pause(reason="freeze"), at(700))
    lifecycle.resume(admin, job, at(1500))
    tick(at(3500))
    expected = {
        -600: "did not exist",
        600: "It did run: succeeded",
        690: "not due then",
        1200: "Paused by admin@example.com: freeze",
        2400: "was missed. No scheduler was running",
        2490: "not due then",
        1230: "Paused by",
        4200: "no scheduler has been running since",
    }
    for second, said in expected.items():
        assert said in answers.why(job, at(second), at(5000)).answer


def test_a_failure_shows_what_changed_since_the_last_success(admin, browse_as):
    job = make.job(admin, schedule={"every": 600}, command="echo good")
    end(*tick(at(600), "old-worker"), at(602))
    editing.edit(admin, job, {"command": "echo bad"}, at(700))
    end(*tick(at(1200), "new-worker"), at(1209), State.FAILED)
    page = browse_as(admin).get(f"/runs/{runs_of(job)[1].id}").text
    for said in ("- echo good", "+ echo bad", "old-worker, now new-worker", "2.0 s, now 9.0 s"):
        assert said in page
