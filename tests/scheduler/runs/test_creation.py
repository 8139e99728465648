"""Runs that are created already ended get what follows from any other end."""

import pytest

from portal.alerts import triage
from portal.scheduler.actions import manual_runs, operator_actions
from portal.scheduler.runs import planner
from portal.scheduler.runs.job_status import status_of
from portal.scheduler.runs.models import RunState
from portal.scheduler.workflow import dependants, engine
from tests.support import make
from tests.support.make import at, end, runs_of, tick


def test_a_missed_stretch_has_its_history_and_its_alert(admin, api):
    job = make.job(admin, schedule={"every": 60}, missed="skip")
    planner.Planner().plan_due(at(3600))
    missed = runs_of(job)[0]
    assert [(event.state, event.note) for event in missed.events] == [("missed", missed.reason)]
    assert status_of(job).failed_due_at == missed.last_slot
    triage.triage_pending(at(3600))
    assert [each["kind"] for each in api("GET", "/alerts")["items"]] == ["missed"]


def test_each_outage_keeps_its_own_missed_stretch(admin):
    job = make.job(admin, schedule={"every": 3600}, missed="skip")
    for hours in (2.5, 14.5):
        planner.Planner().plan_due(at(hours=hours))
    assert [run.slots for run in runs_of(job)] == [2, 12]


def test_a_job_that_cannot_be_evaluated_fails_alone_and_does_not_set_itself_off(admin, monkeypatch):
    first = make.job(admin, name="first")
    bad = make.job(admin, name="bad", condition="s(first)")
    good = make.job(admin, name="good", condition="s(first)")
    make.job(admin, name="after", condition="d(bad)")
    decide = dependants.decide
    monkeypatch.setattr(
        dependants, "decide", lambda jobs, *rest: 1 / 0 if bad in jobs else decide(jobs, *rest)
    )
    operator_actions.mark(admin, first, operator_actions.Mark(state="succeeded"), at(0))
    assert engine.act_on_next(at(0))
    assert not engine.act_on_next(at(0))
    [failed] = runs_of(bad)
    assert (failed.reason_code, status_of(bad).failed_run_id) == ("could_not_start", failed.id)
    assert [work.job_id for work in tick(at(0))] == [good.id]


@pytest.fixture
def failed_box(admin):
    box = make.job(admin, name="box", box={})
    first = make.job(admin, name="first", in_box="box")
    then = make.job(admin, name="then", in_box="box", condition="s(first)")
    manual_runs.run_ad_hoc(admin, box, manual_runs.AdHoc(), at(0))
    [work] = tick(at(0))
    end(work, at(1), RunState.FAILED)
    tick(at(1))
    return box, first, then


def test_a_box_that_a_mark_reopens_says_who_did_it(admin, failed_box):
    box, first, then = failed_box
    operator_actions.mark(admin, first, operator_actions.Mark(state="succeeded"), at(2))
    assert [work.job_id for work in tick(at(2))] == [then.id]
    assert runs_of(box)[0].events[-1].note == "Taken up again by admin@example.com."
