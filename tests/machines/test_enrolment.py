import json
import re
from datetime import timedelta

import pytest
import sqlalchemy as sa

from portal.accounts.audit import Entry
from portal.agent import enrolment as agents_side
from portal.agent.connection import CallFailed
from portal.agent.protocol import Answer
from portal.clock import utcnow
from portal.db import db
from portal.errors import Invalid
from portal.machines.models import EnrolmentToken, Machine, pools_by_machine
from portal.settings import Network
from tests.support.agents import HandAgent, token
from tests.support.client import text_of


def refusal(call, *args, **options):
    with pytest.raises(CallFailed) as caught:
        call(*args, **options)
    return caught.value


def test_a_token_enrols_one_machine_in_its_pool(app):
    once, first = token("dmz"), HandAgent(app)
    identity = first.enrol(once, "app1")
    assert (identity.name, identity.pool) == ("app1", "dmz")
    assert refusal(HandAgent(app).enrol, once, "app2").code == "bad_token"
    assert pools_by_machine() == {"app1": "dmz"}


def test_an_enrolment_whose_answer_was_lost_can_be_repeated(app):
    once, agent = token(), HandAgent(app)
    assert agent.enrol(once, "host", False).name == agent.enrol(once, "host", False).name
    assert pools_by_machine() == {"host": "dmz"}


def test_only_digests_are_stored(app):
    used, unused, agent = token(), token(), HandAgent(app)
    agent.enrol(used)
    tables = (Machine, EnrolmentToken, Entry)
    stored = repr([db.session.execute(sa.select(each.__table__)).all() for each in tables])
    assert "app1" in stored
    assert not any(secret in stored for secret in (used, unused, agent.credential))


def test_an_expired_or_cancelled_token_is_refused(app, admin, browse_as):
    expired, cancelled = token(now=utcnow() - timedelta(hours=24)), token()
    browser = browse_as(admin)
    [path] = re.findall(r"/machines/tokens/\d+/cancel", browser.get("/machines").text)
    assert browser.submit(path).status_code == 303
    assert "used or cancelled" in text_of(browser.submit(path))
    for each in (expired, cancelled, "nonsense"):
        assert "Each works once, within 24 hours" in refusal(HandAgent(app).enrol, each).message


def test_a_token_cannot_take_another_machines_name(app, new_agent, api):
    first, once, second = new_agent("app1"), token("other"), HandAgent(app)
    assert "There is already a machine app1" in refusal(second.enrol, once, "app1").message
    api("POST", f"/machines/{first.machine.id}/revoke")
    assert second.enrol(once, "app1").pool == "other"


def test_a_host_name_that_is_taken_gets_a_number(app):
    names = [HandAgent(app).enrol(token(), "host", False).name for _ in range(3)]
    assert names == ["host", "host-2", "host-3"]


def test_enrolling_again_revokes_the_machine_that_it_was(app, new_agent):
    old = new_agent("app1")
    old.connection.call("stop", None, Answer)
    HandAgent(app).enrol(token("other"), "app1", earlier=old.credential)
    assert pools_by_machine() == {"app1": "other"}
    assert refusal(old.poll).code == "revoked"


def test_a_refused_enrolment_revokes_nothing(app, new_agent):
    old = new_agent("app1")
    new_agent("app2")
    old.connection.call("stop", None, Answer)
    assert refusal(HandAgent(app).enrol, token(), "app2", earlier=old.credential).code == "bad_name"
    assert old.claim() == []


@pytest.mark.parametrize("name", ["", "a b", "*", "x" * 51, "a\0"])
def test_the_portal_checks_the_name(app, name):
    assert "--name: Use" in refusal(HandAgent(app).enrol, token(), name).message


def test_a_persons_token_and_an_agents_credential_are_not_interchangeable(app, api, new_agent):
    persons = api.headers["Authorization"].removeprefix("Bearer ")
    assert refusal(HandAgent(app, persons).start).code == "unknown_credential"
    assert refusal(HandAgent(app, persons).enrol, token()).code == "unknown_credential"
    api("GET", "/jobs", status=401, headers={"Authorization": f"Bearer {new_agent().credential}"})


def test_the_page_gives_one_command_and_keeps_a_bad_pool(app, admin, browse_as):
    browser = browse_as(admin)
    refused = browser.submit("/machines", {"pool": "two words"})
    assert refused.status_code == 422
    assert 'value="two words"' in refused.text
    page = browser.submit("/machines", {"pool": " DMZ "}).text
    [once] = re.findall(r"rota agent --url http://127.0.0.1:8000 --token (rota_[\w-]+)", page)
    assert once not in browser.get("/machines").text
    assert HandAgent(app).enrol(once).pool == "dmz"


def test_the_page_warns_of_an_address_that_agents_refuse(app, admin, browse_as, monkeypatch):
    assert "needs HTTPS" not in browse_as(admin).get("/machines").text
    monkeypatch.setattr(app.config["ROTA"], "public_url", "http://rota.example.com")
    assert "needs HTTPS" in browse_as(admin).get("/machines").text


def test_a_copy_of_a_data_folder_cannot_revoke_the_machine_that_is_up(app, new_agent):
    original, once, copy = new_agent("app1"), token(), HandAgent(app)
    refused = refusal(copy.enrol, once, "app2", earlier=original.credential)
    assert "remove agent-credential" in refused.message
    assert original.claim() == []
    assert copy.enrol(once, "app2").name == "app2"


@pytest.fixture
def enrol(app, tmp_path, monkeypatch):
    """Enrols as `rota agent` does, with `tmp_path` for its data folder."""
    monkeypatch.setattr(
        agents_side, "Connection", lambda _, credential, __: HandAgent(app, credential).connection
    )
    return lambda once, name: agents_side.enrol(tmp_path, "http://localhost", once, name, Network())


def test_a_machine_that_enrols_again_keeps_its_name(enrol):
    enrol(first := token("dmz"), "db1")
    enrol(token("other"), None)
    assert pools_by_machine() == {"db1": "other"}
    assert "To go on as db1, give no token" in refusal(enrol, first, None).message


def test_a_name_that_is_not_text_is_refused_and_a_damaged_draft_is_passed_over(enrol, tmp_path):
    once = token()
    assert "--name: Use" in refusal(enrol, once, "caf\udce9").message
    (tmp_path / "agent-credential.pending").write_text("")
    assert enrol(once, "cafe").name == "cafe"


@pytest.mark.parametrize(
    "edit", [{"credential": "a\nb"}, {"url": "http://rota.example.com"}, {"url": "https://[x"}]
)
def test_a_credential_file_that_was_edited_by_hand_is_checked(tmp_path, edit):
    file = tmp_path / "agent-credential"
    good = {"url": "https://new.test/", "credential": f"rota_agent_{'a' * 43}", "token_digest": ""}
    file.write_text(json.dumps(good))
    assert agents_side.stored(tmp_path).url == "https://new.test"
    file.write_text(json.dumps(good | edit))
    with pytest.raises(Invalid, match="agent-credential"):
        agents_side.stored(tmp_path)
