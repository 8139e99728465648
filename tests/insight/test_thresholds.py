from datetime import timedelta

import pytest
import sqlalchemy as sa

from portal.accounts import teams
from portal.alerts.models import Incident, Rule
from portal.db import db, transaction
from portal.desk import transitions
from portal.desk.dispatch.offers import dispatch
from portal.desk.queries import advisor_actions, tickets
from portal.insight import job_rankings, thresholds, timings
from portal.outbox.models import OutgoingMessage
from portal.scheduler.actions import editing, lifecycle, manual_runs
from portal.scheduler.runs.models import RunState
from tests.support import make
from tests.support.desk import answer
from tests.support.make import at

pytestmark = pytest.mark.usefixtures("with_smtp")


@pytest.fixture
def watch(api):
    def watch(figure, column, value, status=201, dashboard="jobs", **more):
        body = {"figure": figure, "column": column, "value": value, "team": "main"} | more
        return api("POST", f"/insight/{dashboard}/thresholds", body, status)

    return watch


def ran(user, job, start, seconds=1, state=RunState.SUCCEEDED):
    manual_runs.run_ad_hoc(user, job, manual_runs.AdHoc(), start)
    make.end(*make.tick(start), start + timedelta(seconds=seconds), state)


def timed(when, operation="load", **more):
    names = {"environment": "test", "source": "test", "component": "ledger", "operation": operation}
    timings.store([names | {"at": when.timestamp(), "team_id": teams.by_name("main").id} | more], 0)


def check_and_read_subjects(now):
    """Checks twice, and returns the subjects of the mails that this sends."""
    with transaction():
        db.session.execute(sa.delete(OutgoingMessage))
    thresholds.check_all(now)
    thresholds.check_all(now)
    subjects = db.session.scalars(sa.select(OutgoingMessage.subject).order_by(OutgoingMessage.id))
    return [subject.removeprefix("Rota: ") for subject in subjects]


def still_open():
    return db.session.scalars(sa.select(Incident.detail).filter_by(closed_at=None)).all()


@pytest.mark.parametrize(
    ("figure", "column", "limit", "row"),
    [
        ("summary", "Failures", {"value": 0}, ""),
        ("teams", "Failures", {"value": 0}, ""),
        ("teams", "Failures", {"value": 0}, "main"),
        ("teams", "Success, %", {"value": 90, "side": "below"}, ""),
        ("slowest", "Median", {"value": 30}, ""),
        ("slowest", "Median", {"value": 30}, "main/job"),
    ],
)
def test_only_good_data_is_a_recovery(admin, watch, figure, column, limit, row):
    job = make.job(admin)
    watch(figure, column, **limit, row=row)
    ran(admin, job, at(0), 60, RunState.FAILED)
    [alert] = check_and_read_subjects(at(100))
    assert check_and_read_subjects(at(hours=5)) == []
    assert "no data in the last 1 hour" in still_open()[0]
    ran(admin, job, at(hours=6))
    assert check_and_read_subjects(at(100, hours=6)) == [f"Recovered: {alert}"]


@pytest.mark.parametrize("column", ["Errors", "Median, s"])
def test_an_operation_that_falls_silent_has_not_recovered(watch, column):
    watch("operations", column, 0.5, dashboard="timings")
    timed(at(0), duration=9, level="error")
    [alert] = check_and_read_subjects(at(1))
    assert check_and_read_subjects(at(hours=2)) == []
    timed(at(hours=3), duration=0.1)
    assert check_and_read_subjects(at(1, hours=3)) == [f"Recovered: {alert}"]


@pytest.mark.parametrize(
    ("figure", "column"), [("teams", "Runs"), ("pools", "Runs at once, on average")]
)
def test_too_much_work_recovers_when_the_work_stops(admin, watch, figure, column):
    watch(figure, column, 0)
    ran(admin, make.job(admin), at(0), 60)
    [alert] = check_and_read_subjects(at(100))
    assert check_and_read_subjects(at(hours=2)) == [f"Recovered: {alert}"]


def test_too_little_work_does_not_recover_when_the_work_stops(admin, watch):
    watch("teams", "Runs", 5, side="below")
    ran(admin, make.job(admin), at(0))
    assert len(check_and_read_subjects(at(100))) == 1
    assert (check_and_read_subjects(at(hours=2)), still_open()) == ([], ["main: 0"])


def test_a_count_that_falls_to_nothing_is_below_its_threshold(watch):
    watch("teams", "Runs", 1, row="main", side="below")
    assert check_and_read_subjects(at(0)) == ["By team: Runs of main is below 1 over 1 hour"]


def test_rows_beyond_the_dashboards_top_ten_are_watched(admin, watch, monkeypatch):
    monkeypatch.setattr(job_rankings, "TOP", 1)
    slow = make.job(admin, name="slow")
    slower = make.job(admin, name="slower")
    watch("slowest", "Median", 30, row="slow")
    ran(admin, slow, at(0), 60)
    ran(admin, slower, at(0), 90)
    assert check_and_read_subjects(at(100)) == [
        "Slowest jobs, in seconds: Median of main/slow is above 30 over 1 hour"
    ]


def test_a_job_that_is_no_longer_flaky_recovers(admin, watch):
    job = make.job(admin)
    watch("flakiest", "Flaky, %", 10)
    ran(admin, job, at(0), state=RunState.FAILED)
    ran(admin, job, at(10))
    [alert] = check_and_read_subjects(at(100))
    ran(admin, job, at(hours=2))
    assert check_and_read_subjects(at(100, hours=2)) == [f"Recovered: {alert}"]


@pytest.mark.parametrize("hours", [2, 72])
def test_a_run_that_outlasts_the_window_is_seen(admin, watch, hours):
    watch("summary", "Failures", 0)
    ran(admin, make.job(admin), at(0), hours * 3600, RunState.FAILED)
    assert len(check_and_read_subjects(at(10, hours=hours))) == 1


@pytest.mark.parametrize(
    ("figure", "column", "limit"),
    [
        ("summary", "Mean rating", {"value": 3, "side": "below"}),
        ("ratings", "Queries", {"value": 0, "row": "1 of 5"}),
    ],
)
def test_the_rating_of_a_query_that_outlasts_the_window_is_seen(watch, figure, column, limit):
    watch(figure, column, dashboard="desk", **limit)
    query = make.query(at(0))
    later = at(hours=2)
    make.advisor("helper", later)
    dispatch(later)
    answer(query, later)
    tickets.rate(query, tickets.Rating(rating=1))
    assert len(check_and_read_subjects(at(10, hours=2))) == 1


def test_a_wait_that_outlasts_the_window_is_seen(watch):
    watch("summary", "Wait: median, minutes", 90, dashboard="desk")
    query = make.query(at(0))
    later = at(hours=2)
    advisor = make.advisor("helper", later)
    dispatch(later)
    advisor_actions.start(advisor, transitions.open_assignment_of(query), later)
    assert len(check_and_read_subjects(at(10, hours=2))) == 1


@pytest.mark.parametrize(
    ("dashboard", "figure", "column", "mistyped", "loosely", "name"),
    [
        ("jobs", "teams", "Runs", "mian", "Main", "main"),
        ("jobs", "slowest", "Median", "main/jbo", "JOB", "main/job"),
        ("jobs", "pools", "Use, %", "defualt", "Default", "default"),
        ("jobs", "summary", "Runs", "main", "all", "All"),
        ("desk", "weekdays", "Arrivals", "Mno", "mon", "Mon"),
        ("desk", "advisors", "Resolved", "Hepler", "helper@example.com", "helper"),
        ("timings", "operations", "Events", "ledger: laod", "Ledger:load", "ledger: load"),
    ],
)
def test_a_row_must_exist(admin, watch, dashboard, figure, column, mistyped, loosely, name):
    make.job(admin)
    make.advisor("helper")
    timed(at(0))
    refusal = watch(figure, column, 1, 422, dashboard, row=mistyped)
    assert name in refusal["detail"]["row"].partition("Did you mean")[2]
    assert watch(figure, column, 1, 201, dashboard, row=loosely)["figure"]["row"] == name


def test_a_refusal_names_no_row_of_another_team(admin, api_as):
    timed(at(0), "private")
    outsider = api_as(make.person("outsider", "developer", teams=["others"]))
    body = {"figure": "operations", "column": "Events", "value": 1, "row": "ledger"}
    for more, status in (({}, 422), ({"company": True}, 403), ({"team": "main"}, 403)):
        refusal = outsider("POST", "/insight/timings/thresholds", body | more, status)
        assert "private" not in refusal["message"]


@pytest.mark.parametrize("row", ["", "main/job"])
def test_a_rename_neither_recovers_nor_alerts_again(admin, watch, row):
    job = make.job(admin)
    watch("slowest", "Median", 30, row=row)
    ran(admin, job, at(0), 60)
    assert len(check_and_read_subjects(at(100))) == 1
    teams.change(admin, job.team, teams.TeamSettings(name="finance"), at(100))
    editing.edit(admin, job, {"name": "close"}, at(100), confirm=True)
    assert (check_and_read_subjects(at(200)), still_open()) == ([], ["finance/close: 60.0"])
    ran(admin, job, at(hours=2))
    [recovery] = check_and_read_subjects(at(100, hours=2))
    assert recovery.startswith("Recovered") and "finance/close" in recovery


def test_a_renamed_team_has_not_fallen_silent(admin, watch):
    watch("teams", "Runs", 1, row="main", side="below")
    ran(admin, make.job(admin), at(0))
    teams.change(admin, teams.by_name("main"), teams.TeamSettings(name="finance"), at(5))
    assert check_and_read_subjects(at(100)) == []
    assert "Runs of finance" in db.session.scalar(sa.select(Rule.figure))["said"]


def test_a_deleted_jobs_alert_closes_without_a_recovery(admin, watch):
    job = make.job(admin)
    watch("slowest", "Median", 30)
    ran(admin, job, at(0), 60)
    assert len(check_and_read_subjects(at(100))) == 1
    lifecycle.delete(admin, job, at(100))
    assert (check_and_read_subjects(at(200)), still_open()) == ([], [])


@pytest.mark.parametrize(
    ("damage", "why"),
    [
        ({"row": "mian"}, "This figure has no team 'mian'."),
        ({"figure": "gone"}, "An internal error"),
    ],
)
def test_a_threshold_that_cannot_be_checked_says_so_and_stops_no_other(watch, damage, why):
    broken = db.session.get(Rule, watch("teams", "Runs", 1, side="below")["id"])
    watch("summary", "Runs", 1, side="below")
    with transaction():
        broken.figure = broken.figure | damage
    first, second = check_and_read_subjects(at(0))
    assert first.startswith("A threshold cannot be checked") and second.startswith("In all: Runs")
    assert any(detail.startswith(why) for detail in still_open())


def test_a_failing_check_replaces_the_open_alert_until_it_works_again(watch):
    rule = db.session.get(Rule, watch("teams", "Runs", 1, row="main", side="below")["id"])
    [alert] = check_and_read_subjects(at(0))
    with transaction():
        rule.figure = rule.figure | {"figure": "gone"}
    assert check_and_read_subjects(at(30)) == [f"A threshold cannot be checked: {alert}"]
    assert len(still_open()) == 1
    with transaction():
        rule.figure = rule.figure | {"figure": "teams"}
    assert check_and_read_subjects(at(60)) == [f"{alert}, and 1 more"]
    assert still_open() == ["main: 0"]


def test_a_costly_check_rests_before_the_next(admin, watch, monkeypatch):
    monkeypatch.setattr(thresholds, "REST", 10**9)
    watch("summary", "Runs", 0)
    resting_until = {}
    thresholds.check_all(at(0), resting_until)
    ran(admin, make.job(admin), at(0))
    thresholds.check_all(at(30), resting_until)
    assert still_open() == []
    thresholds.check_all(at(60), dict.fromkeys(resting_until, 0))
    assert still_open() == ["All: 1"]
