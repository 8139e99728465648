"""An action that changes nothing says so, and leaves nothing in the audit trail."""

from portal.accounts import people, sso
from portal.clock import utcnow
from tests.accounts.helpers import PASSWORD, after, audited, is_in, link_in
from tests.support import make


def test_saving_a_person_as_they_are(admin, developer, browse_as):
    client, page = browse_as(admin), f"/people/{developer.id}"
    form = {"roles": ["advisor", "developer"], "teams": "main"}
    assert "Saved." in after(client, page, form)
    assert "Nothing was changed" in after(client, page, form)
    assert len(audited("person.changed")) == 1


def test_deactivating_twice(admin, developer, browse_as):
    client, path = browse_as(admin), f"/people/{developer.id}/deactivate"
    assert "is deactivated." in after(client, path)
    assert "was already deactivated" in after(client, path)
    assert len(audited("person.deactivated")) == 1


def test_reactivating_an_active_person_leaves_their_session_and_link(admin, developer, browse_as):
    theirs = browse_as(developer)
    link = link_in(people.reset_link(admin, developer, utcnow()))
    assert "was already active" in after(browse_as(admin), f"/people/{developer.id}/reactivate")
    assert is_in(theirs)
    assert theirs.get(link).status_code == 200
    assert audited("person.reactivated") == []


def test_saving_a_team_as_it_is(admin, browse_as):
    client, page = browse_as(admin), f"/teams/{admin.teams[0].id}"
    form = {"name": "Main", "max_running": "3"}
    assert "Saved." in after(client, page, form)
    assert "Nothing was changed" in after(client, page, form)
    assert len(audited("team.changed")) == 1


def test_granting_what_a_team_has(admin, browse_as):
    client, page = browse_as(admin), f"/teams/{admin.teams[0].id}"
    assert "already has this grant" in after(
        client, page, {"pool": "default", "kind": "worker_account"}
    )
    account = {"pool": "default", "kind": "account", "account": "nobody"}
    assert "The grant is saved." in after(client, page, account)
    assert "already has this grant" in after(client, page, account)
    assert len(audited("team.granted")) == 1


def test_mapping_a_group_twice(admin, browse_as):
    client, form = browse_as(admin), {"group": "help", "role": "advisor"}
    assert "The group is mapped." in after(client, "/sign-on", form)
    assert "already mapped" in after(client, "/sign-on", form)
    assert len(sso.rules()) == 1


def test_changing_a_password_to_itself(admin, browse_as):
    client = browse_as(make.person("known", "advisor", password=PASSWORD))
    form = {"current": PASSWORD, "password": PASSWORD}
    assert "the same as your current password" in after(client, "/account/password", form)
    assert audited("person.password_changed") == []


def test_a_forgotten_password_promises_no_mail_that_may_not_come(with_smtp, admin, client):
    page = after(client, "/forgot", {"email": admin.email})
    assert "at most 5 such links a day" in page
