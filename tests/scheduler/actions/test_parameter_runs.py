"""Which values a run gets, however it is started, and what a job with parameters may say."""

import html
import re

import pytest

from portal.accounts import teams
from portal.clock import utcnow
from portal.scheduler.runs.models import RunState
from tests.support import make
from tests.support.client import text_of
from tests.support.job_form import as_sent

ID = {"name": "CUSTOMER_ID", "type": "integer", "required": True}
REGION = {"name": "REGION", "type": "choice", "choices": ["eu", "us"], "default": "eu"}


@pytest.fixture
def new(api):
    def new(name="job", status=None, **body):
        kind = {} if body.keys() & {"box", "http", "file", "placeholder"} else {"command": "true"}
        made = api("POST", "/jobs", {"name": name, **kind, **body}, status)
        return made["message"] if status else f"/jobs/{made['id']}"

    return new


def started():
    return make.tick(utcnow())


def values(works):
    return {work.job_name: work.parameters for work in works}


def finish(works, state=RunState.SUCCEEDED):
    for work in works:
        make.end(work, utcnow(), state)
    return started()


def test_a_run_has_its_values_and_the_defaults_from_the_start(api, new):
    job = new(parameters=[ID, REGION])
    run = api("POST", f"{job}/run", {"parameters": {"CUSTOMER_ID": "42"}})
    assert run["parameters"] == {"CUSTOMER_ID": 42, "REGION": "eu"}
    assert values(started()) == {"job": run["parameters"]}
    assert "with CUSTOMER_ID=42, REGION=eu" in api("GET", f"{job}/audit")["items"][0]["detail"]


@pytest.mark.parametrize("verb", ["run", "force-start"])
@pytest.mark.parametrize(
    ("given", "says"),
    [
        ({}, "Fill this in"),
        ({"CUSTOMERID": 42}, "mean CUSTOMER_ID"),
        ({"CUSTOMER_ID": "x"}, "whole"),
    ],
)
def test_wrong_values_start_nothing(api, new, verb, given, says):
    job = new(parameters=[ID])
    assert says in api("POST", f"{job}/{verb}", {"parameters": given}, 422)["message"]
    assert api("GET", f"{job}/runs")["items"] == []


def test_a_scheduled_run_uses_the_defaults_and_its_rerun_those_that_it_had(admin, api):
    job = make.job(admin, schedule={"every": 600}, parameters=[REGION])
    [work] = make.tick(make.at(600))
    assert work.parameters == {"REGION": "eu"}
    make.end(work, make.at(601))
    api("PATCH", f"/jobs/{job.id}", {"parameters": [REGION | {"default": "us"}]})
    assert api("POST", f"/runs/{work.run_id}/rerun")["parameters"] == {"REGION": "eu"}


def test_a_retry_keeps_its_values_through_an_edit(api, new):
    job = new(parameters=[REGION], retries=1, retry_delay=0)
    api("POST", f"{job}/run", {"parameters": {"REGION": "us"}})
    first = started()
    api("PATCH", job, {"parameters": []})
    assert values(finish(first, RunState.FAILED)) == {"job": {"REGION": "us"}}


def test_a_chosen_value_is_never_swapped_for_a_renamed_parameters_default(api, new):
    job = new(parameters=[REGION], overlap="allow")
    chosen, usual = (api("POST", f"{job}/run", {"parameters": it}) for it in ({"REGION": "us"}, {}))
    finish(started())
    waiting = api("POST", f"{job}/run", {"parameters": {"REGION": "us"}})
    api("PATCH", job, {"parameters": [REGION | {"name": "REGION_CODE"}]})
    assert "mean REGION_CODE" in api("POST", f"/runs/{chosen['id']}/rerun", status=409)["message"]
    assert api("POST", f"/runs/{usual['id']}/rerun")["parameters"] == {"REGION_CODE": "eu"}
    assert len(started()) == 1
    assert "mean REGION_CODE" in api("GET", f"/runs/{waiting['id']}")["reason"]


def test_values_need_no_approval_where_one_off_variables_do(admin, api, api_as, new):
    job = new(parameters=[ID])
    team = admin.teams[0]
    teams.change(admin, team, teams.TeamSettings(name=team.name, second_approval=True), utcnow())
    operator = api_as(make.person("operator", "operator", teams=["main"]))
    given = {"parameters": {"CUSTOMER_ID": 1}}
    operator("POST", f"{job}/run", given)
    assert (
        "developer" in operator("POST", f"{job}/run", given | {"env": {"A": "b"}}, 403)["message"]
    )
    api_as(admin, scope="run")("POST", f"{job}/run", given | {"env": {"A": "b"}}, 403)
    api("POST", f"{job}/run", given | {"env": {"A": "b"}})
    assert len(started()) == 1
    assert len(api("GET", "/approvals")["items"]) == 1


@pytest.mark.parametrize("name", ["CUSTOMER_ID", "CUSTOMERID"])
def test_a_one_off_variable_cannot_stand_for_a_parameter(api, new, name):
    job = new(parameters=[ID | {"default": 1}])
    assert "give it as one" in api("POST", f"{job}/run", {"env": {name: "x"}}, 422)["message"]


@pytest.mark.parametrize(
    ("body", "says"),
    [
        *(
            ({"parameters": [{"name": it}]}, "how a command runs")
            for it in ("PATH", "LD_PRELOAD", "BASH_ENV")
        ),
        ({"box": {}, "parameters": [{"name": "PATH"}]}, "how a command runs"),
        ({"parameters": [{"name": "KEY"}]}, "has a secret KEY"),
        ({"parameters": [{"name": "A"}], "env": {"A": "1"}}, "also in the job's env"),
        ({"parameters": [{"name": "A"}, {"name": "a"}]}, "given twice"),
        ({"parameters": [ID], "schedule": {"every": 600}}, "Give it a default"),
        ({"parameters": [ID], "placeholder": True}, "has no parameters"),
        (
            {"parameters": [ID], "command": "echo {{parameters.CUSTOMER_ID}}"},
            'Write "$CUSTOMER_ID"',
        ),
        *(
            ({"parameters": [REGION], "http": {"url": url}}, "the scheme or the host")
            for url in (
                "https://{{parameters.REGION}}.example.com/",
                "{{parameters.REGION}}://a/",
                "https://a{{parameters.REGION}}",
            )
        ),
        (
            {"parameters": [REGION], "http": {"url": "https://a/{{parameters.REGON}}"}},
            "only REGION",
        ),
        (
            {"parameters": [REGION], "http": {"url": "https://a/", "body": "{{params.REGION}}"}},
            "Write {{parameters",
        ),
        (
            {"parameters": [REGION], "http": {"url": "https://a/", "body": "{{REGION}}"}},
            "Write {{parameters",
        ),
    ],
)
@pytest.mark.parametrize("backend", ["sqlite"])
def test_a_job_that_could_not_keep_values_as_data_is_refused(api, new, body, says):
    api("PUT", "/secrets/KEY", {"value": "hunter2"})
    assert says in new(status=422, **body)


class TestBoxes:
    @pytest.fixture
    def box(self, new):
        box = new("box", box={}, parameters=[ID])
        new("inner", box={}, in_box="box", parameters=[REGION])
        self.plain = new("plain", in_box="box")
        self.deep = new("deep", in_box="inner", for_each=["a"], parameters=[ID | {"max": 100}])
        return box

    def run(self, api, box, customer):
        return api("POST", f"{box}/run", {"parameters": {"CUSTOMER_ID": customer}})["id"]

    def test_every_member_and_item_gets_them(self, api, box):
        self.run(api, box, 42)
        assert values(started()) == {
            "plain": {"CUSTOMER_ID": 42},
            "deep": {"CUSTOMER_ID": 42, "REGION": "eu"},
        }

    def test_a_members_own_rules_still_hold(self, api, box):
        self.run(api, box, 101)
        assert list(values(started())) == ["plain"]
        assert "100 or less" in api("GET", f"{self.deep}/runs")["items"][0]["reason"]

    def test_mending_uses_the_values_of_that_run_of_the_box(self, api, box):
        first = self.run(api, box, 1)
        finish(started(), RunState.FAILED)
        self.run(api, box, 2)
        finish(started(), RunState.FAILED)
        api("POST", f"{self.plain}/force-start")
        forced = started()
        assert values(forced) == {"plain": {"CUSTOMER_ID": 2}}
        finish(forced)
        api("POST", f"/runs/{first}/rerun-failures")
        assert [it["CUSTOMER_ID"] for it in values(started()).values()] == [1, 1]

    def test_a_member_that_is_run_alone_asks_for_them(self, api, box):
        api("POST", f"{self.plain}/run", status=422)
        self.run(api, self.plain, 7)
        assert values(started()) == {"plain": {"CUSTOMER_ID": 7}}

    def test_a_box_and_its_members_must_agree_whichever_is_saved(self, api, new, box):
        assert "Its box gives it" in new("clash", 422, in_box="box", env={"CUSTOMER_ID": "1"})
        new("call", in_box="inner", http={"url": "https://a/{{parameters.REGION}}"}, pool="p")
        inner = "/jobs/" + api("GET", "/jobs?q=inner")["items"][0]["id"]
        assert "member call" in api("PATCH", inner, {"parameters": []}, 422)["message"]
        assert "member deep" in api("PATCH", box, {"parameters": []}, 422)["message"]
        api("PATCH", self.plain, {"env": {"A": "1"}})
        assert (
            "member plain" in api("PATCH", box, {"parameters": [ID, {"name": "A"}]}, 422)["message"]
        )

    def test_one_file_can_add_a_parameter_and_a_member_that_uses_it(self, api):
        text = """jobs:
          - {name: call, in_box: box, http: {url: "https://a/{{parameters.DAY}}"}}
          - {name: box, box: {}, parameters: [{name: DAY, type: date, default: 2027-01-31}]}"""
        given = {"files": [{"name": "a.yaml", "text": text}], "source": "git"}
        assert api("POST", "/apply", given)["state"] == "applied"
        assert api("POST", "/apply", given)["state"] == "unchanged"
        given["files"][0]["text"] = text.replace("name: DAY", "name: WHEN")
        assert "names no parameter" in api("POST", "/plan", given, 422)["message"]


@pytest.mark.parametrize("backend", ["sqlite"])
class TestForms:
    @pytest.fixture
    def client(self, admin, browse_as):
        return browse_as(admin)

    def test_a_refused_run_keeps_what_was_typed(self, api, new, client):
        job = new(parameters=[ID, REGION, {"name": "DRY", "type": "boolean", "default": True}])
        typed = {
            "parameters.CUSTOMER_ID": "4x",
            "parameters.REGION": "us",
            "boolean_parameters": "DRY",
        }
        refused = client.submit(f"{job}/run", typed)
        assert "Give a whole number" in refused.text
        assert re.findall(r'value="(4x)"|value="(us)" selected|(checked)', refused.text) == [
            ("4x", "", ""),
            ("", "us", ""),
        ]
        client.submit(f"{job}/run", typed | {"parameters.CUSTOMER_ID": " 4 "})
        [run] = api("GET", f"{job}/runs")["items"]
        assert run["parameters"] == {"CUSTOMER_ID": 4, "REGION": "us", "DRY": False}
        assert "CUSTOMER_ID 4 Parameter" in text_of(client.get(f"/runs/{run['id']}"))

    def test_rows_are_added_changed_and_removed(self, admin, api, client):
        job = make.job(admin, parameters=[ID, REGION | {"choices": ["eu", "a, b"]}])
        form = as_sent(job.current.parsed_body, version="1")
        assert client.submit(f"/jobs/{job.id}/edit", form).status_code == 303
        assert job.version == 1
        form |= {"parameters.0.remove": "on", "parameters.5.type": "text", "parameters.7.min": "1"}
        form |= {
            "parameters.7.name": "PATH",
            "parameters.7.type": "choice",
            "parameters.7.choices": "a, b",
        }
        refused = html.unescape(client.submit(f"/jobs/{job.id}/edit", form).text)
        assert re.search(r'parameters-1-name-notes">\s*<div[^>]*>The variable PATH', refused)
        client.submit(f"/jobs/{job.id}/edit", form | {"parameters.7.name": "KIND"})
        saved = api("GET", f"/jobs/{job.id}")["parameters"]
        assert [(it["name"], it["choices"]) for it in saved] == [
            ("REGION", ["eu", "a, b"]),
            ("KIND", ["a", "b"]),
        ]

    def test_an_approver_sees_all_that_changed_in_a_parameter(self, api, new, client):
        job = new(parameters=[{"name": "A", "pattern": "[a-z]+"}])
        api("PATCH", job, {"parameters": [{"name": "A", "pattern": ".*"}]})
        assert '+ A: text, pattern ".*"' in text_of(client.get(f"{job}/versions"))


def test_a_force_start_does_not_change_the_values_that_someone_asked_for(api, new):
    hour = (utcnow().hour + 3) % 24
    job = new(parameters=[ID], window={"start": f"{hour:02}:00", "end": f"{hour:02}:30"})
    api("POST", f"{job}/run", {"parameters": {"CUSTOMER_ID": 42}})
    assert started() == []
    refusal = api("POST", f"{job}/force-start", {"parameters": {"CUSTOMER_ID": 43}}, 409)
    assert "waits with other values" in refusal["message"]
    api("POST", f"{job}/force-start")
    assert values(started()) == {"job": {"CUSTOMER_ID": 42}}


def test_the_force_form_does_not_take_one_dates_values_to_another(admin, api, new, browse_as):
    box, member = new("box", box={}, parameters=[ID]), new("member", in_box="box")
    for day in (1, 2):
        given = {"parameters": {"CUSTOMER_ID": day}, "business_date": f"2026-12-0{day}"}
        api("POST", f"{box}/run", given)
        finish(started(), RunState.FAILED)
    pages = browse_as(admin)
    assert 'name="values_for" value="2026-12-02"' in pages.get(f"{member}/force").text
    form = {
        "values_for": "2026-12-02",
        "business_date": "2026-12-01",
        "parameters.CUSTOMER_ID": "2",
    }
    page = pages.submit(f"{member}/force", form)
    assert "has other values" in page.text
    assert 'name="values_for" value="2026-12-01"' in page.text
    assert started() == []


def test_a_renamed_parameter_of_a_box_is_not_swapped_for_a_default(api, new):
    box, member = new("box", box={}, parameters=[REGION]), new("member", in_box="box")
    run = api("POST", f"{box}/run", {"parameters": {"REGION": "us"}})
    finish([work := started()[0]], RunState.FAILED)
    api("PATCH", box, {"parameters": [REGION | {"name": "ZONE"}]})
    assert "REGION" in api("POST", f"/runs/{work.run_id}/rerun", status=409)["message"]
    api("POST", f"/runs/{run['id']}/rerun-failures")
    assert started() == []
    assert "REGION" in api("GET", f"{member}/runs")["items"][0]["reason"]


@pytest.mark.parametrize(("region", "goes_on"), [("us", False), ("eu", True)])
def test_nor_is_that_of_a_fan_out_if_its_value_was_chosen(api, new, region, goes_on):
    job = new(parameters=[REGION], for_each=["a", "b"], max_parallel=1)
    api("POST", f"{job}/run", {"parameters": {"REGION": region}})
    first = started()
    api("PATCH", job, {"parameters": [REGION | {"name": "ZONE"}]})
    assert bool(finish(first)) == goes_on


def test_a_rerun_keeps_an_empty_value_though_there_is_a_default_now(api, new):
    job = new(parameters=[{"name": "ONLY"}])
    run = api("POST", f"{job}/run")
    finish(started())
    api("PATCH", job, {"parameters": [{"name": "ONLY", "default": "prod"}]})
    assert api("POST", f"/runs/{run['id']}/rerun")["parameters"] == {"ONLY": ""}


def test_a_member_that_runs_alone_keeps_to_its_boxs_rules(api, new):
    new("box", box={}, parameters=[ID | {"max": 500}])
    member = new("member", in_box="box", parameters=[ID | {"min": 1}])
    for value, status in ((0, 422), (501, 422), (500, 202)):
        api("POST", f"{member}/run", {"parameters": {"CUSTOMER_ID": value}}, status)


def test_a_mark_keeps_the_values_of_the_run_that_it_makes_up_for(api, new):
    job = new(parameters=[REGION])
    api("POST", f"{job}/run", {"parameters": {"REGION": "us"}, "release_dependants": True})
    finish(started(), RunState.FAILED)
    marked = api("POST", f"{job}/mark", {"state": "failed"})
    assert api("POST", f"/runs/{marked['id']}/rerun")["parameters"] == {"REGION": "us"}


def test_what_could_never_get_its_value_safely_is_refused_at_save(new):
    new("fix", parameters=[ID])
    assert "none for CUSTOMER_ID" in new(repair_job="fix", status=422)
    wait = {"path": "/in/{{env.CUSTOMER_ID}}"}
    assert "is a parameter" in new(file=wait, parameters=[ID], status=422)


@pytest.mark.parametrize(("text", "is_ticked"), [("false", False), ("Yes", True)])
def test_a_link_can_fill_in_a_tick_box(admin, new, browse_as, text, is_ticked):
    job = new(parameters=[{"name": "DRY", "type": "boolean", "default": not is_ticked}])
    page = browse_as(admin).get(f"{job}/run?parameters.DRY={text}").text
    assert ("checked" in re.search(r'<input[^>]*name="parameters.DRY"[^>]*>', page)[0]) == is_ticked


def test_a_members_own_default_is_not_held_to_its_boxs_rules_in_a_rerun(api, new):
    box = new("box", box={}, parameters=[{"name": "N", "type": "integer", "max": 500}])
    new("member", in_box="box", parameters=[{"name": "N", "type": "integer", "default": 1000}])
    api("POST", f"{box}/run")
    finish([work := started()[0]], RunState.FAILED)
    assert api("POST", f"/runs/{work.run_id}/rerun")["parameters"] == {"N": 1000}


@pytest.mark.parametrize(("region", "status"), [("eu", 202), ("us", 409)])
def test_a_member_that_ran_alone_is_rerun_without_a_value_that_nobody_chose(
    api, new, region, status
):
    box, member = new("box", box={}, parameters=[REGION]), new("member", in_box="box")
    run = api("POST", f"{member}/run", {"parameters": {"REGION": region}})
    finish(started(), RunState.FAILED)
    api("PATCH", box, {"parameters": []})
    api("POST", f"/runs/{run['id']}/rerun", status=status)
