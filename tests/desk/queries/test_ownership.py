"""Reservations, a reply's wait for its advisor, snoozes and hand-backs."""

import pytest

from portal.accounts import people
from portal.desk import settings
from portal.desk.forecast import estimates
from portal.desk.queries import advisor_actions, manager_actions, reservations, tickets
from portal.desk.queries.routing import Destination
from portal.errors import Conflict, Forbidden, Invalid
from tests.support import make
from tests.support.desk import answer, holders, start, topic, weekdays
from tests.support.make import advisor, at


def post(*subjects, now=make.T0, **fields):
    return [make.query(now, subject=subject, **fields) for subject in subjects]


def give(manager, query, user, now, **more):
    return manager_actions.reassign(
        manager, query, Destination(advisor_id=user and user.id, **more), now
    )


def ask(query, now):
    advisor_actions.wait_for_customer(
        *start(query, now), advisor_actions.MessageText(text="?"), now
    )


def write(query, now):
    tickets.add_message(query, tickets.CustomerMessage(text="Here"), now)


def test_a_reserved_query_waits_for_a_busy_advisor_and_later_ones_pass(manager):
    a = advisor("a")
    busy, kept, later = post("busy", "kept", "later")
    holders(at(0))
    start(busy, at(0))
    give(manager, kept, a, at(1))
    advisor("b", at(2))
    assert holders(at(2)) == {"busy": "a", "later": "b"}
    assert "particular advisor" in kept.passed_over
    answer(later, at(3))
    assert holders(at(3)) == {"busy": "a"}
    answer(busy, at(4))
    assert holders(at(4)) == {"kept": "a"}


def test_a_reservation_passes_nobody_and_then_is_anyones(manager):
    a = advisor("a")
    busy, _, kept = post("busy", "first", "kept")
    holders(at(0))
    give(manager, kept, a, at(0), reserved_until=at(100))
    answer(busy, at(1))
    assert holders(at(1)) == {"first": "a"}
    advisor("b", at(2))
    assert holders(at(99)) == {"first": "a"}
    assert holders(at(100)) == {"first": "a", "kept": "b"}


def test_a_reservation_is_counted_from_the_advisors_next_shift_and_is_in_the_forecast(manager):
    morning = advisor("morning", shifts=weekdays("09:00", "17:00"))
    never = make.person("never", "advisor")
    topic(manager, "Tax", advisor("night"))
    one, two = post("1", "2", topic="Tax")
    give(manager, one, morning, at(0))
    give(manager, two, never, at(0))
    assert (one.reserved_until, two.reserved_until) == (at(hours=11), at(hours=2))
    estimates.refresh(at(1))
    assert (one.expected_from, two.expected_from) == (at(hours=9), at(hours=2))
    assert holders(at(hours=9)) == {"1": "morning", "2": "night"}


def test_a_reservation_ends_when_it_is_released_or_its_advisor_leaves(manager):
    away = make.person("away", "advisor")
    advisor("a")
    advisor("b")
    released, orphan = post("released", "orphan")
    for query in (released, orphan):
        give(manager, query, away, at(0))
    assert holders(at(0)) == {}
    assert give(manager, released, None, at(1)).routing.released_from is away
    people.set_active(manager, away, False, at(1))
    assert set(holders(at(1))) == {"released", "orphan"}
    with pytest.raises(Invalid, match="not an advisor"):
        give(manager, released, away, at(2))


def test_a_reservation_outlasts_a_short_absence(manager):
    a = advisor("a")
    [query] = post("1")
    give(manager, query, a, at(0))
    make.presence(a, "away", at(1))
    advisor("b", at(1))
    assert holders(at(2)) == {}
    make.presence(a, "on", at(3))
    assert holders(at(3)) == {"1": "a"}


@pytest.mark.parametrize(("minutes", "holder"), [(29, "a"), (30, "b")])
def test_a_reply_waits_a_while_for_the_advisor_who_knows_the_case(app, minutes, holder):
    advisor("a")
    case, other = post("case", "other")
    holders(at(0))
    ask(case, at(0))
    holders(at(0))
    start(other, at(0))
    advisor("b")
    write(case, at(0))
    assert holders(at(1)) == {"other": "a"}
    holders(at(minutes=minutes))
    answer(other, at(minutes=minutes))
    assert holders(at(minutes=minutes)) == {"case": holder}


@pytest.mark.parametrize(("begins", "at_nine"), [("09:15", {}), ("13:00", {"case": "early"})])
def test_a_reply_at_night_waits_only_for_an_advisor_who_is_soon_in(app, begins, at_nine):
    advisor("a", shifts=weekdays(begins, "17:00"))
    [case] = post("case")
    holders(at(hours=14))
    ask(case, at(hours=14))
    advisor("early", shifts=weekdays("09:00", "17:00"))
    write(case, at(hours=22))
    assert holders(at(days=1, hours=9)) == at_nine


def test_a_snoozed_query_comes_back_to_its_advisor_and_counts_in_nobodys_place(app):
    advisor("a")
    case, other, last = post("case", "other", "last")
    holders(at(0))
    advisor_actions.snooze(*start(case, at(0)), advisor_actions.Snooze(until=at(hours=1)), at(0))
    assert tickets.position(other, at(1)) == 1
    for query in (other, last):
        holders(at(1))
        answer(query, at(1))
    advisor("b", at(-9))
    assert holders(at(minutes=59)) == {}
    assert holders(at(hours=1)) == {"case": "a"}
    start(case, at(hours=1))
    assert (case.snoozed, case.not_before) == (False, None)


def test_a_snooze_ends_when_the_customer_writes_or_its_advisor_says_so(app):
    a, b = advisor("a"), make.person("b", "advisor")
    [case] = post("case")
    for wake in (write, lambda query, now: advisor_actions.end_snooze(a, query, now)):
        holders(at(0))
        advisor_actions.snooze(*start(case, at(0)), advisor_actions.Snooze(until=at(days=2)), at(0))
        with pytest.raises(Forbidden):
            advisor_actions.end_snooze(b, case, at(0))
        wake(case, at(0))
        assert holders(at(0)) == {"case": "a"}
    with pytest.raises(Conflict, match="not snoozed"):
        advisor_actions.end_snooze(a, case, at(0))
    with pytest.raises(Invalid, match="still to come"):
        advisor_actions.snooze(*start(case, at(5)), advisor_actions.Snooze(until=at(1)), at(5))


def test_a_query_does_not_bounce_between_those_who_handed_it_back(manager):
    advisor("a")
    advisor("b", at(1))
    [hard] = post("hard")
    for minute, name in enumerate("ab", 1):
        assert holders(at(minutes=minute)) == {"hard": name}
        advisor_actions.hand_back(
            *start(hard, at(minutes=minute)), advisor_actions.HandBack(), at(minutes=minute)
        )
    assert holders(at(minutes=15)) == {}
    assert holders(at(minutes=16)) == {"hard": "a"}


def test_the_waits_can_be_turned_off(manager):
    settings.change(manager, {"hand_back_minutes": 0}, at(0))
    advisor("a")
    [hard] = post("hard")
    holders(at(0))
    advisor_actions.hand_back(*start(hard, at(0)), advisor_actions.HandBack(), at(0))
    assert holders(at(0)) == {"hard": "a"}


def test_a_transfer_that_is_handed_back_does_not_return_to_the_first_advisor(app):
    advisor("a")
    b = advisor("b", at(1))
    [hard] = post("hard")
    holders(at(1))
    advisor_actions.transfer(*start(hard, at(1)), Destination(advisor_id=b.id), at(1))
    advisor_actions.hand_back(*start(hard, at(2)), advisor_actions.HandBack(), at(2))
    assert holders(at(2)) == {}


@pytest.fixture
def snoozed(app):
    """A query that the advisor `a` has snoozed. The advisor `b` has been free for longer."""
    a = advisor("a")
    [case] = post("case")
    holders(at(0))
    advisor_actions.snooze(*start(case, at(0)), advisor_actions.Snooze(until=at(days=9)), at(0))
    return case, a, advisor("b", at(-9))


def test_a_snoozed_query_that_was_reassigned_wakes_up_for_its_new_advisor(manager, snoozed):
    case, _, b = snoozed
    give(manager, case, b, at(1))
    write(case, at(2))
    assert holders(at(2)) == {"case": "b"}


def test_a_snooze_outlasts_a_change_of_topic_but_not_its_reservation(manager, snoozed):
    case, a, _ = snoozed
    topic(manager, "Tax")
    give(manager, case, None, at(1), topic="Tax")
    assert (case.is_snoozed(at(1)), case.reserved_for(at(1))) == (True, a)
    give(manager, case, None, at(2))
    assert holders(at(2)) == {"case": "b"}


def test_a_snooze_ends_when_its_advisor_leaves(manager, snoozed):
    people.set_active(manager, snoozed[1], False, at(1))
    reservations.release_those_of_leavers(at(1))
    assert holders(at(1)) == {"case": "b"}
