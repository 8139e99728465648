"""What open pages of the desk do while things change under them."""

from datetime import timedelta
from zoneinfo import ZoneInfo

import pytest
from playwright.sync_api import expect

from portal.clock import utcnow
from portal.db import db
from portal.desk.models import Query
from portal.desk.queries import erasure, later_starts, tickets
from tests.support import make
from tests.support.desk import holders, mailed_links, outgoing_messages, start
from tests.support.site import PASSWORD

pytestmark = pytest.mark.parametrize("backend", ["sqlite"])


@pytest.fixture
def site(cluster):
    """Only the web process runs, so nothing happens but what the test does."""
    cluster.env["ROTA_SMTP_URL"] = "smtp://127.0.0.1:1"
    cluster.start("web")
    cluster.wait_for()
    with cluster.inside():
        yield cluster


@pytest.fixture
def manager(site):
    return make.person("manager", "manager", "advisor", password=PASSWORD)


def test_an_erasure_clears_the_pages_that_are_open(site, manager, visit):
    query = make.query(utcnow(), subject="My debts", body="They are large")
    staff = visit(f"{site.url}/desk/queries/{query.number}", "manager")
    expect(staff.get_by_text("They are large")).to_be_visible()
    staff.get_by_label("Private note. The").fill("And growing")
    customer = visit(f"{site.url}/ticket/{query.key}")
    customer.get_by_label("Add a message").fill("And growing")
    make.presence(manager, "on", utcnow())
    holders(utcnow())
    start(query, utcnow())
    work = visit(f"{site.url}/work", "manager")
    work.get_by_label("Reply to").fill("And growing")

    erasure.erase(manager, query, erasure.Erasure(), utcnow())
    expect(customer.get_by_text("There is no ticket at this link")).to_be_visible()
    expect(staff.get_by_role("heading", name="Erased on request")).to_be_visible()
    expect(work.get_by_text("Nothing for you just now")).to_be_visible()
    staff.wait_for_load_state()
    expect(work.locator("textarea")).to_have_count(0)
    for page in (customer, staff, work):
        kept = page.content() + page.evaluate("JSON.stringify(sessionStorage)")
        assert not any(words in kept for words in ("My debts", "They are large", "And growing"))


def test_a_draft_is_kept_until_it_is_sent_and_no_longer(site, manager, visit):
    make.presence(manager, "on", utcnow())
    query = make.query(utcnow())
    holders(utcnow())
    start(query, utcnow())
    page = visit(f"{site.url}/work", "manager")
    reply = page.get_by_label("Reply to")
    reply.fill("First.")
    file = {"name": "refund.pdf", "mimeType": "application/pdf", "buffer": b"%PDF"}
    page.locator(".composer-reply").get_by_label("Attach files").set_input_files([file])
    page.get_by_role("button", name="10 more minutes").click()
    expect(page.get_by_text("No longer attached")).to_contain_text("refund.pdf")
    reply.fill("First. Second.")
    page.reload()
    expect(reply).to_have_value("First. Second.")

    page.get_by_role("button", name="Reply", exact=True).click()
    expect(page.locator(".entry-reply")).to_contain_text("First. Second.")
    expect(reply).to_have_value("")
    expect(page.get_by_text("No longer attached")).to_have_count(0)
    reply.fill("Never sent")
    tickets.cancel(query, utcnow())
    page.goto(f"{site.url}/work")
    expect(page.get_by_text("Never sent")).to_be_visible()
    page.get_by_role("button", name="Discard").click()
    expect(page.get_by_text("Never sent")).to_have_count(0)


def test_a_refresh_keeps_a_transfer_target_whose_state_changes(site, manager, visit):
    make.presence(manager, "on", utcnow())
    query = make.query(utcnow())
    holders(utcnow())
    start(query, utcnow())
    other = make.advisor("other", utcnow())
    page = visit(f"{site.url}/work", "manager")
    page.get_by_text("Hand back or transfer").click()
    target = page.get_by_label("To an advisor")
    target.select_option(label="other (free)")

    make.presence(other, "away", utcnow())
    expect(target.locator("option:checked")).to_have_text("other (away)")
    page.get_by_role("button", name="Transfer").click()
    expect(page.get_by_text("It is reserved for other until")).to_be_visible()
    assert holders(utcnow()) == {}
    make.presence(other, "on", utcnow())
    assert holders(utcnow()) == {"Help": "other"}


def test_a_later_start_follows_what_is_saved_until_the_customer_types(site, visit):
    first, second = (utcnow().astimezone(ZoneInfo("Europe/London")) + timedelta(n) for n in (2, 3))
    query = make.query(utcnow(), not_before=first)
    page = visit(f"{site.url}/ticket/{query.key}")
    page.get_by_text("Change your later start").click()
    field = page.get_by_label("Do not start before")
    expect(field).to_have_value(f"{first:%Y-%m-%dT%H:%M}")
    later_starts.set_not_before(query, later_starts.NotBefore(not_before=second), utcnow())
    expect(field).to_have_value(f"{second:%Y-%m-%dT%H:%M}")

    field.fill("2020-01-01T09:00")
    page.get_by_role("button", name="Save").click()
    expect(page.get_by_text("Choose a time in the next 90 days.")).to_be_visible()
    tickets.add_message(query, tickets.CustomerMessage(text="One more thing"), utcnow())
    expect(page.get_by_text("One more thing")).to_be_visible()
    expect(field).to_have_value("2020-01-01T09:00")
    expect(page.get_by_text("Choose a time in the next 90 days.")).to_be_visible()


def test_a_half_typed_time_outlasts_a_refresh(site, visit):
    query = make.query(utcnow())
    page = visit(f"{site.url}/ticket/{query.key}")
    page.get_by_text("Ask for a later start").click()
    field = page.get_by_label("Do not start before")
    field.press_sequentially("0102")
    field.blur()
    tickets.add_message(query, tickets.CustomerMessage(text="One more thing"), utcnow())
    expect(page.get_by_text("One more thing")).to_be_visible()
    assert field.evaluate("field => field.validity.badInput")


def test_the_mailed_link_confirms_an_address(site, visit):
    page = visit(f"{site.url}/ask", viewport={"width": 375, "height": 700})
    page.get_by_label("Your name").fill("Customer")
    page.get_by_label("Your email").fill("customer@example.com")
    page.get_by_label("Subject").fill("Help")
    page.get_by_label("How can we help?").fill("Please.")
    page.get_by_role("button", name="Send").click()
    expect(page.get_by_text("Please confirm your address")).to_be_visible()
    expect(page.get_by_role("button", name="Yes, I sent it")).to_have_count(0)

    page.goto(site.url + mailed_links(outgoing_messages()[0])[0])
    page.get_by_role("button", name="Yes, I sent it").click()
    expect(page.get_by_text("Your email address is confirmed.")).to_be_visible()
    assert db.session.get(Query, 1).email_confirmed
