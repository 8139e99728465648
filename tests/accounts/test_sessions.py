import pytest
import sqlalchemy as sa
from argon2 import PasswordHasher

from portal.accounts import credentials, people, sessions
from portal.accounts.models import BrowserSession
from portal.clock import utcnow
from portal.db import db
from tests.accounts.helpers import PASSWORD, audited, is_in, link_in, signs_in
from tests.support import make


@pytest.fixture
def user(admin):
    return make.person("known", "advisor", password=PASSWORD)


def signed_in(app, user):
    client = app.test_client()
    assert signs_in(client, user.email)
    return client


def copy_of(client):
    other = client.application.test_client()
    other.set_cookie("rota", client.get_cookie("rota").value)
    assert is_in(other)
    return other


def test_signing_out_ends_a_copy_of_the_cookie_and_no_other_browser(app, user):
    laptop, phone = signed_in(app, user), signed_in(app, user)
    copy = copy_of(laptop)
    laptop.submit("/sign-out")
    assert (is_in(laptop), is_in(copy), is_in(phone)) == (False, False, True)


def test_signing_in_again_ends_the_browsers_earlier_session(app, user):
    laptop = signed_in(app, user)
    copy = copy_of(laptop)
    assert signs_in(laptop, user.email)
    assert (is_in(laptop), is_in(copy)) == (True, False)


def test_changing_a_password_ends_every_session_but_this_one(app, user):
    laptop, phone = signed_in(app, user), signed_in(app, user)
    copy = copy_of(laptop)
    laptop.submit("/account/password", {"current": PASSWORD, "password": "another password"})
    assert (is_in(laptop), is_in(copy), is_in(phone)) == (True, False, False)


def test_reactivation_revives_no_session(app, admin, user):
    laptop = signed_in(app, user)
    people.set_active(admin, user, False, utcnow())
    people.set_active(admin, user, True, utcnow())
    assert not is_in(laptop)


def test_a_session_expires_and_its_row_goes_at_a_later_sign_in(user):
    cookie = sessions.start(user, make.at(0))
    assert sessions.user_for_cookie(cookie, make.at(days=13)) == user
    assert sessions.user_for_cookie(cookie, make.at(days=14)) is None
    sessions.start(user, make.at(days=14))
    assert db.session.scalar(sa.select(sa.func.count(BrowserSession.digest))) == 1


def test_a_cookie_that_names_no_session_is_signed_out(client, user):
    with client.session_transaction() as session:
        session["_user_id"] = f"{user.id}:{user.session_key}"
    assert client.get("/account").location == "/sign-in?next=/account"


def test_sign_ins_and_sign_outs_are_audited(app, client, user):
    laptop = signed_in(app, user)
    laptop.submit("/sign-out")
    app.test_client().submit("/sign-out")
    link = link_in(people.reset_link("tests", user, utcnow()))
    client.submit(link, {"name": "Known", "password": PASSWORD})
    assert audited("person.signed_in") == [
        (user.email, "with a password, from 127.0.0.1"),
        (user.email, "with a one-time link, from 127.0.0.1"),
    ]
    assert audited("person.signed_out") == [(user.email, "")]


def test_failed_sign_ins_are_audited_without_anything_that_was_typed(api, client, user):
    assert not signs_in(client, "my-password@example.com", "mistyped-secret")
    for _ in range(3):
        assert not signs_in(client, user.email, "mistyped-secret")
    [(subject, detail)] = audited("person.sign_in_failed")
    assert subject == user.email
    assert detail.startswith("wrong password, from 127.0.0.1")
    trail = api("GET", "/audit.csv")
    assert "mistyped-secret" not in trail
    assert "my-password" not in trail


def test_an_accounts_failures_are_audited_once_an_hour(admin, user):
    for minutes in (0, 1, 59, 61):
        sessions.record_failure(user, f"at {minutes}", "here", make.at(minutes=minutes))
    sessions.record_failure(admin, "at 1", "here", make.at(minutes=1))
    found = [(who, detail.partition(",")[0]) for who, detail in audited("person.sign_in_failed")]
    assert found == [(user.email, "at 0"), (user.email, "at 61"), (admin.email, "at 1")]


def test_a_deactivated_persons_try_is_audited_as_that(admin, client, user):
    people.set_active(admin, user, False, utcnow())
    assert not signs_in(client, user.email)
    assert "the account is deactivated" in audited("person.sign_in_failed")[0][1]


def test_no_password_is_hashed_inside_a_write_transaction(app, client, monkeypatch):
    inside = []

    def watch(real):
        def watched(*args):
            inside.append("after_commit" in db.session.info)
            return real(*args)

        return watched

    for name in ("hash", "verify"):
        monkeypatch.setattr(PasswordHasher, name, watch(getattr(PasswordHasher, name)))
    form = {"name": "First", "password": PASSWORD}
    setup = link_in(credentials.new_link(None, utcnow()))
    client.submit(setup, form | {"email": "first@example.com"})
    client.submit("/account/password", {"current": PASSWORD, "password": "another password"})
    user = make.person("second", "advisor", password=PASSWORD)
    client.submit(link_in(people.reset_link("tests", user, utcnow())), form)
    assert signs_in(client, user.email)
    assert inside == [False] * 6
