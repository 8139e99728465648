"""What a release stored must open in every later one. Each release adds a folder.

The samples age, so nothing is checked that runs out, such as a silence or a snooze.
"""

import json
import re
import shutil
import sqlite3
import tempfile
from contextlib import closing

import pytest

from portal.db import Model, db, transaction
from portal.ops.backup import DERIVED_TABLES
from portal.ops.retention import RetentionPeriod
from tests.support.site import NO_CALLS_OUT, Client
from tests.support.store import STORED, store
from tests.support.waiting import until

# These hold what running processes keep for themselves, and nothing of a user's.
WORKING_TABLES = {
    *("breakers", "processes", "resource_changes", "run_notices", "signals"),
    *("timings", "timing_losses"),
}


@pytest.fixture(scope="module")
def unreleased(tmp_path_factory):
    """What this version would store."""
    store(folder := tmp_path_factory.mktemp("stored") / "unreleased")
    return folder


@pytest.fixture(params=[*sorted(path.name for path in STORED.iterdir()), "unreleased"])
def release(request):
    is_stored = request.param != "unreleased"
    return STORED / request.param if is_stored else request.getfixturevalue("unreleased")


def test_a_sample_has_a_row_in_every_table_of_users_data(unreleased):
    filled = set(re.findall(r'(?m)^INSERT INTO "(\w+)"', (unreleased / "rota.sql").read_text()))
    assert Model.metadata.tables.keys() - filled - DERIVED_TABLES - WORKING_TABLES == set()


def test_a_sample_names_no_real_host_and_nothing_of_the_machine_that_made_it(unreleased):
    text = (unreleased / "rota.sql").read_text()
    hosts = re.findall(r"(?:://|\w@)([a-z0-9]+(?:[.-][a-z0-9]+)*)", text)
    assert set(hosts) <= {"127.0.0.1", "localhost", "example.com"}
    assert not re.search(
        f"{re.escape(tempfile.gettempdir())}/|{re.escape(str(STORED.parents[1]))}/", text
    )


def test_a_stored_database_opens(release, new_site):
    site = new_site(**NO_CALLS_OUT)
    site.data.mkdir()
    shutil.copy(release / "secret-key", site.data)
    with closing(sqlite3.connect(site.data / "rota.db")) as database:
        database.executescript((release / "rota.sql").read_text())
    check(site, release)


def test_a_stored_backup_restores_onto_postgresql(release, new_site, postgres):
    site = new_site(database_url=postgres.new_database(), **NO_CALLS_OUT)
    site.command("restore", shutil.copy(release / "backup.zip", site.folder))
    site.command("release")
    check(site, release)


def check(site, release):
    with site.inside(), transaction():  # or a worker would remove an old sample's output
        db.session.merge(RetentionPeriod(kind="output", days=None))
    site.up()
    api = site.person("reader", "admin", "manager", teams=["main"])
    jobs = {job["name"]: job for job in api.items("/jobs")}
    assert jobs["job"]["schedule"]["cron"] == "0 3 1 1 *"
    runs = [run for run in runs_of(api, jobs["job"]) if run["trigger"] == "ad_hoc"]
    assert [run["state"] for run in runs] == ["failed", "succeeded"]
    assert "team-private" in api.request("GET", f"/runs/{runs[0]['id']}/log").text
    body = {
        "name": "new",
        "team": "main",
        "command": 'test "$KEY" = team-private',
        "secrets": ["KEY"],
    }
    run = api.post(f"/jobs/{api.post('/jobs', body)['id']}/run", {})
    assert api.run_reaches(run["id"], "succeeded", "failed")["state"] == "succeeded"
    if release.name == "0.1.0":
        assert len(api.items("/desk/queries")) == 2
        return
    keys = json.loads((release / "keys.json").read_text())
    check_workflows(api, jobs)
    check_hooks_and_deadlines(api, jobs, keys)
    check_operations(api, jobs, keys)
    check_desk(api, keys)


def runs_of(api, job):
    return api.items(f"/jobs/{job['id']}/runs")


def column(api, path, name):
    return [item[name] for item in api.get(path)["items"]]


def check_workflows(api, jobs):
    [night], [extract] = runs_of(api, jobs["night"]), runs_of(api, jobs["extract"])
    assert (night["state"], night["business_date"]) == ("succeeded", "2026-12-31")
    assert extract["outputs"]["rows"] == "12"
    assert api.request("GET", f"/runs/{extract['id']}/artifacts/1").content == b"kept"
    assert [run["item_count"] for run in runs_of(api, jobs["load"]) if not run["item"]] == [2]

    api.call("PUT", "/globals/OPEN", {"value": "yes", "team": "main"})
    [released] = until(lambda: runs_of(api, jobs["publish"]))
    assert released["business_date"] == "2026-12-31"

    resources = {each["name"]: each for each in api.get("/resources")["items"]}
    assert (resources["ledger"]["units"], resources["ledger"]["in_use"]) == (1, 1)


def check_hooks_and_deadlines(api, jobs, keys):
    outsider = Client(api.url).session
    assert [run["parameters"] for run in runs_of(api, jobs["deploy"])] == [{"COMMIT": "a"}]
    assert outsider.post(api.url + keys["trigger"], json={"after": "b"}).status_code == 202

    assert [run["exit_code"] for run in runs_of(api, jobs["outside"])] == [3]
    assert api.get(f"/jobs/{jobs['outside']['id']}/deadline")["state"] == "missed"
    assert "Mine" in column(api, "/alerts", "acknowledgement")
    assert outsider.post(api.url + keys["ping"]).ok


def check_operations(api, jobs, keys):
    job, limited = jobs["job"]["id"], Client(api.url, keys["read_token"])
    assert limited.get(f"/jobs/{job}")["parameters"][0]["name"] == "NOTE"
    assert limited.request("POST", f"/jobs/{job}/run", {}).status_code == 403
    assert column(api, f"/jobs/{job}/shares", "id")
    assert column(api, f"/jobs/{job}/backfills", "state") == ["cancelled"]
    assert column(api, "/machines", "name") == [jobs["on-app1"]["machine"]]
    assert column(api, "/alerts/addresses", "name")
    assert jobs["quiet"]["id"] in column(api, "/dead-letters", "job_id")
    assert "imported" in jobs


def check_desk(api, keys):
    customer = Client(api.url)
    ticket = customer.get(f"/queries/{keys['ticket']}")
    files = [
        customer.request("GET", f"/queries/{keys['ticket']}/files/{message['id']}").content
        for message in ticket["messages"]
        if message["file_name"]
    ]
    assert (ticket["answer"], ticket["rating"], files) == ("Done", 5, [b"in", b"out"])

    numbers = {query["subject"]: query["number"] for query in api.items("/desk/queries")}
    assert api.get(f"/desk/queries/{numbers['By email']}")["by_email"]
    assert api.get(f"/desk/queries/{numbers['Merged']}")["number"] == numbers["Snoozed"]
    assert "Hello" in column(api, "/desk/saved-replies", "title")
    assert 4 in column(api, "/desk/topics", "first_reply_hours")
    assert "BEGIN:VCALENDAR" in customer.session.get(api.url + keys["feed"]).text
    until(lambda: column(api, "/desk/queries?q=promised", "subject") == ["Promised"])
