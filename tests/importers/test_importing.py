import io
import json
from pathlib import Path

import pytest

from portal.accounts import teams
from portal.clock import utcnow
from portal.db import db
from portal.importers import imports
from tests.support import make
from tests.support.imports import bring, jobs, messages

HERE = Path(__file__).parent
TEAM, SYSTEM, JIL = (
    (HERE / name).read_text() for name in ("team.crontab", "system.crontab", "close.jil")
)


@pytest.mark.parametrize("text", [TEAM, JIL], ids=["crontab", "jil"])
def test_jobs_arrive_paused_and_the_same_file_again_changes_nothing(api, text):
    done = bring(api, text)
    assert api("GET", done)["refusals"] == []
    assert [job["state"] for job in jobs(api).values()] == ["paused"] * 6
    api("POST", f"{done}/resume")
    before = jobs(api), api("GET", "/alerts/rules")
    bring(api, text)
    assert (jobs(api), api("GET", "/alerts/rules")) == before
    assert {job["state"] for job in before[0].values()} == {"active"}


def test_a_changed_crontab_makes_versions_of_the_right_jobs_and_another_file_its_own(api):
    bring(api, "0 1 * * * /bin/sync a\n0 2 * * * /bin/sync b", source="one")
    bring(
        api, "0 0 * * * /bin/sync new\n0 1 * * * /bin/sync a\n0 9 * * * /bin/sync b", source="one"
    )
    bring(api, "0 1 * * * /bin/sync elsewhere", source="two")
    found = {job["command"][10:]: job["version"] for job in jobs(api).values()}
    assert found == {"a": 1, "b": 2, "new": 1, "elsewhere": 1}


def test_a_job_that_is_not_mapped_cannot_be_resumed_or_run(api):
    bring(api, SYSTEM, system=True, owners=["root"])
    found = jobs(api)
    api("POST", f"/jobs/{found['trim-spool']['id']}/resume")
    assert (
        "postgres" in api("POST", f"/jobs/{found['vacuumdb']['id']}/resume", status=409)["message"]
    )
    api("POST", f"/jobs/{found['vacuumdb']['id']}/run", {"timeout": 5}, 409)
    bring(api, SYSTEM, system=True, owners=["root", "postgres"])
    api("POST", f"/jobs/{found['vacuumdb']['id']}/resume")


def test_an_owner_must_be_mapped_to_a_sandbox_too(api, admin):
    teams.grant(admin, admin.teams[0], teams.NewGrant(), utcnow())
    bring(api, SYSTEM, system=True, owners=["root"])
    refusal = api("POST", f"/jobs/{jobs(api)['vacuumdb']['id']}/resume", status=409)
    assert "postgres, is not mapped to the team's sandbox" in refusal["message"]


def test_paths_that_the_sandbox_lacks_are_named(api, admin):
    crontab = """
        0 1 * * * /usr/bin/flock /tmp/close.lock /opt/ledger/close >>/var/log/close.log 2>/dev/null
        0 2 * * * curl https://example.com/a/b | sed s/a/b/ | awk '/c/d/' >"$HOME/out/a"
    """
    jil = "insert_job: j job_type: c\nmachine: m\ncommand: /srv/tools/run\nprofile: /etc/profile\n"
    assert "sandbox" not in messages(api, bring(api, crontab))
    teams.grant(admin, admin.teams[0], teams.NewGrant(folders=["/opt/ledger"]), utcnow())
    said = messages(api, bring(api, crontab.replace("0 ", "5 ")))
    assert "name /var/log/close.log, which the team's sandbox in the pool default does not" in said
    assert "name /tmp/close.lock. In the team's sandbox" in said
    assert "name /etc/profile, /srv/tools/run, which" in messages(api, bring(api, jil))


def test_one_approval_covers_a_developers_import(api, api_as, developer, browse_as, admin):
    done = bring(api_as(developer), JIL)
    assert "An import of 4 jobs" in browse_as(admin).get("/approvals").text
    assert "Approve them all" in browse_as(admin).get(done).text
    api_as(developer)("POST", f"{done}/approve", status=403)
    api("POST", f"{done}/approve")
    api("POST", f"{done}/resume")
    assert {job["state"] for job in jobs(api).values()} == {"active"}
    api("POST", f"/jobs/{jobs(api)['eod']['id']}/force-start")
    assert [work.job_name for work in make.tick(utcnow())] == ["eod_extract"]


def test_an_outside_job_is_a_placeholder_until_it_moves_in(api):
    done = bring(api, "insert_job: mine\ncommand: true\ncondition: s(theirs)")
    theirs = jobs(api)["theirs"]
    assert (theirs["placeholder"], api("GET", done)["without_history"]) == (True, [theirs["id"]])
    api("POST", f"{done}/resume")
    api("POST", f"/jobs/{theirs['id']}/mark", {"state": "succeeded"})
    assert [work.job_name for work in make.tick(utcnow())] == ["mine"]
    bring(api, "insert_job: theirs\ncommand: true")
    assert (
        api("GET", f"/jobs/{theirs['id']}").items()
        >= {"command": "true", "state": "paused"}.items()
    )


def test_jobs_that_name_each_other_calendars_and_a_true_cycle(api):
    text = """calendar: Month_End
    01/02/2035 00:00
    insert_job: box job_type: b box_success: s(a) date_conditions: 1 run_calendar: Month_End start_times: "09:00"
    insert_job: a box_name: box condition: n(b) command: x
    insert_job: b box_name: box condition: n(a) command: x
    insert_job: c condition: s(d) command: x
    insert_job: d condition: s(c) command: x"""
    text = text.replace("01/02/2035", "01/02/2030")
    refusals = api("GET", bring(api, text))["refusals"]
    found = jobs(api)
    assert ["wait for itself" in each for each in refusals] == [True, True]
    assert found.keys() == {"box", "a", "b"}
    assert (found["box"]["box"]["success"], found["a"]["condition"], found["b"]["condition"]) == (
        "s(a, 9999)",
        "n(b)",
        "n(a)",
    )
    assert api("GET", "/calendars")["items"][0]["dates"] == ["2030-01-02"]


def test_the_page_previews_first_and_asks_for_a_zone(admin, browse_as, api):
    client = browse_as(admin)
    preview = client.submit(
        "/import", {"file": (io.BytesIO(JIL.encode("utf-16")), "close.jil"), "go": "yes"}
    )
    assert "Pool for batch02" in preview.text and jobs(api) == {}
    form = {"text": JIL, "go": "yes", "confirm": "on", "machine:batch01": "default"}
    assert "names no time zone" in client.submit("/import", form).text
    assert client.submit("/import", form | {"timezone": "UTC"}).location.startswith("/tasks/")


def test_the_command(new_site):
    site = new_site()
    dry = json.loads(site.command("import", HERE / "team.crontab", "--dry-run", "--json").stdout)
    assert (len(dry["jobs"]), site.data.exists()) == (6, False)
    site.command("user", "add", "a@example.com", "--role", "admin")
    assert (
        "has 6 jobs of this import"
        in site.command("import", HERE / "close.jil", "--tz", "UTC", "--pool", "default").stdout
    )


def test_another_pasted_crontab_replaces_nothing(api):
    bring(api, "0 1 * * * /opt/backup.sh /a\n")
    bring(api, "0 1 * * * /opt/backup.sh /b\n")
    commands = {job["command"] for job in jobs(api).values()}
    assert commands == {"/opt/backup.sh /a", "/opt/backup.sh /b"}


def test_a_forgotten_mapping_stops_no_job(api):
    api("POST", f"{bring(api, JIL)}/resume")
    before = {name: job for name, job in jobs(api).items() if job["command"]}
    bring(api, JIL, pool=None)
    assert {name: jobs(api)[name] for name in before} == before


def test_a_misspelt_condition_is_not_dropped(api):
    text = "insert_job: a\ncommand: true\nmachine: m\nconditon: s(b)\n"
    found = api("POST", "/import", {"text": text, "timezone": "UTC", "dry_run": True})
    assert (found["jobs"], found["findings"][0]["level"]) == ([], "refused")
    assert "Is it condition?" in found["findings"][0]["message"]


def test_a_changed_mailto_replaces_the_imported_rule_and_no_other(api):
    bring(api, "MAILTO=old@example.com\n0 1 * * * /bin/sync", source="one")
    own = {"job_id": jobs(api)["sync"]["id"], "target": "new@example.com", "events": ["late"]}
    api("POST", "/alerts/rules", own)
    bring(api, "MAILTO=new@example.com\n0 1 * * * /bin/sync", source="one")
    rules = api("GET", "/alerts/rules")["items"]
    assert sorted(("late" in each["events"], each["target"]) for each in rules) == [
        (False, "new@example.com"),
        (True, "new@example.com"),
    ]


def test_a_file_is_read_before_the_database_is_locked(api, monkeypatch):
    locked, plain = [], imports.read

    def watched(*args):
        locked.append("after_commit" in db.session.info)
        return plain(*args)

    monkeypatch.setattr(imports, "read", watched)
    order = {"text": "0 1 * * * /bin/sync", "timezone": "UTC", "confirm": True}
    twice = [api("POST", "/import", order, 202, headers={"Idempotency-Key": "k"}) for _ in "12"]
    assert (locked, twice[0]) == ([False], twice[1])


def test_a_box_is_not_resumed_while_a_member_cannot_be(api):
    api("POST", f"{bring(api, JIL, pool='ungranted')}/resume", status=409)
    assert jobs(api)["eod"]["state"] == "paused"
