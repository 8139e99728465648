from datetime import timedelta

import pytest
import time_machine

from portal.clock import utcnow
from portal.desk import transitions
from portal.desk.dispatch.offers import dispatch
from portal.desk.queries import advisor_actions, tickets
from portal.insight import predictions
from portal.scheduler.actions import manual_runs
from portal.scheduler.runs.models import RunState
from tests.support import make
from tests.support.desk import answer


def ran(user, job, at, seconds, state=RunState.SUCCEEDED):
    manual_runs.run_ad_hoc(user, job, manual_runs.AdHoc(), at)
    [started] = make.tick(at)
    make.end(started, at + timedelta(seconds=seconds), state)


def tables(api, name):
    return {each["figure"]: each["rows"] for each in api("GET", f"/insight/{name}")["items"]}


@pytest.fixture
def history(admin):
    """Ten runs in the last hours, of 1 to 10 s. The third and the last failed."""
    start = utcnow() - timedelta(hours=3)
    job = make.job(admin, start)
    for n in range(1, 11):
        state = RunState.FAILED if n in (3, 10) else RunState.SUCCEEDED
        ran(admin, job, start + timedelta(minutes=n), n, state)
    return job


def test_job_figures(history, api):
    found = tables(api, "jobs")
    assert found["summary"][0][:7] == [
        "All",
        10,
        2,
        80,
        *map(pytest.approx, (5, 9, 10), [1e-3] * 3),
    ]
    assert found["teams"] == [["main", 10, 2, 80]]
    assert found["flakiest"] == [["main/job", 10, 10]]
    assert sum(row[1] or 0 for row in found["success"]) == 10


def test_figures_are_of_ones_own_teams(history, api_as):
    outsider = api_as(make.person("outsider", "developer", teams=["others"]))
    assert tables(outsider, "jobs")["summary"][0][1] == 0
    outsider("GET", "/insight/jobs?team=main", status=403)


def test_desk_figures(admin, api):
    start = utcnow() - timedelta(hours=2)
    advisor = make.advisor("helper", start)
    query = make.query(start)
    dispatch(start)
    held = transitions.open_assignment_of(query)
    advisor_actions.start(advisor, held, start + timedelta(minutes=1))
    advisor_actions.resolve(
        advisor, held, advisor_actions.Answer(answer="Done"), start + timedelta(minutes=7)
    )
    tickets.rate(query, tickets.Rating(rating=4))
    found = tables(api, "desk")
    assert found["summary"][0][:7] == ["All", 1, 1, 1, 6, 6, 4]
    assert [advisor.name, 1, 0.1, 4] in found["advisors"]


def test_an_advisors_rating_is_of_their_own_answers(api):
    now = utcnow() - timedelta(hours=2)
    first = make.advisor("first", now)
    query = make.query(now)
    for rating in (1, 2, None):
        dispatch(now)
        answer(query, now)
        if rating:
            tickets.rate(query, tickets.Rating(rating=rating))
        tickets.reopen(query, now)
    make.presence(first, "away", now)
    make.advisor("second", now := now + timedelta(hours=1))
    dispatch(now)
    answer(query, now)
    tickets.rate(query, tickets.Rating(rating=5))
    assert tables(api, "desk")["advisors"] == [["first", 3, 0, 1.5], ["second", 1, 0, 5]]


def test_expected_duration_needs_history(history, admin, api):
    assert api("GET", f"/jobs/{history.id}/expected")["seconds"] == pytest.approx(6, abs=0.01)
    assert api("GET", f"/jobs/{make.job(admin, name='new').id}/expected")["seconds"] is None


def test_a_long_run_is_flagged(history, admin, api):
    run = manual_runs.run_ad_hoc(
        admin, history, manual_runs.AdHoc(), at := utcnow() - timedelta(hours=1)
    )
    make.tick(at)
    assert api("GET", f"/runs/{run.id}/expected")["unusually_long"] is True


def test_forecast(admin):
    job = make.job(admin, schedule={"cron": "0 12 * * *"})
    make.job(admin, name="new", schedule={"cron": "0 13 * * *"})
    for n in range(3):
        ran(admin, job, make.at(hours=n), 1800)
    [pool] = predictions.forecast(make.at(hours=4))
    assert (pool.jobs, pool.jobs_with_too_little_history) == (2, 1)
    assert [hour for hour in pool.hours if hour[1]] == [(make.at(hours=12), 0.5, 1)]


def test_short_runs_that_start_together_are_a_peak(admin):
    for name in "abc":
        job = make.job(admin, name=name, schedule={"cron": "0 12 * * *"})
        for n in range(3):
            ran(admin, job, make.at(hours=n), 2)
    [pool] = predictions.forecast(make.at(hours=4))
    assert [(hour[0], hour[2]) for hour in pool.hours if hour[2]] == [(make.at(hours=12), 3)]


def retried(user, job, at):
    """Fails after 2 s and, after a wait of 600 s, starts again. Returns the second attempt."""
    manual_runs.run_ad_hoc(user, job, manual_runs.AdHoc(), at)
    make.end(*make.tick(at), at + timedelta(seconds=2), RunState.FAILED)
    [second] = make.tick(at + timedelta(seconds=602))
    return second


def test_durations_leave_out_the_wait_between_retries(admin, api):
    start = utcnow() - timedelta(hours=4)
    job = make.job(admin, start, retries=1, retry_delay=600)
    for at in (start + timedelta(hours=n) for n in range(3)):
        make.end(retried(admin, job, at), at + timedelta(seconds=605))
    found = tables(api, "jobs")
    assert found["summary"][0][4:7] == [5, 5, 5]
    assert found["slowest"] == [["main/job", 5, 5, 5]]
    assert {row[1] for row in found["duration"]} == {None, 5}
    assert api("GET", f"/jobs/{job.id}/expected")["seconds"] == 5


def test_a_retry_is_judged_from_its_own_start(admin):
    job = make.job(admin, retries=1, retry_delay=600)
    for n in range(3):
        ran(admin, job, make.at(hours=n), 30)
    usual = predictions.expectations([job.id])[job.id]
    retried(admin, job, make.at(hours=5))
    run = make.runs_of(job)[-1]
    assert usual.end_of(run) == make.at(632, hours=5)
    for seconds, is_long in ((610, False), (700, True)):
        with time_machine.travel(make.at(seconds, hours=5)):
            assert usual.is_overrun(run) is is_long
