import json

import pytest
import sqlalchemy as sa

from portal.alerts import rules, successes
from portal.alerts.models import Rule
from portal.db import db
from portal.desk.models import Query
from portal.fields import parse
from portal.scheduler.actions import backfills
from portal.scheduler.runs.notices import RunNotice
from tests.support.night import Night, clock, daily

NEWS = "main/job succeeded for 2035-01-01"


@pytest.fixture
def night(admin, with_smtp):
    night = Night(admin)
    night.job("job", schedule=daily("02:00"))
    night.job("other")
    night.go("02:00")
    return night


def add_rule(api, **more):
    rule = {"events": ["succeeded", "recovered"], "target": "ops@example.com"}
    return api("POST", "/alerts/rules", rule | more)


@pytest.mark.parametrize("scope", ["job", "team", "company"])
def test_each_success_is_sent_once_and_leaves_nothing_open(night, api, scope):
    scopes = {
        "job": {"job_id": str(night.jobs["job"].id)},
        "team": {},
        "company": {"company": True},
    }
    add_rule(api, **scopes[scope])
    night.end("job", "02:10")
    night.watch()
    assert night.watch() == [NEWS]
    night.rerun("job", "03:00")
    night.end("job", "03:10")
    assert night.watch() == [NEWS, NEWS]
    assert {message.recipient for message in night.messages()} == {"ops@example.com"}
    assert api("GET", "/alerts")["items"] == []


def test_a_success_that_no_rule_asks_for_leaves_no_notice(night, api):
    add_rule(api, job_id=str(night.jobs["other"].id))
    rules.remove(night.user, db.session.get(Rule, add_rule(api)["id"]), night.now)
    night.end("job", "02:10")
    assert db.session.scalars(sa.select(RunNotice)).all() == []


def test_every_channel_tells_it_as_good_news_with_its_artifacts(night, api, monkeypatch):
    monkeypatch.setattr(successes, "links_of", lambda run_id: [("a.csv", "/files/a.csv")])
    add_rule(api, channel="webhook", target="https://example.com")
    add_rule(api, channel="apprise", target="json://example.com")
    add_rule(api, channel="desk", target="")
    night.end("job", "02:10")
    night.watch()
    sent = {message.channel: json.loads(message.body) for message in night.messages()}
    [artifact] = sent["webhook"]["artifacts"]
    assert (sent["webhook"]["event"], sent["webhook"]["business_date"]) == (
        "succeeded",
        "2035-01-01",
    )
    assert artifact["url"].endswith("/files/a.csv")
    assert f"a.csv: {artifact['url']}" in sent["apprise"]["text"]
    assert sent["apprise"]["recovered"]
    assert db.session.scalar(sa.select(Query.subject)) == NEWS


def test_a_backfill_sends_none(night, api, admin):
    night.end("job", "02:10")
    add_rule(api)
    given = parse(backfills.BackfillRange, {"start": clock("-1 01:00"), "end": clock("-1 03:00")})
    backfills.start(admin, night.jobs["job"], given, night.now)
    night.end("job", "02:20")
    assert night.watch() == []


def test_a_fan_out_names_its_failed_item_and_succeeds_as_a_whole(night, api):
    night.job("each", for_each=["eu", "us"])
    add_rule(api)
    night.run("each", "03:00", business_date="2034-12-26")
    night.end("each", "03:10")
    night.fail("each", "03:10")
    night.watch()
    failure = night.messages()[0].body
    assert "Business date: 2034-12-26." in failure
    assert "us." in failure
    night.rerun("each", "04:00")
    night.end("each", "04:10")
    assert night.watch().count("main/each succeeded for 2034-12-26") == 1
