"""Runs that are created already ended get what follows from any other end."""

import pytest

from portal.alerts import triage
from portal.db import transaction
from portal.scheduler.actions import manual_runs, operator_actions
from portal.scheduler.runs import planner
from portal.scheduler.runs.job_status import status_of
from portal.scheduler.runs.models import RunState
from portal.scheduler.workflow import boxes, triggers
from tests.support import make
from tests.support.make import at, end, runs_of, tick


def test_a_missed_stretch_has_its_history_and_its_alert(admin, api):
    job = make.job(admin, schedule={"every": 60}, missed="skip")
    planner.plan_due(at(3600))
    missed = runs_of(job)[0]
    assert [(event.state, event.note) for event in missed.events] == [("missed", missed.reason)]
    assert status_of(job).failed_due_at == missed.last_slot
    triage.triage_pending(at(3600))
    assert [each["kind"] for each in api("GET", "/alerts")["items"]] == ["missed"]


def test_each_outage_keeps_its_own_missed_stretch(admin):
    job = make.job(admin, schedule={"every": 3600}, missed="skip")
    for hours in (2.5, 14.5):
        planner.plan_due(at(hours=hours))
    assert [run.slots for run in runs_of(job)] == [2, 12]


def test_a_box_that_cannot_be_evaluated_fails_without_setting_itself_off_again(admin, monkeypatch):
    box = make.job(admin, name="box", box={})
    make.job(admin, name="after", condition="s(box)")
    monkeypatch.setattr(boxes, "advance", lambda *_: 1 / 0)
    operator_actions.set_mode(admin, box, operator_actions.NewMode(mode="ice"), at(0))
    assert triggers.act_on_next(at(0))
    assert not triggers.act_on_next(at(0))
    [failed] = runs_of(box)
    assert (failed.reason_code, status_of(box).failed_run_id) == ("could_not_start", failed.id)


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


@pytest.mark.parametrize("stored_code", ["on_ice", None, "condition"])
def test_a_member_that_was_on_ice_stays_skipped_whichever_release_skipped_it(
    admin, failed_box, stored_code
):
    _, first, then = failed_box
    with transaction():
        [skipped] = runs_of(then)
        skipped.reason_code, skipped.reason = stored_code, "The job is on ice."
    operator_actions.mark(admin, first, operator_actions.Mark(state="succeeded"), at(2))
    assert tick(at(2)) == []
