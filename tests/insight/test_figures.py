from datetime import timedelta

import pytest
import sqlalchemy as sa

from portal.clock import utcnow
from portal.db import db
from portal.desk import changes, tickets, work
from portal.desk.dispatch import dispatch
from portal.insight import dashboards, predictions
from portal.repair.models import Incident
from portal.runs import by_hand
from portal.runs.models import State
from tests.support import make


def ran(user, job, at, seconds, state=State.SUCCEEDED):
    by_hand.run_ad_hoc(user, job, by_hand.AdHoc(), at)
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
        state = State.FAILED if n in (3, 10) else State.SUCCEEDED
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
    advisor, query = make.advisor("helper", start), make.query(start)
    dispatch(start)
    held = changes.holder_of(query)
    work.start(advisor, held, start + timedelta(minutes=1))
    work.resolve(advisor, held, work.Answer(answer="Done"), start + timedelta(minutes=7))
    tickets.rate(query, tickets.Rating(rating=4))
    found = tables(api, "desk")
    assert found["summary"][0][:7] == ["All", 1, 1, 1, 6, 6, 4]
    assert [advisor.name, 1, 0.1, 4] in found["advisors"]


def test_a_threshold_alerts_once_and_recovers(history, api):
    body = {"figure": "summary", "column": "Failures", "value": 1, "window": 4 * 3600}
    api("POST", "/insight/jobs/thresholds", body | {"team": "main"})
    api("POST", "/insight/jobs/thresholds", body | {"column": "Nothing"}, 422)
    raised = sa.select(Incident.closed_at).filter_by(kind="threshold")
    for _ in range(2):
        dashboards.check_thresholds(utcnow())
    assert db.session.scalars(raised).all() == [None]
    dashboards.check_thresholds(later := utcnow() + timedelta(hours=5))
    assert db.session.scalars(raised).all() == [later]


def test_expected_duration_needs_history(history, admin, api):
    assert api("GET", f"/jobs/{history.id}/expected")["seconds"] == pytest.approx(6, abs=0.01)
    assert api("GET", f"/jobs/{make.job(admin, name='new').id}/expected")["seconds"] is None


def test_a_long_run_is_flagged(history, admin, api):
    run = by_hand.run_ad_hoc(admin, history, by_hand.AdHoc(), at := utcnow() - timedelta(hours=1))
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


def test_a_count_that_falls_to_nothing_is_below_its_threshold(api):
    body = {"figure": "teams", "column": "Runs", "row": "main", "side": "below", "value": 1}
    api("POST", "/insight/jobs/thresholds", body | {"team": "main"})
    dashboards.check_thresholds(utcnow())
    assert db.session.scalars(sa.select(Incident.detail)).all() == ["main: 0"]
