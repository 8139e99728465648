from datetime import datetime

import pytest

from portal.accounts import audit
from portal.db import transaction


def record_at(*times):
    with transaction():
        for time in times:
            audit.record("tests", "test.noted", f"<{time}>", datetime.fromisoformat(f"{time}Z"))


@pytest.mark.parametrize(
    ("until", "last_inside", "first_outside"),
    [
        ("2030-01-15T14:26", "2030-01-15T14:26:59.999999", "2030-01-15T14:27:00"),
        (" 2030-01-15 14:26 ", "2030-01-15T14:26:10", "2030-01-15T14:27:00"),
        ("2030-01-15T14:26:00", "2030-01-15T14:26:00.9", "2030-01-15T14:26:01"),
        ("2030-01-15T14:26:00.5", "2030-01-15T14:26:00.5", "2030-01-15T14:26:00.6"),
        ("2030-01-15T14:26-05:00", "2030-01-15T19:26:59", "2030-01-15T19:27:00"),
        ("2030-01-15", "2030-01-15T23:59:59.9", "2030-01-16T00:00:00"),
        ("20300115", "2030-01-15T23:59:59.9", "2030-01-16T00:00:00"),
        # London's clocks go forward on the first of these days, and back on the second.
        ("2030-03-31", "2030-03-31T22:59:59", "2030-03-31T23:00:00"),
        ("2030-03-31T01:30", "2030-03-31T00:59:59", "2030-03-31T01:00:00"),
        ("2030-10-27", "2030-10-27T23:59:59", "2030-10-28T00:00:00"),
        ("2030-10-27T01:30", "2030-10-27T01:30:59", "2030-10-27T01:31:00"),
    ],
)
def test_a_filter_includes_all_of_the_time_at_which_it_ends(
    admin, browse_as, until, last_inside, first_outside
):
    record_at(last_inside, first_outside)
    client = browse_as(admin)
    client.set_cookie("zone", "Europe/London")
    found = client.get("/audit", query_string={"until": until, "export": "csv"}).text
    assert f"<{last_inside}>" in found
    assert f"<{first_outside}>" not in found


def test_a_filter_that_ends_at_no_time_says_so(admin, browse_as):
    page = browse_as(admin).get("/audit", query_string={"until": "teatime"})
    assert page.status_code == 422
    assert "Give a date and time" in page.text


def test_the_api_ends_at_the_exact_instant_given(api):
    record_at("2030-01-15T14:26:00", "2030-01-15T14:26:10")
    found = api("GET", "/audit?what=test.noted&until=2030-01-15T14:26:00Z")["items"]
    assert [entry["at"] for entry in found] == ["2030-01-15T14:26:00.000Z"]
