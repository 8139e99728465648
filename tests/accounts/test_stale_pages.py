"""The admin's and the desk's forms, sent from a page that is out of date, or sent again."""

import pytest

from portal.accounts import people, service_accounts
from portal.clock import utcnow
from portal.desk import saved_replies
from portal.desk.planning import drafts
from portal.desk.queries import erasure, merging, tickets
from portal.desk.staffing import rotas
from tests.support import make, sample
from tests.support.client import text_of
from tests.support.forms import all_forms, form_to, forms_of, press
from tests.support.site import PASSWORD

pytestmark = pytest.mark.parametrize("backend", ["sqlite"])

CHANGED = "has changed since you opened this page"


@pytest.fixture
def things(admin):
    return sample.everything(admin)


@pytest.fixture
def browser(admin, browse_as):
    return browse_as(admin)


def is_an_error_page(response):
    return 'id="error-page"' in response.text


def edit_form(client, page):
    return next(form for form in forms_of(client, page) if "replaces" in form.fields)


@pytest.mark.parametrize(
    ("page", "first", "second"),
    [
        ("/teams/{team_id}", {"name": "renamed"}, {"name": "main", "max_running": "37"}),
        ("/people/{advisor_id}", {"roles": "viewer"}, {"roles": "manager"}),
        ("/system", {"runs": "400"}, {"audit": "370"}),
        ("/desk/settings", {"name": "First"}, {"name": "Second"}),
        ("/desk/topics/{topic_id}", {"name": "A", "minutes": "5"}, {"name": "B", "minutes": "5"}),
        ("/desk/service-levels", {"resolution_hours": "8"}, {"first_reply_hours": "37"}),
        ("/desk/public-page", {"colour": "#000000"}, {"colour": "#111111"}),
        (
            "/desk/saved-replies/{reply_id}",
            {"title": "Hi", "text": "First"},
            {"title": "Hi", "text": "Second"},
        ),
    ],
)
def test_a_save_from_a_stale_page_asks_before_it_replaces(things, browser, page, first, second):
    page = page.format(**things)
    stale = edit_form(browser, page)
    shown = {"replaces": stale.fields["replaces"]}
    assert browser.submit(stale.path, first | shown).status_code == 303
    current = edit_form(browser, page).fields["replaces"]

    refused = browser.submit(stale.path, second | shown)
    assert refused.status_code == 409
    assert CHANGED in refused.text
    assert all(text in refused.text for text in second.values())
    assert edit_form(browser, page).fields["replaces"] == current

    assert f'name="replaces" value="{current}"' in refused.text
    assert browser.submit(stale.path, second | {"replaces": current}).status_code == 303


def test_every_address_that_shows_a_page_can_be_opened_again(app, things, browser):
    """A browser opens it when it restores a tab, and so does Rota, after a sign-in or a refusal."""
    ours = ("/desk", "/work", "/ticket", "/account", "/people", "/teams", "/system", "/machines")
    routes = sample.routes(app, things, user_id=things["advisor_id"])
    pages = [path for method, _, path in routes if method == "GET" and path.startswith(ours)]
    shown = set()
    for form in all_forms(browser, pages):
        if form.posts and not form.path.endswith(("sign-out", "erase", "delete", "deactivate")):
            for text in ("", "9" * 5000):
                answer = browser.submit(form.path, dict.fromkeys(form.typed, text))
                if not answer.location and not is_an_error_page(answer):
                    shown.add(form.path)
    assert len(shown) > 20
    assert [path for path in shown if browser.get(path).status_code == 405] == []


def test_a_button_on_the_answer_to_a_form_leads_back(browser):
    referrer = {"Referer": "http://localhost/account/tokens"}
    made = browser.submit("/account/tokens", {"label": "ci", "scope": "read"}, headers=referrer)
    assert 'name="back" value="/account/tokens"' in made.text
    gone = {"back": "/account/tokens"}
    page = browser.submit("/account/tokens/99/revoke", gone, follow_redirects=True)
    assert page.request.path == "/account"
    assert "There is no such token" in page.text


def test_an_edit_of_a_deleted_reply_can_be_saved_as_a_new_one(admin, things, browser):
    stale = edit_form(browser, f"/desk/saved-replies/{things['reply_id']}")
    saved_replies.delete(admin, saved_replies.find(admin, things["reply_id"]), utcnow())
    page = press(browser, stale, text="A long edit")
    assert "A long edit</textarea>" in page.text
    assert 'action="/desk/saved-replies/new"' in page.text
    assert 'name="replaces" value=""' in page.text
    assert browser.get(stale.path).status_code == 404


def test_the_forms_of_a_deleted_draft_lead_to_the_list(things, browser):
    draft = f"/desk/drafts/{things['draft_id']}"
    forms = all_forms(browser, [draft, f"{draft}/publish"])
    forms = [form for form in forms if form.path.startswith(draft)]
    drafts.delete(things["draft_id"])
    assert len(forms) >= 5
    for form in forms:
        page = press(browser, form)
        assert page.request.path == "/desk/drafts", form.path
        assert "There is no such draft" in page.text


def test_a_token_for_a_removed_service_account_leads_to_the_list(admin, things, browser):
    path = f"/service-accounts/{things['account_id']}"
    stale = form_to(browser, path, path)
    service_accounts.remove(admin, service_accounts.own(admin, things["account_id"]), utcnow())
    assert press(browser, stale, label="ci").request.path == "/service-accounts"


def test_the_link_to_remove_time_off_that_has_gone_leads_to_the_rota(admin, things, browser):
    rota = f"/desk/rotas/{things['advisor_id']}"
    rotas.remove_one_off(admin, people.by_id(things["advisor_id"]), things["one_off_id"], utcnow())
    page = browser.get(f"{rota}/one-offs/{things['one_off_id']}/remove", follow_redirects=True)
    assert page.request.path == rota
    assert "It may have been removed" in page.text


@pytest.mark.parametrize("verb", ["notes", "wake", "reassign", "cancel"])
def test_acting_on_an_erased_ticket_stays_on_its_page(admin, browser, verb):
    query = make.query(utcnow())
    erasure.erase(admin, query, erasure.Erasure(), utcnow())
    typed = dict.fromkeys(("private_note", "note", "reason"), "Personal")
    page = browser.submit(f"/desk/queries/{query.number}/{verb}", typed)
    assert not is_an_error_page(page)
    assert "This ticket has been erased." in page.text
    assert "Personal" not in page.text


@pytest.mark.parametrize(("verb", "field"), [("reassign", "note"), ("cancel", "reason")])
def test_a_closed_ticket_keeps_the_text_and_offers_no_second_try(browser, verb, field):
    query = make.query(utcnow())
    tickets.cancel(query, utcnow())
    page = browser.submit(f"/desk/queries/{query.number}/{verb}", {field: "My own words"})
    assert "My own words" in page.text
    assert ">Reassign</button>" not in page.text
    assert ">Cancel the query</button>" not in page.text


def test_after_a_merge_stale_pages_lead_to_the_ticket_that_is_left(admin, things, browser):
    older, newer = things["query_number"], things["other"]
    merging.merge(admin, tickets.by_key(things["key"]), merging.Merge(other=newer), utcnow())
    for one, other in ((older, newer), (newer, older)):
        page = browser.submit(f"/desk/queries/{one}/merge/{other}", follow_redirects=True)
        assert page.request.path == f"/desk/queries/{older}"
        assert f"Tickets {older} and {newer} are already merged." in page.text
    page = browser.submit(f"/desk/queries/{newer}/reassign")
    assert f"<h1>Ticket {older}:" in page.text
    assert f"has been merged into ticket {older}" in page.text


@pytest.mark.parametrize("typed", ["20 min", "2 min", "0.5", "4"])
def test_a_target_is_shown_as_it_was_typed(browser, typed):
    browser.submit("/desk/service-levels", {"first_reply_hours": typed})
    form = edit_form(browser, "/desk/service-levels")
    assert form.fields["first_reply_hours"] == typed
    assert "Nothing was changed." in press(browser, form).text


@pytest.mark.parametrize("kind", ["setup", "welcome"])
def test_a_spent_link_offers_to_sign_in(client, kind):
    for page in (client.get(f"/{kind}/spent"), client.submit(f"/{kind}/spent", {"name": "A"})):
        assert page.status_code == 404
        assert 'href="/sign-in">Sign in</a>' in page.text


def test_too_many_sign_ins_stay_on_the_form(client):
    for _ in range(11):
        page = client.submit("/sign-in", {"email": "who@example.com", "password": "guess"})
    assert page.status_code == 429
    assert "Too many failed sign-ins" in page.text
    assert 'value="who@example.com"' in page.text
    assert page.headers["Retry-After"]


def test_too_many_tries_at_a_password_stay_on_the_account_page(browser):
    for _ in range(11):
        page = browser.submit("/account/password", {"current": "guess", "password": PASSWORD})
    assert page.status_code == 429
    assert "Your account Too many tries" in text_of(page)


def test_the_last_admin_is_not_asked_for_a_confirmation_that_cannot_help(admin, browser):
    page = browser.submit(f"/people/{admin.id}", {"roles": "developer", "teams": "main"})
    assert "one active admin" in page.text
    assert "I trust this person" not in page.text
    assert admin.is_admin
