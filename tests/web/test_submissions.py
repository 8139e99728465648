"""A form that is sent twice takes effect once."""

import re
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
import sqlalchemy as sa

from portal.accounts import credentials, people
from portal.accounts.models import Token, User
from portal.clock import utcnow
from portal.db import db, transaction
from portal.scheduler.jobs import conditions
from portal.scheduler.jobs.models import Job
from portal.web import submissions
from portal.web.idempotency import Reply
from tests.accounts.helpers import PASSWORD, is_in
from tests.support import make
from tests.support.client import text_of

JOB = {"name": "job", "kind": "command", "command": "true", "schedule": "none", "timeout": "1h"}
FORMS = {
    "/jobs/new": (JOB, Job),
    "/people/invite": ({"email": "new@example.com", "roles": "advisor"}, User),
    "/account/tokens": ({"label": "CI"}, Token),
}


def count(model):
    return db.session.scalar(sa.select(sa.func.count()).select_from(model))


@pytest.fixture
def client(admin, browse_as):
    client = browse_as(admin)
    client.submit("/jobs/preview")  # for its CSRF token
    return client


@pytest.mark.parametrize("path", FORMS)
def test_clicks_that_arrive_together_take_effect_once_and_get_one_answer(app, client, path):
    (data, model), cookie = FORMS[path], client.get_cookie("rota").value
    before, data = count(model), data | {"submission": "drawn once", "csrf_token": client.csrf}

    def click(_):
        with app.app_context():
            browser = app.test_client()
            browser.set_cookie("rota", cookie)
            sent = browser.post(path, data=data)
            with browser.session_transaction() as session:
                return sent.status_code, sent.location, sent.text, str(session.get("_flashes"))

    with ThreadPoolExecutor(4) as threads:
        [(status, *_)] = set(threads.map(click, range(4)))
    assert (status < 400, count(model)) == (True, before + 1)


def test_reloading_a_new_tokens_page_shows_the_same_token_which_is_not_stored(client):
    data = {"label": "CI", "submission": "drawn once"}
    pages = [client.submit("/account/tokens", data).text for _ in range(2)]
    [token] = {re.search(r'value="(rota_[^"]+)"', page)[1] for page in pages}
    assert count(Token) == 1
    assert token.encode() not in db.session.scalar(sa.select(Reply.body))
    client.submit("/account/tokens", data | {"submission": "drawn again"})
    assert count(Token) == 2


@pytest.mark.parametrize("has_new_cookie", [True, False])
@pytest.mark.parametrize("form", ["set a password", "change a password", "sign out"])
def test_a_double_click_on_a_form_that_changes_the_session_succeeds(
    app, admin, form, has_new_cookie
):
    user, browser = make.person("known", "advisor", password=PASSWORD), app.test_client()
    data = {"name": "N", "current": PASSWORD, "password": "another password", "submission": "1"}
    path = "/sign-out" if form == "sign out" else "/account/password"
    if form == "set a password":
        path = "/welcome/" + people.reset_link(admin, user, utcnow()).rpartition("/")[2]
    else:
        browser.sign_in_as(user)
    browser.submit("/sign-in")  # for its CSRF token
    before = browser.get_cookie("rota").value
    first = browser.submit(path, data)
    if not has_new_cookie:
        browser.set_cookie("rota", before)
    second = browser.submit(path, data)
    assert (second.status_code, second.location) == (303, first.location)
    assert is_in(browser) == (form != "sign out")


def test_a_new_tokens_page_is_not_shown_again_once_the_session_has_ended(
    admin, client, monkeypatch
):
    data = {"label": "CI", "submission": "drawn once"}
    client.submit("/account/tokens", data)
    monkeypatch.setattr(submissions, "DOUBLE_CLICK", submissions.DOUBLE_CLICK * 0)
    with transaction():
        credentials.sign_out_everywhere(admin)
    again = client.submit("/account/tokens", data)
    assert (again.status_code, "rota_" in again.text) == (401, False)


def test_a_refused_form_can_be_sent_again(admin, client, api):
    taken, data = make.job(admin), JOB | {"submission": "drawn once"}
    assert client.submit("/jobs/new", data).status_code == 409
    api("DELETE", f"/jobs/{taken.id}")
    assert client.submit("/jobs/new", data).status_code == 303


def test_a_form_that_is_sent_again_much_later_says_that_nothing_was_done(client, monkeypatch):
    data = JOB | {"submission": "drawn once"}
    assert "Saved." in text_of(client.submit("/jobs/new", data, follow_redirects=True))
    monkeypatch.setattr(submissions, "DOUBLE_CLICK", submissions.DOUBLE_CLICK * 0)
    again = text_of(client.submit("/jobs/new", data, follow_redirects=True))
    assert "had been sent already" in again and "Saved." not in again


def test_a_form_whose_first_reply_was_lost_in_a_crash_is_not_done_again(client, monkeypatch):
    data = {"label": "CI", "submission": "drawn once"}
    monkeypatch.setattr(submissions, "_store_reply", lambda *_: None)
    monkeypatch.setattr(submissions, "DOUBLE_CLICK", submissions.DOUBLE_CLICK * 0)
    client.submit("/account/tokens", data)
    again = client.submit("/account/tokens", data)
    assert (again.status_code, "had been sent already" in again.text, count(Token)) == (
        409,
        True,
        1,
    )


def test_no_template_writes_a_csrf_field_without_the_submission_field():
    templates = (Path(__file__).parents[2] / "templates").rglob("*.html")
    assert [path.name for path in templates if "csrf_token" in path.read_text()] == ["ui.html"]


def test_a_body_is_parsed_before_an_idempotency_keys_transaction(api, monkeypatch):
    inside, parse = [], conditions.parse
    monkeypatch.setattr(
        conditions,
        "parse",
        lambda text: inside.append("after_commit" in db.session.info) or parse(text),
    )
    body = {"name": "job", "command": "true", "condition": "s("}
    api("POST", "/jobs", body, 422, headers={"Idempotency-Key": "1"})
    assert inside == [False]
