from datetime import timedelta

import sqlalchemy as sa
from hypothesis import given, settings
from hypothesis import strategies as st

from portal.db import db, transaction
from portal.scheduler.actions import lifecycle
from portal.scheduler.runs import diagnostics
from portal.scheduler.runs.job_status import status_of
from portal.scheduler.runs.models import Run
from tests.conftest import empty_tables
from tests.support import make
from tests.support.make import at, end, runs_of, tick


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
        assert said in diagnostics.explain_time(job, at(second), at(5000)).answer


def test_a_time_just_off_a_slot_names_that_slot_in_the_jobs_zone(admin, api):
    job = make.job(
        admin, at(days=-4000), schedule={"cron": "17 30 2 * * *", "timezone": "Asia/Tokyo"}
    )
    slot = status_of(job).next_slot_at
    end(*tick(slot), slot)
    asked = (slot - timedelta(seconds=17)).isoformat()
    answer = api("GET", f"/jobs/{job.id}/why", query_string={"at": asked})
    assert answer["answer"] == (
        "Nothing was due at exactly that time. "
        "The slot of 2024-01-19T17:30:17.000Z: It did run: succeeded."
    )
    assert answer["slot"] == "2024-01-19T17:30:17.000Z"


def test_a_slot_whose_run_has_been_removed_is_not_called_not_due(admin):
    job = make.job(admin, schedule={"every": 600})
    end(*tick(at(600)), at(601))
    with transaction():
        db.session.execute(sa.delete(Run))
    assert "no record of it" in diagnostics.explain_time(job, at(600), at(700)).answer


@settings(max_examples=12)
@given(
    step=st.sampled_from([5, 20, 45]),
    changes=st.dictionaries(st.integers(1, 100), st.sampled_from(["pause", "delete"]), max_size=5),
)
def test_every_answer_agrees_with_the_history(app, step, changes):
    """Each change stops the job if it is active, and starts it again if it is not."""
    empty_tables()
    admin = make.person("admin", "admin")
    job, state, states = make.job(admin, schedule={"every": step}), "active", {}
    for second in range(101):
        if second % step == 0:
            for work in tick(at(second)):
                end(work, at(second))
        states[second] = state
        if second in changes:
            now = at(second + 0.9999)
            if state == "paused":
                lifecycle.resume(admin, job, now)
            elif state == "deleted":
                lifecycle.undelete(admin, job, lifecycle.Undelete(), now)
            elif changes[second] == "pause":
                lifecycle.pause(admin, job, lifecycle.Pause(), now)
            else:
                lifecycle.delete(admin, job, now)
            state = job.state
    ran = {run.slot for run in runs_of(job) if run.attempts}
    assert ran == {at(s) for s in range(step, 101, step) if states[s] == "active"}
    for second in range(1, 100):
        answer = diagnostics.explain_time(job, at(second), at(100))
        if second % step == 0:
            assert answer.slot == at(second)
        assert ("It did run" in answer.answer) == (answer.slot in ran)
        for stopped in ("paused", "deleted"):
            assert (f"The job was {stopped}" in answer.answer) == (states[second] == stopped)
        if states[second] != "active":
            assert answer.run is None
