"""Every way into the line counts against its limit."""

from datetime import timedelta

import pytest

from portal.desk import settings
from portal.desk.queries import advisor_actions, later_starts, tickets
from portal.errors import TooMany
from tests.support import make
from tests.support.desk import answer, holders, start
from tests.support.make import at

NEXT_WEEK = at(days=7)


@pytest.fixture(autouse=True)
def _room_for_one(manager):
    settings.change(manager, {"line_limit": 1}, at(0))


def ask_for(query, when, now=make.T0):
    return later_starts.set_not_before(query, later_starts.NotBefore(not_before=when), now)


@pytest.mark.parametrize("seconds", [-30, 0, 1, 3600])
def test_a_start_that_is_past_or_near_does_not_get_into_a_full_line(seconds):
    make.query()
    with pytest.raises(TooMany, match="line is full"):
        make.query(not_before=at(seconds))


def test_later_starts_have_their_own_limit_and_cannot_fill_the_line():
    make.query(not_before=NEXT_WEEK)
    with pytest.raises(TooMany, match="later start"):
        make.query(not_before=NEXT_WEEK)
    make.query()
    assert tickets.line_length() == 2


def test_later_starts_that_come_due_do_not_make_room_for_more():
    make.query()
    make.query(not_before=at(days=1))
    with pytest.raises(TooMany):
        make.query(at(days=1), not_before=NEXT_WEEK)


@pytest.mark.parametrize("when", [None, at(5)])
def test_a_later_start_is_not_brought_forward_into_a_full_line(when):
    make.query()
    later = make.query(not_before=NEXT_WEEK)
    with pytest.raises(TooMany):
        ask_for(later, when)
    assert later.not_before == NEXT_WEEK


def test_putting_a_query_off_counts_against_the_limit_of_later_starts():
    ask_for(make.query(), NEXT_WEEK)
    second = make.query()
    with pytest.raises(TooMany):
        ask_for(second, NEXT_WEEK)


def test_a_query_can_change_its_time_within_its_own_part_of_a_full_line():
    soon, later = make.query(), make.query(not_before=NEXT_WEEK)
    ask_for(soon, at(hours=1))
    ask_for(later, NEXT_WEEK + timedelta(1))
    assert (soon.not_before, later.not_before) == (at(hours=1), at(days=8))


def test_a_closed_ticket_does_not_reopen_into_a_full_line(client):
    make.advisor("a")
    answered = make.query()
    holders(at(0))
    answer(answered, at(0))
    cancelled = make.query()
    tickets.cancel(cancelled, at(0))
    make.query()
    for query in (answered, cancelled):
        assert client.submit(f"/ticket/{query.key}/reopen").status_code == 429
        page = client.submit(f"/ticket/{query.key}/add", {"text": "Keep me"})
        assert (page.status_code, "Keep me" in page.text) == (429, True)
    assert tickets.line_length() == 1


def test_a_reply_that_an_advisor_asked_for_is_taken_into_a_full_line():
    make.advisor("a")
    query = make.query()
    holders(at(0))
    advisor_actions.wait_for_customer(
        *start(query, at(0)), advisor_actions.MessageText(text="Which?"), at(0)
    )
    make.query()
    tickets.add_message(query, tickets.CustomerMessage(text="That one"), at(1))
    assert tickets.position(query, at(1)) == 1
