import pytest
import sqlalchemy as sa

from portal.accounts import people, tokens
from portal.accounts.models import Token
from portal.clock import utcnow
from portal.db import db
from tests.accounts.helpers import PASSWORD, after, audited, link_in
from tests.support import make
from tests.support.client import Api, text_of


@pytest.fixture
def user(admin):
    return make.person("known", "developer", password=PASSWORD)


def test_reactivation_revives_no_token(admin, user, api, api_as, browse_as):
    theirs, client = [api_as(user), api_as(user)], browse_as(admin)
    answer = client.submit(f"/people/{user.id}/deactivate")
    assert answer.location == f"/people/{user.id}"
    assert "2 API tokens revoked" in client.get(answer.location).text
    client.submit(f"/people/{user.id}/reactivate")
    for each in theirs:
        each("GET", "/jobs", status=401)
    api("GET", "/jobs")
    assert audited("token.revoked") == [(user.email, "t (the account was deactivated)")] * 2


def test_a_password_reset_ends_tokens_once_its_link_is_used(user, api_as, client):
    api = api_as(user)
    link = link_in(people.reset_link("tests", user, utcnow()))
    assert "revokes your 1 API token" in text_of(client.get(link))
    api("GET", "/jobs")
    client.submit(link, {"name": "Known", "password": "another password"})
    api("GET", "/jobs", status=401)


def test_accepting_an_invitation_keeps_a_token_that_was_made_before(developer, api_as, client):
    api = api_as(developer)
    link = link_in(people.reset_link("tests", developer, utcnow()))
    assert "revokes" not in client.get(link).text
    client.submit(link, {"name": "New", "password": PASSWORD})
    api("GET", "/jobs")


def test_changing_a_known_password_keeps_tokens_and_says_so(user, api_as, browse_as):
    api = api_as(user)
    form = {"current": PASSWORD, "password": "another password"}
    assert "API tokens still work" in after(browse_as(user), "/account/password", form)
    api("GET", "/jobs")


def test_an_admin_sees_and_revokes_a_persons_token(admin, user, api_as, browse_as):
    label = tokens.NewToken(label="<b>Deploys</b>")
    secret = tokens.create(user, user, label, utcnow())
    token_id = db.session.scalar(sa.select(Token.id))
    kept, client = api_as(user), browse_as(admin)
    page = client.get(f"/people/{user.id}").text
    assert "&lt;b&gt;Deploys" in page
    assert secret not in page
    revoke = f"/people/{user.id}/tokens/{token_id}/revoke"
    assert browse_as(user).submit(revoke).status_code == 403
    assert client.submit(f"/people/{admin.id}/tokens/{token_id}/revoke").status_code == 404
    assert "is revoked" in after(client, revoke)
    Api(client, secret)("GET", "/jobs", status=401)
    kept("GET", "/jobs")
    assert client.submit(revoke).status_code == 404
    [entry] = api_as(admin)("GET", "/audit?what=token.revoked")["items"]
    assert (entry["actor"], entry["subject"]) == (admin.email, user.email)
