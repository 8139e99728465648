import json
from datetime import timedelta

import pytest
import sqlalchemy as sa

from portal.alerts import deadline_monitor
from portal.clock import utcnow
from portal.db import db
from portal.scheduler.actions import lifecycle
from portal.scheduler.workflow.deadlines.prediction import Predictor
from portal.text import iso
from tests.support import make
from tests.support.client import text_of
from tests.support.night import BY_SIX, Night, clock, daily
from tests.support.waiting import until

RISK, MISS = "main/b may miss its deadline", "main/b missed its deadline"


@pytest.fixture
def night(admin, with_smtp):
    night = Night(admin)
    night.job("a", 60, schedule=daily("02:00"))
    night.job("b", 60, condition="s(a)", deadline=BY_SIX)
    night.go("02:00")
    return night


def open_alerts(api):
    return sorted(each["kind"] for each in api("GET", "/alerts")["items"])


def test_a_night_that_goes_well_sends_nothing(night):
    night.watch()
    night.end("a", "03:00")
    night.watch()
    night.end("b", "04:00")
    assert night.watch("06:01") == []


def test_a_slow_step_warns_once_then_misses_once_then_recovers(night, api):
    assert night.watch("03:59") == []
    assert night.watch("04:05") == [RISK]
    assert "Expected at 1 Jan 06:10, 10 minutes late" in night.messages()[0].body
    assert "Critical path: a → b." in night.messages()[0].body
    assert night.watch("05:00") == [RISK]
    night.end("a", "05:30")
    assert night.watch("06:00:01") == [RISK, MISS]
    assert night.watch("06:10") == [RISK, MISS]
    night.end("b", "06:30")
    assert night.watch() == [RISK, MISS, f"Recovered: {RISK}, and 1 more"]
    assert open_alerts(api) == []


def test_a_risk_is_over_only_with_some_slack_or_a_success(night):
    night.watch("04:05")
    night.end("a", "04:59")
    assert night.watch() == [RISK]
    night.end("b", "05:50")
    assert night.watch() == [RISK, f"Recovered: {RISK}"]


def test_a_rule_gets_the_path_and_the_slack_as_fields(night, api):
    rule = {
        "events": ["at_risk", "recovered"],
        "channel": "webhook",
        "target": "https://example.com",
    }
    api("POST", "/alerts/rules", rule)
    night.watch("04:05")
    night.edit("b", deadline=daily("12:00"))
    night.watch()
    alert, over = (json.loads(it.body) for it in night.messages() if it.channel == "webhook")
    assert (alert["event"], alert["business_date"], over["event"]) == (
        "at_risk",
        "2035-01-01",
        "recovered",
    )
    assert alert["deadline"] == {
        "at": iso(clock("06:00")),
        "expected_at": iso(clock("06:10")),
        "slack": -600,
        "critical_path": ["a", "b"],
    }


def test_each_day_has_its_own_alert_and_a_time_that_is_met_ends_them_all(night, api):
    night.end("a", "03:00")
    night.fail("b", "03:10")
    night.go("1 02:00")
    night.end("a", "1 03:00")
    night.watch()
    night.fail("b", "1 03:10")
    assert night.watch("1 06:01").count(MISS) == 2
    night.go("2 02:00")
    night.end("a", "2 03:00")
    night.end("b", "2 04:00")
    night.watch()
    assert open_alerts(api) == []


def test_a_frequent_deadline_that_keeps_being_missed_alerts_once(admin, with_smtp, api):
    night = Night(admin)
    night.job("b", deadline={"every": 60})
    night.mode("b", "hold")
    for minute in range(5):
        night.watch(f"00:0{minute}:01")
    assert night.watch() == [RISK, MISS]
    assert [each["count"] for each in api("GET", "/alerts")["items"]] == [4, 5]


@pytest.mark.parametrize("how", ["delete", "edit"])
def test_an_alert_ends_in_silence_with_its_deadline(night, admin, api, how):
    night.watch("04:05")
    night.watch("06:01")
    if how == "delete":
        lifecycle.delete(admin, night.jobs["b"], night.now)
    else:
        night.edit("b", deadline=None)
    assert [subject for subject in night.watch() if "Recovered" in subject] == []
    assert open_alerts(api) == []


def test_a_prediction_that_breaks_does_not_stop_the_miss(night, monkeypatch):
    monkeypatch.setattr(Predictor, "predict", lambda *_: 1 / 0)
    assert night.watch("05:00") == []
    assert "internal error" in night.coming("b").why
    assert night.watch("06:01") == [MISS]


def test_with_no_deadlines_a_step_is_one_statement(admin):
    make.job(admin)
    said = []

    def note(*arguments):
        said.append(arguments[2])

    sa.event.listen(db.engine, "before_cursor_execute", note)
    try:
        deadline_monitor.Monitor().step()
    finally:
        sa.event.remove(db.engine, "before_cursor_execute", note)
    assert len(said) == 1


def test_the_api_and_the_page_say_how_it_stands(api, admin, browse_as):
    at = iso(utcnow() + timedelta(hours=1))
    held = api("POST", "/jobs", {"name": "<a>", "command": "true"})
    job = api("POST", "/jobs", {"name": "b", "command": "true", "condition": "s(<a>)"})
    assert api("GET", f"/jobs/{job['id']}/deadline")["why"] == "It has no deadline in force."
    api("PATCH", f"/jobs/{job['id']}", {"deadline": {"at": at}})
    api("POST", f"/jobs/{held['id']}/pause")
    found = api("GET", f"/jobs/{job['id']}/deadline")
    assert (found["at"], found["state"], found["expected_at"]) == (at, "at_risk", None)
    assert found["critical_path"] == ["<a>", "b"]
    assert "<a> is paused." in text_of(browse_as(admin).get(f"/jobs/{job['id']}"))


def test_two_schedulers_judge_once_a_time_that_passed_before_they_started(cluster):
    cluster.start("web")
    api = cluster.person("admin", "admin")
    cluster.wait_for()
    job = api.post("/jobs", {"name": "b", "command": "true", "deadline": {"after": 1}})
    until(lambda: api.get(f"/jobs/{job['id']}/deadline")["state"] == "missed")
    for part in ("scheduler", "scheduler", "worker"):
        cluster.start(part)
    cluster.wait_for(schedulers=2, workers=1)
    [alert] = until(lambda: api.items("/alerts"))
    assert (alert["kind"], alert["count"]) == ("deadline_missed", 1)
    api.post(f"/jobs/{job['id']}/run", {"release_dependants": True})
    until(lambda: not api.items("/alerts"))
    assert api.get(f"/jobs/{job['id']}/deadline")["state"] == "missed"
