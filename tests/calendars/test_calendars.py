import io
import re
from datetime import date
from html import unescape

import pytest
import sqlalchemy as sa

from portal.accounts.audit import Entry
from portal.calendars import editing, ical
from portal.calendars.models import Calendar
from portal.db import db, transaction
from tests.calendars.files import all_day, file_of
from tests.support import make
from tests.support.client import text_of

YEAR = date.today().year + 1  # noqa: DTZ011
FILE = file_of(
    all_day("New year", f"{YEAR}0101", "DESCRIPTION:Public holiday"),
    all_day("Wear <green> day", f"{YEAR}0317", "DESCRIPTION:Observance"),
)
NEW_YEAR, GREEN_DAY = f"{YEAR}-01-01", f"{YEAR}-03-17"


def upload(client, path, text=FILE, **fields):
    file = (io.BytesIO(text.encode("utf-8-sig")), "days.ics")
    return client.submit(path, fields | {"ical": file})


def as_shown(page):
    """What a browser would send of the list of events."""
    return {
        "events": unescape(re.search('name="events" value="(.*?)"', page.text)[1]),
        "ical_events": list(
            map(unescape, re.findall('"ical_events" value="(.*?)" checked', page.text))
        ),
    }


def test_the_form_lists_a_files_events_before_it_saves(admin, browse_as, api):
    client, typed = (
        browse_as(admin),
        {"name": "Closed", "holidays": "us ny", "dates": f"2 Jan {YEAR}"},
    )
    listed = upload(client, "/calendars/-/new", **typed)
    assert as_shown(listed)["ical_events"] == ["New year"]
    assert "Wear &lt;green&gt; day" in listed.text
    assert api("GET", "/calendars")["items"] == []
    assert client.submit("/calendars/-/new", typed | as_shown(listed)).status_code == 303
    [made] = api("GET", "/calendars")["items"]
    assert (made["holidays"], made["dates"]) == ("US-NY", [NEW_YEAR, f"{YEAR}-01-02"])


def test_a_refused_form_keeps_its_events_and_ticks(admin, browse_as, api):
    api("POST", "/calendars", {"name": "closed"})
    client = browse_as(admin)
    sent = as_shown(upload(client, "/calendars/closed")) | {"ical_events": ["Wear <green> day"]}
    refused = client.submit("/calendars/closed", sent | {"holidays": "Narnia"})
    assert (refused.status_code, as_shown(refused)) == (422, sent)
    client.submit("/calendars/closed", sent)
    assert api("GET", "/calendars")["items"][0]["dates"] == [GREEN_DAY]


def test_the_api_leaves_observances_out_unless_they_are_named(api):
    events = api("POST", "/calendars/ical-events", {"ical": FILE})["items"]
    assert [(each["name"], each["observance"], each["dates"]) for each in events] == [
        ("New year", False, [NEW_YEAR]),
        ("Wear <green> day", True, [GREEN_DAY]),
    ]
    made = api("POST", "/calendars", {"name": "closed", "ical": FILE}, 201)
    assert (made["dates"], made["left_out"]) == ([NEW_YEAR], ["Wear <green> day"])
    changed = api("PUT", "/calendars/closed", {"ical": FILE, "ical_events": ["Wear <green> day"]})
    assert (changed["dates"], changed["left_out"]) == ([GREEN_DAY], ["New year"])
    refusal = api("PUT", "/calendars/closed", {"ical": FILE, "ical_events": ["Easter"]}, 422)
    assert refusal["message"] == "The file has no event 'Easter'."


def test_a_file_is_never_read_inside_a_transaction(admin, api, browse_as, monkeypatch):
    inside = []

    def read(text, today):
        inside.append("after_commit" in db.session.info)
        return [ical.Event(name="Day", note="", observance=False, dates=[NEW_YEAR])]

    monkeypatch.setattr(ical, "read", read)
    body, key = {"name": "closed", "ical": FILE}, {"Idempotency-Key": "k"}
    first, second = (api("POST", "/calendars", body, 201, key) for _ in range(2))
    assert first == second
    api("PUT", "/calendars/closed", {"ical": FILE})
    for path in ("/calendars/-/new", "/calendars/closed"):
        upload(browse_as(admin), path, submission="as a browser sends it")
    assert inside == [False] * 5


def test_saving_a_calendar_as_it_is_changes_nothing(admin, api, browse_as):
    api("POST", "/calendars", {"name": "closed", "holidays": "DE", "dates": [NEW_YEAR]})
    same = {"holidays": "de", "dates": f"1 Jan {YEAR}"}
    client = browse_as(admin)
    answer = client.get(client.submit("/calendars/closed", same).location)
    assert "Nothing was changed." in text_of(answer)
    assert db.session.scalar(sa.select(Entry).filter_by(action="calendar.changed")) is None


@pytest.mark.parametrize("country", ["AU", "ch", "UK", "CAN"])
def test_a_country_whose_holidays_go_by_region_needs_one(api, country):
    refusal = api("POST", "/calendars", {"name": "closed", "holidays": country}, 422)
    assert f"Give one of {country.upper()}-" in refusal["detail"]["holidays"]


def test_a_stored_calendar_with_no_region_works_and_asks_for_one(admin, browse_as, api):
    api("POST", "/calendars", {"name": "closed", "holidays": "DE"})
    with transaction():
        db.session.get(Calendar, "closed").holidays = "AU"
    assert date(YEAR, 1, 1) in editing.days_of("closed")
    assert "Give one of AU-ACT, AU-NSW" in text_of(browse_as(admin).get("/calendars/closed"))
    api("PUT", "/calendars/closed", {"holidays": "AU", "dates": [GREEN_DAY]})
    api("PUT", "/calendars/closed", {"holidays": "CH"}, 422)


def test_only_its_owners_change_one(api, api_as, developer):
    api_as(developer)("POST", "/calendars", {"name": "ours", "holidays": "NYSE"})
    api_as(make.person("manager", "manager"))("PUT", "/calendars/ours", {}, 403)
    api_as(make.person("other", "developer", teams=["others"]))("PUT", "/calendars/ours", {}, 403)
    assert (
        "no holidays for" in api("PUT", "/calendars/ours", {"holidays": "Narnia"}, 422)["message"]
    )
