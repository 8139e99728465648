import pytest
import sqlalchemy as sa
from flask import Flask, render_template

from portal.db import connect, db, transaction
from portal.executor.artifacts import ArtifactChunk
from portal.executor.attempt import ArtifactInfo, AttemptResult, AttemptState
from portal.ops import backup, retention
from portal.scheduler.actions import manual_runs
from portal.scheduler.runs.attempts import artifacts
from portal.scheduler.runs.attempts.artifacts import Artifact, StoredChunk
from portal.scheduler.runs.models import Attempt, Run
from portal.scheduler.worker.sql_backend import SqlBackend
from portal.settings import Settings
from tests.support import make
from tests.support.make import at, tick

BACKEND = SqlBackend("worker", ["default"])


def send(started, files):
    """Sends the files two bytes to a chunk."""
    chunks = [
        ArtifactChunk(started.attempt_id, number, start, data[start : start + 2])
        for number, data in enumerate(files.values(), 1)
        for start in range(0, len(data) or 1, 2)
    ]
    BACKEND.append_output([], chunks)


def end(started, files, state=AttemptState.SUCCEEDED):
    send(started, files)
    kept = tuple(ArtifactInfo(name, len(data), False) for name, data in files.items())
    BACKEND.finish([AttemptResult(started.attempt_id, state, at(), "Over.", artifacts=kept)], [])
    db.session.expire_all()


def run_now(admin, job):
    return manual_runs.run_ad_hoc(admin, job, manual_runs.AdHoc(), at())


def count(model):
    return db.session.scalar(sa.select(sa.func.count()).select_from(model))


@pytest.fixture
def started(admin):
    run_now(admin, make.job(admin, retries=1, retry_delay=0))
    return tick(at())[0]


def test_an_artifact_is_listed_with_its_result_and_each_call_can_be_repeated(started, api):
    files, path = {"out/a.csv": b"1,2,3", "empty": b""}, f"/runs/{started.run_id}/artifacts"
    send(started, files)
    assert api("GET", path)["items"] == []
    api("GET", f"{path}/1", status=404)
    end(started, files)
    end(started, files)
    listed = api("GET", path)["items"]
    assert [(each["name"], each["size"]) for each in listed] == [("out/a.csv", 5), ("empty", 0)]
    assert [api("GET", each["url"].partition("/api/v1")[2]) for each in listed] == ["1,2,3", ""]


def test_an_artifact_is_served_only_as_a_download(started, admin, browse_as, app):
    end(started, {'out/<b>"é".html': b"<script>"})
    [(_, path)] = artifacts.links_of(started.run_id)
    answer = browse_as(admin).get(path)
    assert (answer.data, answer.mimetype) == (b"<script>", "application/octet-stream")
    assert answer.headers["X-Content-Type-Options"] == "nosniff"
    assert answer.headers["Content-Disposition"] == (
        "attachment; filename=_b____.html; filename*=UTF-8''%3Cb%3E%22%C3%A9%22.html"
    )
    with app.test_request_context():
        card = render_template("runs/_artifacts.html", run=db.session.get(Run, started.run_id))
    assert "out/&lt;b&gt;" in card
    assert path in card


def test_another_team_can_neither_list_nor_download(started, api_as, browse_as):
    end(started, {"a": b"x"})
    outsider = make.person("outsider", "developer", teams=["others"])
    path = f"/runs/{started.run_id}/artifacts"
    api_as(outsider)("GET", path, status=403)
    api_as(outsider)("GET", f"{path}/1", status=403)
    assert browse_as(outsider).get(f"{path}/1").status_code == 403


def test_each_attempt_has_its_own_artifacts(started, api):
    end(started, {"first": b"1"}, AttemptState.FAILED)
    end(tick(at(1))[0], {"second": b"2"})
    path = f"/runs/{started.run_id}/artifacts"
    assert (api("GET", f"{path}/1?attempt=1"), api("GET", f"{path}/1")) == ("1", "2")
    assert artifacts.links_of(started.run_id) == [("second", f"{path}/1?attempt=2")]


def test_a_lost_attempts_artifacts_come_with_its_true_outcome(started):
    make.end(started, at(), "lost")
    end(started, {"late": b"x"})
    assert [name for name, _ in artifacts.links_of(started.run_id)] == ["late"]


def test_an_artifact_with_a_part_missing_is_not_served(started, api):
    end(started, {"a": b"1234"})
    with transaction():
        db.session.execute(sa.delete(StoredChunk).filter_by(start=2))
    refusal = api("GET", f"/runs/{started.run_id}/artifacts/1", status=404)
    assert "could not be stored" in refusal["message"]


def test_a_box_links_to_the_latest_artifacts_of_its_members_and_items(admin, monkeypatch):
    box = make.job(admin, name="close", box={})
    make.job(admin, name="load", in_box="close", for_each=["eu", "us"])
    make.job(admin, name="report", in_box="close")
    run = run_now(admin, box)
    by_item = {each.item: each for each in tick(at())}
    end(by_item[None], {"a": b"x"})
    end(by_item["eu"], {"a": b"x"})
    end(by_item["us"], {"old": b"x"}, AttemptState.FAILED)
    tick(at())
    manual_runs.rerun(admin, db.session.get(Run, by_item["us"].run_id), manual_runs.Rerun(), at())
    end(tick(at())[0], {"new": b"x"})
    names = ["report: a", "load (eu): a", "load (us): new"]
    assert [name for name, _ in artifacts.links_of(run.id)] == names
    monkeypatch.setattr(artifacts, "MAX_LINKS", 2)
    assert artifacts.links_of(run.id)[2:] == [("More artifacts", f"/runs/{run.id}#artifacts")]


@pytest.mark.parametrize(("kept", "runs_left"), [({"output": 5}, 1), ({"runs": 5}, 0)])
def test_artifacts_go_with_the_output_or_the_run_a_batch_at_a_time(started, api, kept, runs_left):
    end(started, {"a": bytes(60), "empty": b""})
    api("PATCH", "/system/keeping", kept)
    retention.clean_up(at(days=4))
    assert (count(Artifact), count(StoredChunk)) == (2, 31)
    retention.clean_up(at(days=6))
    assert (count(Artifact), count(StoredChunk)) == (0, 11)
    refusal = api("GET", f"/runs/{started.run_id}/artifacts/1", status=404)
    assert "have been removed" in refusal["message"]
    retention.clean_up(at(days=6))
    assert (count(StoredChunk), count(Run)) == (0, runs_left)


def test_a_backup_holds_the_artifacts(started, tmp_path, redis_server):
    end(started, {"a": b"\0\xff\n"})
    backup.write(tmp_path / "backup")
    other = connect(Flask("portal"), Settings(data=tmp_path / "new", redis_url=redis_server.url))
    with other.app_context():
        backup.restore(tmp_path / "backup", at())
        _, data = artifacts.read(db.session.get(Attempt, started.attempt_id), 1)
        assert b"".join(data) == b"\0\xff\n"
