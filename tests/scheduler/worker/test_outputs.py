"""Outputs as they are stored with a run: across attempts, and from a callback."""

import pytest

from portal.clock import utcnow
from portal.scheduler.actions import manual_runs
from tests.support import make


@pytest.mark.parametrize(("second", "outputs"), [("echo b=2", {"b": "2"}), ("true", {})])
def test_only_the_last_attempts_outputs_count(start, second, outputs):
    command = f'{{ [ $ROTA_ATTEMPT = 2 ] || {{ echo a=1; exit 1; }}; {second}; }} >> "$ROTA_OUTPUT"'
    run = start(command=command, retries=1, retry_delay=0).ended()
    assert (run.state, run.attempts, run.outputs) == ("succeeded", 2, outputs)


@pytest.fixture
def awaiting(admin, api, api_as, secret):
    """An asynchronous call that has started. Returns a function that reports and reads its run."""
    secret("KEY", "hunter2")

    def awaiting(outputs):
        call = {"url": "http://a.test/{{secrets.KEY}}", "asynchronous": True, "outputs": outputs}
        job = make.job(admin, utcnow(), http=call)
        manual_runs.run_ad_hoc(admin, job, manual_runs.AdHoc(), utcnow())
        [started] = make.tick(utcnow())

        def report(body, status=200):
            api_as()("POST", started.callback_url.partition("/api/v1")[2], body, status)
            return api("GET", f"/runs/{started.run_id}")

        report.url = started.callback_url
        return report

    return awaiting


@pytest.mark.parametrize(
    "fields", [{"outputs": {"sum": {"rows": 5}, "other": 1}}, {"sum": {"rows": 5}, "other": 1}]
)
def test_a_callback_gives_only_the_named_fields(awaiting, fields):
    report = awaiting({"rows": "sum.rows"})
    report({"state": "succeeded"} | fields)
    run = report({"state": "succeeded"} | fields)
    assert (run["state"], run["outputs"]) == ("succeeded", {"rows": "5"})


def test_a_callback_that_lacks_a_field_fails_the_run_by_name(awaiting):
    report = awaiting(["rows", "id"])
    report({"state": "succeeded", "id": "a"})
    run = report({"state": "succeeded", "id": "a"})
    assert (run["state"], run["outputs"]) == ("failed", {"id": "a"})
    assert run["reason"] == "The callback has no field rows, for the output rows."


def test_a_callback_that_reports_a_failure_keeps_its_own_reason(awaiting):
    run = awaiting(["rows", "id"])({"state": "failed", "message": "No room.", "id": "a"})
    assert (run["reason"], run["outputs"]) == ("No room.", {"id": "a"})


def test_a_callback_cannot_store_a_secret_or_its_own_address(awaiting):
    report = awaiting(["key", "url"])
    run = report({"state": "succeeded", "key": "hunter2", "url": report.url})
    assert (run["state"], run["outputs"]) == ("failed", {})
    assert run["reason"].count("holds a secret") == 2


def test_outputs_are_not_kept_once_the_runs_secret_has_changed(awaiting, secret):
    report = awaiting(["key"])
    secret("KEY", "another")
    run = report({"state": "succeeded", "key": "hunter2"})
    assert (run["state"], run["outputs"]) == ("failed", {})


@pytest.mark.parametrize(
    ("outputs", "body"),
    [
        ([], {"state": "succeeded", "rows": 5}),
        (["rows"], {"stat": "succeeded", "rows": 5}),
        (["rows"], {"progress": 5, "outputs": {"rows": 5}}),
    ],
)
def test_a_field_that_would_be_dropped_by_mistake_is_refused(awaiting, outputs, body):
    assert awaiting(outputs)(body, 422)["state"] == "running"
