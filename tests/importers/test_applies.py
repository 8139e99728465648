"""Planning and applying YAML, through the API."""

import json
from datetime import timedelta

import pytest
import sqlalchemy as sa

from portal.accounts import teams
from portal.alerts import rules
from portal.alerts.models import Rule
from portal.clock import utcnow
from portal.db import db
from portal.errors import Conflict
from portal.importers import writing
from portal.scheduler.jobs.resources import Resource
from tests.support import make
from tests.support.client import text_of
from tests.support.imports import apply, bring, definitions, jobs, lists, plan

EVERYTHING = {
    "a.yaml": """
        jobs:
          - name: report
            command: echo $ROWS $REGION
            in_box: night
            condition: s(extract)
            inputs: {ROWS: extract.rows}
            globals: [REGION]
            resources: {ledger: 2}
        alerts:
          - {job: report, target: ops@example.com}
        """,
    "b.yaml": """
        team: main
        jobs:
          - name: extract
            command: echo rows=1 > $ROTA_OUTPUT
            in_box: night
          - name: night
            box: {success: s(report)}
            schedule: {cron: 0 1 * * *, except_on: closed}
            deadline: {cron: 0 6 * * *}
        calendars:
          closed: {dates: [2035-12-25]}
        globals: {REGION: "NO"}
        resources: {ledger: 2}
        """,
}
ALL = ["calendar/closed", "resource/ledger", "global/REGION", "report", "extract", "night"]
ALL += ["alert/ops@example.com for report"]


def file(*jobs, **more):
    """JSON is YAML too."""
    bodies = [{"name": job} if isinstance(job, str) else job for job in jobs]
    bodies = [job if "box" in job else {"command": "true"} | job for job in bodies]
    return json.dumps({"jobs": bodies} | more, indent=1)


def edit(api, name, /, **changes):
    return api("PATCH", f"/jobs/{jobs(api)[name]['id']}", changes)


def granted_team(admin, name):
    [team] = make.person(name, "developer", teams=[name]).teams
    teams.grant(admin, team, teams.NewGrant(kind="worker_account", trust=True), utcnow())


def export(api, team="main"):
    return api("GET", f"/export?team={team}")


def test_everything_is_made_in_any_order_and_a_second_apply_changes_nothing(api):
    assert lists(plan(api, EVERYTHING)) == {"create": ALL}
    assert jobs(api) == {}
    assert lists(apply(api, EVERYTHING)) == {"create": ALL}
    audit = api("GET", "/audit")
    assert apply(api, EVERYTHING)["state"] == "unchanged"
    assert api("GET", "/audit") == audit
    api("POST", f"/jobs/{jobs(api)['night']['id']}/force-start")
    assert [work.job_name for work in make.tick(utcnow())] == ["extract"]
    assert api("GET", f"/jobs/{jobs(api)['night']['id']}/deadline")["at"]


def test_an_export_applies_as_nothing_and_promotes_to_the_same_text(api, admin):
    apply(api, EVERYTHING)
    text = export(api)
    assert lists(apply(api, text)) == {}
    apply(api, "jobs: []", prune=True)
    assert export(api).split() == ["team:", "main", "jobs:", "[]"]
    granted_team(admin, "production")
    text = text.replace("team: main", "team: production")
    apply(api, text)
    assert export(api, "production") == text


def test_a_key_that_is_removed_returns_to_its_default(api):
    apply(api, file({"name": "a", "retries": 3, "tags": ["x"], "schedule": {"every": 600}}))
    [step] = apply(api, file("a"))["steps"]
    assert [change["field"] for change in step["changes"]] == ["tags", "schedule", "retries"]
    job = jobs(api)["a"]
    assert (job["retries"], job["tags"], job["next_runs"], job["version"]) == (0, [], [], 2)


def test_a_job_that_is_due_at_once_runs(api):
    apply(
        api, file({"name": "a", "schedule": {"every": 1}}, {"name": "b", "schedule": {"every": 1}})
    )
    assert all(api("GET", f"/jobs/{job['id']}/runs")["items"] for job in jobs(api).values())


@pytest.mark.parametrize(
    ("bad", "line", "says"),
    [
        ("condition: s(nobody)", 5, "There is no job 'nobody'"),
        ("condition: s(b)", 5, "wait for itself"),
        ("in_box: a", 5, "a is not a box"),
        ("pool: elsewhere", 4, "may not run commands in the pool elsewhere"),
        ("schedule: {cron: 0 1 * * *, only_on: nope}", 5, "no calendar 'nope'"),
        ("schedule: {at: 2001-01-01T00:00:00Z}", 5, "no time left"),
        ("globals: [NOPE]", 5, "no global NOPE"),
        ("resources: {ledgr: 1}", 5, "Did you mean ledger?"),
        ("retrys: 1", 5, "retries"),
    ],
)
def test_one_error_stops_all_and_gives_its_file_and_line(api, bad, line, says):
    text = f"jobs:\n- {{name: a, command: x}}\n- name: b\n  command: x\n  {bad}\nresources: {{ledger: 1}}"
    for call in (plan, apply):
        message = call(api, text, 422)["message"]
        assert message.startswith(f"jobs.yaml, line {line}: ") and says in message
    assert (jobs(api), api("GET", "/resources")["items"]) == ({}, [])


def test_a_failure_while_writing_leaves_nothing(api, monkeypatch):
    def fail(*_):
        raise Conflict("It broke.")

    monkeypatch.setattr(writing.Writer, "_write_origins", fail)
    before = export(api), api("GET", "/audit")
    apply(api, EVERYTHING, 409)
    assert (export(api), api("GET", "/audit")) == before


def test_missing_secrets_and_addresses_are_listed_and_stop_an_apply(api):
    alerts = [{"channel": "webhook", "address": "pager"}]
    text = file({"name": "a", "secrets": ["ONE", "TWO"]}, alerts=alerts)
    api("PUT", "/secrets/ONE", {"value": "hush-hush"})
    shown = plan(api, text)
    assert (shown["missing_secrets"], shown["missing_addresses"]) == (["TWO"], ["pager"])
    assert "TWO" in apply(api, text, 409)["message"]
    api("PUT", "/secrets/TWO", {"value": "hush-hush"})
    api("PUT", "/alerts/addresses/pager", {"url": "https://hooks.example.com/hush-hush"})
    assert "hush" not in json.dumps([apply(api, text), export(api)])
    assert lists(plan(api, export(api))) == {}
    assert lists(plan(api, text)) == {}


def test_a_globals_value_is_only_its_first_and_starts_nothing(api):
    text = file({"name": "a", "condition": 'v(GO) = "yes"'}, globals={"GO": "yes"})
    apply(api, text)
    assert make.tick(utcnow()) == []
    api("PUT", "/globals/GO", {"value": "no"})
    assert lists(apply(api, text, overwrite=True)) == {}
    assert api("GET", "/globals")["items"][0]["value"] == "no"


def test_only_prune_deletes_and_only_what_came_from_that_source(api):
    api("POST", "/jobs", {"name": "by-hand", "command": "true"})
    apply(api, file("theirs"), source="example.com/jobs-two")
    apply(api, file("a", "b"))
    assert "--prune deletes it" in apply(api, file("a"))["steps"][0]["note"]
    assert lists(apply(api, file("a"), prune=True)) == {"delete": ["b"]}
    assert jobs(api).keys() == {"by-hand", "theirs", "a"}


def test_a_pruned_job_comes_back_with_its_history(api):
    apply(api, file("a", "b"))
    old = jobs(api)["b"]["id"]
    apply(api, file("a"), prune=True)
    again = file({"name": "a", "condition": "s(b)"}, {"name": "b", "schedule": {"every": 600}})
    assert lists(apply(api, again)) == {"create": ["b"], "update": ["a"]}
    assert (jobs(api)["b"]["id"], len(jobs(api)["b"]["next_runs"])) == (old, 3)


def test_prune_keeps_what_is_in_use_and_names_what_would_wait(api):
    apply(api, EVERYTHING)
    mine = {"name": "mine", "command": "x", "condition": "s(night)", "resources": {"ledger": 1}}
    api("POST", "/jobs", mine)
    done = apply(api, "jobs: []", prune=True)
    assert sorted(done["delete"]) == sorted(set(ALL) - {"resource/ledger"})
    assert "main/mine" in next(step["note"] for step in done["steps"] if step["name"] == "night")


def test_prune_refuses_a_box_with_other_members_and_a_job_that_the_files_name(api):
    apply(api, file({"name": "box", "box": {}}, "a", {"name": "b", "condition": "s(a)"}))
    api("POST", "/jobs", {"name": "mine", "command": "x", "in_box": "box"})
    assert "still holds mine" in apply(api, file("a", "b"), 422, prune=True)["message"]
    without_a = file({"name": "box", "box": {}}, {"name": "b", "condition": "s(a)"})
    assert "--prune would delete it" in apply(api, without_a, 422, prune=True)["message"]


def test_a_rename_keeps_the_history_and_may_stay_in_the_file(api):
    apply(api, file("a", {"name": "after", "condition": "s(a)"}))
    old = jobs(api)["a"]["id"]
    text = file({"name": "b", "renamed_from": "a"}, "a", {"name": "after", "condition": "s(b)"})
    assert lists(apply(api, text, prune=True)) == {"create": ["a"], "update": ["b"]}
    assert jobs(api)["b"]["id"] == old
    assert lists(apply(api, text, prune=True)) == {}


def test_two_jobs_swap_names_once(api):
    apply(api, file({"name": "a", "retries": 1}, "b"))
    before = jobs(api)
    text = file(
        {"name": "b", "renamed_from": "a", "retries": 1}, {"name": "a", "renamed_from": "b"}
    )
    apply(api, text)
    assert lists(apply(api, text)) == {}
    assert (jobs(api)["a"]["id"], jobs(api)["b"]["id"]) == (before["b"]["id"], before["a"]["id"])


def test_a_rename_is_refused_if_its_name_is_taken_or_the_old_one_is_still_used(api):
    apply(api, file("a", "b"))
    renamed = {"name": "b", "renamed_from": "a"}
    assert "already has a job called b" in apply(api, file(renamed), 422)["message"]
    stale = file(renamed | {"name": "c"}, {"name": "b", "condition": "s(a)"})
    assert "a is renamed to c" in apply(api, stale, 422)["message"]
    assert lists(apply(api, file(renamed), prune=True)) == {"update": ["b"], "delete": ["b"]}


def test_an_edit_shows_as_drift_and_stays_until_it_is_overwritten(api, admin, browse_as):
    apply(api, file("a"), commit="abc123")
    path = f"/jobs/{edit(api, 'a', retries=5)['id']}"
    page = text_of(browse_as(admin).get(path))
    assert "jobs.yaml , from example.com/jobs , at commit abc123" in page
    assert "edited here (retries)" in page
    assert lists(apply(api, file("a"))) == {"drift": ["a"]}
    changed = file({"name": "a", "command": "new"})
    assert lists(apply(api, changed)) == {"update": ["a"], "drift": ["a"]}
    assert (jobs(api)["a"]["command"], jobs(api)["a"]["retries"]) == ("new", 5)
    apply(api, changed, overwrite=True)
    assert (jobs(api)["a"]["retries"], lists(plan(api, changed))) == (0, {})


def test_drift_ends_when_the_file_agrees(api):
    apply(api, file("a"))
    edit(api, "a", retries=5)
    assert lists(apply(api, file({"name": "a", "retries": 5}))) == {}
    assert lists(apply(api, file("a"))) == {"update": ["a"]}


def test_a_field_that_changed_on_both_sides_stops_the_whole_apply(api):
    apply(api, file("a"))
    edit(api, "a", command="mine")
    text = file({"name": "a", "command": "theirs"}, "b")
    assert "command changed both" in plan(api, text)["obstacles"][0]
    apply(api, text, 409)
    assert [job["command"] for job in jobs(api).values()] == ["mine"]


def test_edits_that_are_right_apart_and_wrong_together_are_a_conflict(api):
    apply(api, file("a", {"name": "box", "box": {}}))
    edit(api, "a", in_box="box")
    text = file({"name": "a", "schedule": {"every": 600}}, {"name": "box", "box": {}})
    assert "in_box changed both" in apply(api, text, 409)["message"]


def test_a_rename_or_a_deletion_in_rota_is_drift(api):
    text = file("a", "b", {"name": "c", "condition": "s(a) & s(b)"})
    apply(api, text)
    edit(api, "a", name="mine")
    api("DELETE", f"/jobs/{jobs(api)['b']['id']}")
    assert lists(apply(api, text, prune=True)) == {"drift": ["mine", "b"]}
    apply(api, text, overwrite=True)
    assert jobs(api)["c"]["condition"] == "s(a) & s(b)"
    assert jobs(api).keys() == {"a", "b", "c"}


def test_calendars_resources_and_rules_drift_too(api, admin):
    apply(api, EVERYTHING)
    text = export(api)
    api("PUT", "/calendars/closed", {"dates": ["2035-01-02"]})
    api("PUT", "/resources/ledger", {"units": 9})
    rules.remove(admin, db.session.scalars(sa.select(Rule)).one(), utcnow())
    assert lists(apply(api, EVERYTHING)) == {"drift": [ALL[0], ALL[1], ALL[-1]]}
    apply(api, EVERYTHING, overwrite=True)
    assert export(api) == text


def test_a_changed_rule_replaces_its_own_and_no_other(api):
    apply(api, file("a", alerts=[{"target": "ops@example.com"}]))
    api("POST", "/alerts/rules", {"target": "ops@example.com", "events": ["lost"]})
    changed = file("a", alerts=[{"target": "ops@example.com", "events": ["late"]}])
    assert lists(apply(api, changed, prune=True)) == {
        "update": ["alert/ops@example.com for all jobs"]
    }
    assert sorted(rule["events"] for rule in api("GET", "/alerts/rules")["items"]) == [
        ["late"],
        ["lost"],
    ]


def test_pause_and_hold_stay_the_operators(api):
    apply(api, file("a"))
    path = f"/jobs/{jobs(api)['a']['id']}"
    api("POST", f"{path}/pause", {"reason": "Wait."})
    api("PUT", f"{path}/mode", {"mode": "hold"})
    assert lists(plan(api, file("a"))) == {}
    apply(api, file({"name": "a", "schedule": {"every": 600}}), overwrite=True)
    job = api("GET", path)
    assert (job["state"], job["pause_reason"], job["mode"]) == ("paused", "Wait.", "hold")


def test_files_take_over_what_was_made_by_hand_or_imported(api):
    api("POST", "/jobs", {"name": "a", "command": "true"})
    bring(api, "0 1 * * * /bin/sync")
    text = export(api).replace("/bin/sync", "/bin/sync -f")
    assert lists(apply(api, text)) == {"update": ["sync"]}
    assert lists(plan(api, "jobs: []", prune=True)) == {"delete": ["a", "sync"]}


def test_another_sources_job_is_taken_over_only_when_asked(api):
    apply(api, file("a"))
    apply(api, file("a"), source="other")
    assert lists(plan(api, "jobs: []", source="other", prune=True)) == {}
    changed = file({"name": "a", "retries": 1})
    assert "another source, example.com/jobs" in apply(api, changed, 409, source="other")["message"]
    apply(api, changed, source="other", overwrite=True)
    assert lists(plan(api, "jobs: []", prune=True)) == {}


def test_one_file_of_a_folder_can_be_applied_alone(api):
    apply(api, file("a", "b"))
    one = {"source": "example.com/jobs/a.yaml", "prune": True}
    assert lists(apply(api, file({"name": "a", "retries": 1}), **one)) == {"update": ["a"]}
    assert lists(plan(api, file("b"), prune=True)) == {"delete": ["a"]}


def test_another_teams_calendar_and_jobs_are_out_of_reach(api, api_as):
    apply(api, EVERYTHING)
    outsider = api_as(make.person("other", "developer", teams=["web"]))
    for call in (plan, apply):
        call(outsider, EVERYTHING, 403)
    theirs = "calendars:\n  closed: {dates: [2035-01-01]}"
    assert "not this team's" in apply(outsider, theirs, 422, overwrite=True)["message"]
    call = {
        "name": "a",
        "http": {"url": "https://example.com"},
        "condition": "e(main/report) = 0",
    }
    assert "private" in apply(outsider, json.dumps({"jobs": [call]}), 422)["message"]


def test_a_cycle_through_another_team_is_refused(api, admin):
    apply(api, file("a"))
    granted_team(admin, "web")
    api("POST", "/jobs", {"name": "x", "command": "x", "team": "web", "condition": "s(main/a)"})
    api("POST", "/jobs", {"name": "y", "command": "x", "team": "web", "condition": "s(x)"})
    message = apply(api, file({"name": "a", "condition": "s(web/y)"}), 422)["message"]
    assert "a → web/y → web/x → a" in message


def test_a_chain_can_be_turned_round_in_one_apply(api):
    apply(api, file("a", {"name": "b", "condition": "s(a)"}))
    apply(api, file({"name": "a", "condition": "s(b)"}, "b"))
    api("POST", f"/jobs/{jobs(api)['b']['id']}/mark", {"state": "succeeded"})
    assert [work.job_name for work in make.tick(utcnow())] == ["a"]


def test_the_audit_has_each_job_and_the_source_and_commit(api):
    apply(api, file("a", "b"), commit="one")
    apply(api, file({"name": "a", "retries": 1}), commit="two", prune=True)
    entries = [(it["action"], it["detail"]) for it in api("GET", "/audit?what=two")["items"]]
    assert [action for action, _ in entries] == [
        "definitions.applied",
        "job.applied",
        "job.deleted",
    ]
    assert entries[1][1] == "version 2: retries; from example.com/jobs at two"


def test_an_apply_with_a_fingerprint_does_that_plan_or_nothing(api):
    apply(api, file("a", "b"))
    text = file({"name": "a", "retries": 1}, "b")
    fingerprint = plan(api, text)["fingerprint"]
    edit(api, "a", description="Mine.")
    assert "gone stale" in apply(api, text, 409, fingerprint=fingerprint)["message"]
    body = definitions(text, fingerprint=plan(api, text)["fingerprint"])
    edit(api, "b", description="This is no part of the plan.")
    twice = [api("POST", "/apply", body, headers={"Idempotency-Key": "k"}) for _ in "12"]
    assert twice[0] == twice[1] and twice[0]["update"] == ["a"]


def test_an_edit_between_the_plan_and_the_write_is_not_lost(api, monkeypatch):
    apply(api, file("a"))
    plain, edits = writing.Writer.__init__, [{"retries": 5}]

    def late(*args):
        plain(*args)
        while edits:
            edit(api, "a", **edits.pop())

    monkeypatch.setattr(writing.Writer, "__init__", late)
    apply(api, file({"name": "a", "command": "new"}))
    assert (jobs(api)["a"]["command"], jobs(api)["a"]["retries"]) == ("new", 5)


RISKY = file("safe", {"name": "risky", "timeout": None}, resources={"db": 1})


def test_one_approval_covers_the_whole_and_nothing_happens_before_it(
    api, api_as, developer, admin, browse_as
):
    theirs = api_as(developer)
    assert "no time limit" in plan(theirs, RISKY)["approval"]
    asked = apply(theirs, RISKY, commit="abc")
    [approval] = api("GET", "/approvals")["items"]
    assert (asked["state"], asked["approval_id"]) == ("pending", approval["id"])
    assert (jobs(api), api("GET", "/resources")["items"]) == ({}, [])
    assert "Review its plan" in browse_as(admin).get("/approvals").text
    assert "job risky" in text_of(browse_as(admin).get(f"/applies/{approval['apply_id']}"))
    theirs("POST", f"/approvals/{approval['id']}/approve", status=403)
    api("POST", f"/approvals/{approval['id']}/approve")
    api("POST", f"/approvals/{approval['id']}/approve", status=409)
    assert {(job["state"], job["owner"]) for job in jobs(api).values()} == {
        ("active", developer.email)
    }
    assert apply(theirs, RISKY)["state"] == "unchanged"


def test_a_rejected_or_outdated_apply_leaves_nothing(api, api_as, developer):
    first, second = (apply(api_as(developer), RISKY)["approval_id"] for _ in "12")
    assert "out of date" in api("POST", f"/approvals/{first}/approve", status=409)["message"]
    api("POST", f"/approvals/{second}/reject", {"reason": "No."})
    assert (jobs(api), api("GET", "/approvals")["items"]) == ({}, [])


def test_an_approval_carries_out_only_the_plan_that_was_shown(api, api_as, developer):
    asked = apply(api_as(developer), RISKY)["approval_id"]
    api("POST", "/jobs", {"name": "safe", "command": "mine"})
    assert "gone stale" in api("POST", f"/approvals/{asked}/approve", status=409)["message"]
    assert [job["command"] for job in jobs(api).values()] == ["mine"]


def test_a_team_with_second_approval_needs_it_for_every_change_to_a_job(
    api, admin, api_as, developer
):
    apply(api, file("a"))
    teams.change(
        admin, admin.teams[0], teams.TeamSettings(name="main", second_approval=True), utcnow()
    )
    assert apply(api, file("a", resources={"db": 1}))["state"] == "applied"
    assert apply(api, file("a", "b"))["state"] == "pending"
    asked = apply(api, file(), prune=True)["approval_id"]
    api("POST", f"/approvals/{asked}/approve", status=403)
    api_as(developer)("POST", f"/approvals/{asked}/approve")
    assert jobs(api) == {}


def test_an_apply_does_not_approve_or_drop_an_edit_that_waits(api, api_as, developer):
    apply(api, file("a"))
    edit(api_as(developer), "a", timeout=None, confirm=True)
    message = apply(api, file({"name": "a", "retries": 1}), 409)["message"]
    assert "edit that waits for approval" in message


@pytest.mark.parametrize("by_file", [True, False])
def test_a_time_that_is_finer_than_rota_stores_still_runs(api, by_file):
    at = (utcnow() + timedelta(minutes=1)).replace(microsecond=123456)
    body = {"name": "a", "command": "true", "schedule": {"at": at.isoformat()}}
    apply(api, file(body)) if by_file else api("POST", "/jobs", body)
    assert [work.job_name for work in make.tick(at)] == ["a"]


def test_a_global_that_is_pruned_and_made_again_is_no_way_round_approval(api, api_as, developer):
    apply(api, file(globals={"CMD": "safe"}))
    job = api(
        "POST",
        "/jobs",
        {"name": "a", "command": "$CMD", "globals": ["CMD"], "timeout": None, "confirm": True},
    )
    theirs = api_as(developer)
    theirs("DELETE", f"/jobs/{job['id']}")
    apply(theirs, file(), prune=True)
    assert apply(theirs, file(globals={"CMD": "other"}))["state"] == "pending"
    bring(theirs, "insert_global: CMD\nvalue: other")
    assert api("GET", "/globals")["items"] == []


def test_an_export_has_no_edit_that_waits_for_approval(api, api_as, developer):
    api("POST", "/jobs", {"name": "a", "command": "true"})
    text = export(api)
    edit(api_as(developer), "a", name="b", timeout=None, confirm=True)
    assert export(api) == text
    assert lists(apply(api, text, prune=True)) == {"drift": ["a"]}
    assert len(api("GET", "/approvals")["items"]) == 1


@pytest.mark.parametrize("exported", [True, False])
def test_jobs_whose_names_were_swapped_in_rota_keep_their_commands(api, exported):
    text = file({"name": "a", "command": "one"}, {"name": "b", "command": "two"})
    apply(api, text)
    for old, new in (("a", "x"), ("b", "a"), ("x", "b")):
        edit(api, old, name=new)
    before = jobs(api)
    apply(api, export(api) if exported else text, prune=True)
    assert jobs(api) == before


def test_an_export_applies_after_a_job_has_been_retired_in_rota(api):
    apply(api, file("load"))
    edit(api, "load", name="load-old")
    api("POST", "/jobs", {"name": "load", "command": "true"})
    apply(api, file({"name": "after", "condition": "s(load)"}), source="other")
    assert jobs(api)["after"]["condition"] == "s(load)"
    assert lists(apply(api, export(api), prune=True)) == {}


def test_a_rename_is_not_repeated_after_a_file_without_it(api):
    apply(api, file("a"))
    text = file({"name": "b", "renamed_from": "a"}, "a")
    apply(api, text)
    apply(api, export(api))
    assert lists(apply(api, text, prune=True)) == {}


def test_a_job_that_was_deleted_in_rota_stays_so_when_its_file_renames_it(api):
    apply(api, file("a"))
    api("DELETE", f"/jobs/{jobs(api)['a']['id']}")
    assert lists(apply(api, file({"name": "b", "renamed_from": "a"}))) == {"drift": ["a"]}


def test_a_new_rule_replaces_none_from_another_file_or_made_by_hand(api):
    api("POST", "/alerts/rules", {"target": "ops@example.com", "events": ["lost"]})
    apply(api, file(alerts=[{"target": "ops@example.com", "events": ["failed"]}]))
    late = file(alerts=[{"target": "ops@example.com", "events": ["late"]}])
    assert "another rule" in apply(api, late, source="example.com/jobs/b.yaml")["steps"][0]["note"]
    assert len(api("GET", "/alerts/rules")["items"]) == 3


def test_a_prune_shows_edits_and_dependants_that_only_rota_has(api):
    apply(api, file("b", "c"))
    edit(api, "c", condition="s(b)")
    text = file({"name": "c", "retries": 1})
    before = plan(api, text, prune=True)
    assert before["steps"][1]["note"] == "These jobs still depend on it: main/c."
    edit(api, "b", retries=2)
    assert plan(api, text, prune=True)["drift"] == ["c", "b"]
    message = apply(api, text, 409, prune=True, fingerprint=before["fingerprint"])["message"]
    assert "gone stale" in message


def test_prune_keeps_a_calendar_that_another_teams_waiting_job_names(api, api_as):
    apply(api, file(calendars={"closed": {"dates": ["2035-01-01"]}}))
    other = api_as(make.person("other", "developer", teams=["web"]))
    body = {"name": "a", "http": {"url": "https://example.com"}, "timeout": None, "confirm": True}
    other("POST", "/jobs", body | {"schedule": {"cron": "0 1 * * *", "except_on": "closed"}})
    assert lists(apply(api, file(), prune=True)) == {}


def test_a_job_is_not_undeleted_without_its_calendar(api):
    window = {"start": "01:00", "end": "02:00", "except_on": "closed"}
    apply(api, file({"name": "a", "window": window}, calendars={"closed": {"holidays": "DE"}}))
    path = f"/jobs/{jobs(api)['a']['id']}"
    apply(api, file(), prune=True)
    assert "calendar closed" in api("POST", f"{path}/restore", status=409)["message"]


def test_an_export_leaves_a_stand_in_for_its_jil_to_define(api):
    bring(api, "insert_job: a\ncommand: true\nbox_name: night")
    apply(api, export(api))
    assert "no file has defined" in jobs(api)["night"]["unmapped"]
    bring(api, "insert_job: night\njob_type: b")
    assert jobs(api)["night"]["unmapped"] is None


@pytest.mark.parametrize("backend", ["postgresql"])
def test_an_apply_locks_the_resources_that_it_rests_on(api, monkeypatch):
    apply(api, file(resources={"used": 1, "changed": 1}))
    plain, locked = writing.Writer.write, []

    def write(*args, **more):
        for name, exclusive in (("used", True), ("used", False), ("changed", False)):
            row = sa.select(Resource.name).filter_by(name=name)
            row = row.with_for_update(skip_locked=True, key_share=not exclusive)
            with db.engine.connect() as other:
                locked.append(other.scalar(row) is None)
        plain(*args, **more)

    monkeypatch.setattr(writing.Writer, "write", write)
    apply(api, file({"name": "a", "resources": {"used": 1}}, resources={"changed": 2}))
    assert locked == [True, False, True]


def test_pages_open_after_a_job_and_its_calendar_are_pruned(api, admin, browse_as):
    schedule = {"cron": "0 1 * * *", "except_on": "closed"}
    window = {"start": "01:00", "end": "02:00", "except_on": "closed"}
    gone = {"name": "gone", "schedule": schedule, "deadline": schedule, "window": window}
    apply(api, file(gone, calendars={"closed": {"holidays": "DE"}}))
    body = {
        "name": "mine",
        "command": "x",
        "condition": "s(gone)",
        "deadline": {"cron": "0 6 * * *"},
    }
    api("POST", "/jobs", body)
    before = jobs(api)
    apply(api, file(), prune=True)
    refused = api("PATCH", f"/jobs/{before['mine']['id']}", {"schedule": schedule}, 422)
    assert "no calendar" in refused["message"]
    assert api("GET", f"/jobs/{before['mine']['id']}/deadline")["state"] == "at_risk"
    for job in before.values():
        for page in ("", "/versions", "/dependencies", f"/why?at={utcnow():%Y-%m-%dT%H:%M}"):
            answer = browse_as(admin).get(f"/jobs/{job['id']}{page}")
            assert answer.status_code == 200, (job["name"], page, text_of(answer)[-400:])


def test_an_empty_file_stops_a_prune(api):
    apply(api, {"a.yaml": file("a"), "b.yaml": file("b")})
    files = {"a.yaml": file("a"), "b.yaml": "\n"}
    assert lists(apply(api, files)) == {}
    assert apply(api, files, 422, prune=True)["message"].startswith("b.yaml: This file is empty")
