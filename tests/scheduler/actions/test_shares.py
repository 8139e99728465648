"""Someone with whom a job is shared runs it, reads their own runs, and learns nothing else."""

import pytest

from portal.alerts import triage
from portal.clock import utcnow
from portal.db import transaction
from portal.executor.spool import Output
from portal.scheduler.runs.attempts import output
from portal.scheduler.runs.models import RunState
from tests.support import make
from tests.support.client import text_of

ID = {"name": "CUSTOMER_ID", "type": "integer", "required": True, "label": "Customer number"}
VALUES = {"parameters": {"CUSTOMER_ID": 42}}


@pytest.fixture
def sam(admin):
    return make.person("sam", "requester", teams=["support"])


@pytest.fixture
def job(admin, api, sam):
    job = make.job(admin, name="refund", command="./hidden.sh", parameters=[ID], timeout=None)
    api("POST", f"/jobs/{job.id}/shares", {"team": "Support"}, 201)
    return f"/jobs/{job.id}"


def print_and_end(state=RunState.SUCCEEDED):
    for work in make.tick(utcnow()):
        with transaction():
            output.store(
                [Output(work.attempt_id, 0, b"refunded %d" % work.parameters["CUSTOMER_ID"])]
            )
        make.end(work, utcnow(), state)
    make.tick(utcnow())


def test_they_run_it_and_read_only_their_own_output(api, api_as, browse_as, sam, job):
    theirs, other = api_as(sam), api_as(make.person("kim", "advisor", teams=["support"]))
    [listed] = theirs("GET", "/shared-jobs")["items"]
    assert listed.keys() == {"id", "name", "team", "description", "parameters", "unavailable"}
    run = f"/runs/{theirs('POST', f'{job}/run', VALUES, 202)['id']}"
    print_and_end(RunState.FAILED)
    assert theirs("GET", f"{run}/log") == "refunded 42"
    seen = theirs("GET", run)
    assert (seen["state"], seen["reason"], seen["parameters"]) == (
        "failed",
        None,
        VALUES["parameters"],
    )
    page = text_of(browse_as(sam).get(f"/shared{run}"))
    assert "Customer number 42" in page
    assert "refunded 42" in page
    assert "went wrong" not in page
    other("POST", f"{job}/run", VALUES, 202)
    for path in (run, f"{run}/log"):
        other("GET", path, status=403)
    theirs("GET", f"/runs/{api('POST', f'{job}/run', VALUES | {'timeout': 5})['id']}", status=403)


@pytest.mark.parametrize(
    "option",
    [
        {"env": {"A": "b"}},
        {"timeout": 5},
        {"business_date": "2020-01-01"},
        {"release_dependants": True},
    ],
)
def test_they_choose_nothing_but_the_values(api_as, sam, job, option):
    assert (
        "only its parameters" in api_as(sam)("POST", f"{job}/run", VALUES | option, 403)["message"]
    )


@pytest.mark.parametrize(
    ("method", "path", "body"),
    [
        ("POST", "/pause", {"reason": "hidden"}),
        ("PUT", "/mode", {"mode": "hold"}),
        ("DELETE", "", None),
    ],
)
def test_a_job_that_its_team_has_stopped_cannot_be_run(api, api_as, sam, job, method, path, body):
    api(method, job + path, body)
    refusal = api_as(sam)("POST", f"{job}/run", VALUES, 409)["message"]
    assert "has stopped this job" in refusal
    assert "hidden" not in refusal


def test_ending_the_share_ends_all_access(api, api_as, browse_as, sam, job):
    theirs, client = api_as(sam), browse_as(sam)
    run = theirs("POST", f"{job}/run", VALUES)
    assert client.get("/").location == "/shared"
    same = api("POST", f"{job}/shares", {"team": "support"})
    [share] = api("GET", f"{job}/shares")["items"]
    assert share == same
    api("DELETE", f"{job}/shares/{share['id']}")
    theirs("POST", f"{job}/run", VALUES, 403)
    theirs("GET", f"/runs/{run['id']}/log", status=403)
    assert "No job is shared with you" in client.get("/shared").text
    assert client.get(f"/shared/runs/{run['id']}").status_code == 403


def test_a_tokens_limits_hold_for_shared_jobs(api, api_as, job):
    both = make.person("both", "developer", teams=["support", "web"])
    api("POST", f"{job}/shares", {"email": "Both@Example.com"})
    api_as(both, scope="read")("POST", f"{job}/run", VALUES, 403)
    api_as(both, team="web")("POST", f"{job}/run", VALUES, 403)
    api_as(both, team="support", scope="run")("POST", f"{job}/run", VALUES, 202)


def test_a_box_shows_its_members_output_and_not_their_names(admin, api, browse_as, sam):
    box = make.job(admin, name="offboard", box={}, parameters=[ID])
    make.job(admin, name="hidden-step", in_box="offboard")
    api("POST", f"/jobs/{box.id}/shares", {"email": sam.email})
    client = browse_as(sam)
    where = client.submit(f"/shared/jobs/{box.id}", {"parameters.CUSTOMER_ID": "7"}).location
    print_and_end()
    assert "refunded 7" in (page := client.get(where).text)
    assert "hidden-step" not in page


@pytest.mark.parametrize("body", [{}, {"email": "nobody@example.com"}, {"team": "nobody"}])
def test_it_is_shared_only_with_someone_who_exists(api, job, body):
    api("POST", f"{job}/shares", body, 422)


def test_stopping_the_job_cancels_their_runs_that_wait(api, api_as, sam, job):
    ids = [api_as(sam)("POST", f"{job}/run", VALUES)["id"] for _ in range(3)]
    [first] = make.tick(utcnow())
    api("POST", f"{job}/pause")
    make.end(first, utcnow())
    assert make.tick(utcnow()) == []
    runs = [api("GET", f"/runs/{each}") for each in ids]
    assert [run["state"] for run in runs] == ["succeeded", "cancelled", "cancelled"]
    assert runs[1]["reason"] == "Its team has stopped this job: it is paused."
    api("POST", f"/runs/{ids[1]}/rerun", {"timeout": 5})
    assert len(make.tick(utcnow())) == 1


def test_stopping_its_box_stops_them_too(admin, api, api_as, sam, job):
    box = make.job(admin, name="box", box={}, parameters=[ID])
    api("PATCH", job, {"in_box": "box", "confirm": True})
    hour = (utcnow().hour + 3) % 24
    api(
        "PATCH",
        job,
        {"window": {"start": f"{hour:02}:00", "end": f"{hour:02}:30"}, "confirm": True},
    )
    waiting = api_as(sam)("POST", f"{job}/run", VALUES)["id"]
    assert make.tick(utcnow()) == []
    api("POST", f"/jobs/{box.id}/pause")
    assert "its box" in api_as(sam)("POST", f"{job}/run", VALUES, 409)["message"]
    api("POST", f"{job}/force-start")
    assert [work.run_id for work in make.tick(utcnow())] == [waiting]


def test_their_success_makes_up_only_for_an_outsiders_failure(api, api_as, sam, job):
    def alerts_after(who, state, **more):
        who("POST", f"{job}/run", VALUES | more)
        print_and_end(state)
        for _ in range(2):
            triage.triage_pending(utcnow())
        return len(api("GET", "/alerts")["items"])

    theirs = api_as(sam)
    assert alerts_after(theirs, RunState.FAILED) == 1
    assert alerts_after(theirs, RunState.SUCCEEDED) == 0
    assert alerts_after(api, RunState.FAILED, timeout=5) == 1
    assert alerts_after(theirs, RunState.FAILED) == 1
    assert alerts_after(theirs, RunState.SUCCEEDED) == 1
    assert alerts_after(api, RunState.SUCCEEDED, timeout=5) == 0


def test_they_cannot_use_up_the_teams_backlog(app, api, api_as, sam, job, monkeypatch):
    monkeypatch.setattr(app.config["ROTA"], "max_backlog", 20)
    for status in (202, 202, 429):
        api_as(sam)("POST", f"{job}/run", VALUES, status)
    api("POST", f"{job}/run", VALUES | {"timeout": 5})
