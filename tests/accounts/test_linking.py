"""Linking a company account where the provider does not verify addresses, as with Entra ID."""

import uuid
from datetime import timedelta

import pytest

from portal.accounts import credentials, identity, people, sso
from portal.accounts.views import sso as views
from portal.clock import utcnow
from tests.accounts.helpers import PASSWORD, after, audited, is_in, link_in, signs_in
from tests.accounts.provider import OVERAGE
from tests.support import make
from tests.support.client import text_of

ENTRA = {"email": "known@example.com", "preferred_username": "k.nown@corp.test", "groups": ["dev"]}


@pytest.fixture
def user(admin):
    sso.add_rule(admin, sso.NewGroupRule(group="dev", role="developer"), utcnow())
    return make.person("known", "advisor", password=PASSWORD)


@pytest.fixture
def signs_on(app, round_trip):
    def signs_on(**claims):
        client = app.test_client()
        round_trip(client, **ENTRA | claims)
        return is_in(client)

    return signs_on


def test_an_unverified_address_links_nothing_and_says_what_to_do(user, round_trip, client):
    answer = round_trip(client, **ENTRA)
    assert answer.status_code == 403
    assert "Link your company account" in answer.text
    assert (user.sso_subject, user.roles) == (None, {"advisor"})
    assert "k.nown@corp.test" in audited("person.sign_in_failed")[0][1]


def test_a_verified_address_links_and_ends_the_passwords_sessions(user, browse_as, signs_on):
    earlier = browse_as(user)
    assert signs_on(email_verified=True)
    assert (is_in(earlier), user.password_hash) == (False, None)


def test_the_owner_links_with_their_password(user, browse_as, api_as, round_trip, signs_on, client):
    mine, other, api = browse_as(user), browse_as(user), api_as(user)
    many = ["dev", *(str(uuid.uuid4()) for _ in range(199))]
    confirm = round_trip(mine, "/account/link", **ENTRA | {"groups": many}).location
    assert len(mine.get_cookie("rota").value) < 2000
    page = text_of(mine.get(confirm))
    assert "k.nown@corp.test" in page
    assert "roles: developer" in page
    assert "not your current password" in after(mine, confirm, {"current": "guess"})
    assert user.sso_subject is None
    assert "you sign in with k.nown@corp.test" in after(mine, confirm, {"current": PASSWORD})
    assert (is_in(mine), is_in(other), user.roles) == (True, False, {"developer"})
    api("GET", "/jobs")
    assert signs_on(email="renamed@example.com")
    assert not signs_in(client, user.email)
    assert audited("person.linked") == [
        (user.email, "to k.nown@corp.test; confirmed with the password")
    ]
    assert mine.submit(confirm, {"current": PASSWORD}).status_code == 404
    assert mine.get("/account/link").status_code == 409


def test_someone_in_too_many_groups_links_and_keeps_their_roles(user, browse_as, round_trip):
    mine = browse_as(user)
    mine.submit(round_trip(mine, "/account/link", **OVERAGE).location, {"current": PASSWORD})
    mine.submit("/sign-out")
    round_trip(mine, **OVERAGE)
    assert (is_in(mine), user.roles) == (True, {"advisor"})


def test_an_admins_link_lets_its_holder_link_once(
    app, admin, user, browse_as, api_as, round_trip, signs_on, client
):
    api = api_as(user)
    link = link_in(browse_as(admin).submit(f"/people/{user.id}/link").text)
    assert f"{link}/link" in client.get(link).text
    second = app.test_client()
    confirm = round_trip(client, f"{link}/link", groups=["dev"]).location
    round_trip(second, f"{link}/link", sub="another", groups=["dev"])
    assert "revokes your 1 API token" in client.get(confirm).text
    assert user.sso_subject is None
    client.submit(confirm)
    assert is_in(client)
    assert signs_on()
    api("GET", "/jobs", status=401)
    assert second.submit(confirm).status_code == 404
    assert not signs_on(sub="another")


def test_a_company_account_links_to_one_person(user, browse_as, round_trip, signs_on):
    assert signs_on(email="first@example.com")
    answer = round_trip(browse_as(user), "/account/link", **ENTRA)
    assert "already linked to first@example.com" in answer.text


def test_a_pending_link_is_not_for_whoever_signs_in_next(user, browse_as, round_trip):
    other, shared = make.person("other", "advisor", password=PASSWORD), browse_as(user)
    confirm = round_trip(shared, "/account/link", **ENTRA).location
    assert signs_in(shared, other.email)
    assert shared.submit(confirm, {"current": PASSWORD}).status_code == 404


def test_a_pending_link_expires(user, browse_as, round_trip, monkeypatch):
    monkeypatch.setattr(views, "TIME_TO_CONFIRM", timedelta(0))
    mine = browse_as(user)
    assert mine.get(round_trip(mine, "/account/link", **ENTRA).location).status_code == 404


def test_the_only_admin_cannot_link_their_role_away(admin, user, round_trip, client):
    link = link_in(people.reset_link(admin, admin, utcnow()))
    confirm = round_trip(client, f"{link}/link", **ENTRA).location
    assert "only admin" in after(client, confirm)
    assert (admin.sso_subject, admin.is_admin) == (None, True)
    assert client.get(link).status_code == 200


def test_an_admin_unlinks_so_that_another_company_account_can_be_linked(
    app, admin, user, browse_as, api_as, round_trip, signs_on, client
):
    round_trip(client, **ENTRA, email_verified=True)
    api, page = api_as(user), f"/people/{user.id}"
    assert "lasts only until they next sign in" in browse_as(admin).get(page).text
    assert not signs_on(sub="new", email_verified=True)
    link = link_in(browse_as(admin).submit(f"{page}/unlink").text)
    assert not is_in(client)
    api("GET", "/jobs", status=401)
    assert browse_as(admin).submit(f"{page}/unlink").status_code == 409
    client.submit(round_trip(client, f"{link}/link", sub="new", **ENTRA).location)
    assert (signs_on(sub="new"), signs_on()) == (True, False)


def test_the_reset_command_unlinks_and_says_so(new_site):
    site = new_site()
    site.command("migrate")
    with site.inside():
        admin = make.person("admin", "admin")
        claims = {"iss": "i", "sub": "s", "email": admin.email, "email_verified": True}
        sso.sign_in(identity.from_claims(claims, "groups"), "here", utcnow())
    done = site.command("user", "reset", "admin@example.com")
    assert "is unlinked" in done.stderr
    with site.inside():
        assert credentials.find_link(done.stdout.strip().rpartition("/")[2], utcnow())
        assert people.by_email("admin@example.com").sso_subject is None
