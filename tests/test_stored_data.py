"""What a release stored must open in every later one. Each release adds a folder."""

import shutil
import sqlite3
from contextlib import closing

import pytest

from tests.support.site import NO_CALLS_OUT
from tests.support.store import STORED

RELEASES = sorted(STORED.iterdir())


@pytest.mark.parametrize("release", RELEASES, ids=lambda path: path.name)
def test_a_stored_database_opens(release, new_site):
    site = new_site(**NO_CALLS_OUT)
    site.data.mkdir()
    shutil.copy(release / "secret-key", site.data)
    with closing(sqlite3.connect(site.data / "rota.db")) as database:
        database.executescript((release / "rota.sql").read_text())
    check(site)


@pytest.mark.parametrize("release", RELEASES, ids=lambda path: path.name)
def test_a_stored_backup_restores_onto_postgresql(release, new_site, postgres):
    site = new_site(database_url=postgres.new_database(), **NO_CALLS_OUT)
    site.command("restore", shutil.copy(release / "backup.zip", site.folder))
    site.command("release")
    check(site)


def check(site):
    site.up()
    api = site.person("reader", "admin", "manager", teams=["main"])
    jobs = {job["name"]: job for job in api.items("/jobs")}
    assert jobs["job"]["schedule"]["cron"] == "0 3 1 1 *"
    runs = [
        run for run in api.items(f"/jobs/{jobs['job']['id']}/runs") if run["trigger"] == "ad_hoc"
    ]
    assert [run["state"] for run in runs] == ["failed", "succeeded"]
    assert "team-private" in api.request("GET", f"/runs/{runs[0]['id']}/log").text
    assert len(api.items("/desk/queries")) == 2
    body = {
        "name": "new",
        "team": "main",
        "command": 'test "$KEY" = team-private',
        "secrets": ["KEY"],
    }
    run = api.post(f"/jobs/{api.post('/jobs', body)['id']}/run", {})
    assert api.run_reaches(run["id"], "succeeded", "failed")["state"] == "succeeded"
