"""T0 is a Monday at midnight. The desk is open from 9 to 17 on weekdays."""

import csv
import io
from datetime import UTC, datetime, timedelta

import pytest
import sqlalchemy as sa
import time_machine

from portal.alerts import desk_monitor, monitors
from portal.alerts.models import Incident
from portal.calendars import editing as calendars
from portal.db import db, transaction
from portal.desk import service_levels, settings
from portal.desk.models import Query
from portal.desk.open_time import OpenTime
from portal.desk.queries import advisor_actions, later_starts, merging, tickets
from portal.desk.service_levels import Calculator
from portal.insight import background_loops, service_figures
from portal.insight.figures import Scope
from portal.tasks.runner import work_on_next
from tests.support import make
from tests.support.desk import answer, holders, start, text_after, topic, weekdays
from tests.support.make import at

HOUR = 3600


@pytest.fixture(autouse=True)
def targets(manager):
    hours = {"first_reply_hours": 2, "resolution_hours": 8}
    settings.change(manager, {"opening_hours": weekdays("09:00", "17:00"), **hours}, at(0))
    make.advisor("a")


def results(query, now):
    """The hours taken and the verdict, for the first reply and then for the resolution."""
    return [(each.seconds / HOUR, each.met) for each in Calculator(now).results(query).values()]


def ask(query, now):
    holders(now)
    advisor_actions.wait_for_customer(
        *start(query, now), advisor_actions.MessageText(text="?"), now
    )


def resolve(query, now):
    holders(now)
    answer(query, now)


def test_open_time_skips_nights_weekends_and_closed_days(manager):
    calendars.create(manager, calendars.NewCalendar(name="closed", dates=["2035-01-08"]), at(0))
    settings.change(manager, {"calendar": "closed"}, at(0))
    friday, tuesday = at(days=4, hours=16), at(days=8, hours=10)
    open_time = OpenTime(at(0), at(days=9))
    assert open_time.between(friday, tuesday) == 2 * HOUR
    assert open_time.after(friday, 2 * HOUR) == tuesday
    assert open_time.after(friday, HOUR) == at(days=4, hours=17)
    assert open_time.after(friday, 500 * HOUR) is None


def test_open_time_follows_the_clocks_when_they_change(manager):
    settings.change(manager, {"opening_hours": [], "timezone": "Europe/London"}, at(0))
    start, end = datetime(2035, 3, 24, tzinfo=UTC), datetime(2035, 3, 27, tzinfo=UTC)
    assert OpenTime(start, end).between(start, end) == 72 * HOUR


def test_the_clock_stops_while_the_customer_is_awaited_and_goes_on_after_a_reopening():
    query = make.query(at(hours=7))
    ask(query, at(hours=10))
    assert results(query, at(days=2)) == [(1, True), (1, None)]
    tickets.add_message(query, tickets.CustomerMessage(text="Here"), at(days=2, hours=16))
    resolve(query, at(days=3, hours=10))
    assert results(query, at(days=9)) == [(1, True), (3, True)]
    tickets.reopen(query, at(days=10))
    assert results(query, at(days=10, hours=15)) == [(1, True), (9, False)]


def test_a_customers_later_start_stops_the_clock_and_a_snooze_does_not():
    query = make.query(at(hours=9))
    later_starts.set_not_before(
        query, later_starts.NotBefore(not_before=at(hours=14)), at(hours=10)
    )
    assert results(query, at(hours=13)) == [(1, None), (1, None)]
    holders(at(hours=14))
    snooze = advisor_actions.Snooze(until=at(days=1))
    advisor_actions.snooze(*start(query, at(hours=14)), snooze, at(hours=14))
    assert results(query, at(hours=16)) == [(3, False), (3, None)]


def test_a_topics_target_comes_first_and_a_change_rewrites_no_result(manager, api):
    path = f"/desk/topics/{topic(manager, 'Tax').id}"
    api("PUT", path, {"name": "Tax", "first_reply_hours": 0.5})
    assert api("PUT", path, {"name": "Tax", "minutes": 5})["first_reply_hours"] == 0.5
    query = make.query(at(hours=9), topic="Tax")
    resolve(query, at(hours=10))
    api("PUT", path, {"name": "Tax", "first_reply_hours": None, "resolution_hours": 0.5})
    assert results(query, at(days=1)) == [(1, False), (1, True)]


def test_a_cancelled_query_has_a_verdict_only_if_it_had_already_missed():
    query = make.query(at(hours=9))
    tickets.cancel(query, at(hours=12))
    assert results(query, at(days=9)) == [(3, False), (3, None)]


def test_the_board_and_the_alert_warn_before_a_target_is_missed(api):
    api(
        "POST", "/alerts/rules", {"events": ["desk_target", "recovered"], "target": "m@example.com"}
    )
    api("POST", "/alerts/rules", {"events": ["desk_target"], "channel": "desk"}, 422)
    query = make.query(at(hours=15, minutes=15))

    def seen_at(now):
        monitors.check(now)
        still_open = db.session.scalars(sa.select(Incident.title).filter_by(closed_at=None))
        return [(each.due_at, each.missed) for each in service_levels.at_risk(now)], list(
            still_open
        )

    warning = [f"Ticket {query.number} is about to miss its target for first reply"]
    assert seen_at(at(hours=16, minutes=44)) == ([], [])
    assert seen_at(at(hours=16, minutes=45)) == (
        [(at(days=1, hours=9, minutes=15), False)],
        warning,
    )
    assert seen_at(at(days=1, hours=10)) == ([(None, True)], warning)
    ask(query, at(days=1, hours=10))
    assert seen_at(at(days=1, hours=11)) == ([], [])


def test_a_missed_resolution_alerts_once_and_a_backlog_is_one_more_alert(api, monkeypatch):
    monkeypatch.setattr(desk_monitor, "MAX_TARGET_INCIDENTS", 1)
    api("POST", "/alerts/rules", {"events": ["desk_target"], "target": "m@example.com"})
    ask(query := make.query(at(hours=9)), at(hours=9))
    for day in (1, 3):
        tickets.add_message(query, tickets.CustomerMessage(text="Here"), at(days=day))
        monitors.check(at(days=day + 1, hours=12))
        ask(query, at(days=day + 1, hours=12))
        monitors.check(at(days=day + 1, hours=12))
    for _ in range(3):
        make.query(at(days=7))
    monitors.check(at(days=9))
    for number in (1, 2):  # working off the backlog raises nothing new
        tickets.cancel(db.session.get(Query, query.number + number), at(days=9))
        monitors.check(at(days=9))
    assert list(db.session.scalars(sa.select(Incident.title).order_by(Incident.id))) == [
        f"Ticket {query.number} has missed its target for resolution",
        f"Ticket {query.number + 1} has missed its target for first reply",
        "The desk has a backlog of targets that are at risk or missed",
    ]


def test_a_merge_counts_each_hour_of_waiting_once(manager):
    older = make.query(at(hours=9))
    ask(older, at(hours=11))
    newer = make.query(at(hours=10))
    ask(newer, at(hours=14))
    with transaction():
        older.email_confirmed_at = newer.email_confirmed_at = at(0)
    merging.merge(manager, older, merging.Merge(other=newer.number), at(days=2))
    assert results(older, at(days=3)) == [(2, True), (5, None)]


def test_figures_and_both_exports_count_an_open_query_that_has_missed(api):
    quick, _ = make.query(at(hours=9)), make.query(at(hours=9))
    resolve(quick, at(hours=10))
    with time_machine.travel(at(hours=12), tick=False):
        assert service_figures.by_topic(Scope(at(0), at(days=1))) == [
            ["none", 60, 1, 50, 60, 0, 100]
        ]
        [arrival] = csv.DictReader(io.StringIO(api("GET", "/desk/arrivals.csv")))
        period = {"since": at(0).isoformat(), "until": at(days=1).isoformat()}
        report = api("POST", "/reports", {"kind": "desk", "format": "csv", **period})
        work_on_next(background_loops.TASKS, at(hours=12) + timedelta(seconds=1))
        first, second = csv.DictReader(io.StringIO(api("GET", f"/reports/{report['id']}/download")))
    for row in (arrival, first):
        assert (row["advisor"], row["resolved_at"]) == ("a", "2035-01-01T10:00:00.000Z")
        assert (row["first_reply_minutes"], row["first_reply_target_minutes"]) == ("60.0", "120.0")
        assert (row["first_reply_met"], row["resolution_met"]) == ("yes", "yes")
    assert (second["first_reply_minutes"], second["first_reply_met"], second["resolution_met"]) == (
        "",
        "no",
        "",
    )


def test_each_settings_page_leaves_the_others_settings_alone(manager, browse_as):
    staff = browse_as(manager)
    text_after(staff, "/desk/public-page", {"colour": "0A7"})
    text_after(
        staff,
        "/desk/service-levels",
        {"open_sat": "9am-1pm", "open_sun": "Closed", "first_reply_hours": "30 min"},
    )
    text_after(staff, "/desk/settings", {"name": "Advice"})
    saved = settings.current()
    assert (saved.colour, saved.first_reply_hours, saved.resolution_hours) == ("#00aa77", 0.5, None)
    assert [each.model_dump() for each in saved.opening_hours] == weekdays(
        "09:00", "13:00", ["sat"]
    )
    refused = staff.submit("/desk/service-levels", {"open_mon": "9-5", "resolution_hours": "7"})
    assert "could be morning or afternoon" in refused.text
    assert 'value="7"' in refused.text
