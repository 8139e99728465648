"""A second import changes what its own file changed, and loses nothing else."""

import io
import re

import pytest

from portal.accounts import teams
from portal.clock import utcnow
from tests.support.client import text_of
from tests.support.imports import bring, finish_tasks, jobs, messages, options, preview

A = "0 1 * * * /opt/a/backup.sh --full\n"
B = "0 2 * * * /opt/b/rotate\n5 2 * * * /opt/b/tidy\n"
BOX = """
insert_job: night   job_type: BOX
date_conditions: 1
start_times: "01:00"

insert_job: load   job_type: CMD
machine: m1
owner: batch
box_name: night
command: /opt/load.sh

insert_job: report   job_type: CMD
machine: m1
box_name: night
condition: s(load)
command: /opt/report.sh
"""
HOLIDAYS = "calendar: HOLIDAYS\n12/25/2035 00:00\n"
CLOSE = """
insert_job: close   job_type: CMD
machine: m1
command: true
date_conditions: 1
start_times: "18:00"
exclude_calendar: HOLIDAYS
"""


def commands(api):
    return sorted(job["command"] for job in jobs(api).values() if job["command"])


def calendars(api):
    return {each["name"]: each["dates"] for each in api("GET", "/calendars")["items"]}


@pytest.mark.parametrize("source", ["", "crontab"])
@pytest.mark.parametrize(
    "line", ["0 3 * * * /opt/b/backup.sh", "0 1 * * * /opt/a/backup.sh --quick"]
)
def test_a_new_line_in_one_pasted_crontab_never_takes_the_job_of_another(api, source, line):
    bring(api, A, source=source)
    bring(api, B, source=source)
    done = bring(api, B + line, source=source)
    assert "/opt/a/backup.sh --full" in commands(api)
    assert len(commands(api)) == 4
    assert "no longer has" not in messages(api, done)


def test_two_crontabs_with_one_line_in_common_stay_two(api):
    common = "0 0 * * * /usr/sbin/logrotate /etc/logrotate.conf\n"
    bring(api, common + A + "0 4 * * * /opt/a/x\n0 5 * * * /opt/a/y\n")
    bring(api, common + B + "0 1 * * * /opt/a/backup.sh --quick\n")
    assert len(commands(api)) == 8


def test_a_pasted_crontab_with_a_changed_line_changes_that_job(api):
    bring(api, A + B)
    bring(api, A.replace("--full", "--full -v") + B.replace("5 2", "6 2"))
    assert sorted(job["version"] for job in jobs(api).values()) == [1, 2, 2]


def test_a_line_that_has_gone_is_named_and_stays(api):
    bring(api, A + B, source="web")
    assert "backup came from this crontab" in messages(api, bring(api, B, source="web"))
    assert len(commands(api)) == 3


def test_one_name_in_two_pools_is_two_crontabs(api, admin):
    teams.grant(
        admin,
        admin.teams[0],
        teams.NewGrant(pool="web", kind="worker_account", trust=True),
        utcnow(),
    )
    bring(api, A, source="app")
    bring(api, A, source="app", pool="web")
    assert sorted(job["pool"] for job in jobs(api).values()) == ["default", "web"]


def test_two_files_of_one_name_are_each_known_again(api):
    files = {"one/app.cron": A, "two/app.cron": B}
    bring(api, files)
    assert preview(api, files)["steps"] == []


@pytest.mark.parametrize("text", [A, BOX], ids=["crontab", "jil"])
def test_a_rename_and_other_edits_survive_the_same_file(api, text):
    bring(api, text, owners=["batch"])
    job = jobs(api).get("load") or jobs(api)["backup"]
    api("PATCH", f"/jobs/{job['id']}", {"name": "mine", "retries": 3, "confirm": True})
    before = jobs(api)
    bring(api, text, owners=["batch"])
    assert jobs(api) == before


def test_a_changed_file_and_an_edit_of_another_field_both_count(api):
    bring(api, BOX, owners=["batch"])
    load = jobs(api)["load"]
    api("PATCH", f"/jobs/{load['id']}", {"name": "mine", "retries": 3, "confirm": True})
    bring(api, BOX.replace("load.sh", "load2.sh"), owners=["batch"])
    found = jobs(api)
    assert (found["mine"]["command"], found["mine"]["retries"]) == ("/opt/load2.sh", 3)
    assert found["report"]["condition"] == "s(mine, 9999)"
    assert found["report"]["version"] == 1


def test_a_field_that_changed_on_both_sides_is_overwritten_only_when_asked(api):
    bring(api, BOX, owners=["batch"])
    api("PATCH", f"/jobs/{jobs(api)['report']['id']}", {"command": "mine", "confirm": True})
    changed = BOX.replace("report.sh", "report2.sh")
    assert "command changed both" in messages(api, bring(api, changed, owners=["batch"]))
    assert jobs(api)["report"]["command"] == "mine"
    bring(api, changed, owners=["batch"], overwrite=True)
    assert jobs(api)["report"]["command"] == "/opt/report2.sh"


def test_a_later_file_names_a_renamed_job_by_its_old_name(api):
    bring(api, "insert_job: a\ncommand: true")
    api("PATCH", f"/jobs/{jobs(api)['a']['id']}", {"name": "mine", "confirm": True})
    bring(api, "insert_job: b\ncommand: true\ncondition: s(a)")
    assert {name: job["condition"] for name, job in jobs(api).items()} == {
        "mine": None,
        "b": "s(mine, 9999)",
    }


def test_a_job_that_was_made_by_hand_is_never_overwritten(api):
    api("POST", "/jobs", {"name": "Load", "command": "mine"})
    assert "no import made" in messages(api, bring(api, BOX, overwrite=True))
    assert jobs(api)["Load"]["command"] == "mine"


def test_a_deleted_job_is_imported_afresh(api):
    bring(api, A)
    old = jobs(api)["backup"]["id"]
    api("DELETE", f"/jobs/{old}")
    bring(api, A)
    assert jobs(api)["backup"]["id"] != old


def test_a_jil_calendar_leaves_the_teams_own_alone(api):
    api("POST", "/calendars", {"name": "holidays", "team": "main", "dates": ["2035-01-01"]})
    assert "becomes holidays-autosys" in messages(api, bring(api, HOLIDAYS))
    bring(api, CLOSE)
    assert jobs(api)["close"]["schedule"]["except_on"] == "holidays-autosys"
    bring(api, HOLIDAYS + "12/26/2035 00:00\n" + CLOSE)
    assert calendars(api) == {
        "holidays": ["2035-01-01"],
        "holidays-autosys": ["2035-12-25", "2035-12-26"],
    }
    assert jobs(api)["close"]["version"] == 1


def test_a_calendar_with_the_same_days_is_used_as_it_is(api):
    api("POST", "/calendars", {"name": "holidays", "dates": ["2035-12-25"]})
    bring(api, HOLIDAYS + CLOSE)
    assert jobs(api)["close"]["schedule"]["except_on"] == "holidays"


def test_an_imported_calendar_keeps_its_edits(api):
    bring(api, HOLIDAYS)
    api("PUT", "/calendars/holidays", {"dates": ["2035-12-25", "2035-12-31"]})
    bring(api, HOLIDAYS)
    assert "dates changed both" in messages(api, bring(api, HOLIDAYS + "12/26/2035\n" + CLOSE))
    assert calendars(api) == {"holidays": ["2035-12-25", "2035-12-31"]}


def test_a_rejected_change_is_asked_for_again(api, api_as, developer):
    theirs = api_as(developer)
    api("POST", f"{bring(theirs, A, source='a')}/approve")
    changed = A.replace("0 1", "0 2")
    api("POST", f"{bring(theirs, changed, source='a')}/reject", {"reason": "No."})
    assert jobs(api)["backup"]["schedule"]["cron"] == "0 1 * * *"
    api("POST", f"{bring(theirs, changed, source='a')}/approve")
    assert jobs(api)["backup"]["schedule"]["cron"] == "0 2 * * *"


def test_a_rejected_new_job_is_asked_for_again(api, api_as, developer):
    api("POST", f"{bring(api_as(developer), A)}/reject", {"reason": "No."})
    api("POST", f"{bring(api_as(developer), A)}/approve")
    assert jobs(api)["backup"]["live_version"] == 2


def test_a_second_import_leaves_the_first_ones_commands_for_the_admin_to_see(
    admin, api_as, developer, browse_as
):
    first = bring(api_as(developer), BOX, owners=["batch"])
    second = bring(api_as(developer), BOX, owners=["batch"])
    page = text_of(browse_as(admin).get(first))
    assert "2 jobs to approve" in page
    assert "/opt/load.sh" in page and "/opt/report.sh" in page
    page = text_of(browse_as(admin).get(second))
    assert "apart from this import" in page and "Approve them all" not in page


def test_a_plan_that_has_gone_stale_is_refused_at_once_and_in_its_task(api):
    bring(api, A, source="a")
    changed = options(A.replace("0 1", "0 2"), source="a")
    changed["fingerprint"] = api("POST", "/import", changed | {"dry_run": True})["fingerprint"]
    task = api("POST", "/import", changed, 202)["task"]
    api("DELETE", f"/jobs/{jobs(api)['backup']['id']}")
    assert "gone stale" in api("POST", "/import", changed, 409)["message"]
    finish_tasks()
    assert "gone stale" in api("GET", f"/tasks/{task['id']}")["outcome"]
    assert jobs(api) == {}


def test_a_call_that_is_sent_again_after_its_import_gets_the_first_reply(api):
    body = options(A, fingerprint=preview(api, A)["fingerprint"])
    first = api("POST", "/import", body, 202, headers={"Idempotency-Key": "k"})
    finish_tasks()
    assert api("POST", "/import", body, 202, headers={"Idempotency-Key": "k"}) == first


def hidden(page, name):
    return re.search(f'name="{name}" value="(.*?)"', page.text)[1]


def test_the_form_offers_the_earlier_mapping_for_a_changed_file(api, admin, browse_as):
    bring(api, BOX, owners=["batch"], timezone="Europe/London")
    client, changed = browse_as(admin), BOX.replace("load.sh", "load2.sh")
    page = client.submit("/import", {"file": (io.BytesIO(changed.encode()), "night.jil")})
    assert re.search(r'name="machine:m1".*?value="default" selected', page.text, re.S)
    assert 'value="batch" checked' in page.text
    assert "1 to update" in text_of(page)
    form = {"text": changed.replace("\n", "\r\n"), "source": "night.jil", "owners": "batch"}
    form |= {"machine:m1": "default", "timezone": "Europe/London", "go": "yes", "confirm": "on"}
    sent = client.submit("/import", form | {"fingerprint": hidden(page, "fingerprint")})
    assert sent.location.startswith("/tasks/")
    finish_tasks()
    assert jobs(api)["load"]["command"] == "/opt/load2.sh"


@pytest.mark.parametrize("source", ["", "web.cron"])
def test_a_first_preview_knows_an_existing_crontab(api, admin, browse_as, source):
    bring(api, A + B, source=source, timezone="Asia/Tokyo")
    page = browse_as(admin).submit("/import", {"text": A + B, "source": source})
    assert "nothing to change" in text_of(page)


def test_a_text_that_was_changed_after_its_preview_is_previewed_again(api, admin, browse_as):
    client, form = browse_as(admin), {"timezone": "UTC", "confirm": "on"}
    form["fingerprint"] = hidden(client.submit("/import", form | {"text": A}), "fingerprint")
    form |= {"go": "yes", "pool": "default"}
    page = client.submit("/import", form | {"text": A.replace("--full", "--quick")})
    assert "gone stale" in page.text and "--quick" in page.text
    assert client.submit("/import", form | {"text": A}).location.startswith("/tasks/")


def test_short_crontabs_with_a_common_line_stay_two(api):
    common = "0 0 * * * /usr/sbin/logrotate /etc/logrotate.conf\n"
    bring(api, common + A)
    bring(api, common + "0 2 * * * /opt/b/rotate\n")
    bring(api, common + "0 2 * * * /opt/b/rotate\n" + A.replace("--full", "--quick"))
    assert "/opt/a/backup.sh --full" in commands(api)
    assert len(commands(api)) == 5


@pytest.mark.parametrize(
    "text", ["HOME={}\n0 1 * * * ./backup.sh", "APP={}\n0 1 * * * $APP/backup.sh"]
)
def test_the_same_line_for_another_folder_is_another_job(api, text):
    for folder in ("/srv/shop", "/srv/blog"):
        bring(api, text.format(folder))
    assert [job["version"] for job in jobs(api).values()] == [1, 1]


def test_lines_that_differ_only_in_their_user_are_told_apart(api):
    alice, bob = (f"0 1 * * * {user} /opt/tidy\n" for user in ("alice", "bob"))
    given = {"source": "a", "system": True, "owners": ["alice", "bob"]}
    bring(api, alice + bob, **given)
    assert "tidy-alice came from" in messages(api, bring(api, bob, **given))


def test_a_first_preview_knows_a_crontab_whose_times_have_all_changed(api, admin, browse_as):
    bring(api, B, source="a.cron")
    page = browse_as(admin).submit("/import", {"text": B.replace(" 2 ", " 3 "), "source": "a.cron"})
    assert "2 to update" in text_of(page)


def test_an_update_job_does_not_replace_a_whole_job(api):
    bring(api, BOX, owners=["batch"])
    before = jobs(api)["night"]
    update = "update_job: night\njob_type: BOX\ndescription: x\n"
    whole = "update_job: other\nmachine: m1\ncommand: {}\n"
    assert "only a part of it" in messages(api, bring(api, update + whole.format("one")))
    bring(api, whole.format("two"))
    assert (jobs(api)["night"], jobs(api)["other"]["command"]) == (before, "two")


def test_a_calendar_under_another_name_says_who_keeps_the_old_and_can_replace_it(api):
    api("POST", "/calendars", {"name": "holidays", "team": "main", "dates": ["2035-01-01"]})
    bring(api, CLOSE)
    assert "these jobs use holidays: close" in messages(api, bring(api, HOLIDAYS))
    bring(api, HOLIDAYS, overwrite=True)
    bring(api, CLOSE)
    assert calendars(api)["holidays"] == ["2035-12-25"]
    assert jobs(api)["close"]["schedule"]["except_on"] == "holidays"


def test_a_call_runs_in_its_own_machines_pool_whatever_the_order(api):
    text = (
        BOX + "insert_job: call\njob_type: HTTP\nmachine: m2\nprovider_url: https://example.com\n"
    )
    given = {"pool": None, "owners": ["batch"]}
    bring(api, text, machines={"m1": "default", "m2": "web"}, **given)
    assert jobs(api)["call"]["pool"] == "web"
    assert preview(api, text, machines={"m2": "web", "m1": "default"}, **given)["steps"] == []


def test_an_admins_import_does_not_approve_an_edit_that_was_rejected(api, api_as, developer):
    theirs = api_as(developer)
    bring(theirs, A, source="a")
    path = f"/jobs/{jobs(api)['backup']['id']}"
    theirs("PATCH", path, {"command": "mine", "confirm": True})
    api("POST", f"{path}/reject", {"reason": "No."})
    bring(api, A, source="a")
    bring(api, A.replace("0 1", "0 2") + B, source="a")
    assert api("GET", path)["live_version"] is None


def test_a_preview_in_the_api_is_for_its_own_mapping(api):
    body = options(A, fingerprint=preview(api, A)["fingerprint"], timezone="Asia/Tokyo")
    assert "gone stale" in api("POST", "/import", body, 409)["message"]
