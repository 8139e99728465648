import pytest
import sqlalchemy as sa

from portal.accounts import audit, teams
from portal.alerts import addresses, notifications, ownership_transfer, rules
from portal.alerts.models import PrivateAddress, Rule
from portal.db import db, transaction
from portal.fields import Address
from portal.outbox.models import OutgoingMessage
from portal.runtime.encryption import decrypt
from tests.support import make
from tests.support.client import text_of
from tests.support.make import T0

HOOK, OTHER_HOOK = "https://example.com/private-1", "https://example.org/private-2"
SLACK = "slack://private-a/private-b/private-c"


def add_rule(api, status=201, **body):
    return api("POST", "/alerts/rules", body, status)


def delete(api, path):
    return api.client.delete(f"/api/v1{path}", headers=api.headers).status_code


def listed(api):
    return {each["name"]: each["rules"] for each in api("GET", "/alerts/addresses")["items"]}


def sends_to(rule):
    notifications.send_test(db.session.get(Rule, rule["id"]), T0)
    newest = sa.select(OutgoingMessage).order_by(OutgoingMessage.id.desc())
    message = db.session.scalars(newest).first()
    return message.channel, decrypt(message.sealed)


def test_a_new_url_is_named_for_its_kind_and_a_known_one_keeps_its_name(api):
    given = [("webhook", HOOK), ("apprise", SLACK), ("webhook", OTHER_HOOK), ("webhook", HOOK)]
    given += [("apprise", HOOK)]
    names = [add_rule(api, channel=channel, target=url)["address"] for channel, url in given]
    assert names == ["webhook", "slack", "webhook-2", "webhook", "apprise"]
    assert listed(api) == {"apprise": 1, "slack": 1, "webhook": 2, "webhook-2": 1}


def test_a_rule_cannot_give_a_taken_name_another_url(api):
    first = add_rule(api, channel="webhook", target=HOOK, address="Ops")
    add_rule(api, channel="webhook", target=HOOK, address="ops")
    add_rule(api, 409, channel="webhook", target=OTHER_HOOK, address="ops")
    assert listed(api) == {"ops": 2}
    assert sends_to(first) == ("webhook", HOOK)


def test_a_rule_that_names_an_address_takes_its_channel(api):
    api("PUT", "/alerts/addresses/ops", {"url": SLACK})
    assert sends_to(add_rule(api, address="ops")) == ("apprise", SLACK)


@pytest.mark.parametrize(
    ("body", "message"),
    [
        ({"address": "other"}, "no private address other"),
        ({"address": "ops", "channel": "webhook"}, "is for the channel apprise"),
        ({"address": "ops", "channel": "email"}, "webhook or apprise"),
        ({"address": "ops", "target": "a@example.com"}, "webhook or apprise"),
        ({"address": "ops", "company": True}, "Only a team's rule"),
    ],
)
def test_an_address_that_does_not_fit_the_rule_is_refused(api, body, message):
    api("PUT", "/alerts/addresses/ops", {"url": SLACK})
    assert message in add_rule(api, 422, **body)["message"]


def test_a_rule_for_every_team_has_no_named_address(api):
    rule = add_rule(api, channel="webhook", target=HOOK, company=True)
    assert rule["address"] is None
    assert listed(api) == {}
    assert sends_to(rule) == ("webhook", HOOK)


def test_setting_an_address_changes_its_own_rules_in_its_own_team(api, api_as):
    outsider = api_as(make.person("outsider", "developer", teams=["others"]))
    theirs = add_rule(outsider, channel="webhook", target=HOOK)
    ours = [add_rule(api, channel="webhook", target=url) for url in (HOOK, HOOK, OTHER_HOOK)]
    assert api("PUT", "/alerts/addresses/webhook", {"url": SLACK})["rules"] == 2
    assert [sends_to(rule)[1] for rule in ours] == [SLACK, SLACK, OTHER_HOOK]
    assert sends_to(theirs) == ("webhook", HOOK)


def test_a_web_url_keeps_the_channel_that_the_address_has(api):
    api("PUT", "/alerts/addresses/ops", {"url": HOOK, "channel": "apprise"})
    assert api("PUT", "/alerts/addresses/ops", {"url": OTHER_HOOK})["channel"] == "apprise"
    assert api("PUT", "/alerts/addresses/new", {"url": OTHER_HOOK})["channel"] == "webhook"


@pytest.mark.parametrize("url", ["", "example.com", "file:///tmp/a", "slack://a?template=/a"])
def test_an_address_is_checked_as_a_rules_url_is(api, url):
    assert "url" in api("PUT", "/alerts/addresses/ops", {"url": url}, 422)["detail"]


def test_an_address_outlives_its_rules_and_only_then_can_be_deleted(api):
    rule = add_rule(api, channel="webhook", target=HOOK)
    api("DELETE", "/alerts/addresses/webhook", status=409)
    assert delete(api, f"/alerts/rules/{rule['id']}") == 204
    assert listed(api) == {"webhook": 0}
    assert delete(api, "/alerts/addresses/webhook") == 204
    api("DELETE", "/alerts/addresses/webhook", status=404)


def test_another_teams_addresses_are_closed(api, api_as):
    api("PUT", "/alerts/addresses/ops", {"url": HOOK})
    outsider = api_as(make.person("outsider", "developer", teams=["others"]))
    outsider("GET", "/alerts/addresses?team=main", status=403)
    outsider("PUT", "/alerts/addresses/ops", {"url": HOOK, "team": "main"}, 403)
    outsider("DELETE", "/alerts/addresses/ops?team=main", status=403)
    add_rule(outsider, 422, address="ops")


def test_changes_are_audited_and_no_url_is_read_back(api, admin, browse_as):
    answers = [add_rule(api, channel="webhook", target=HOOK)]
    answers += [api("PUT", "/alerts/addresses/ops", {"url": SLACK})]
    answers += [api("GET", "/alerts/addresses"), browse_as(admin).get("/alerts").text]
    delete(api, "/alerts/addresses/ops")
    query = sa.select(audit.Entry.action, audit.Entry.subject, audit.Entry.detail)
    entries = db.session.execute(query.order_by(audit.Entry.id)).all()[-4:]
    assert [entry[:2] for entry in entries] == [
        ("alert.address_set", "webhook"),
        ("alert.added", "webhook https://example.com…"),
        ("alert.address_set", "ops"),
        ("alert.address_deleted", "ops"),
    ]
    assert "private-" not in str([answers, entries])


def test_the_page_sets_uses_and_deletes_an_address(api, admin, browse_as):
    client = browse_as(admin)
    refused = client.submit("/alerts", {"name": "ops", "team": "main", "url": "nowhere"})
    assert refused.status_code == 422
    assert "begins with http" in text_of(refused)
    for name in ("ops", "spare"):
        client.submit("/alerts", {"name": name, "team": "main", "url": SLACK})
    client.submit("/alerts", {"events": "failed", "channel": "email", "address": "ops"})
    client.submit("/alerts/addresses/main/spare/delete")
    assert listed(api) == {"ops": 1}


def test_an_address_stays_through_a_rename_and_a_transfer(api, admin, developer):
    rule = add_rule(api, channel="webhook", target=HOOK)
    teams.change(admin, admin.teams[0], teams.TeamSettings(name="renamed"), T0)
    ownership_transfer.transfer(admin, admin, Address(email=developer.email), T0)
    api("PUT", "/alerts/addresses/webhook?team=renamed", {"url": OTHER_HOOK})
    assert sends_to(rule) == ("webhook", OTHER_HOOK)


def test_after_a_lost_key_setting_an_address_again_mends_its_rules(api, admin, browse_as):
    rule = add_rule(api, channel="webhook", target=HOOK)
    with transaction():
        for model in (Rule, PrivateAddress):
            db.session.execute(sa.update(model).values(sealed=b"stored with a lost key"))
    assert "Set it again" in text_of(browse_as(admin).get("/alerts"))
    assert api("PUT", "/alerts/addresses/webhook", {"url": HOOK})["readable"]
    assert sends_to(rule) == ("webhook", HOOK)


def test_a_rule_that_was_stored_with_no_name_works_and_can_be_named(api, admin):
    add_rule(api, channel="webhook", target=HOOK, address="ops")
    team_id = admin.teams[0].id
    urls = [HOOK, OTHER_HOOK, OTHER_HOOK]
    new = [rules.NewRule(channel="webhook", target=url, company=True) for url in urls]
    unnamed = [rules.add(admin, each, T0) for each in new]
    with transaction():
        db.session.execute(sa.update(Rule).values(team_id=team_id))
    assert sends_to({"id": unnamed[1].id}) == ("webhook", OTHER_HOOK)
    assert listed(api) == {"ops": 1}
    for _ in range(2):
        addresses.name_unnamed_rules(team_id)
        assert listed(api) == {"ops": 2, "webhook": 2}
