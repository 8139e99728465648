import pytest
import sqlalchemy as sa

from portal.accounts.audit import Entry
from portal.clock import utcnow
from portal.db import db
from tests.support import make
from tests.support.client import text_of
from tests.support.forms import form_to, press
from tests.support.imports import apply, lists

DELETE = "/calendars/closed/delete"
DAY = f"{utcnow().year + 1}-01-02"
DAILY = {"cron": "0 9 * * *"}
SKIPPING = {"schedule": DAILY | {"except_on": "closed"}}


@pytest.fixture(autouse=True)
def _calendar(api):
    api("POST", "/calendars", {"name": "closed", "team": "main", "dates": [DAY]})


def new_job(api, name="job", **body):
    return "/jobs/" + api("POST", "/jobs", {"name": name, "command": "true"} | body)["id"]


def refusal(api):
    return api("DELETE", "/calendars/closed", status=409)["message"]


def deletions():
    deleted = sa.select(Entry.action, Entry.detail).where(Entry.action.like("%calendar_deleted"))
    return db.session.execute(deleted).all()


def test_an_unused_calendar_is_deleted_once_and_audited(api):
    assert api("DELETE", "/calendars/closed") == {"name": "closed"}
    api("DELETE", "/calendars/closed", status=404)
    assert api("GET", "/calendars")["items"] == []
    assert deletions() == [("calendar.deleted", f"holidays: none; listed {DAY}")]


def test_the_page_deletes_it_and_a_second_tab_is_told_that_it_is_gone(developer, browse_as):
    client = browse_as(developer)
    assert DELETE in client.get("/calendars/closed").text
    assert "closed is deleted." in client.submit(DELETE, follow_redirects=True).text
    assert client.submit(DELETE).status_code == 404
    assert client.submit("/calendars/closed", {"dates": "2035-01-03"}).status_code == 404
    assert len(deletions()) == 1


@pytest.mark.parametrize(
    "body",
    [
        SKIPPING,
        {"schedule": DAILY | {"only_on": "closed"}},
        {"deadline": DAILY | {"except_on": "closed"}},
        {"window": {"start": "09:00", "end": "17:00", "except_on": "closed"}},
    ],
)
def test_every_field_that_names_it_keeps_it(api, admin, browse_as, body):
    new_job(api, **body)
    assert "in use by main/job." in refusal(api)
    page = browse_as(admin).get("/calendars/closed")
    assert "Used by main/job" in text_of(page)
    assert DELETE not in page.text


@pytest.mark.parametrize(
    ("count", "named"), [(2, "by main/j00 and main/j01."), (13, "main/j09 and 3 more.")]
)
def test_the_first_ten_users_are_named(api, count, named):
    for number in range(count):
        new_job(api, f"j{number:02}", **SKIPPING)
    assert named in refusal(api)


def test_a_waiting_version_keeps_it_until_it_is_rejected(api, api_as, developer):
    job = new_job(api_as(developer), timeout=None, confirm=True, **SKIPPING)
    assert "main/job" in refusal(api)
    api("POST", f"{job}/reject", {"reason": "No"})
    api("DELETE", "/calendars/closed")


def test_a_live_version_keeps_it_while_its_replacement_waits(api, api_as, developer):
    job = new_job(api, **SKIPPING)
    api_as(developer)("PATCH", job, {"schedule": DAILY, "timeout": None, "confirm": True})
    assert "main/job" in refusal(api)
    api("POST", f"{job}/approve")
    api("DELETE", "/calendars/closed")


def test_a_waiting_version_that_only_mentions_the_word_does_not_keep_it(api, api_as, developer):
    new_job(api_as(developer), "closed", timeout=None, confirm=True)
    api("DELETE", "/calendars/closed")


def test_the_desk_keeps_it(api):
    api("PATCH", "/desk/settings", {"calendar": "closed"})
    assert "in use by the desk’s opening hours." in refusal(api)


def test_another_teams_jobs_are_counted_and_not_named(api_as, developer, browse_as):
    outsider = make.person("outsider", "developer", teams=["others"])
    make.job(outsider, name="merger", http={"url": "http://a.test/"}, **SKIPPING)
    make.job(developer, **SKIPPING)
    assert "by main/job and 1 job that you cannot open" in refusal(api_as(developer))
    page = text_of(browse_as(developer).get("/calendars/closed"))
    assert "1 job that you cannot open" in page
    assert "merger" not in page


def test_a_page_from_before_it_came_into_use_deletes_nothing(api, admin, browse_as):
    stale = form_to(client := browse_as(admin), "/calendars/closed", DELETE)
    new_job(api, **SKIPPING)
    assert "in use by main/job" in press(client, stale).text
    assert deletions() == []


@pytest.mark.parametrize(
    ("role", "team"), [("developer", "others"), ("operator", "main"), ("manager", None)]
)
def test_only_an_owner_deletes_it_or_learns_why_not(api, api_as, browse_as, role, team):
    user = make.person("user", role, teams=[team] if team else [])
    assert DELETE not in browse_as(user).get("/calendars/closed").text
    assert browse_as(user).submit(DELETE).status_code == 403
    new_job(api, **SKIPPING)
    assert "main/job" not in api_as(user)("DELETE", "/calendars/closed", status=403)["message"]


def test_a_manager_deletes_the_desks_calendar_and_can_see_that_in_the_audit_trail(api_as):
    manager = api_as(make.person("manager", "manager"))
    manager("POST", "/calendars", {"name": "desk-days"})
    manager("DELETE", "/calendars/desk-days")
    assert manager("GET", "/audit")["items"][0]["action"] == "desk.calendar_deleted"


def test_a_job_that_named_it_comes_back_only_when_the_calendar_does(api):
    job = new_job(api, **SKIPPING)
    api("DELETE", job)
    api("DELETE", "/calendars/closed")
    assert (
        "calendar closed has been deleted" in api("POST", f"{job}/restore", status=409)["message"]
    )
    api("POST", "/calendars", {"name": "closed"})
    api("POST", f"{job}/restore")
    assert "main/job" in refusal(api)


def test_a_version_that_named_it_can_be_read_and_not_reverted_to(api):
    job = new_job(api, **SKIPPING)
    api("PATCH", job, {"schedule": DAILY})
    api("DELETE", "/calendars/closed")
    assert len(api("GET", f"{job}/versions")["items"]) == 2
    assert "no calendar 'closed'" in api("POST", f"{job}/revert", {"version": 1}, 422)["message"]


def test_one_that_is_made_again_has_none_of_the_old_days_and_can_be_deleted_again(api):
    api("DELETE", "/calendars/closed")
    assert api("POST", "/calendars", {"name": "closed"})["dates"] == []
    api("DELETE", "/calendars/closed")
    assert len(deletions()) == 2


def test_the_next_apply_brings_back_one_that_its_files_still_define(api):
    text = "calendars:\n  from-git: {dates: [2035-01-02]}"
    apply(api, text)
    api("DELETE", "/calendars/from-git")
    assert lists(apply(api, text)) == {"create": ["calendar/from-git"]}


def test_a_refused_delete_stays_on_the_calendars_page(api, admin, browse_as):
    client = browse_as(admin)
    button = form_to(client, "/calendars/closed", DELETE)
    new_job(api, **SKIPPING)
    page = press(client, button)
    assert page.request.path == "/calendars/closed"
    assert "closed is in use by main/job." in text_of(page)


def test_an_edit_of_a_deleted_calendar_is_kept_for_a_new_one(api, admin, browse_as):
    api("DELETE", "/calendars/closed")
    page = browse_as(admin).submit("/calendars/closed", {"dates": "2035-01-03"})
    assert "has been deleted, so nothing was saved" in text_of(page)
    assert 'action="/calendars/-/new"' in page.text
    assert 'value="closed"' in page.text
    assert "2035-01-03</textarea>" in page.text
    assert api("GET", "/calendars")["items"] == []
