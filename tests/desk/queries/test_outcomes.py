"""Pages say what happened, and only that."""

import re
from datetime import timedelta

import pytest
import sqlalchemy as sa

from portal.accounts import audit
from portal.clock import utcnow
from portal.db import Model, db
from portal.desk import transitions
from portal.desk.models import Assignment
from portal.desk.queries import later_starts, tickets
from portal.outbox import mail
from portal.outbox.models import OutgoingMessage
from tests.support import make
from tests.support.client import text_of
from tests.support.desk import answer, holders, outgoing_messages, start, text_after, topic
from tests.support.make import at


@pytest.fixture
def staff(manager, browse_as):
    return browse_as(manager)


def audited(action):
    return db.session.scalar(sa.select(sa.func.count()).where(audit.Entry.action == action))


def test_reassigning_says_what_it_did(staff, manager):
    topic(manager, "Tax")
    query = make.query(utcnow())
    path = f"/desk/queries/{query.number}/reassign"
    assert "Nothing was changed." in text_after(staff, path)
    assert "Its topic is now Tax." in text_after(staff, path, {"topic": "Tax"})
    assert "Nothing was changed." in text_after(staff, path, {"topic": "Tax"})
    assert "Your note is added." in text_after(staff, path, {"note": "Urgent"})
    assert audited("desk.reassigned") == 1
    advisor = make.advisor("a", utcnow())
    assert "It is offered to a." in text_after(staff, path, {"advisor_id": advisor.id})
    _, held = start(query, utcnow())
    assert "Nothing was changed." in text_after(staff, path, {"advisor_id": advisor.id})
    assert held.state == "in_progress"
    assert "It is taken from a, and is back in line." in text_after(staff, path)


def test_a_refused_target_stays_chosen(staff):
    advisor = make.advisor("a", utcnow())
    make.query(utcnow())
    holders(utcnow())
    second = make.query(utcnow())
    form = {"advisor_id": advisor.id, "reserved_until": "2020-01-01T09:00"}
    page = staff.submit(f"/desk/queries/{second.number}/reassign", form)
    assert "Choose a time in the 14 days from now." in page.text
    assert f'<option value="{advisor.id}" selected>a (busy)' in page.text


def test_saving_settings_or_a_topic_says_whether_it_changed(staff, manager):
    form = {"name": "Advice"}
    assert "The settings are saved." in text_after(staff, "/desk/settings", form)
    assert "Nothing was changed." in text_after(staff, "/desk/settings", form)
    path, form = f"/desk/topics/{topic(manager, 'Tax').id}", {"name": "Tax", "minutes": 10}
    assert "The topic Tax is saved." in text_after(staff, path, form)
    assert "Nothing was changed." in text_after(staff, path, form)
    assert (audited("desk.settings_changed"), audited("desk.topic_saved")) == (1, 2)


def test_a_manager_cancels_with_a_reason_that_the_customer_is_given(with_smtp, staff, client):
    query = make.query(utcnow())
    path = f"/desk/queries/{query.number}/cancel"
    assert f'href="{path}"' in staff.get(f"/desk/queries/{query.number}").text
    assert "Why are you cancelling it?" in staff.get(path).text
    assert staff.submit(path, {"reason": " "}).status_code == 422
    assert query.state == "waiting"

    assert "on their page and by email" in text_after(staff, path, {"reason": "Ask <b>HR</b>"})
    page = text_of(client.get(f"/ticket/{query.key}"))
    assert "We have cancelled your query Ask <b>HR</b>" in page
    assert outgoing_messages()[-1].body.startswith("We have cancelled your query")
    assert "Ask <b>HR</b>" in outgoing_messages()[-1].body

    assert staff.submit(path, {"reason": "Again"}).status_code == 409
    assert len(outgoing_messages()) == 2
    tickets.reopen(query, utcnow())
    tickets.cancel(query, utcnow())
    assert "We have cancelled" not in client.get(f"/ticket/{query.key}").text


def test_a_manager_is_told_when_no_mail_tells_of_a_cancellation(staff):
    path = f"/desk/queries/{make.query().number}/cancel"
    assert "They were not emailed." in text_after(staff, path, {"reason": "A duplicate"})


def test_the_api_cancels_with_or_without_a_reason(api, api_as):
    for body, reason in ((None, "No reason was given."), ({"reason": "Spam"}, "Spam")):
        query = make.query()
        assert api("POST", f"/desk/queries/{query.number}/cancel", body)["state"] == "cancelled"
        assert api_as()("GET", f"/queries/{query.key}")["cancel_reason"] == reason


def test_erasing_takes_the_reason_for_cancelling_and_mail_about_tickets_long_gone(with_smtp, api):
    query = make.query(utcnow(), email="zoe@example.com")
    mail.queue(query.email, "Old", "Old", utcnow(), about="query 999999")
    api("POST", f"/desk/queries/{query.number}/cancel", {"reason": "Zoë rang"})
    api("POST", f"/desk/queries/{query.number}/erase")
    stored = str([db.session.execute(t.select()).all() for t in Model.metadata.sorted_tables])
    assert "Zoë" not in stored and "zoe@" not in stored


def test_erasing_a_customer_who_is_also_staff_leaves_their_other_mail(with_smtp, api):
    query = make.query(utcnow())
    mail.queue(query.email, "An alert", "A job failed", utcnow())
    api("POST", f"/desk/queries/{query.number}/erase")
    assert db.session.scalars(sa.select(OutgoingMessage.subject)).all() == ["An alert"]


def later_start_form(client, query):
    page = client.get(f"/ticket/{query.key}").text
    return dict(re.findall(r'name="(not_before|shown)"[^>]* value="(.*?)"', page))


def test_a_later_start_is_shown_again_and_saving_it_unchanged_changes_nothing(client):
    when = (utcnow() + timedelta(2)).replace(hour=9, minute=30, second=15, microsecond=0)
    query = make.query(utcnow(), not_before=when)
    client.set_cookie("zone", "Asia/Tokyo")
    form, path = later_start_form(client, query), f"/ticket/{query.key}/later"
    assert form["not_before"] == f"{when:%Y-%m-%d}T18:30"
    assert "Nothing was changed." in text_after(client, path, form)
    assert query.not_before == when
    assert "is saved" in text_after(client, path, form | {"not_before": f"{when:%Y-%m-%d}T19:00"})
    assert query.not_before == when.replace(hour=10, minute=0, second=0)
    assert "as soon as we can" in text_after(client, path, form | {"not_before": ""})
    assert query.not_before is None


@pytest.mark.parametrize("when", [None, at(-10)])
def test_asking_for_no_later_start_keeps_an_offer(app, when):
    make.advisor("a")
    query = make.query()
    holders(at(0))
    offer = transitions.open_assignment_of(query)
    later_starts.set_not_before(query, later_starts.NotBefore(not_before=when), at(0))
    assert offer.state == "offered"


def test_each_answer_has_its_own_rating(client):
    first = make.advisor("first")
    query = make.query()
    holders(at(0))
    answer(query, at(0))
    tickets.rate(query, tickets.Rating(rating=1))
    tickets.reopen(query, at(1))
    make.presence(first, "away", at(1))
    make.advisor("second", at(1))
    holders(at(hours=1))
    answer(query, at(hours=1))
    assert query.rating is None
    assert "How helpful was it" in client.get(f"/ticket/{query.key}").text
    tickets.rate(query, tickets.Rating(rating=5))
    answers = db.session.scalars(sa.select(Assignment).order_by(Assignment.id))
    assert [(each.advisor.name, each.rating) for each in answers] == [("first", 1), ("second", 5)]
    assert query.rating == 5


def test_a_repeated_post_gets_the_first_receipt(api_as):
    body = {"name": "C", "email": "c@example.com", "subject": "S", "body": "B"}
    anyone, once = api_as(), {"Idempotency-Key": "k"}
    first, again = (anyone("POST", "/queries", body, 201, once) for _ in range(2))
    assert first == again
    path = f"/queries/{first['key']}"
    for _ in range(2):
        assert anyone("POST", f"{path}/messages", {"text": "More"}, 201, once) == first
    assert [each["text"] for each in anyone("GET", path)["messages"]] == ["More"]
