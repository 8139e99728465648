import itertools
from datetime import timedelta

import pytest
import sqlalchemy as sa
import time_machine

from portal.clock import utcnow
from portal.db import db, transaction
from portal.desk import service_levels, settings, transitions
from portal.desk.dispatch import offers
from portal.desk.dispatch.roster import Roster
from portal.desk.models import Query
from portal.desk.queries import advisor_actions, erasure, merging, reminders, tickets
from portal.desk.queries.attachments import File
from portal.errors import Conflict, Forbidden
from portal.ops import retention
from tests.support import make
from tests.support.client import text_of
from tests.support.desk import answer, holders, start, text_after
from tests.support.email import reply_to, ticket_from


def confirmed(subject, **fields):
    query = make.query(utcnow(), subject=subject, body=f"About {subject}", **fields)
    with transaction():
        query.email_confirmed_at, query.link_trusted = utcnow(), True
    return query


def merge(actor, query, other):
    return merging.merge(actor, query, merging.Merge(other=other.number), utcnow())


def test_a_merge_keeps_the_older_place_both_threads_and_both_links(manager, client, api_as, smtp):
    older, between, newer = (
        confirmed("rent"),
        make.query(utcnow(), email=None),
        confirmed("deposit"),
    )
    tickets.add_message(newer, tickets.CustomerMessage(text="A file"), utcnow(), [File("f", b"1")])
    assert merge(manager, newer, older) is older
    assert [tickets.position(each, utcnow()) for each in (older, between)] == [1, 2]
    assert tickets.line_length() == 2
    for key in (older.key, newer.key):
        page = text_of(client.get(f"/ticket/{key}"))
        assert page.index("About rent") < page.index("About deposit") < page.index("A file")
        [file] = [
            each for each in api_as()("GET", f"/queries/{key}")["messages"] if each["file_name"]
        ]
        assert client.get(f"/ticket/{key}/files/{file['id']}").data == b"1"
    text_after(client, f"/ticket/{newer.key}/add", {"text": "By the old link"})
    assert ticket_from(reply_to(smtp.flush()[1], "By the old email")) is older
    assert [each.text for each in older.messages[-2:]] == ["By the old link", "By the old email"]
    with pytest.raises(Conflict, match="merged into"):
        merge(manager, older, newer)


def bring_to(state, query, name):
    if state in ("offered", "in_progress", "awaiting_customer", "resolved"):
        user = make.advisor(name, utcnow())
        with transaction():
            roster = Roster(utcnow())
            offers.offer(query, roster.entries[user.id], roster)
    if state == "in_progress":
        start(query, utcnow())
    elif state == "awaiting_customer":
        question = advisor_actions.MessageText(text="?")
        advisor_actions.wait_for_customer(*start(query, utcnow()), question, utcnow())
    elif state == "resolved":
        answer(query, utcnow())
    elif state == "cancelled":
        tickets.cancel(query, utcnow())


def test_in_any_two_states_no_open_work_is_closed_and_one_advisor_holds_it(manager):
    states = ["in_progress", "offered", "waiting", "awaiting_customer", "resolved", "cancelled"]
    for index, pair in enumerate(itertools.product(states, repeat=2)):
        older, newer = confirmed("a"), confirmed("b")
        for query, state in zip((older, newer), pair, strict=True):
            bring_to(state, query, f"{query.subject}{index}")
        if set(pair) <= {"resolved", "cancelled"}:
            with pytest.raises(Conflict, match="Both tickets are closed"):
                merge(manager, older, newer)
            continue
        merge(manager, older, newer)
        held = transitions.open_assignment_of(older)
        assert transitions.open_assignment_of(newer) is None, pair
        assert newer.state in ("resolved", "cancelled"), pair
        assert (held and held.state) == (older.state if older.state in states[:2] else None), pair
        if "in_progress" in pair:
            assert held.advisor.name == f"{'ab'[pair.index('in_progress')]}{index}", pair
        for still_open in (states[:3], states[:4]):
            assert (older.state in still_open) == any(each in still_open for each in pair), pair


def test_a_strangers_ticket_is_pointed_out_by_number_and_cannot_be_merged(manager, browse_as):
    advisor = make.advisor("a", utcnow())
    strangers, theirs = make.query(utcnow()), confirmed("Private matter")
    holders(utcnow())
    start(strangers, utcnow())
    page = text_of(browse_as(advisor).get("/work"))
    assert f"Ticket {theirs.number} is open with the same address" in page
    refused = browse_as(advisor).get(f"/desk/queries/{strangers.number}/merge/{theirs.number}")
    assert "Private matter" not in page + refused.text
    for other in (strangers, confirmed("Another's", email="other@example.com")):
        with pytest.raises(Conflict, match="same confirmed address"):
            merge(manager, theirs, other)


@pytest.mark.parametrize("strangers_is_older", [True, False])
def test_a_reply_to_a_strangers_post_shows_the_stranger_nothing_after_a_merge(
    manager, smtp, client, api_as, strangers_is_older
):
    theirs = None if strangers_is_older else confirmed("Private matter")
    strangers = make.query(utcnow(), subject="Any news?")
    quoted_token = strangers.email_token
    ticket_from(reply_to(smtp.flush()[-1], "What is this?"))
    theirs = theirs or confirmed("Private matter")
    kept, key = merge(manager, theirs, strangers), strangers.key
    tickets.add_message(
        kept, tickets.CustomerMessage(text="Private words"), utcnow(), [File("f", b"1")]
    )
    delayed = tickets.CustomerMessage(text="Private, and sent during the merge")
    tickets.add_message(kept, delayed, strangers.link_frozen_at - timedelta(microseconds=9))
    page = client.get(f"/ticket/{key}").text
    assert "What is this?" in page
    assert "Private" not in page
    assert client.get(f"/ticket/{key}/files/{kept.messages[-1].id}").status_code == 403
    api_as()("GET", f"/queries/{key}", status=403)
    api_as()("POST", f"/queries/{key}/confirm-email", {"token": quoted_token}, 422)
    assert "Private words" in client.get(f"/ticket/{theirs.key}").text
    assert api_as()("GET", f"/queries/{theirs.key}")["key"] == theirs.key

    assert f"/ticket/{key}?confirm={strangers.email_token}" in smtp.flush()[-1].get_content()
    token = {"token": strangers.email_token}
    assert "Private words" in text_after(client, f"/ticket/{key}/confirm", token)
    text_after(client, f"/ticket/{key}/disown", token)
    assert client.get(f"/ticket/{key}").status_code == 404
    assert kept.email == "customer@example.com"


def test_an_advisor_merges_only_their_own_work_and_keeps_it(app, api_as):
    a, b = make.advisor("a", utcnow()), make.advisor("b", utcnow())
    older, newer = confirmed("older"), confirmed("newer")
    assert holders(utcnow()) == {"older": "a", "newer": "b"}
    with pytest.raises(Forbidden):
        merge(b, newer, older)
    (_, first), (_, second) = start(older, utcnow()), start(newer, utcnow())
    with pytest.raises(Conflict, match="a is working on"):
        merge(b, newer, older)
    advisor_actions.hand_back(a, first, advisor_actions.HandBack(), utcnow())
    merged = api_as(b)("POST", f"/desk/queries/{newer.number}/merge", {"other": older.number})
    assert (merged["number"], merged["state"]) == (older.number, "in_progress")
    api_as(b)("POST", f"/assignments/{second.id}/resolve", {"answer": "Both"})
    assert api_as()("GET", f"/queries/{newer.key}")["answer"] == "Both"


def test_a_merge_does_not_put_off_a_query_that_wanted_no_later_start(manager):
    older = confirmed("later", not_before=utcnow() + timedelta(days=3))
    merge(manager, older, confirmed("now"))
    make.advisor("a", utcnow())
    assert holders(utcnow()) == {"later": "a"}


def test_merged_tickets_are_erased_and_deleted_together(manager):
    first, second, third = (confirmed(name) for name in "abc")
    merge(manager, second, third)
    merge(manager, first, second)
    assert tickets.by_key(third.key) is first
    tickets.cancel(first, utcnow())
    done = erasure.erase(manager, third, erasure.Erasure(also=[]), utcnow())
    assert done.erased == [first, second, third]
    retention.change(manager, retention.Retention(queries=30), utcnow())
    retention.clean_up(utcnow() + timedelta(days=40))
    assert db.session.scalar(sa.select(Query)) is None


def test_a_merge_keeps_the_time_that_the_customer_has_waited(manager):
    settings.change(manager, {"first_reply_hours": 1, "resolution_hours": 8}, utcnow())
    with time_machine.travel(utcnow() - timedelta(hours=12)):
        bring_to("awaiting_customer", older := confirmed("a"), "a")
        newer = confirmed("b")
    merge(manager, older, newer)
    assert tickets.longest_wait_since(utcnow()) == newer.posted_at
    assert [(each.number, each.missed) for each in service_levels.at_risk(utcnow())] == [
        (older.number, True)
    ]
    assert service_levels.Calculator(utcnow()).results(newer)["first_reply"].met is False


@pytest.mark.parametrize("snoozed", [0, 1])
def test_a_merge_with_a_snoozed_query_waits_only_briefly_for_its_advisor(manager, snoozed):
    pair = [confirmed("a"), confirmed("b")]
    bring_to("offered", pair[snoozed], "owner")
    snooze = advisor_actions.Snooze(until=utcnow() + timedelta(days=10))
    advisor_actions.snooze(*start(pair[snoozed], utcnow()), snooze, utcnow())
    older = merge(manager, *pair)
    assert not older.starts_later(utcnow())
    assert older.reserved_for(utcnow()).name == "owner"
    assert older.reserved_for(utcnow() + timedelta(hours=1)) is None


def test_a_merge_does_not_close_a_fresh_question_for_an_old_silence(manager):
    with time_machine.travel(utcnow() - timedelta(days=9)):
        bring_to("awaiting_customer", older := confirmed("a"), "a")
    reminders.follow_up_silent_customers(utcnow() - timedelta(days=5))
    bring_to("awaiting_customer", newer := confirmed("b"), "b")
    merge(manager, older, newer)
    reminders.follow_up_silent_customers(utcnow())
    assert older.state == "awaiting_customer"
