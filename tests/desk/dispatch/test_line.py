import pytest

from portal.accounts import people
from portal.calendars import editing as calendars
from portal.desk import settings
from portal.desk.dispatch.roster import Roster
from portal.desk.queries import advisor_actions, manager_actions, routing, tickets
from portal.desk.staffing import rotas
from portal.errors import Conflict, Invalid
from portal.runtime import broker
from tests.support import make
from tests.support.desk import answer, holders, start, topic, weekdays
from tests.support.make import advisor, at


def post(*subjects, now=make.T0, **fields):
    return [make.query(now, subject=subject, **fields) for subject in subjects]


def test_the_oldest_query_goes_to_the_advisor_who_has_been_free_longest(app):
    one, two, three, four = post("1", "2", "3", "4")
    assert holders(at(0)) == {}
    advisor("late", at(2))
    advisor("early", at(1))
    assert holders(at(3)) == {"1": "early", "2": "late"}
    assert [tickets.position(query, at(3)) for query in (one, three, four)] == [None, 1, 2]
    answer(two, at(4))
    answer(one, at(5))
    assert holders(at(6)) == {"3": "late", "4": "early"}


def test_a_query_that_is_handed_back_keeps_its_place_and_goes_to_another(app):
    advisor("a")
    one, _ = post("1", "2")
    holders(at(1))
    advisor_actions.hand_back(*start(one, at(1)), advisor_actions.HandBack(), at(2))
    assert tickets.position(one, at(2)) == 1
    advisor("b", at(3))
    assert holders(at(3)) == {"1": "b", "2": "a"}


def test_a_reply_goes_to_the_same_advisor_if_they_are_free(app):
    advisor("a", at(0))
    advisor("b", at(1))
    [query] = post("1")
    holders(at(2))
    advisor_actions.wait_for_customer(
        *start(query, at(2)), advisor_actions.MessageText(text="Which one?"), at(3)
    )
    assert holders(at(4)) == {}
    tickets.add_message(query, tickets.CustomerMessage(text="That one"), at(5))
    assert holders(at(6)) == {"1": "a"}


def test_a_later_query_goes_first_only_by_topic_or_request_and_the_ticket_says_why(manager):
    topic(manager, "Tax", make.person("expert", "advisor"))
    [tax] = post("tax", topic="tax")
    [later] = post("later", not_before=at(100))
    [plain] = post("plain")
    advisor("a")
    assert holders(at(1)) == {"plain": "a"}
    assert "topic" in tax.public_messages[-1].text and "set time" in later.passed_over
    post("newest")
    answer(plain, at(100))
    assert holders(at(100)) == {"later": "a"}


def test_a_topic_whose_advisors_have_left_goes_to_any_advisor(manager):
    expert = make.person("expert", "advisor")
    topic(manager, "Tax", expert)
    post("tax", topic="Tax")
    advisor("a")
    people.set_active(manager, expert, False, at(0))
    assert holders(at(1)) == {"tax": "a"}


def test_an_advisor_is_offered_queries_up_to_their_capacity(manager):
    rotas.save_rota(manager, advisor("a"), rotas.RotaSettings(capacity=2), at(0))
    advisor("b", at(1))
    post("1", "2", "3", "4")
    assert holders(at(2)) == {"1": "a", "2": "b", "3": "a"}


def test_an_offer_lapses_and_its_advisor_is_away_until_their_next_shift(app, redis_server):
    advisor("a", shifts=weekdays("09:00", "17:00"), breaks=weekdays("12:00", "13:00"))
    post("1")
    assert holders(at(hours=8)) == {}
    assert holders(at(hours=9)) == holders(at(299, hours=9)) == {"1": "a"}
    timers = {
        score
        for _, score in redis_server.client.zrange(
            broker.timers().scheduled_jobs_key, 0, -1, withscores=True
        )
    }
    assert timers >= {at(hours=9).timestamp(), at(300, hours=9).timestamp()}
    assert holders(at(300, hours=9)) == holders(at(hours=14)) == {}
    assert holders(at(days=1, hours=9)) == {"1": "a"}


def test_stepping_away_withdraws_an_offer_but_not_work_in_progress(manager):
    user = advisor("a")
    rotas.save_rota(manager, user, rotas.RotaSettings(capacity=2), at(0))
    one, _ = post("1", "2")
    holders(at(1))
    start(one, at(1))
    make.presence(user, "away", at(2))
    assert holders(at(days=3)) == {"1": "a"}


def test_overruns_and_work_left_open_are_flagged_and_can_be_reassigned(manager, browse_as):
    advisor("a", shifts=weekdays("09:00", "11:00"))
    [query] = post("1")
    holders(at(hours=9))
    user, held = start(query, at(hours=9))
    advisor_actions.extend(user, held, at(hours=9, minutes=20))
    flags = [Roster(at(hours=9, minutes=m)).flag(held) for m in (39, 41, 121)]
    assert flags == [None, "overrunning", "left open after a shift"]
    other = advisor("b", at(hours=12))
    manager_actions.reassign(manager, query, routing.Destination(advisor_id=other.id), at(hours=12))
    assert holders(at(hours=12)) == {"1": "b"}
    assert "was reassigned by a manager" in browse_as(user).get("/work").text
    with pytest.raises(Conflict, match="no longer hold"):
        advisor_actions.resolve(user, held, advisor_actions.Answer(answer="Late"), at(hours=12))


def test_a_transfer_needs_an_advisor_or_a_topic(manager):
    advisor("a", at(0))
    expert = advisor("expert", at(1))
    topic(manager, "Tax", expert)
    one, two = post("1", "2")
    holders(at(2))
    with pytest.raises(Invalid, match="another advisor or a topic"):
        advisor_actions.transfer(*start(one, at(2)), routing.Destination(), at(3))
    advisor_actions.transfer(*start(one, at(3)), routing.Destination(topic="Tax"), at(3))
    assert holders(at(4)) == {"2": "expert"}
    answer(two, at(5))
    assert holders(at(5)) == {"1": "expert"}


@pytest.mark.parametrize(
    ("minutes", "stay_late", "offered"),
    [(30, False, False), (20, False, True), (30, True, True), (600, False, True)],
    ids=["too long", "fits nearly", "opted in", "no shift is ever long enough"],
)
def test_a_query_that_would_outlast_a_shift_waits_for_another(manager, minutes, stay_late, offered):
    topic(manager, "Tax", minutes=minutes)
    advisor("a", shifts=weekdays("09:00", "17:00"), stay_late=stay_late)
    now = at(hours=16, minutes=48)
    post("1", now=now, topic="Tax")
    assert bool(holders(now)) == offered


def test_closed_days_time_off_and_extra_shifts(manager):
    calendars.create(manager, calendars.NewCalendar(name="closed", holidays="de"), at(0))
    settings.change(manager, {"calendar": "closed"}, at(0))
    user = advisor("a", shifts=weekdays("09:00", "17:00"))
    post("1")
    off = rotas.NewOneOff(working=False, starts_at=at(days=1), ends_at=at(days=2))
    rotas.add_one_off(user, user, off, at(0))
    assert Roster(at(0)).next_start() == at(days=2, hours=9)  # T0 is New Year's Day
    assert holders(at(hours=10)) == {}
    extra = rotas.NewOneOff(working=True, starts_at=at(hours=10), ends_at=at(hours=12))
    rotas.add_one_off(user, user, extra, at(0))
    assert holders(at(hours=10)) == {"1": "a"}
