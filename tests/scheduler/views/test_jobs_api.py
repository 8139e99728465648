import csv
import io
import re

import pytest
import sqlalchemy as sa

from portal.db import db
from portal.scheduler.jobs.team_values import Secret
from tests.support import make

BODY = {
    "name": "nightly",
    "command": "true",
    "schedule": {"cron": "30 2 * * *", "timezone": "europe/london"},
}


@pytest.fixture
def job(api):
    return f"/jobs/{api('POST', '/jobs', BODY, 201)['id']}"


def test_a_new_job_has_the_stated_defaults(api, job):
    found = api("GET", job)
    assert found["schedule"] == {"cron": "30 2 * * *", "timezone": "Europe/London"}
    defaults = {
        "timeout": 86400,
        "retries": 0,
        "retry_delay": 30,
        "overlap": "skip",
        "missed": "latest",
    }
    assert found.items() >= (defaults | {"team": "main", "version": 1, "state": "active"}).items()
    assert [bool(re.fullmatch(r".{10}T0[12]:30:00\.000Z", at)) for at in found["next_runs"]] == [
        True
    ] * 3


@pytest.mark.parametrize(
    ("change", "field"),
    [
        ({"schedule": {"cron": "61 * * * *"}}, "schedule.cron"),
        ({"schedule": {"cron": "* * * * *", "timezone": "Mars"}}, "schedule.timezone"),
        ({"schedule": {"cron": "* * * * *", "every": 60}}, "schedule"),
        ({"schedule": {"at": "2020-01-01T00:00:00Z"}}, "schedule"),
        ({"schedule": {"at": "2040-01-01T00:00:00"}}, "schedule.at"),
        ({"command": "x" * 100_001}, "command"),
        ({"env": {"A B": "c"}}, "env"),
        ({"env": {"A": "é" * 60_000}}, "env"),
        ({"secrets": ["ABSENT"]}, "secrets"),
        ({"command": None, "http": {"url": "file:///etc/passwd"}}, "http.url"),
        (
            {"command": None, "http": {"url": "http://a", "headers": {"A": "b\r\nC: d"}}},
            "http.headers.A",
        ),
        ({"command": None}, ""),
    ],
)
def test_bad_input_names_its_field(api, change, field):
    assert list(api("POST", "/jobs", BODY | change, 422)["detail"]) == [field]
    assert api("GET", "/jobs")["items"] == []


def test_an_edit_adds_a_version_and_a_revert_adds_another(api, job):
    assert api("PATCH", job, api("GET", job))["version"] == 1
    assert (
        api("PATCH", job, {"http": {"url": "https://example.com"}, "version": 1})["command"] is None
    )
    api("PATCH", job, {"retries": 1, "version": 1}, 409)
    api("POST", f"{job}/revert", {"version": 1})
    versions = api("GET", f"{job}/versions")["items"]
    assert [(v["version"], v["command"]) for v in versions] == [(3, "true"), (2, None), (1, "true")]


def test_names_are_unique_in_a_team_among_jobs_that_are_not_deleted(api, job):
    api("POST", "/jobs", BODY | {"name": "NIGHTLY"}, 409)
    assert api("DELETE", job)["next_runs"] == []
    api("POST", f"{job}/run", status=409)
    api("POST", "/jobs", BODY)
    api("POST", f"{job}/restore", status=409)
    assert api("POST", f"{job}/restore", {"name": "older"})["state"] == "active"
    assert api("POST", f"{job}/copy", {"name": "twin"}, 201)["schedule"]["cron"] == "30 2 * * *"


def test_the_list_filters_and_pages(api):
    ids = [
        api("POST", "/jobs", BODY | {"name": f"Zoë {n}%", "tags": [f"t{n % 2}"]})["id"]
        for n in range(5)
    ]
    api("POST", "/jobs/pause", {"ids": ids[:2], "reason": "freeze"})
    api("DELETE", f"/jobs/{ids[4]}")

    def found(query):
        return [ids.index(job["id"]) for job in api("GET", f"/jobs?{query}")["items"]]

    assert [
        found(q) for q in ("q=ZOË 3%25", "tag=t1", "state=paused", "state=deleted", "team=x")
    ] == [[3], [3, 1], [1, 0], [4], []]
    page = api("GET", "/jobs?limit=3")
    rest = api("GET", page["next"].partition("/api/v1")[2])
    assert ([job["id"] for job in page["items"] + rest["items"]], rest["next"]) == (
        ids[3::-1],
        None,
    )
    api("GET", "/jobs?limit=501", status=422)


def test_a_bulk_action_is_all_or_nothing(api, api_as, job):
    guest = api_as(make.person("guest", "developer", teams=["guests"]))
    own = guest("POST", "/jobs", {"name": "own", "http": {"url": "https://example.com"}})["id"]
    guest("POST", "/jobs/pause", {"ids": [own, job[6:]]}, 403)
    assert guest("GET", f"/jobs/{own}")["state"] == "active"
    assert guest("GET", job).keys() == {
        "id",
        "name",
        "team",
        "schedule",
        "state",
        "version",
        "next_runs",
    }


def test_every_action_is_in_the_audit_trail_and_its_export_is_text(api, job):
    api("PATCH", job, {"retries": 2})
    api("POST", f"{job}/pause", {"reason": "=1+1"})
    api("POST", f"{job}/resume")
    api("POST", f"/runs/{api('POST', f'{job}/run', status=202)['id']}/cancel")
    api("DELETE", job)
    done = [entry["action"] for entry in reversed(api("GET", f"{job}/audit")["items"])]
    assert done == [
        f"job.{v}"
        for v in ("created", "edited", "paused", "resumed", "run", "run_cancelled", "deleted")
    ]
    _, row = csv.reader(io.StringIO(api("GET", "/audit.csv?what=paused")))
    assert row[1:] == ["admin@example.com", "job.paused", "main/nightly", "'=1+1"]


def test_a_secret_is_sealed_and_never_read_back(api, job):
    answer = api("PUT", "/secrets/KEY", {"value": "hunter2"})
    api("PATCH", job, {"secrets": ["KEY"]})
    seen = [
        answer,
        api("GET", "/secrets"),
        api("GET", "/audit"),
        db.session.scalar(sa.select(Secret.sealed)),
    ]
    assert "hunter2" not in repr(seen)
    assert "nightly" in api("DELETE", "/secrets/KEY", status=409)["message"]


def test_the_next_runs_point_out_a_change_of_the_clocks(api):
    schedule = {
        "cron": "30 2 * * *",
        "timezone": "America/New_York",
        "starts_at": "2035-03-10T00:00:00Z",
    }
    job = api("POST", "/jobs", BODY | {"schedule": schedule})
    first, second = api("GET", f"/jobs/{job['id']}/next?count=2")["items"]
    assert (first["note"], second["at"]) == (None, "2035-03-11T07:00:00.000Z")
    assert second["note"].startswith("moved")
