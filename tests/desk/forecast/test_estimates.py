from portal.db import db
from portal.desk.forecast import estimates
from portal.desk.models import Desk
from tests.support import make
from tests.support.client import text_of
from tests.support.desk import answer, holders, weekdays
from tests.support.make import at


def test_out_of_hours_the_ticket_gives_the_opening_and_a_promise_is_recorded(app, client):
    make.advisor("a", shifts=weekdays("09:00", "17:00"))
    first, second = make.query(), make.query()
    estimates.refresh(at(1))
    db.session.expire_all()
    assert estimates.opening(at(1)) == (False, at(hours=9))
    assert at(hours=9) <= first.expected_from < first.expected_to <= at(hours=9, minutes=2)
    assert (
        at(hours=9, minutes=5) < second.expected_from < at(hours=9, minutes=30) < second.expected_to
    )
    page = text_of(client.get(f"/ticket/{second.key}"))
    assert "We expect to start between" in page and "open again at 1 Jan 2035, 09:00" in page
    promised = second.promised_from
    for query, minute in ((first, 1), (second, 3)):
        holders(at(hours=9, minutes=minute))
        estimates.refresh(at(hours=9, minutes=minute))
        answer(query, at(hours=9, minutes=minute))
    assert (second.promised_from, estimates.promises_held(at(0))) == (promised, (1, 2))


def estimated_at(now):
    estimates.refresh(now)
    return db.session.get(Desk, 1, populate_existing=True).estimated_at


def test_the_forecast_is_repeated_only_after_a_change_or_half_a_minute(app):
    make.advisor("a")
    assert estimated_at(at(1)) == at(1)
    assert estimated_at(at(30)) == at(1)
    assert estimated_at(at(31)) == at(31)
    make.query(at(32))
    assert estimated_at(at(32)) == at(32)


def test_a_range_is_cleared_when_no_advisor_has_a_shift_any_more(app):
    user = make.advisor("a")
    query = make.query()
    estimates.refresh(at(1))
    db.session.expire_all()
    assert query.expected_from is not None
    make.presence(user, "rota", at(2))
    estimates.refresh(at(2))
    db.session.expire_all()
    assert query.expected_from is None
