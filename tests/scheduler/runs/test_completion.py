"""Merging a long stretch of slots that were missed for one reason."""

import pytest

from portal.alerts import triage
from portal.scheduler.actions import manual_runs
from tests.support import make
from tests.support.make import at, end, runs_of, tick


@pytest.fixture
def job(admin):
    """Its condition never holds, so each slot is missed when the next one comes."""
    make.job(admin, name="never")
    return make.job(admin, schedule={"every": 60}, condition="s(never)")


def pass_minutes(first, last):
    for minute in range(first, last + 1):
        tick(at(minutes=minute))


def missed(job):
    return [run for run in runs_of(job) if run.state == "missed"]


def test_a_missed_slot_that_is_merged_into_an_earlier_stretch_still_alerts(admin, api, job):
    def open_alerts(now):
        while triage.triage_pending(now):
            pass
        return len(api("GET", "/alerts")["items"])

    pass_minutes(1, 12)
    assert open_alerts(at(minutes=12)) == 1
    manual_runs.run_ad_hoc(admin, job, manual_runs.AdHoc(), at(minutes=12.1))
    [work] = tick(at(minutes=12.1))
    end(work, at(minutes=12.2))
    assert open_alerts(at(minutes=12.2)) == 0
    pass_minutes(13, 13)
    assert [run.slots for run in missed(job)] == [12]
    assert open_alerts(at(minutes=13)) == 1


def test_a_run_that_was_rerun_is_not_merged_away(admin, job):
    pass_minutes(1, 3)
    rerun = manual_runs.rerun(admin, missed(job)[1], manual_runs.RunOptions(), at(minutes=3))
    [work] = tick(at(minutes=3))
    end(work, at(minutes=3.1))
    pass_minutes(4, 15)
    assert [run.slots for run in missed(job)] == [1, 1, 12]
    assert missed(job)[1].id == rerun.replay_of
