"""The flat body, and the tagged union that Rota makes of it."""

import pytest
import sqlalchemy as sa

from portal.db import db, transaction
from portal.executor.payloads.base import BasePayload
from portal.scheduler.actions import manual_runs
from portal.scheduler.jobs import diffs
from portal.scheduler.jobs.body import KINDS, JobBody, payload_fields, read_stored
from portal.scheduler.jobs.models import Version
from tests.support import make
from tests.support.make import at, runs_of, tick


@pytest.mark.parametrize(
    ("fields", "kind", "needs_grant", "is_executable"),
    [
        ({"command": "true"}, "command", True, True),
        ({"file": {"path": "x"}}, "file", True, True),
        ({"http": {"url": "http://a.test/"}}, "http", False, True),
        ({"box": {}}, "box", False, False),
        ({"placeholder": True}, "placeholder", False, False),
    ],
)
def test_each_body_has_one_kind(fields, kind, needs_grant, is_executable):
    spec = JobBody(name="job", shell="sh", **fields).spec()
    assert (spec.payload.kind, spec.payload.needs_grant) == (kind, needs_grant)
    assert spec.is_executable == is_executable
    assert hasattr(spec.payload, "shell") == (kind == "command")


@pytest.mark.parametrize(
    "stored",
    [
        {"name": "job", "shell": "sh"},
        {"name": "job", "kind_from_the_future": {}, "shell": "sh"},
        {"name": "job", "command": "true", "box": {}},
        ["not a body"],
    ],
)
def test_a_stored_body_of_no_known_kind_starts_nothing(admin, stored):
    assert read_stored(stored).spec().payload.kind == "unreadable"
    job = make.job(admin)
    manual_runs.run_ad_hoc(admin, job, manual_runs.AdHoc(), at(0))
    with transaction():
        db.session.execute(sa.update(Version).values(body=stored))
    assert tick(at(0)) == []
    assert [(run.state, run.reason_code) for run in runs_of(job)] == [("failed", "unreadable_job")]


def test_a_job_may_be_named_with_the_words_for_an_unreadable_one(admin, api):
    name = "Rota cannot read this job. Save it again."
    job = make.job(admin, name=name, description="Mine")
    assert api("GET", f"/jobs/{job.id}")["description"] == "Mine"


def test_a_job_that_changes_kind_and_back_keeps_its_options(admin, api):
    path = f"/jobs/{make.job(admin, env={'A': 'b'}, cwd='/srv').id}"
    assert api("PATCH", path, {"http": {"url": "http://a.test/"}})["command"] is None
    back = api("PATCH", path, {"command": "pwd"})
    assert (back["http"], back["env"], back["cwd"]) == (None, {"A": "b"}, "/srv")


@pytest.mark.parametrize("name", ["cwd", "timeout"])
def test_a_new_kind_cannot_take_the_name_of_another_field(name):
    clashing = type(
        "Sleep", (BasePayload,), {"__annotations__": {name: int}, "__module__": __name__}
    )
    with pytest.raises(TypeError, match=f"both have {name}"):
        payload_fields([*KINDS.values(), clashing])


def test_a_diff_shows_a_payloads_durations_in_words():
    old, new = (JobBody(name="job", file={"path": "x", "steady_for": n}) for n in (5, 120))
    [difference] = diffs.between(old, new)
    assert difference == diffs.Difference(
        "file steady for", [("-", "5 seconds"), ("+", "2 minutes")]
    )


def test_an_unreadable_job_lists_its_versions_and_cannot_be_copied(admin, api):
    path = f"/jobs/{make.job(admin).id}"
    with transaction():
        db.session.execute(sa.update(Version).values(body={"name": "job"}))
    assert [each["name"] for each in api("GET", f"{path}/versions")["items"]] == ["job"]
    refusal = api("POST", f"{path}/copy", {"name": "copy"}, 422)
    assert refusal["message"] == "Rota cannot read this job. Save it again."


def test_a_file_wait_has_none_of_a_commands_exit_codes():
    payload = JobBody(name="job", file={"path": "x"}, success_codes=[3]).spec().payload
    assert not hasattr(payload, "success_codes")
