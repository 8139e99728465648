"""Going on duty outside the rota, and changing a rota."""

from datetime import timedelta

import pytest

from portal.clock import utcnow
from portal.db import db, transaction
from portal.desk.dispatch.roster import Roster
from portal.desk.staffing import rotas
from portal.desk.staffing_models import Advisor
from tests.support import make
from tests.support.client import text_of
from tests.support.desk import holders, text_after, weekdays
from tests.support.make import at


@pytest.fixture
def advisor(app):
    breaks = weekdays("12:00", "13:00") + weekdays("15:00", "15:30")
    return make.advisor("a", shifts=weekdays("09:00", "17:00"), breaks=breaks)


def statuses(user, *hours):
    return [Roster(at(hours=hour)).entries[user.id].status for hour in hours]


def test_going_on_duty_in_a_break_skips_only_that_break(advisor):
    make.presence(advisor, "on", at(hours=12.5))
    assert statuses(advisor, 12.5, 14, 15.25, 16, 17) == [
        "free",
        "free",
        "on_a_break",
        "free",
        "off_duty",
    ]
    make.query(at(hours=17))
    assert holders(at(hours=17)) == {}
    assert Roster(at(hours=17)).entries[advisor.id].presence == "rota"


def test_a_skipped_break_keeps_long_queries_from_the_end_of_the_shift(advisor):
    make.presence(advisor, "on", at(hours=15.25))
    make.query(at(hours=16.9))
    assert holders(at(hours=16.9)) == {}
    entry = Roster(at(hours=16)).entries[advisor.id]
    assert (entry.stops_at, entry.has_a_break_next) == (at(hours=17), False)


@pytest.mark.parametrize("hour", [8.5, 10])
def test_going_on_duty_before_or_in_a_shift_keeps_its_breaks_and_its_end(advisor, hour):
    make.presence(advisor, "on", at(hours=hour))
    assert statuses(advisor, hour, 12.5, 18) == ["free", "on_a_break", "off_duty"]
    entry = Roster(at(hours=hour)).entries[advisor.id]
    assert (entry.presence, entry.stops_at, entry.has_a_break_next) == ("on", at(hours=12), True)


def test_going_on_duty_in_a_break_that_closes_the_shift_keeps_its_end(app):
    advisor = make.advisor(
        "a", shifts=weekdays("09:00", "17:00"), breaks=weekdays("16:30", "17:00")
    )
    make.presence(advisor, "on", at(hours=16.75))
    assert statuses(advisor, 16.75, 17, 24 + 9) == ["free", "off_duty", "free"]


def test_going_on_duty_in_an_afternoon_off_keeps_the_end_of_the_shift(advisor):
    off = rotas.NewOneOff(working=False, starts_at=at(hours=13), ends_at=at(hours=24))
    rotas.add_one_off(advisor, advisor, off, at(0))
    make.presence(advisor, "on", at(hours=14))
    assert statuses(advisor, 14, 17, 24 + 9) == ["free", "off_duty", "free"]


def test_going_on_duty_after_a_shift_holds_until_the_rota_takes_over(advisor):
    make.presence(advisor, "on", at(hours=18))
    assert statuses(advisor, 18, 23, 24 + 18) == ["free", "free", "off_duty"]


def test_with_no_rota_duty_has_no_end_until_a_shift_is_added(app):
    user = make.advisor("a")
    assert statuses(user, 24 * 90) == ["free"]
    extra = rotas.NewOneOff(working=True, starts_at=at(hours=9), ends_at=at(hours=11))
    rotas.add_one_off(user, user, extra, at(hours=1))
    assert statuses(user, 2, 10, 11, 24 * 90) == ["free", "free", "off_duty", "off_duty"]


def test_a_shift_that_is_changed_while_on_duty_ends_at_its_new_time(advisor):
    make.presence(advisor, "on", at(hours=15.25))
    shorter = rotas.RotaSettings(shifts=weekdays("09:00", "16:00"))
    rotas.save_rota(advisor, advisor, shorter, at(hours=15.3))
    assert statuses(advisor, 15.9, 16) == ["free", "off_duty"]


def test_saving_a_rota_says_whether_it_changed(advisor, browse_as):
    client, form = browse_as(advisor), {"timezone": "UTC", "shifts_mon": "9-17"}
    assert "The rota is saved." in text_after(client, f"/desk/rotas/{advisor.id}", form)
    assert "Nothing was changed." in text_after(client, f"/desk/rotas/{advisor.id}", form)


def test_time_off_is_removed_only_after_a_question(advisor, browse_as):
    now = utcnow()
    fields = rotas.NewOneOff(working=False, starts_at=now, ends_at=now + timedelta(1))
    path = (
        f"/desk/rotas/{advisor.id}/one-offs/{rotas.add_one_off(advisor, advisor, fields, now).id}"
    )
    client = browse_as(advisor)
    assert f'href="{path}/remove"' in client.get(f"/desk/rotas/{advisor.id}").text
    assert "Remove this time off?" in client.get(f"{path}/remove").text
    assert len(rotas.one_offs_of(advisor, now)) == 1
    assert browse_as(make.person("b", "advisor")).get(f"{path}/remove").status_code == 403
    assert "The time off is removed." in text_after(client, f"{path}/remove")
    assert rotas.one_offs_of(advisor, now) == []


def test_one_unreadable_rota_stops_nobody_else_and_can_be_written_again(manager, browse_as):
    broken = make.advisor("broken", shifts=weekdays("00:00", "24:00"))
    make.advisor("b")
    make.query()
    with transaction():
        db.session.get(Advisor, broken.id).rota = {"timezone": "Nowhere/At_all"}
    assert holders(at(1)) == {"Help": "b"}
    client = browse_as(manager)
    assert "A rota of broken cannot be read" in text_of(client.get("/desk"))
    client.submit(f"/desk/rotas/{broken.id}", {"timezone": "UTC"})
    assert "cannot be read" not in client.get("/desk").text
