import re

import sqlalchemy as sa

from portal.accounts import credentials, people
from portal.accounts.models import Role, Token
from portal.cli.account_commands import _ROLES
from portal.clock import utcnow
from portal.db import db
from portal.outbox.models import OutgoingMessage
from tests.accounts.helpers import PASSWORD, link_in, signs_in
from tests.support import make
from tests.support.client import text_of


def test_the_first_link_makes_one_admin_who_can_do_everything(app, client):
    link = link_in(credentials.new_link(None, utcnow()))
    form = {"name": "First", "email": "First@Example.com ", "password": "short", "team": "Ops"}
    refused = client.submit(link, form)
    assert "at least 8" in refused.text and 'value="First"' in refused.text
    assert client.submit(link, form | {"password": PASSWORD}).status_code == 303
    user = people.by_email("first@example.com")
    assert user.roles == {Role.ADMIN, Role.DEVELOPER, Role.MANAGER, Role.ADVISOR}
    assert (user.teams[0].name, user.teams[0].trusted) == ("ops", True)
    assert app.test_client().submit(link, form | {"password": PASSWORD}).status_code == 404


def test_an_invitation_works_once(app, admin, browse_as, client):
    page = browse_as(admin).submit(
        "/people/invite", {"email": "new@example.com", "roles": "advisor"}
    )
    assert "it has sent nothing" in page.text
    link = link_in(page.text)
    assert client.submit(link, {"name": "New", "password": PASSWORD}).status_code == 303
    assert client.get("/work").status_code == 200
    assert client.get(link).status_code == 404
    assert signs_in(app.test_client(), "NEW@example.com")


def test_a_forgotten_password_is_reset_by_mail_and_ends_other_sessions(
    with_smtp, admin, client, browse_as
):
    elsewhere = browse_as(admin)
    for email in ("nobody@example.com", admin.email):
        assert client.submit("/forgot", {"email": email}).status_code == 303
    [letter] = db.session.scalars(sa.select(OutgoingMessage))
    client.submit(link_in(letter.body), {"name": "Admin", "password": PASSWORD})
    assert (client.get("/people").status_code, elsewhere.get("/people").status_code) == (200, 302)


def test_deactivating_ends_sessions_tokens_and_sign_in(admin, browse_as, api_as, client):
    user = make.person("leaver", "developer", password=PASSWORD)
    session, api = browse_as(user), api_as(user)
    browse_as(admin).submit(f"/people/{user.id}/deactivate")
    api("GET", "/jobs", status=401)
    assert session.get("/jobs").status_code == 302
    assert not signs_in(client, user.email)


def test_the_last_admin_stays(admin, browse_as):
    assert "one active admin" in browse_as(admin).submit(f"/people/{admin.id}/deactivate").text
    assert (
        "one active admin"
        in browse_as(admin).submit(f"/people/{admin.id}", {"roles": "manager", "trust": "on"}).text
    )
    assert admin.active and admin.is_admin


def test_sign_in_is_rate_limited_however_the_address_is_spelt(client):
    make.person("known", "advisor", password=PASSWORD)
    for email in ("known@example.com", " KNOWN@example.com") * 5:
        assert not signs_in(client, email, "guess")
    response = client.submit("/sign-in", {"email": "known@example.com", "password": PASSWORD})
    assert (response.status_code, PASSWORD in response.text) == (429, False)


def test_sign_in_goes_on_only_within_the_site(client):
    user = make.person("known", "advisor", password=PASSWORD)
    for wanted, reached in [("/work", "/work"), ("//example.com", "/"), ("/\\example.com", "/")]:
        form = {"email": user.email, "password": PASSWORD}
        assert client.submit("/sign-in", form, query_string={"next": wanted}).location == reached


def test_a_token_is_shown_once_stored_hashed_and_revoked_by_its_owner(
    admin, developer, browse_as, client
):
    mine = browse_as(developer)
    secret = re.search(r"rota_[\w-]{40,}", mine.submit("/account/tokens", {"label": "CI"}).text)[0]
    [token] = db.session.scalars(sa.select(Token))
    assert secret not in token.digest + mine.get("/account").text
    headers, revoke = {"Authorization": f"Bearer {secret}"}, f"/account/tokens/{token.id}/revoke"
    assert browse_as(admin).submit(revoke).status_code == 404
    assert client.get("/api/v1/jobs", headers=headers).status_code == 200
    mine.submit(revoke)
    assert client.get("/api/v1/jobs", headers=headers).status_code == 401


def test_joining_a_team_that_has_the_workers_account_needs_confirming(admin, browse_as):
    form = {"email": "dev@example.com", "roles": "developer", "teams": "main"}
    assert "an admin's power" in text_of(browse_as(admin).submit("/people/invite", form))
    assert [member.email for member in admin.teams[0].members] == [admin.email]
    assert browse_as(admin).submit("/people/invite", form | {"trust": "on"}).status_code == 200


def test_so_does_staying_in_one_on_ceasing_to_be_an_admin(admin, browse_as):
    other = make.person("other", "admin", teams=["main"])
    assert (
        browse_as(admin)
        .submit(f"/people/{other.id}", {"roles": "developer", "teams": "main"})
        .status_code
        == 422
    )


def test_commands_need_a_grant_and_stop_when_it_goes(admin, browse_as, api_as):
    user = make.person("guest", "developer", teams=["guests"])
    api, client, page = api_as(user), browse_as(admin), f"/teams/{user.teams[0].id}"
    body = {"name": "j", "command": "true"}
    api("POST", "/jobs", body, 403)
    assert client.submit(page, {"pool": "default", "kind": "worker_account"}).status_code == 422
    as_root = client.submit(page, {"pool": "default", "kind": "account", "account": "root"})
    assert as_root.status_code == 422 and "Root can read" in as_root.text
    assert (
        client.submit(
            page, {"pool": "default", "kind": "worker_account", "trust": "on"}
        ).status_code
        == 303
    )
    job = api("POST", "/jobs", body)
    api("PATCH", f"/jobs/{job['id']}", {"pool": "other"}, 403)
    api("POST", f"/jobs/{job['id']}/run")
    client.submit(f"{page}/grants/default/revoke")
    assert make.tick(utcnow())[0].grant is None


def test_the_checklist_leads_until_there_are_colleagues_and_work(admin, browse_as):
    def first_page():
        client = browse_as(admin)
        return client.get(client.get("/").location).text

    assert "Schedule a job</a>" in first_page()
    make.job(admin)
    assert "Schedule a job: done" in first_page()
    make.person("colleague", "advisor")
    assert "First steps" not in first_page()


def test_the_command_line_offers_every_role():
    assert set(_ROLES) == set(Role)
