import io
from datetime import date

from portal.calendars import reading
from tests.support import make

ICAL = """BEGIN:VCALENDAR
BEGIN:VEVENT
UID:1
DTSTART;VALUE=DATE:20351224
DTEND;VALUE=DATE:20351226
RRULE:FREQ=YEARLY;COUNT=2
END:VEVENT
BEGIN:VEVENT
UID:2
DTSTART;TZID=Asia/Tokyo:20350601T010000
DTEND;TZID=Asia/Tokyo:20350602T000000
END:VEVENT
END:VCALENDAR
"""
DAYS = ["2035-06-01", "2035-12-24", "2035-12-25", "2036-12-24", "2036-12-25"]


def test_an_icalendar_file_gives_every_day_that_an_event_touches():
    assert sorted(map(str, reading.from_ical(ICAL, date(2035, 1, 1)))) == DAYS


def test_the_form_joins_typed_days_and_a_file(admin, browse_as, api):
    file = (io.BytesIO(ICAL.replace("\n", "\r\n").encode("utf-8-sig")), "days.ics")
    form = {"name": "Closed", "holidays": "us ny", "dates": "2 Jan 2035", "ical": file}
    assert browse_as(admin).submit("/calendars/-/new", form).status_code == 303
    [made] = api("GET", "/calendars")["items"]
    assert (made["holidays"], made["dates"][:2]) == ("US-NY", ["2035-01-02", "2035-06-01"])


def test_only_its_keepers_change_one(api, api_as, developer):
    api_as(developer)("POST", "/calendars", {"name": "ours", "holidays": "NYSE"})
    api_as(make.person("manager", "manager"))("PUT", "/calendars/ours", {}, 403)
    api_as(make.person("other", "developer", teams=["others"]))("PUT", "/calendars/ours", {}, 403)
    assert (
        "no holidays for" in api("PUT", "/calendars/ours", {"holidays": "Narnia"}, 422)["message"]
    )
