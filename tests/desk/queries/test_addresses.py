"""Anyone can type any address, so it counts only once its owner has confirmed it."""

import re

import pytest
import sqlalchemy as sa

from portal.alerts import triage
from portal.alerts.models import DeadLetter
from portal.clock import utcnow
from portal.db import Model, db, transaction
from portal.desk.queries import tickets
from portal.outbox import sending
from portal.outbox.models import DeliveryState
from tests.support import make
from tests.support.client import text_of
from tests.support.desk import (
    answer,
    confirm,
    holders,
    mailed_links,
    outgoing_messages,
    start,
    text_after,
)

pytestmark = pytest.mark.usefixtures("with_smtp")

PROMISE = "we will email it to you"


def post(subject="Help", **fields):
    return make.query(utcnow(), subject=subject, **fields)


@pytest.mark.parametrize("first_confirmed", [False, True])
@pytest.mark.parametrize("second_confirmed", [False, True])
def test_tickets_are_linked_only_when_both_are_confirmed(
    client, browse_as, api_as, manager, first_confirmed, second_confirmed
):
    first, second = post("My debts"), post()
    tickets.cancel(first, utcnow())
    for query, confirmed in ((first, first_confirmed), (second, second_confirmed)):
        if confirmed:
            confirm(client, query)
    make.advisor("a", utcnow())
    holders(utcnow())
    advisor, _ = start(second, utcnow())
    linked = first_confirmed and second_confirmed
    page = text_of(browse_as(advisor).get("/work"))
    assert ("My debts" in page) == linked
    assert ("address not confirmed" in page) != second_confirmed
    api_as(advisor)("GET", f"/desk/queries/{first.number}", status=200 if linked else 403)
    for reader in (advisor, manager):
        seen = api_as(reader)("GET", f"/desk/queries/{second.number}")
        assert (seen["email_confirmed"], seen["earlier"]) == (
            second_confirmed,
            [first.number] * linked,
        )


def test_nothing_that_the_poster_or_staff_are_shown_confirms_it(
    client, api_as, api, browse_as, admin
):
    query = post()
    [link] = mailed_links(outgoing_messages()[0])
    token = link.partition("?confirm=")[2]
    shown = [
        client.get(f"/ticket/{query.key}").text,
        api_as()("GET", f"/queries/{query.key}"),
        api("GET", f"/desk/queries/{query.number}"),
        browse_as(admin).get(f"/desk/queries/{query.number}").text,
    ]
    assert len(token) >= 32 and token not in str(shown)
    for wrong in ("", query.key, "é", post().email_token):
        assert "Did you send" not in client.get(f"/ticket/{query.key}?confirm={wrong}").text
        api_as()("POST", f"/queries/{query.key}/confirm-email", {"token": wrong}, 422)
        assert client.submit(f"/ticket/{query.key}/disown", {"token": wrong}).status_code == 422
    assert (query.email_confirmed, query.email) == (False, "customer@example.com")
    for _ in range(2):
        assert api_as()("POST", f"/queries/{query.key}/confirm-email", {"token": token})[
            "email_confirmed"
        ]


def test_opening_the_mailed_link_confirms_nothing_as_scanners_open_links(client):
    query = post()
    assert "Did you send this query?" in client.get(*mailed_links(outgoing_messages()[0])).text
    assert not query.email_confirmed
    assert "Your email address is confirmed." in confirm(client, query)
    assert "Did you send" not in client.get(*mailed_links(outgoing_messages()[0])).text


def test_an_owner_who_did_not_send_it_hears_no_more_and_cannot_be_linked(client, api_as):
    make.advisor("a", utcnow())
    query = post()
    token = query.email_token
    assert "Your address is removed" in confirm(client, query, "disown")
    holders(utcnow())
    answer(query, utcnow())
    assert (query.email, outgoing_messages()) == (None, [])
    api_as()("POST", f"/queries/{query.key}/confirm-email", {"token": token}, 422)


def test_a_flood_of_tickets_does_not_push_the_owners_out_of_a_lost_link_mail(client):
    own = post()
    confirm(client, own)
    for _ in range(21):
        post()
    client.submit("/lost-link", {"email": own.email})
    links = mailed_links(outgoing_messages()[-1])
    assert links[0] == f"/ticket/{own.key}"
    assert ["?confirm=" in link for link in links[1:]] == [True] * 19


def test_the_sixth_ticket_of_a_day_is_promised_no_mail_until_it_is_confirmed(client):
    *others, sixth = [post() for _ in range(6)]
    assert PROMISE in client.get(f"/ticket/{others[-1].key}").text
    page = text_of(client.get(f"/ticket/{sixth.key}"))
    assert PROMISE not in page and "We could not email you" in page

    text_after(client, "/lost-link", {"email": sixth.email})
    assert PROMISE in confirm(client, sixth)
    for other in others:
        tickets.cancel(other, utcnow())
    make.advisor("a", utcnow())
    holders(utcnow())
    answer(sixth, utcnow())
    assert outgoing_messages()[-1].subject == f"Help desk, ticket {sixth.number}"


def test_after_a_bounce_the_customer_and_the_advisor_are_told_not_to_count_on_mail(
    client, browse_as
):
    advisor, query = make.advisor("a", utcnow()), post()
    holders(utcnow())
    start(query, utcnow())
    assert "may not reach the customer" not in browse_as(advisor).get("/work").text
    with transaction():
        outgoing_messages()[0].state = DeliveryState.FAILED
    assert PROMISE not in client.get(f"/ticket/{query.key}").text
    assert "may not reach the customer" in browse_as(advisor).get("/work").text


def ticked_to_erase(staff, query):
    page = staff.get(f"/desk/queries/{query.number}/erase").text
    return [int(each) for each in re.findall(r'name="also" value="(\d+)" checked', page)]


def test_erasing_an_unconfirmed_ticket_takes_no_other_by_default(client, api, browse_as, manager):
    confirmed, unconfirmed, planted = post("Mine"), post("Mine too"), post("Planted")
    confirm(client, confirmed)
    assert ticked_to_erase(browse_as(manager), planted) == []
    erased = api("POST", f"/desk/queries/{planted.number}/erase")
    assert erased == {"numbers": [planted.number], "kept": [confirmed.number, unconfirmed.number]}
    assert [each.about for each in outgoing_messages()] == [
        f"query {each}" for each in erased["kept"]
    ]
    assert (confirmed.subject, unconfirmed.subject) == ("Mine", "Mine too")


def test_erasing_a_confirmed_ticket_takes_all_with_its_address_by_default(client, api):
    own, unconfirmed = post(), post()
    post(email="other@example.com")
    confirm(client, own)
    erased = api("POST", f"/desk/queries/{own.number}/erase")
    assert erased == {"numbers": [own.number, unconfirmed.number], "kept": []}


def test_the_page_erases_only_the_tickets_that_are_ticked(client, browse_as, manager):
    own, unconfirmed, anothers = post(), post(), post()
    confirm(client, own)
    staff, path = browse_as(manager), f"/desk/queries/{own.number}/erase"
    assert ticked_to_erase(staff, own) == [unconfirmed.number, anothers.number]
    unseen = post()
    page = text_after(staff, path, {"also": [unconfirmed.number]})
    assert f"is erased from tickets {own.number} and {unconfirmed.number}." in page
    assert f"still on tickets {anothers.number} and {unseen.number}." in page
    assert [each.erased for each in (own, unconfirmed, anothers)] == [True, True, False]
    assert (own.email_token, own.email_confirmed) == (None, False)
    assert "already been erased" in text_after(staff, path, {"also": [unconfirmed.number]})


def test_with_every_box_unticked_the_page_erases_one_ticket(client, browse_as, manager):
    own, other = post(), post()
    confirm(client, own)
    text_after(browse_as(manager), f"/desk/queries/{own.number}/erase")
    assert (own.erased, other.erased) == (True, False)


def test_an_erasure_refuses_a_ticket_with_another_address(api, browse_as, manager):
    own, other = post(), post(email="other@example.com")
    path, body = f"/desk/queries/{own.number}/erase", {"also": [other.number]}
    api("POST", path, body, 422)
    page = text_of(browse_as(manager).submit(path, body))
    assert f"Ticket {other.number} does not have this ticket’s address" in page
    assert (own.erased, other.erased) == (False, False)


@pytest.mark.parametrize(
    "refusal",
    [
        "550 5.1.1 <zoe.quill@example.com>: Recipient address rejected",
        "550 5.1.1 <Zoe.Quill@EXAMPLE.COM>... User unknown",
        "550 No mailbox zoe.quill here.",
    ],
)
def test_a_bounce_leaves_no_erased_address_in_a_dead_letter(smtp, api, refusal):
    query = post(email="zoe.quill@example.com")
    smtp.refusals.append(refusal)
    sending.send_next(utcnow())
    triage.triage_pending(utcnow())
    api("POST", f"/desk/queries/{query.number}/erase")
    assert "the recipient" in db.session.scalars(sa.select(DeadLetter.cause)).one()
    stored = [db.session.execute(each.select()).all() for each in Model.metadata.sorted_tables]
    assert "quill" not in str(stored).lower()
