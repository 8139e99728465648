import zipfile
from datetime import timedelta

import pytest
from flask import Flask

from portal import derived_data, migrations
from portal.clock import utcnow
from portal.db import connect, db, table, transaction
from portal.insight.summaries import building
from portal.ops import backup, retention
from portal.scheduler.actions import maintenance, manual_runs
from portal.scheduler.jobs import shares
from portal.scheduler.runs.attempts import output_changes, output_search, recovery
from portal.scheduler.runs.attempts.output_search import SOURCE
from portal.scheduler.runs.models import Attempt, RunState
from portal.search import storage
from portal.settings import Settings
from tests.support import make, search
from tests.support.client import text_of
from tests.support.output import prints
from tests.support.search import index_all
from tests.support.waiting import until


@pytest.fixture
def job(admin):
    return make.job(admin)


@pytest.fixture
def found(api):
    return lambda q, **more: search.found(api, "/runs", "id", q=q, **more)


def started(job):
    manual_runs.run_ad_hoc(job.owner, job, manual_runs.AdHoc(), utcnow())
    [work] = make.claim_ready(utcnow())
    return work


def ran(job, text, state=RunState.SUCCEEDED):
    prints(work := started(job), text)
    make.end(work, utcnow(), state)
    return work.run_id


def indexed_under(term):
    return list(storage.matches(SOURCE, [storage.code(term)], (), 2**20))


def test_output_is_found_as_it_is_written_and_is_indexed_at_its_end(job, found):
    index_all()
    prints(work := started(job), "\x1b[31mERROR\x1b[0m \udcff\0 Connec")
    assert found("error") == [work.run_id]
    index_all()
    prints(work, "tion to 10.0.1.15 refused\n")
    assert found("refused connection") == [work.run_id]
    make.end(work, utcnow())
    index_all()
    assert (indexed_under("refused"), output_changes.unrecorded()) == ([work.run_id], [])
    assert db.session.get(output_changes.WatchedAttempt, work.attempt_id) is None
    assert found("Error 10.0.1.15") == [work.run_id]
    assert found("connec") == found("10.0.1.1") == found("error absent") == []


def test_the_words_combine_with_the_other_filters_and_with_paging(admin, api, job, found):
    other = make.job(admin, name="other")
    failed, _, second = ran(job, "disk", RunState.FAILED), ran(job, "fine"), ran(other, "disk")
    index_all()
    prints(running := started(job), "disk")
    assert found("disk", limit=1) == [running.run_id, second, failed]
    assert found("disk", state="failed") == [failed]
    assert found("disk", business_date="2001-01-01") == []
    assert search.found(api, f"/jobs/{other.id}/runs", "id", q="disk") == [second]
    assert found(" ") == [running.run_id]


def test_nobody_searches_another_teams_output(admin, api_as, browse_as, job, found):
    outsider = make.person("outsider", "developer", teams=["sales"])
    shares.add(admin, job, shares.NewShare(email=outsider.email), utcnow())
    theirs, own = (
        ran(job, "salary"),
        ran(make.job(outsider, http={"url": "http://sales.test/"}), "salary"),
    )
    for _ in range(2):
        assert found("salary") == [own, theirs]
        assert search.found(api_as(outsider), "/runs", "id", q="salary", limit=1) == [own]
        assert search.found(api_as(admin, team="main"), "/runs", "id", q="salary") == [theirs]
        index_all()
    assert api_as(make.person("alone", "viewer"))("GET", "/runs?q=salary")["items"] == []
    api_as(outsider)("GET", f"/jobs/{job.id}/runs?q=salary", status=403)
    assert f'/runs/{theirs}"' not in browse_as(outsider).get("/runs?q=salary").text


def test_only_the_ends_of_huge_output_are_searched(job, found):
    filler = "filler line\n" * 25_000
    run_id = ran(job, f"first\n{filler}middle\n{filler}last")
    for _ in range(2):
        assert (found("first last"), found("middle")) == ([run_id], [])
        index_all()


def test_every_attempt_is_searched_within_the_runs_bound(admin, found, monkeypatch):
    monkeypatch.setattr(output_search, "SEARCHED", 40)
    job = make.job(admin, retries=1, retry_delay=0)
    run_id = ran(job, "timeout ...... middle ......", RunState.FAILED)
    index_all()
    assert found("middle") == [run_id]
    [retry] = make.claim_ready(utcnow() + timedelta(hours=1))
    prints(retry, "................ done")
    make.end(retry, utcnow())
    index_all()
    assert (found("timeout done"), found("middle")) == ([run_id], [])


def test_output_that_a_lost_worker_brings_back_is_found(job, found):
    prints(work := started(job), "begun ")
    recovery.declare_lost(lambda workers: workers, utcnow(), "{} is gone.")
    index_all()
    assert found("begun", state="lost") == indexed_under("begun") == [work.run_id]
    prints(work, "late")
    assert found("late") == [work.run_id]
    index_all()
    assert indexed_under("late") == [work.run_id]


def test_an_attempt_that_commits_after_a_later_one_is_found(admin, job, found):
    index_all()
    early = started(job)
    make.end(early, utcnow())
    ran(job, "other")
    attempts = table(Attempt)
    with transaction():
        taken = attempts.delete().where(attempts.c.id == early.attempt_id).returning(attempts)
        row = db.session.execute(taken).one()
    index_all()
    with transaction():
        db.session.execute(attempts.insert().values(dict(zip(attempts.c, row, strict=True))))
    prints(early, "overtaken")
    assert found("overtaken") == [early.run_id]
    index_all()
    assert indexed_under("overtaken") == [early.run_id]


@pytest.mark.parametrize("kept", [{"output": 1}, {"output": None, "runs": 1}])
def test_expired_output_is_not_found_and_newer_output_is(api, job, found, kept):
    ran(job, "ancient")
    index_all()
    api("PATCH", "/system/keeping", kept)
    retention.clean_up(utcnow() + timedelta(2))
    run_id = ran(job, "modern")  # on SQLite, its attempt may have the id of a deleted one
    assert (found("ancient"), found("modern")) == ([], [run_id])
    index_all()
    assert (indexed_under("ancient"), indexed_under("modern")) == ([], [run_id])


@pytest.mark.parametrize("backend", ["sqlite"])
def test_the_page_shows_the_line_and_states_the_bound(admin, browse_as, job):
    ran(job, f"first line\n{'x' * 300} <b>Échec</b> here\nlast line")
    answer = browse_as(admin).get("/runs?q=echec")
    assert "x &lt;b&gt;Échec&lt;/b&gt; here" in answer.text
    assert ("first line" in answer.text, "last 250 kB" in text_of(answer)) == (False, True)


@pytest.mark.parametrize("backend", ["sqlite"])
def test_the_index_is_in_no_backup_and_is_built_after_a_restore(job, tmp_path, redis_server):
    run_id = ran(job, "restored")
    index_all()
    backup.write(file := tmp_path / "backup")
    with zipfile.ZipFile(file) as archive:
        assert [name for name in archive.namelist() if name.startswith("search")] == []
    app = connect(Flask("portal"), Settings(data=tmp_path / "new", redis_url=redis_server.url))
    with app.app_context():
        migrations.upgrade()
        index_all()  # as a Rota that was started and never used has done
        backup.restore(file, utcnow())
        assert derived_data.being_built() == {
            "the search index of output": 0,
            "the summaries of the job figures": 0,
        }
        index_all()
        list(building.steps(utcnow()))
        assert (indexed_under("restored"), derived_data.being_built()) == ([run_id], {})


@pytest.mark.parametrize("backend", ["sqlite"])
def test_the_api_shows_the_progress_during_the_hold_after_a_restore(api, job):
    ran(job, "restored")
    with transaction():
        maintenance.hold_after_restore(utcnow())
    system = api("GET", "/system")
    assert system["closures"][0]["ends_at"] == "2200-01-01T00:00:00Z"
    assert system["being_built"]["the search index of output"] == 0


@pytest.mark.parametrize("backend", ["sqlite"])
def test_a_scheduler_indexes_masked_output_after_rota_rebuild(cluster):
    api = cluster.person("admin", "admin")
    for part in ("web", "worker"):
        cluster.start(part)
    cluster.wait_for(workers=1)
    api.call("PUT", "/secrets/KEY", {"value": "hunter2222"})
    job = api.post("/jobs", {"name": "job", "command": "echo key $KEY", "secrets": ["KEY"]})
    run_id = api.post(f"/jobs/{job['id']}/run")["id"]
    api.run_reaches(run_id, "succeeded")
    assert "System page shows the progress" in cluster.command("rebuild").stdout
    cluster.start("scheduler")
    until(lambda: not api.get("/system")["being_built"])
    assert [each["id"] for each in api.items("/runs?q=key")] == [run_id]
    assert api.items("/runs?q=hunter2222") == []
