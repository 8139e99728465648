"""What is refused when a job is saved: templates, the names of inputs, outputs and artifacts."""

import pytest
import sqlalchemy as sa

from portal.db import db, transaction
from portal.scheduler.jobs.body import JobBody
from portal.scheduler.jobs.models import Version
from portal.scheduler.views.job_form import to_text
from tests.support import make
from tests.support.client import text_of
from tests.support.imports import read

pytestmark = pytest.mark.parametrize("backend", ["sqlite"])

CALL = {"url": "http://a.test/"}


@pytest.fixture
def save(api):
    api("POST", "/jobs", {"name": "extract", "command": "true"})
    api("PUT", "/secrets/KEY", {"value": "hunter2"})
    api("PUT", "/globals/MODE", {"value": "final"})

    def save(status, **body):
        command = {} if body.keys() & {"http", "file"} else {"command": "true"}
        return api("POST", "/jobs", {"name": "job"} | command | body, status)

    return save


@pytest.mark.parametrize(
    ("body", "field", "says"),
    [
        ({"inputs": {"A": "extract.a"}, "env": {"A": "1"}}, "inputs", "also in the job's env"),
        ({"inputs": {"KEY": "extract.a"}, "secrets": ["KEY"]}, "inputs", "job's secrets"),
        ({"inputs": {"MODE": "extract.a"}, "globals": ["MODE"]}, "inputs", "job's globals"),
        ({"inputs": {"PATH": "extract.a"}}, "inputs", "such as INPUT_PATH"),
        ({"inputs": {"LD_PRELOAD": "extract.a"}}, "inputs", "changes how a command runs"),
        ({"inputs": {"BASH_ENV": "extract.a"}, "file": {"path": "x"}}, "inputs", "changes how"),
        ({"env": {"A": "{{Date}}"}}, "env", "Write {{date}}."),
        ({"cwd": "/srv/{{day}}"}, "cwd", "write {{date}}"),
        ({"file": {"path": "{{today}}.csv"}}, "file.path", "not a template that Rota knows"),
        ({"artifacts": ["{{item}}.csv"]}, "artifacts", "needs for_each"),
        ({"artifacts": ["out/**/*.csv"]}, "artifacts.0", "out/*/*.csv"),
        ({"http": {"url": "http://a.test/{{inputs.X}}"}}, "http.url", "It has none."),
        ({"http": {"url": "{{item}}"}, "for_each": ["a"]}, "http.url", "scheme or the host"),
        ({"http": {"url": "http://{{item}}/"}, "for_each": ["a"]}, "http.url", "or the host"),
        ({"http": CALL | {"headers": {"Host": "{{item}}"}}}, "http.headers", "choose the host"),
        ({"http": CALL | {"headers": {"A": "{{secret.KEY}}"}}}, "http.headers", "{{secrets.KEY}}"),
        ({"http": CALL | {"body": "{{date:yyyy}}"}}, "http.body", "{{date:%Y%m%d}}"),
        ({"http": CALL | {"outputs": ["a.b"]}}, "http.outputs", "rows=result.count"),
        ({"http": CALL | {"outputs": {"a": 1}}}, "http.outputs", "Give a the path"),
        ({"http": CALL | {"outputs": "rows"}}, "http.outputs", "Give a list"),
    ],
)
def test_a_mistake_is_refused_at_its_field(save, body, field, says):
    assert says in save(422, **body)["detail"][field]


def test_a_call_has_no_variables_so_its_inputs_may_have_any_name(save):
    call = {"url": "http://a.test/{{inputs.PATH}}"}
    assert save(201, http=call, inputs={"PATH": "extract.path"})["http"]["url"] == call["url"]


def test_a_commands_own_text_is_not_a_template(save):
    command = "ansible -a '{{ item }} {{Date}}'"
    assert save(201, command=command)["command"] == command


@pytest.mark.parametrize(
    ("upstream", "gives"),
    [
        ({"file": {"path": "x"}}, "only path"),
        ({"http": CALL | {"outputs": {"rows": "a.b"}}}, "only rows"),
        ({"http": CALL}, "none"),
    ],
)
def test_an_output_that_the_upstream_cannot_give_is_refused(save, upstream, gives):
    save(201, name="up", **upstream)
    refusal = save(422, inputs={"A": "up.wrong"})
    assert refusal["message"] == f"up has no output wrong. It gives {gives}."


def test_an_edit_cannot_remove_an_input_that_a_template_needs(save, api):
    job = save(201, file={"path": "{{inputs.A}}"}, inputs={"A": "extract.a"})
    assert "names no input" in api("PATCH", f"/jobs/{job['id']}", {"inputs": {}}, 422)["message"]


def test_a_one_off_value_is_checked_too(save, api):
    refusal = api("POST", f"/jobs/{save(201)['id']}/run", {"env": {"A": "{{DATE}}"}}, 422)
    assert "Write {{date}}." in refusal["detail"]["env"]


def test_a_version_from_before_the_checks_is_read_and_run(admin, api):
    job = make.job(admin)
    call = {"url": "http://a.test/{{day}}", "body": "{{Date}} {{item}}"}
    with transaction():
        stored = {"name": "job", "http": call, "env": {"A": "{{secret.X}}"}}
        db.session.execute(sa.update(Version).values(body=stored))
    assert api("GET", f"/jobs/{job.id}")["http"]["url"] == call["url"]
    run = api("POST", f"/jobs/{job.id}/run")
    db.session.expunge_all()
    [started] = make.tick(make.at())
    assert started.run_id == run["id"]
    assert started.call.body == call["body"]


def submit(client, **typed):
    return client.submit("/jobs/new", to_text(JobBody(name="new", command="true"), "UTC") | typed)


@pytest.mark.parametrize(
    ("typed", "saved"),
    [("rows, id\r\n\r\nx", ["rows", "id", "x"]), ("id\r\nn = a.b", {"id": "id", "n": "a.b"})],
)
def test_the_form_takes_a_calls_outputs(admin, api, browse_as, typed, saved):
    fields = {"kind": "http", "http.url": "http://a.test/", "http.outputs": typed}
    assert api("GET", submit(browse_as(admin), **fields).location)["http"]["outputs"] == saved


def test_the_form_takes_artifacts_and_only_new(admin, api, browse_as):
    fields = {"kind": "file", "file.path": "x", "file.only_new": "on", "artifacts": "a, b\r\n\r\nc"}
    job = api("GET", submit(browse_as(admin), **fields).location)
    assert (job["artifacts"], job["file"]["only_new"]) == (["a, b", "c"], True)


def test_the_form_keeps_a_template_that_it_refuses(admin, browse_as):
    answer = submit(browse_as(admin), artifacts="out/{{Date}}.csv")
    assert answer.status_code == 422
    assert "out/{{Date}}.csv" in answer.text
    assert "Write {{date}}." in text_of(answer)


@pytest.mark.parametrize(
    ("name", "paths", "level"),
    [
        ("p_`date +%Y%m%d`.csv", ["p_{{date:%Y%m%d}}.csv"], "approximated"),
        ("p_$(date '+%F').csv", ["p_{{date:%F}}.csv"], "approximated"),
        ("p_{{day}}.csv", [], "refused"),
    ],
)
def test_an_import_reads_the_date_in_a_watched_files_name(backend, name, paths, level):
    reading = read(f"insert_job: w\njob_type: f\nmachine: m\nwatch_file: {name}\n", "UTC")
    assert [draft.body["file"]["path"] for draft in reading.jobs] == paths
    assert level in {finding.level for finding in reading.findings}
