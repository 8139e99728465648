"""Jobs whose box, calendar, global or resource is in another file, and the steps to switch over."""

import csv
import io
import json
from pathlib import Path

import pytest
import sqlalchemy as sa
import time_machine

from portal.clock import utcnow
from portal.db import db
from portal.scheduler.workflow.deadlines.models import Deadline
from tests.support import make
from tests.support.client import text_of
from tests.support.imports import bring, jobs, messages, preview

HOPEFUL = Path(__file__).with_name("preview-too-hopeful.jil")
BOX = 'insert_job: nightly\njob_type: b\ndate_conditions: 1\nstart_times: "01:00"\n'
CALENDAR = "calendar: holidays\n12/25/2035 00:00\n"


def states(api):
    return {name: job["state"] for name, job in jobs(api).items()}


def test_the_preview_names_what_is_missing_and_the_jobs_are_kept(api):
    shown = preview(api, HOPEFUL.read_text())
    assert [job["name"] for job in shown["jobs"]] == ["step", "close", "report"]
    assert shown["placeholders"] == ["nightly"]
    done = bring(api, HOPEFUL.read_text())
    assert "box nightly" in messages(api, done) and "no calendar holidays" in messages(api, done)
    api("POST", f"{done}/resume")
    assert states(api) == {
        "step": "active",
        "report": "active",
        "close": "paused",
        "nightly": "paused",
    }
    for name, missing in (("close", "holidays"), ("nightly", "box")):
        assert (
            missing in api("POST", f"/jobs/{jobs(api)[name]['id']}/resume", status=409)["message"]
        )


@pytest.mark.parametrize("together", [True, False])
def test_the_next_files_complete_them(api, together):
    first = bring(api, HOPEFUL.read_text())
    box = jobs(api)["nightly"]["id"]
    for files in [{"a": BOX, "b": CALENDAR}] if together else [BOX, CALENDAR]:
        bring(api, files)
    api("POST", f"{first}/resume")
    assert set(states(api).values()) == {"active"}
    assert jobs(api)["close"]["next_runs"]
    api("POST", f"/jobs/{box}/force-start")
    assert [work.job_name for work in make.tick(utcnow())] == ["step"]


def test_a_developers_completed_job_still_needs_approval(api, api_as, developer):
    api("POST", f"{bring(api_as(developer), HOPEFUL.read_text())}/approve")
    done = bring(api_as(developer), CALENDAR)
    assert jobs(api)["close"]["live_version"] is None
    api("POST", f"{done}/approve")
    assert jobs(api)["close"]["live_version"] == 2


@pytest.mark.parametrize("how", ["import", "save"])
def test_a_calendar_that_is_made_by_hand_completes_a_job(api, how):
    bring(api, HOPEFUL.read_text())
    path = f"/jobs/{jobs(api)['close']['id']}"
    assert "no calendar" in api("PATCH", path, {"confirm": True}, 422)["message"]
    api("POST", "/calendars", {"name": "holidays", "holidays": "DE"})
    if how == "import":
        bring(api, HOPEFUL.read_text())
    else:
        api("PATCH", path, {"confirm": True})
    assert api("POST", f"{path}/resume")["next_runs"]


def test_every_page_of_an_incomplete_job_opens(api, admin, browse_as):
    done = bring(api, HOPEFUL.read_text())
    client = browse_as(admin)
    for job in jobs(api).values():
        for page in ("", "/edit", "/versions", "/dependencies", "/why"):
            assert client.get(f"/jobs/{job['id']}{page}").status_code == 200
    for page in ("/", "/jobs", "/export", done, f"{done}/starts.csv"):
        assert client.get(page, follow_redirects=True).status_code == 200


def test_a_box_is_not_resumed_without_a_member_that_lacks_its_calendar(api):
    member = "insert_job: m\ncommand: true\nbox_name: inner\ndate_conditions: 1\nrun_calendar: x\n"
    done = bring(api, BOX + "insert_job: inner\njob_type: b\nbox_name: nightly\n" + member)
    assert "no job to resume" in api("POST", f"{done}/resume", status=409)["message"]


@pytest.mark.parametrize("more", ["box_name: nightly", "exclude_calendar: holidays"])
def test_a_running_job_is_not_stopped_by_something_that_is_missing(api, more):
    text = 'insert_job: a\ncommand: true\ndate_conditions: 1\nstart_times: "01:00"\n'
    api("POST", f"{bring(api, text)}/resume")
    before = jobs(api)
    assert "a is left as it is" in messages(
        api, bring(api, f"{text}{more}\ninsert_job: b\ncommand: true")
    )
    assert jobs(api).keys() == {"a", "b"}
    assert jobs(api)["a"] == before["a"]


def test_a_placeholder_becomes_a_box_when_a_member_names_it(api):
    bring(api, "insert_job: after\ncommand: true\ncondition: s(nightly)")
    first = jobs(api)["nightly"]["id"]
    bring(api, "insert_job: step\ncommand: true\nbox_name: nightly")
    bring(api, BOX + "status: ON_HOLD")
    box = jobs(api)["nightly"]
    assert (box["id"], box["state"], box["unmapped"], box["mode"]) == (
        first,
        "paused",
        None,
        "hold",
    )


def test_a_job_that_is_refused_is_a_placeholder_for_its_dependants(api):
    text = "insert_job: a\ncommand: true\ncondition: s(a)\ninsert_job: b\ncommand: true\ncondition: s(a)"
    assert "wait for itself" in messages(api, bring(api, text))
    assert jobs(api)["a"]["placeholder"]


def test_a_later_file_gives_a_global_its_value_and_a_resource_its_units(api):
    bring(api, "insert_job: a\ncommand: $$BIN/x\nresources: (db,QUANTITY=2)")
    later = "insert_global: BIN\nvalue: /opt\ninsert_resource: db\namount: 5"
    bring(api, later)
    assert [each["value"] for each in api("GET", "/globals")["items"]] == ["/opt"]
    assert [each["units"] for each in api("GET", "/resources")["items"]] == [5]
    assert "is kept" in messages(api, bring(api, later.replace("/opt", "/srv")))


def test_a_globals_first_value_is_approved_with_its_import(
    api, api_as, developer, admin, browse_as
):
    api("POST", f"{bring(api_as(developer), 'insert_job: a command: $$BIN/x')}/approve")
    done = bring(api_as(developer), "insert_global: BIN\nvalue: /opt/evil")
    assert [each["value"] for each in api("GET", "/globals")["items"]] == [""]
    assert "/opt/evil" in browse_as(admin).get(done).text
    api("POST", f"{done}/approve")
    assert [each["value"] for each in api("GET", "/globals")["items"]] == ["/opt/evil"]


def test_a_condition_finds_another_teams_import(api, api_as):
    other = api_as(make.person("other", "admin", teams=["finance"]))
    bring(other, "insert_job: close\ncommand: true", team="finance")
    api("PATCH", f"/jobs/{jobs(api)['close']['id']}", {"name": "ledger", "confirm": True})
    text = "insert_job: mine\ncommand: true\ncondition: s(close)"
    assert preview(api, text)["jobs"][0]["condition"] == "s(finance/ledger, 9999)"
    bring(api, text)
    assert jobs(api)["mine"]["condition"] == "s(finance/ledger, 9999)"


def test_marking_after_resume_first_names_what_it_may_start(api, admin, browse_as):
    done = bring(api, "insert_job: mine\ncommand: true\ncondition: s(theirs)")
    api("POST", f"{done}/resume")
    client, form = browse_as(admin), {"ids": jobs(api)["theirs"]["id"]}
    assert "conditions true: mine" in text_of(client.submit(f"{done}/mark", form))
    assert make.tick(utcnow()) == []
    client.submit(f"{done}/mark", form | {"may_start": jobs(api)["mine"]["id"]})
    assert [work.job_name for work in make.tick(utcnow())] == ["mine"]


def test_marking_before_resume_asks_nothing_and_starts_nothing(api, admin, browse_as):
    done = bring(api, "insert_job: mine\ncommand: true\ncondition: s(theirs)")
    browse_as(admin).submit(f"{done}/mark", {"ids": jobs(api)["theirs"]["id"]})
    assert make.tick(utcnow()) == []
    api("POST", f"{done}/resume")
    assert (jobs(api)["theirs"]["result"], make.tick(utcnow())) == ("succeeded", [])


def test_the_page_and_its_file_give_the_coming_weeks_starts(api, admin, browse_as):
    cron = "30 1 * * 1,6,0 /bin/weekly\n*/10 * * * * /bin/poll"
    with time_machine.travel("2035-03-23 12:00Z"):  # the clocks go forward on Sunday
        done = bring(api, {"a": cron, "b": BOX + HOPEFUL.read_text()}, timezone="Europe/London")
        client = browse_as(admin)
        page, file = text_of(client.get(done)), client.get(f"{done}/starts.csv").text
    assert "For the team main" in page
    assert "Sat 24 Mar 01:30 Sun 25 Mar 02:00 Mon 26 Mar 01:30" in page
    rows = list(csv.DictReader(io.StringIO(file.removeprefix("\ufeff"))))
    counts = [int(row["starts"]) for row in rows if row["job"] == "poll"]
    assert counts == [71, 144, 138, 144, 144, 144, 144, 79]
    assert len([row for row in rows if row["job"] == "step" and "nightly" in row["note"]]) == 7


def test_a_dry_run_shows_placeholders_and_what_is_missing(new_site):
    site = new_site()
    other = site.folder / "other.jil"
    other.write_text("insert_job: x\ncommand: true\ncondition: s(elsewhere)\n")
    shown = json.loads(site.command("import", HOPEFUL, other, "--dry-run", "--json").stdout)
    assert sorted(shown["placeholders"]) == ["elsewhere", "nightly"]
    assert "elsewhere: Runs elsewhere" in site.command("import", other, "--dry-run").stdout
    assert not site.data.exists()


def test_an_imported_deadline_begins_at_the_first_resume(api, admin, browse_as):
    text = BOX + 'must_complete_times: "03:00"\n'
    done = bring(api, text)
    bring(api, text.replace("03:00", "04:00"))
    assert db.session.scalars(sa.select(Deadline)).all() == []
    assert "first resumed" in browse_as(admin).get(f"/jobs/{jobs(api)['nightly']['id']}").text
    api("POST", f"{done}/resume")
    assert db.session.scalars(sa.select(Deadline.next_at)).one().hour == 4


def test_an_admins_calendar_does_not_approve_the_developers_job_that_it_completes(
    api, api_as, developer
):
    bring(api_as(developer), HOPEFUL.read_text())
    [_, step] = preview(api, CALENDAR)["steps"]
    assert "command" in [change["field"] for change in step["changes"]]
    done = bring(api, CALENDAR)
    close = jobs(api)["close"]
    [asked] = [it for it in api("GET", "/approvals")["items"] if it["job_id"] == close["id"]]
    assert (close["live_version"], asked["asked_by"]) == (None, developer.email)
    api("POST", f"{done}/approve")


def test_a_job_replaces_its_placeholder_paused_even_at_the_second_try(api, api_as, developer):
    bring(api, "insert_job: mine\ncommand: true\ncondition: s(theirs)")
    text = "insert_job: theirs\ncommand: true"
    api("POST", f"{bring(api_as(developer), text)}/reject", {"reason": "No."})
    api("POST", f"/jobs/{jobs(api)['theirs']['id']}/resume")
    bring(api, text)
    assert (jobs(api)["theirs"]["command"], states(api)["theirs"]) == ("true", "paused")


def test_a_box_is_not_resumed_without_a_member_that_was_refused(api):
    members = "insert_job: send\njob_type: FTP\nbox_name: nightly\n"
    members += "insert_job: make\ncommand: true\nbox_name: nightly\n"
    done = bring(api, BOX + members)
    assert "lacks its member send" in messages(api, done)
    api("POST", f"{done}/resume")
    assert states(api) == {"nightly": "paused", "make": "active"}


def test_a_stand_in_resource_grows_and_a_tested_global_is_named(api):
    job = "insert_job: j{0}\ncommand: true\nresources: (db,QUANTITY={0})\n"
    bring(api, job.format(1))
    done = bring(api, job.format(3) + 'condition: v(GO) = "yes"')
    assert [each["units"] for each in api("GET", "/resources")["items"]] == [3]
    assert "tests the global GO" in messages(api, done)


def test_a_job_that_only_waits_for_its_own_end_needs_no_condition(api):
    bring(api, "insert_job: a\ncommand: true\ncondition: n(a)")
    assert (jobs(api)["a"]["condition"], jobs(api)["a"]["overlap"]) == (None, "skip")
