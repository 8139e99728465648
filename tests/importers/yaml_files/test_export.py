import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest
import sqlalchemy as sa

from portal import migrations
from portal.accounts import teams
from portal.alerts import rules
from portal.alerts.models import Rule
from portal.db import count, db, transaction
from portal.factory import create_app
from portal.importers.yaml_files.exporting import export
from portal.scheduler.jobs import versions
from portal.scheduler.jobs.models import Job, JobState, Version
from portal.settings import Settings
from tests.importers.yaml_files.helpers import read_exactly, written_again
from tests.support import make
from tests.support.client import text_of
from tests.support.store import STORED

FINANCE = Path(__file__).with_name("finance.yaml").read_text()


def test_an_export_is_what_a_person_would_write(api, admin):
    calendar = {"name": "closed", "holidays": "GB-SCT", "dates": ["2035-12-31", "2035-12-24"]}
    api("POST", "/calendars", calendar | {"team": "main"})
    api("POST", "/calendars", {"name": "everyones", "holidays": "DE"})
    api("PUT", "/globals/REGION", {"value": "NO"})
    api("PUT", "/secrets/DB_PASSWORD", {"value": "hidden"})
    api("PUT", "/resources/ledger", {"units": 2})
    *_, publish = (make.job(admin, **job.body) for job in read_exactly(FINANCE).jobs)
    pager = {"channel": "apprise", "target": "pagerduty://hidden@hidden", "address": "on-call"}
    events = {"events": ["too_long", "late", "failed"], "limits": {"late": 600}}
    api("POST", "/alerts/rules", {"job_id": str(publish.id), **events, **pager})
    api("POST", "/alerts/rules", {"target": "ops@example.com"})
    assert api("GET", "/export") == FINANCE


def test_what_is_deleted_or_is_not_the_teams_is_left_out(api, admin):
    outsider = make.person("outsider", "developer", teams=["others"])
    make.job(outsider, name="theirs", placeholder=True)
    gone = make.job(admin, name="gone")
    email = {"target": "ops@example.com"}
    api("POST", "/alerts/rules", email | {"job_id": str(gone.id)})
    api("POST", "/alerts/rules", email | {"company": True})
    api("POST", "/alerts/rules", email | {"events": ["desk_wait"]})
    rules.add(admin, rules.NewRule(**email, events=["threshold"]), make.T0, {"said": "Too many"})
    api("DELETE", f"/jobs/{gone.id}")
    assert api("GET", "/export") == "team: main\n\njobs: []\n"


def test_other_jobs_are_named_as_they_are_now_with_no_query_for_each(api, admin):
    outsider = make.person("outsider", "developer", teams=["others"])
    statements = []

    def note(*arguments):
        statements.append(arguments[2])

    def add_and_count(numbers):
        for n in numbers:
            make.job(outsider, name=f"feed{n}", placeholder=True)
            first = make.job(admin, name=f"old{n}")
            make.job(admin, name=f"next{n}", condition=f"s(old{n}) & s(others/feed{n})")
            api("PATCH", f"/jobs/{first.id}", {"name": f"new{n}"})
        statements.clear()
        sa.event.listen(db.engine, "before_cursor_execute", note)
        text = api("GET", "/export")
        sa.event.remove(db.engine, "before_cursor_execute", note)
        assert "condition: s(new0) & s(others/feed0)" in text
        return len(statements)

    assert add_and_count([0]) == add_and_count(range(1, 4))


def test_two_teams_with_the_same_definitions_export_the_same_text(api, admin):
    make.person("outsider", "developer", teams=["others"])
    for team, order in (("main", "ab"), ("others", "ba")):
        for name in order:
            http = {"url": "https://example.com", "headers": dict.fromkeys(order, "x")}
            make.job(admin, team=team, name=name, http=http)
            hook = {"channel": "webhook", "target": f"https://{team}.example.com", "address": name}
            api("POST", "/alerts/rules", hook | {"team": team})
    ours, theirs = (api("GET", f"/export?team={team}") for team in ("main", "others"))
    assert theirs == ours.replace("team: main", "team: others")


def test_a_job_that_cannot_be_read_is_named_and_refuses_the_file(api, admin):
    make.job(admin, name="broken")
    with transaction():
        db.session.execute(sa.update(Version).values(body={"unknown": 1}))
    text = api("GET", "/export")
    [finding] = read_exactly(text).findings
    assert "# Rota cannot read" in text
    assert finding.message.startswith("broken: Give exactly one of")


def test_a_rule_that_was_stored_with_no_name_is_exported_with_one(api, admin):
    hook = {"channel": "webhook", "target": "https://example.com/hidden", "company": True}
    api("POST", "/alerts/rules", hook)
    with transaction():
        db.session.execute(sa.update(Rule).values(team_id=admin.teams[0].id))
    assert api("GET", "/export").endswith("  - channel: webhook\n    address: webhook\n")


def test_only_members_and_admins_export(admin, api_as, browse_as):
    outsider = make.person("outsider", "developer", teams=["others"])
    api_as(outsider)("GET", "/export?team=main", status=403)
    assert browse_as(outsider).get("/export?team=main").status_code == 403
    assert api_as(admin)("GET", "/export?team=others").startswith("team: others")


def test_the_page_downloads_the_file_and_asks_only_if_there_are_several_teams(admin, browse_as):
    make.job(admin, name="café")
    client = browse_as(admin)
    response = client.get("/export")
    assert response.headers["Content-Disposition"] == "attachment; filename=main.yaml"
    assert "name: café" in response.data.decode()
    make.person("outsider", "developer", teams=["others"])
    assert "main.yaml others.yaml" in text_of(client.get("/export"))
    assert 'href="/export?team=others"' in client.get("/jobs?team=others").text


@pytest.mark.parametrize("release", sorted(STORED.iterdir()), ids=lambda path: path.name)
def test_what_a_release_stored_reads_back_exactly(release, tmp_path, redis_server):
    shutil.copy(release / "secret-key", tmp_path)
    with closing(sqlite3.connect(tmp_path / "rota.db")) as database:
        database.executescript((release / "rota.sql").read_text())
    with create_app(Settings(data=tmp_path, redis_url=redis_server.url)).app_context():
        migrations.upgrade()
        team = teams.by_name("main")
        text, rules = export(team), count(Rule.team_id == team.id, ~Rule.timed)
        its_jobs = sa.select(Job).where(Job.team_id == team.id, Job.state != JobState.DELETED)
        stored = {
            job.name: versions.readable(job, job.live) for job in db.session.scalars(its_jobs)
        }
    reading = read_exactly(text)
    assert reading.findings == []
    assert {job.name: job.parsed.model_dump(mode="json") for job in reading.jobs} == {
        name: body.model_dump(mode="json") for name, body in stored.items()
    }
    assert "stop_on_error: false" in text
    targets = [alert.target for alert in reading.alerts]
    assert (targets[0], len(targets)) == ("webhook", rules)
    assert written_again(reading) == text
