import subprocess
import sys
from contextlib import suppress
from datetime import timedelta
from pathlib import Path
from urllib.parse import urlsplit

import pytest
import requests

from portal.accounts import people, sso, teams, tokens
from portal.accounts.models import Right
from portal.clock import utcnow
from tests.accounts.helpers import is_in
from tests.support.waiting import free_port, until


@pytest.fixture(scope="module")
def issuer():
    """In an environment of its own, as it needs an older Authlib than Rota does."""
    port, uv = free_port(), Path(sys.executable).with_name("uv")
    command = [uv, "tool", "run", "--python", sys.executable, "--with", "authlib<1.7"]
    with subprocess.Popen([*command, "oidc-provider-mock==0.3.4", "--port", str(port)]) as provider:

        def answers():
            assert provider.poll() is None, "The provider could not be installed or started."
            with suppress(requests.ConnectionError):
                return requests.get(f"http://127.0.0.1:{port}", timeout=30).ok

        try:
            until(answers, 180)
            yield f"http://127.0.0.1:{port}"
        finally:
            provider.terminate()


@pytest.fixture
def sign_on(app, admin, issuer, monkeypatch):
    def sign_on(subject, **claims):
        client, claims = app.test_client(), {"email": f"{subject}@example.com"} | claims
        requests.put(f"{issuer}/users/{subject}", json=claims, timeout=30).raise_for_status()
        there = client.get("/sso/start").location
        back = requests.post(there, {"sub": subject}, allow_redirects=False, timeout=30)
        client.get(f"/sso/return?{urlsplit(back.headers['Location']).query}")
        return client

    for name, value in {"issuer": issuer, "client_id": "a", "client_secret": "b"}.items():
        monkeypatch.setattr(app.config["ROTA"], f"oidc_{name}", value)
    sso.add_rule(admin, sso.NewGroupRule(group="help", role="advisor"), utcnow())
    rule = sso.NewGroupRule(group="dev", role="developer", team="main", trust=True)
    sso.add_rule(admin, rule, utcnow())
    return sign_on


def test_groups_give_roles_and_take_them_away(sign_on):
    first = sign_on("someone", groups=["dev", "help", "other"])
    user = people.by_email("someone@example.com")
    assert is_in(first)
    assert (user.roles, [team.name for team in user.teams]) == ({"developer", "advisor"}, ["main"])
    assert is_in(sign_on("someone", groups=["help"]))
    assert (user.roles, user.teams) == ({"advisor"}, [])
    assert not is_in(sign_on("someone", groups=[]))
    assert not is_in(first)


def test_no_group_no_access(sign_on):
    assert not is_in(sign_on("stranger", groups=["other"]))


def test_an_unverified_address_takes_over_no_account(sign_on, admin):
    assert not is_in(sign_on("stranger", groups=["help"], email=admin.email))
    assert admin.is_admin


def test_a_return_that_nobody_started_is_refused(sign_on, client):
    client.get("/sso/return?code=a&state=b")
    assert not is_in(client)


def test_a_token_rests_when_the_provider_has_not_vouched_for_long(sign_on, api_as, monkeypatch):
    sign_on("someone", groups=["dev"])
    api = api_as(people.by_email("someone@example.com"))
    api("GET", "/jobs")
    monkeypatch.setattr(tokens, "LIFE_AFTER_SSO", timedelta(0))
    api("GET", "/jobs", status=401)


def test_a_group_gives_its_role_only_in_its_own_team(admin, sign_on):
    web, main = teams.create(admin, teams.TeamName(name="web"), utcnow()), admin.teams[0]
    for group, role, team in [
        ("web", "developer", "web"),
        ("ro", "viewer", "main"),
        ("ops", "operator", "main"),
    ]:
        sso.add_rule(admin, sso.NewGroupRule(group=group, role=role, team=team), utcnow())
    for groups, right in [
        (["ro"], Right.READ),
        (["ro", "ops"], Right.OPERATE),
        (["ro", "dev"], Right.EDIT),
    ]:
        assert is_in(sign_on("someone", groups=["web", *groups]))
        user = people.by_email("someone@example.com")
        assert (user.right_in(web.id), user.right_in(main.id)) == (Right.EDIT, right)
