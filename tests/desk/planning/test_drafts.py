import io
import re
from datetime import date, timedelta

import pytest
import sqlalchemy as sa

from portal.db import db, transaction
from portal.desk import settings
from portal.desk.planning import drafts, publishing, sample_weeks
from portal.desk.planning.comparison import Comparison
from portal.desk.planning.shift_changes import changes_to
from portal.desk.queries import tickets
from portal.desk.shifts import Rota
from portal.desk.staffing import demand, published, rotas
from portal.desk.staffing.week import Week
from portal.desk.staffing_models import Advisor, PublishedRota
from tests.support import make
from tests.support.client import text_of
from tests.support.desk import holders, outgoing_messages, text_after, topic, weekdays
from tests.support.make import T0, at

pytestmark = pytest.mark.usefixtures("on_monday")
NEXT_WEEK = date(2035, 1, 8)


def new_draft(week=NEXT_WEEK, **more):
    return drafts.create(drafts.NewDraft(week=week, **more), T0)


def set_shifts(draft, user, shifts):
    drafts.set_rota(draft.id, Week(draft.monday, T0), user.id, Rota(shifts=shifts), None)


def expect(draft, **change):
    drafts.set_demand(draft.id, drafts.DemandChange(**change))
    return Comparison(draft, T0)


def arrivals(draft, *rows):
    drafts.use_arrivals(draft.id, "\n".join(["arrived_at,minutes", *rows]).encode(), None)


def test_a_draft_gives_the_dispatchers_waits_beside_todays(manager):
    """Each Monday two queries of an hour come at 09:00. The advisor starts at 10:00."""
    settings.change(
        manager, {"opening_hours": weekdays("09:00", "17:00"), "first_reply_hours": 2}, T0
    )
    user, draft = make.advisor("a", shifts=weekdays("10:00", "17:00")), new_draft()
    arrivals(draft, *[f"2034-12-{day:02} 09:00,60" for day in (4, 11, 18, 25)] * 2)
    set_shifts(draft, user, weekdays("09:00", "17:00"))
    found = Comparison(draft, T0)
    assert [
        (
            each.overall.queries,
            each.overall.mean_wait,
            each.overall.first_reply_met,
            each.staffed_hours,
        )
        for each in (found.today, found.draft)
    ] == [(2, 5400, 0.5, 35), (2, 1800, 1, 40)]
    assert (found.usual, found.gaps) == (None, [])
    assert published.coming_for(user, T0) == []


def test_demand_comes_from_the_desks_own_weeks_and_can_be_changed(manager):
    user, draft = make.advisor("a", shifts=weekdays("09:00", "17:00")), new_draft()
    tax = topic(manager, "Tax", user)
    for week in range(1, 5):
        for name in ("Tax", None):
            make.query(at(days=-7 * week, hours=10), topic=name)
    assert expect(draft).queries == 2
    assert expect(draft, percent=150, topics={tax.id: 0}).queries == 1.5
    more = expect(draft, per_day={"wed": 100})
    assert more.draft.on_day(2).queries == pytest.approx(100, rel=0.15)
    assert more.usual.overall.queries == 2
    assert more.draft.overall.mean_wait > 10 * more.usual.overall.mean_wait


def test_a_topic_that_nobody_will_take_is_reported_as_not_served(manager):
    tax, _ = make.person("tax", "advisor"), make.advisor("a", shifts=weekdays("09:00", "17:00"))
    topic(manager, "Tax", tax)
    found = expect(new_draft(), per_day={"mon": 10})
    assert found.draft.overall.not_served == found.draft.overall.queries > 0
    assert [gap.topics for gap in found.gaps] == [["Tax"]] * 5


def test_a_suggestion_moves_idle_hours_to_the_rush_and_has_the_effect_that_it_states(manager):
    settings.change(manager, {"opening_hours": weekdays("09:00", "17:00")}, T0)
    make.advisor("busy", shifts=weekdays("09:00", "17:00"))
    spare, away = (
        make.advisor(n, shifts=weekdays("09:00", "13:00", ["fri"])) for n in ("spare", "away")
    )
    off = rotas.NewOneOff(working=False, starts_at=at(days=7), ends_at=at(days=10))
    rotas.add_one_off(away, away, off, T0)
    draft = new_draft()
    arrivals(draft, *[f"2034-12-{day:02} 09:00,60" for day in (5, 12, 19, 26)] * 6)
    found = Comparison(draft, T0)
    best = found.suggestions[0]
    assert (best.advisor_id, best.added_hours) == (spare.id, 0)
    assert best.change.words == "Work 09:00-13:00 on Tuesday, not on Friday."
    assert away.id not in [each.advisor_id for each in found.suggestions]
    set_shifts(draft, spare, best.change.rota.shifts)
    assert Comparison(draft, T0).draft.overall == best.figures
    assert (found.draft.overall.mean_wait, best.figures.mean_wait) == (9000, 3600)


def publish(browser, draft, query=""):
    path = f"/desk/drafts/{draft.id}/publish{query}"
    stamp = re.search(r'name="shown" value="(\w+)"', browser.get(path).text)[1]
    return text_after(browser, path, {"shown": stamp})


def starts(user, weeks=4):
    """The hour at which the advisor begins on each Monday."""
    found = [Week(date(2035, 1, 1 + 7 * n), T0).rota_of(user.id) for n in range(weeks)]
    return [int(rota.shifts[0].start[:2]) if rota.shifts else None for rota in found]


def test_publishing_changes_one_week_and_tells_only_those_concerned(manager, browse_as, with_smtp):
    user, other = (make.advisor(name, shifts=weekdays("09:00", "17:00")) for name in "ab")
    draft = new_draft()
    set_shifts(draft, user, weekdays("07:00", "15:00", ["mon"]) + weekdays("09:00", "17:00")[1:])
    assert "has told 1 advisor by email and on My work" in publish(browse_as(manager), draft)
    assert (starts(user), starts(other), drafts.listed()) == ([9, 7, 9, 9], [9] * 4, [])
    [email] = outgoing_messages()
    news = "Monday 8 January: 07:00-15:00. It was 09:00-17:00."
    assert news in email.body and "Tuesday" not in email.body
    make.query(at(days=6))
    assert holders(at(days=7, hours=7)) == {"Help": "a"}
    browser = browse_as(user)
    shown = re.search(r'name="news" value="(.+?)"', browser.get("/work").text, re.DOTALL)[1]
    assert news in text_after(browser, "/work/rota-news", {"news": "Older news"})
    assert news not in text_after(browser, "/work/rota-news", {"news": shown})
    saved = text_after(browser, f"/desk/rotas/{user.id}", {"shifts_mon": "10-17"})
    assert "The published shifts for the week of 8 January still apply" in saved
    text_after(browser, f"/desk/rotas/{user.id}/weeks/remove", {"monday": "2035-01-08"})
    assert starts(user) == [10] * 4


@pytest.mark.usefixtures("with_smtp")
@pytest.mark.parametrize(("remover", "told"), [("a", ["admin", "m"]), ("m", ["a"])])
def test_the_other_side_is_emailed_when_published_shifts_are_removed(manager, remover, told):
    people = {"a": make.person("a", "advisor", "manager"), "m": make.person("m", "manager")}
    draft = new_draft()
    set_shifts(draft, people["a"], weekdays("07:00", "15:00"))
    publishing.publish(manager, draft.id, False, None, T0)
    before = len(outgoing_messages())
    published.remove(people[remover], people["a"], NEXT_WEEK, False, T0)
    sent = outgoing_messages()[before:]
    assert sorted(each.recipient for each in sent) == [f"{name}@example.com" for name in told]
    assert all("for the week of 8 January" in each.subject for each in sent)


def test_publishing_for_every_week_leaves_the_earlier_ones_alone(manager, browse_as):
    user = make.advisor("a", shifts=weekdays("09:00", "17:00"), stay_late=True)
    newcomer, draft = make.person("new", "advisor"), new_draft(date(2035, 1, 17))
    for each in (user, newcomer):
        set_shifts(draft, each, weekdays("07:00", "15:00"))
    assert "has told 2 advisors on My work" in publish(browse_as(manager), draft, "?repeat=yes")
    assert (starts(user), starts(newcomer)) == ([9, 9, 7, 7], [None, None, 7, 7])
    assert rotas.rota_of(user, at(days=20)).stay_late
    copy = new_draft(date(2035, 1, 22), copy_of=NEXT_WEEK)
    publish(browse_as(manager), copy)
    assert starts(user, 5) == [9, 9, 7, 9, 7]


def test_what_has_changed_since_a_page_was_opened_is_not_overwritten(manager, browse_as):
    user, draft = make.advisor("a", shifts=weekdays("09:00", "17:00")), new_draft()
    browser, path = browse_as(manager), f"/desk/drafts/{draft.id}"
    replaces = re.search(r'name="replaces" value="(\w+)"', browser.get(path).text)[1]
    edit = f"{path}/advisors/{user.id}"
    text_after(browser, edit, {"shifts_mon": "8-16", "replaces": replaces})
    assert replaces in browser.submit(edit, {"shifts_tue": "9-5", "replaces": replaces}).text
    second = browser.submit(edit, {"shifts_tue": "10-18", "replaces": replaces})
    assert "has changed since you opened" in text_of(second) and 'value="10-18"' in second.text
    stamp = re.search(r'name="shown" value="(\w+)"', browser.get(f"{path}/publish").text)[1]
    rotas.save_rota(user, user, rotas.RotaSettings(shifts=weekdays("11:00", "17:00")), T0)
    assert "Check the changes again" in text_of(browser.submit(f"{path}/publish", {"shown": stamp}))
    assert starts(user) == [11] * 4


@pytest.mark.parametrize(
    ("part", "form", "cause"),
    [
        ("demand", {"percent": "+20%"}, "with no sign"),
        ("demand", {"per_day.mon": "1,000"}, "with no sign"),
        ("advisors/{}", {"shifts_mon": "9-5"}, "morning or afternoon"),
        ("advisors/{}", {"shifts_mon": "9-13, 12-17"}, "Is the overlap meant?"),
        ("advisors/{}", {"breaks_mon": "12-13"}, "outside every shift"),
        ("arrivals", {}, "Choose a file"),
    ],
)
def test_a_refused_change_names_its_cause_and_keeps_what_was_typed(
    manager, browse_as, part, form, cause
):
    user, draft = make.advisor("a"), new_draft()
    page = browse_as(manager).submit(f"/desk/drafts/{draft.id}/{part.format(user.id)}", form)
    assert page.status_code == 422 and cause in text_of(page)
    assert all(f'value="{value}"' in page.text for value in form.values())


def test_a_draft_with_no_demand_or_too_much_says_so(manager, browse_as):
    browser = browse_as(manager)
    assert "There are no queries to simulate" in text_after(
        browser, "/desk/drafts", {"week": NEXT_WEEK}
    )
    path = f"/desk/drafts/{drafts.listed()[0].id}"
    huge = {"per_day.mon": 10_000, "percent": "1000 %"}
    assert "simulates at most 50,000" in text_after(browser, f"{path}/demand", huge)
    text_after(browser, f"{path}/demand", {})
    file = (io.BytesIO(b"arrived_at,minutes\n2034-12-04 09:00,60"), "a.csv")
    assert "Still not served" in text_after(browser, f"{path}/arrivals", {"file": file})
    for notice in ("The draft is saved", "Nothing was changed"):
        assert notice in text_after(browser, f"{path}/arrivals", {"remove": "yes"})
    assert "next 26" in text_of(browser.submit("/desk/drafts", {"week": "2034-12-31"}))


def test_a_customer_who_left_leaves_again_unless_the_draft_reaches_them_in_time(manager):
    user, draft = make.advisor("a", shifts=weekdays("10:00", "17:00")), new_draft()
    for week in range(1, 5):
        tickets.cancel(make.query(at(days=-7 * week, hours=9)), at(days=-7 * week, hours=9.5))
    set_shifts(draft, user, weekdays("09:00", "17:00"))
    found = Comparison(draft, T0)
    figures = [
        (each.overall.left, each.overall.mean_clock_wait) for each in (found.today, found.draft)
    ]
    assert figures == [(1, 1800), (0, 0)]


def test_no_suggestion_leaves_an_open_hour_with_nobody(manager):
    settings.change(manager, {"opening_hours": weekdays("09:00", "17:00")}, T0)
    user = make.advisor("a", shifts=weekdays("12:00", "17:00"))
    draft = new_draft()
    arrivals(draft, *[f"2034-12-{day:02} 09:00,30" for day in (5, 12, 19, 26)])
    assert [
        each.change.words
        for each in Comparison(draft, T0).suggestions
        if each.advisor_id == user.id
    ] == ["On Tuesday, work 10:00-17:00, not 12:00-17:00."]


def test_a_rota_for_every_week_replaces_a_later_one_and_can_be_edited_once_it_begins(manager):
    user = make.advisor("a", shifts=weekdays("09:00", "17:00"))
    for day, start in ((22, "07:00"), (8, "08:00"), (29, "06:00")):
        draft = new_draft(date(2035, 1, day))
        set_shifts(draft, user, weekdays(start, "15:00"))
        publishing.publish(manager, draft.id, True, None, T0)
    assert starts(user, 5) == [9, 8, 8, 8, 6]
    assert [rotas.rota_of(user, at(days=n)).shifts[0].start for n in (6, 7)] == ["09:00", "08:00"]
    rotas.save_rota(user, user, rotas.RotaSettings(shifts=weekdays("10:00", "15:00")), at(days=8))
    assert starts(user, 5) == [9, 10, 10, 10, 6]
    assert "planned for every week from 22 January" in db.session.get(Advisor, user.id).rota_news


def test_a_days_demand_does_not_load_the_same_day_of_the_week_before(manager):
    make.advisor("a", shifts=weekdays("09:00", "17:00"))
    draft = new_draft()
    arrivals(draft, *(f"2034-12-{day:02} 10:00,30" for day in range(1, 29)))
    assert expect(draft, per_day={"fri": 100}).draft.on_day(1).mean_wait == 0


def test_a_stray_date_and_an_odd_week_do_not_set_the_demand(manager, monkeypatch):
    monkeypatch.setattr(sample_weeks, "QUERY_BUDGET", 1)
    draft = new_draft()
    mondays = [f"2034-12-{day:02} 10:00,1" for day in (4, 11, 18)] * 40 + ["2034-12-25 10:00,1"] * 4
    arrivals(draft, "2034-10-30 10:00,1", *mondays, "2043-12-04 10:00,1")
    found = Comparison(draft, T0)
    assert (found.past.per_day(0), found.draft.overall.queries) == (31, 40)


def test_a_gap_that_a_draft_opens_just_after_its_week_is_shown(manager):
    settings.change(manager, {"opening_hours": weekdays("22:00", "06:00", ["sun"])}, T0)
    user, draft = make.advisor("a", shifts=weekdays("22:00", "06:00", ["sun"])), new_draft()
    set_shifts(draft, user, weekdays("22:00", "24:00", ["sun"]))
    found = expect(draft, per_day={"sun": 1})
    assert [(gap.starts_at, gap.ends_at) for gap in found.gaps] == [(at(days=14), at(days=14.25))]
    assert (found.today.staffed_hours, found.draft.staffed_hours) == (8, 2)


def test_no_change_moves_one_break_onto_another():
    breaks = weekdays("12:00", "12:30", ["mon"]) + weekdays("13:00", "13:30", ["mon"])
    found = changes_to(Rota(shifts=weekdays("09:00", "17:00", ["mon"]), breaks=breaks))
    assert {len({each.start for each in change.rota.breaks}) for change in found} == {2}


@pytest.mark.parametrize(("end", "is_suggested"), [("17:00", True), ("21:00", False)])
def test_two_shifts_are_joined_only_if_they_come_to_ten_hours_or_less(manager, end, is_suggested):
    settings.change(manager, {"opening_hours": weekdays("08:00", end, ["mon"])}, T0)
    split = weekdays("08:00", "13:00", ["mon"]) + weekdays("14:00", end, ["mon"])
    user, draft = make.advisor("a", shifts=split), new_draft()
    arrivals(draft, *(f"2034-12-{day:02} 13:00,20" for day in (4, 11, 18, 25)))
    assert (
        user.id in [each.advisor_id for each in Comparison(draft, T0).suggestions]
    ) == is_suggested


@pytest.mark.parametrize("is_drafted_first", [True, False])
def test_publishing_for_every_week_neither_repeats_nor_loses_one_weeks_change(
    manager, browse_as, is_drafted_first
):
    usual = weekdays("09:00", "17:00")
    user, other = (make.advisor(name, shifts=usual) for name in "ab")
    once, lasting = new_draft(), new_draft()
    for each in (user, other):
        set_shifts(once, each, usual[:4])
    if is_drafted_first:
        set_shifts(lasting, user, usual[1:])
    publishing.publish(manager, once.id, False, None, T0)
    set_shifts(lasting, user, usual[1:4])
    preview = text_of(browse_as(manager).get(f"/desk/drafts/{lasting.id}/publish?repeat=yes"))
    assert "The other changes for the week of 8 January still apply" in preview
    assert "The shifts of b were published for that week only" in preview
    [change] = publishing.publish(manager, lasting.id, True, None, T0)
    assert change.days == [("Monday", "09:00-17:00", "off")]
    weeks = [Week(NEXT_WEEK + timedelta(days), T0).rota_of(user.id) for days in (0, 7)]
    assert [each.model_dump()["shifts"] for each in weeks] == [usual[1:4], usual[1:]]


def test_hours_that_were_drafted_in_one_weeks_zone_repeat_in_that_zone(manager):
    user, once = make.advisor("a", shifts=weekdays("09:00", "17:00")), new_draft()
    abroad = Rota(shifts=weekdays("09:00", "17:00"), timezone="Asia/Tokyo")
    drafts.set_rota(once.id, Week(NEXT_WEEK, T0), user.id, abroad, None)
    publishing.publish(manager, once.id, False, None, T0)
    lasting, early = new_draft(), Rota(shifts=weekdays("07:00", "15:00"), timezone="Asia/Tokyo")
    drafts.set_rota(lasting.id, Week(NEXT_WEEK, T0), user.id, early, None)
    [change] = publishing.publish(manager, lasting.id, True, None, T0)
    assert change.days[0] == ("Monday", "09:00-17:00 in UTC", "07:00-15:00")
    assert Week(date(2035, 1, 15), T0).rota_of(user.id).has_hours_of(early)


def test_publishing_this_week_leaves_out_past_days_and_an_away_advisor_away(manager):
    user, now = make.advisor("a", shifts=weekdays("08:00", "16:00")), at(days=3, hours=10)
    make.presence(user, "away", at(days=3, hours=8.5))
    draft = new_draft(date(2035, 1, 1))
    set_shifts(draft, user, weekdays("09:00", "17:00"))
    [change] = publishing.publish(manager, draft.id, False, None, now)
    make.query(now)
    assert [day for day, _, _ in change.days] == ["Thursday 4 January", "Friday 5 January"]
    assert holders(now) == {}
    published.remove(manager, user, date(2035, 1, 1), False, now)
    assert "has removed the shifts" in db.session.get(Advisor, user.id).rota_news


def test_the_empty_weeks_of_a_quiet_desk_count():
    days = [date(2034, 11, 1) + timedelta(n) for n in (0, 3, 15, 24, 26, 41, 55)]
    assert len(demand.days_in_use(days)) == 56


@pytest.mark.parametrize("repeat", [True, False])
def test_the_board_warns_of_a_published_rota_that_cannot_be_read(manager, browse_as, repeat):
    user, draft = make.advisor("a", shifts=weekdays("09:00", "17:00")), new_draft(T0.date())
    set_shifts(draft, user, weekdays("10:00", "18:00"))
    publishing.publish(manager, draft.id, repeat, None, T0)
    with transaction():
        db.session.scalar(sa.select(PublishedRota)).rota = {"timezone": "Nowhere/At_all"}
    client = browse_as(manager)
    assert "A rota of a cannot be read" in text_of(client.get("/desk"))
    if repeat:
        client.submit(f"/desk/rotas/{user.id}", {"timezone": "UTC"})
    else:
        published.remove(manager, user, T0.date(), False, T0)
    assert "cannot be read" not in client.get("/desk").text


def test_a_published_rota_begins_on_monday_in_its_own_zone(manager):
    user, draft = make.advisor("a", shifts=weekdays("09:00", "17:00")), new_draft()
    rota = Rota(shifts=weekdays("08:00", "12:00"), timezone="Asia/Tokyo")
    drafts.set_rota(draft.id, Week(draft.monday, T0), user.id, rota, None)
    publishing.publish(manager, draft.id, True, None, T0)
    for hour, zone, coming in ((14, "UTC", 1), (15, "Asia/Tokyo", 0)):
        sunday = at(days=6, hours=hour)
        assert rotas.rota_of(user, sunday).timezone == zone
        assert len(published.coming_for(user, sunday)) == coming


def changed_days(draft, now=T0):
    found = publishing.changes(draft, Week(draft.monday, now), False, now)
    return [(day, after) for change in found for day, _, after in change.days]


@pytest.mark.parametrize(("hour", "is_listed"), [(5, True), (6, False)])
def test_a_change_to_a_night_shift_is_listed_until_the_shift_ends(manager, hour, is_listed):
    night, draft = weekdays("22:00", "06:00", ["mon"]), new_draft(T0.date())
    set_shifts(draft, make.advisor("leaves", shifts=night), [])
    set_shifts(draft, make.advisor("joins"), night)
    expected = {("Monday 1 January", "off"), ("Monday 1 January", "22:00-06:00")}
    assert set(changed_days(draft, at(days=1, hours=hour))) == (expected if is_listed else set())


def test_the_days_that_a_draft_leaves_alone_follow_the_live_rota(manager):
    usual = weekdays("09:00", "17:00")
    user, first, second = make.advisor("a", shifts=usual), new_draft(), new_draft()
    set_shifts(first, user, weekdays("07:00", "15:00", ["mon"]) + usual[1:])
    set_shifts(second, user, usual + weekdays("10:00", "12:00", ["sat"]))
    rotas.save_rota(user, user, rotas.RotaSettings(shifts=usual[:4], timezone="Asia/Tokyo"), T0)
    assert changed_days(first) == [("Monday 8 January", "07:00-15:00")]
    for each in (first, second):
        publishing.publish(manager, each.id, False, None, T0)
    rota = Week(NEXT_WEEK, T0).rota_of(user.id)
    assert [rota.timezone, *map(rota.day_in_words, ("mon", "tue", "fri", "sat"))] == [
        "Asia/Tokyo",
        "07:00-15:00",
        "09:00-17:00",
        "off",
        "10:00-12:00",
    ]


def test_a_later_break_goes_with_the_shift_that_a_draft_removes(manager):
    night, friday = weekdays("22:00", "06:00", ["mon"]), weekdays("09:00", "17:00", ["fri"])
    user, draft = make.advisor("a", shifts=night + friday), new_draft()
    set_shifts(draft, user, friday)
    live = rotas.RotaSettings(shifts=night, breaks=weekdays("02:00", "02:30", ["tue"]))
    rotas.save_rota(user, user, live, T0)
    assert changed_days(draft) == [("Monday 8 January", "off"), ("Tuesday 9 January", "off")]


@pytest.mark.parametrize(
    ("query", "day_off", "remarks"),
    [("", 8, ["Time off"]), ("", 60, []), ("?repeat=yes", 60, ["15 January still", "Time off"])],
)
def test_the_news_says_what_still_applies(manager, browse_as, with_smtp, query, day_off, remarks):
    user = make.advisor("a", shifts=weekdays("09:00", "17:00"))
    off = rotas.NewOneOff(working=False, starts_at=at(days=day_off), ends_at=at(days=day_off + 1))
    rotas.add_one_off(user, user, off, T0)
    later, draft = new_draft(date(2035, 1, 15)), new_draft()
    set_shifts(later, user, weekdays("07:00", "15:00"))
    publishing.publish(manager, later.id, False, None, T0)
    set_shifts(draft, user, weekdays("08:00", "16:00"))
    preview = text_of(browse_as(manager).get(f"/desk/drafts/{draft.id}/publish{query}"))
    publish(browse_as(manager), draft, query)
    for text in (preview, outgoing_messages()[-1].body):
        assert [each for each in ("15 January still", "Time off") if each in text] == remarks


def test_publishing_remarks_on_an_extra_shift_and_on_an_overlap_with_a_later_change(manager):
    user, draft = make.advisor("a"), new_draft()
    set_shifts(draft, user, weekdays("22:00", "08:00", ["mon"]))
    rotas.save_rota(user, user, rotas.RotaSettings(shifts=weekdays("06:00", "14:00", ["tue"])), T0)
    extra = rotas.NewOneOff(working=True, starts_at=at(days=11), ends_at=at(days=11, hours=4))
    rotas.add_one_off(user, user, extra, T0)
    [change] = publishing.publish(manager, draft.id, False, None, T0)
    assert change.remarks == [
        "Extra shifts that are already booked still apply.",
        "Some of the shifts overlap, and count as one.",
    ]


def test_unseen_news_does_not_go_on_announcing_shifts_that_the_advisor_removed(manager):
    user, draft = make.advisor("a", shifts=weekdays("09:00", "17:00")), new_draft()
    set_shifts(draft, user, weekdays("07:00", "15:00"))
    publishing.publish(manager, draft.id, False, None, T0)
    published.remove(user, user, NEXT_WEEK, False, T0)
    news = db.session.get(Advisor, user.id).rota_news
    assert news.endswith("You have removed the shifts for the week of 8 January.")


def test_a_rota_page_that_was_left_open_does_not_undo_what_was_published(manager, browse_as):
    user, draft = make.advisor("a", shifts=weekdays("09:00", "17:00")), new_draft(T0.date())
    browser, path = browse_as(user), f"/desk/rotas/{user.id}"

    def save(page, hours="10-18"):
        replaces = re.search(r'name="replaces" value="(.+?)"', page.text)[1]
        return browser.submit(path, {"shifts_mon": hours, "replaces": replaces})

    opened = browser.get(path)
    set_shifts(draft, user, weekdays("07:00", "15:00"))
    publishing.publish(manager, draft.id, True, None, T0)
    refused = save(save(opened, "nonsense"))
    assert "has changed since you opened" in text_of(refused) and 'value="10-18"' in refused.text
    assert starts(user) == [7] * 4
    assert [save(refused).status_code for _ in range(2)] == [303, 303]
    assert starts(user) == [10] * 4
