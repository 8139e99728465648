from datetime import UTC, date, datetime

import holidays
import pytest
import sqlalchemy as sa
import time_machine

from portal.calendars import editing, expiry_warnings
from portal.clock import utcnow
from portal.db import db, transaction
from portal.outbox.models import OutgoingMessage
from tests.support import make
from tests.support.client import text_of

LAST = date(2035, 3, 1)
EARLY, DUE = make.at(days=27), make.at(days=28)  # 32 and 31 days before it


def calendar(user, name="closed", **more):
    return editing.create(
        user, editing.NewCalendar(**{"name": name, "dates": [LAST]} | more), make.T0
    )


def warned():
    recipients = sa.select(OutgoingMessage.recipient).where(
        OutgoingMessage.subject.contains("out of dates")
    )
    return sorted(each.partition("@")[0] for each in db.session.scalars(recipients))


def test_owners_are_mailed_once_for_each_last_day(admin, developer, with_smtp):
    make.person("outsider", "developer", teams=["others"])
    closed = calendar(developer)
    expiry_warnings.warn_owners(EARLY)
    assert warned() == []
    for now in (DUE, DUE, make.at(days=100)):
        expiry_warnings.warn_owners(now)
    assert warned() == ["admin", "developer"]
    editing.change(developer, closed, editing.Contents(dates=[date(2036, 3, 1)]), DUE)
    expiry_warnings.warn_owners(DUE)
    assert len(warned()) == 2
    expiry_warnings.warn_owners(make.at(days=400))
    assert len(warned()) == 4


def test_the_desks_managers_are_mailed(admin, with_smtp):
    calendar(make.person("manager", "manager"), for_desk=True)
    make.person("other", "admin")
    expiry_warnings.warn_owners(DUE)
    assert warned() == ["admin", "manager"]


def test_admins_are_mailed_when_the_owners_have_left(admin, with_smtp):
    leaver = make.person("leaver", "developer", teams=["others"])
    calendar(leaver)
    with transaction():
        leaver.active = False
    expiry_warnings.warn_owners(DUE)
    assert warned() == ["admin"]


def test_the_mail_waits_for_a_mail_server(admin, request):
    calendar(admin)
    expiry_warnings.warn_owners(DUE)
    request.getfixturevalue("with_smtp")
    expiry_warnings.warn_owners(DUE)
    assert warned() == ["admin"]


def subjects():
    return db.session.scalars(sa.select(OutgoingMessage.subject).order_by(OutgoingMessage.id)).all()


def test_listed_dates_run_out_even_if_the_holidays_go_on(admin, with_smtp):
    closed = calendar(admin, holidays="DE")
    expiry_warnings.warn_owners(EARLY)
    assert subjects() == []
    for now in (DUE, make.at(days=100)):
        expiry_warnings.warn_owners(now)
    assert subjects() == ["Rota: The calendar closed runs out of listed dates on 1 March 2035"]
    editing.change(admin, closed, editing.Contents(holidays="DE"), DUE)
    assert closed.expiry(LAST) is None


def test_holidays_run_out_even_if_the_listed_dates_go_on(admin, with_smtp):
    closed, year = calendar(admin, holidays="LK"), holidays.LK().end_year
    for day in (1, 2):
        expiry_warnings.warn_owners(datetime(year, 12, day, tzinfo=UTC))
    assert closed.expiry(date(year + 1, 1, 1)) is None
    expiry_warnings.warn_owners(DUE)
    assert subjects() == [
        f"Rota: The calendar closed runs out of public holidays on 31 December {year}",
        "Rota: The calendar closed runs out of dates on 1 March 2035",
    ]


def test_a_broken_calendar_stops_no_other_warning(admin, with_smtp):
    broken = calendar(admin, "broken")
    calendar(admin)
    with transaction():
        broken.holidays = "GONE"
    expiry_warnings.warn_owners(DUE)
    assert warned() == ["admin"]


@pytest.mark.parametrize(
    ("now", "says"),
    [(EARLY, None), (DUE, "runs out"), (datetime(2036, 1, 1, tzinfo=UTC), "ran out")],
)
def test_its_pages_warn(admin, browse_as, now, says):
    calendar(admin)
    with time_machine.travel(now):
        client = browse_as(admin)
        listing, own = (text_of(client.get(path)) for path in ("/calendars", "/calendars/closed"))
    if says:
        assert f"dates {says.replace('runs', 'run')} on 1 Mar 2035" in listing
        assert f"The calendar closed {says} of dates on 1 March 2035." in own
    else:
        assert "out of dates" not in own and " out on " not in listing


def test_owners_see_the_warning_on_their_first_page(admin, developer, browse_as):
    outsider = make.person("outsider", "developer", teams=["others"])
    calendar(developer, dates=[utcnow().date()])
    for user, path, warned in (
        (developer, "/tonight", 1),
        (admin, "/desk", 1),
        (outsider, "/tonight", 0),
    ):
        assert text_of(browse_as(user).get(path)).count("Add its next dates") == warned
