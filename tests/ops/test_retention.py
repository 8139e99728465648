import stat
from datetime import timedelta

import pytest
import sqlalchemy as sa
from flask import Flask

from portal import migrations
from portal.alerts import triage
from portal.clock import utcnow
from portal.db import Model, connect, db, transaction
from portal.errors import Conflict, Invalid
from portal.ops import backup, retention
from portal.outbox import mail
from portal.outbox.models import OutgoingMessage
from portal.scheduler.actions import maintenance, manual_runs
from portal.scheduler.jobs import secrets
from portal.scheduler.jobs.models import Job
from portal.scheduler.runs.admission import maintenance_windows
from portal.scheduler.runs.models import Run
from portal.settings import Settings
from tests.support import make, sample
from tests.support.desk import answer
from tests.support.make import at, story, tick


def contents():
    """All but what a restore changes on purpose."""
    return {
        table.name: sorted(
            map(repr, db.session.execute(sa.select(*(c for c in table.c if c.name != "sealed"))))
        )
        for table in Model.metadata.sorted_tables
        if table.name != "closures"
    }


@pytest.fixture(params=["sqlite", "postgresql"])
def new_machine(request, tmp_path, redis_server):
    url = request.getfixturevalue("postgres").new_database() if request.param != "sqlite" else None
    app = connect(
        Flask("portal"),
        Settings(data=tmp_path / "new", database_url=url, redis_url=redis_server.url),
    )
    migrations.init_app(app)
    return app.app_context


def test_a_backup_comes_back_whole_on_either_database_and_held(admin, tmp_path, new_machine):
    things, file = sample.everything(admin), tmp_path / "backup"
    job_id = make.job(admin, name="minutely", schedule={"every": 60}, missed="all").id
    make.planner.plan_due(at(58))
    before = contents()
    backup.write(file)
    assert stat.S_IMODE(file.stat().st_mode) == 0o600
    with new_machine():
        backup.restore(file, at(100))
        assert contents() == before
        assert secrets.reveal(things["team_id"], ["KEY"]) == {"KEY": sample.PRIVATE}
        with pytest.raises(Conflict, match="not empty"):
            backup.restore(file, at(100))

        job = db.session.get(Job, job_id)
        asked = manual_runs.run_ad_hoc(job.owner, job, manual_runs.AdHoc(), at(101))
        assert tick(at(200)) == []
        maintenance.end(job.owner, maintenance_windows.coming(at(200))[0], at(200))
        [work] = tick(at(201))
        assert work.run_id == asked.id
        make.end(work, at(202)), tick(at(240))
        assert story(job) == [
            (60, "cancelled"),
            (101, "succeeded"),
            (120, "missed"),
            (240, "running"),
        ]


@pytest.mark.parametrize("backend", ["sqlite"])
def test_a_damaged_backup_leaves_nothing_behind(admin, tmp_path, new_machine):
    backup.write(file := tmp_path / "backup")
    (cut := tmp_path / "cut").write_bytes(file.read_bytes()[:-100])
    with new_machine():
        with pytest.raises(Invalid, match="not a complete Rota backup"):
            backup.restore(cut, utcnow())
        assert backup.restore(file, utcnow())


def test_by_default_only_old_output_goes(admin, api, browse_as):
    things = sample.everything(admin)
    answer(db.session.get(make.tickets.Query, things["query_number"]), utcnow())
    assert retention.clean_up(utcnow() + timedelta(29)) == 0
    assert retention.clean_up(utcnow() + timedelta(31)) == 1  # the report
    assert retention.clean_up(utcnow() + timedelta(89)) == 0
    before, later = contents(), utcnow() + timedelta(91)
    retention.clean_up(later)
    assert {name for name, rows in contents().items() if len(rows) != len(before[name])} == {
        "output"
    }
    assert "has been removed" in browse_as(admin).get(f"/runs/{things['run_id']}").text

    api("PATCH", "/system/keeping", {"runs": 30, "versions": 30, "audit": 30, "queries": 30})
    while retention.clean_up(later):
        pass
    left = contents()
    assert list(db.session.scalars(sa.select(Run.id))) == [things["run_id"]]  # it is a dead letter
    assert (len(left["audit"]), len(left["queries"]), len(left["job_versions"])) == (0, 1, 2)
    assert browse_as(admin).get(f"/jobs/{things['job_id']}/versions").status_code == 200


def test_a_failed_message_goes_after_a_month_unless_it_waits_for_a_replay(with_smtp, api):
    mail.queue("a@example.com", "S", "B", utcnow())
    with transaction():
        db.session.execute(sa.update(OutgoingMessage).values(state="failed", next_try_at=None))
    triage.triage_pending(utcnow())
    assert retention.clean_up(utcnow() + timedelta(31)) == 0
    api("POST", f"/dead-letters/{api('GET', '/dead-letters')['items'][0]['id']}/dismiss")
    assert retention.clean_up(utcnow() + timedelta(31)) == 1


def test_a_run_that_was_going_at_the_backup_is_lost_for_that_reason(admin, tmp_path, new_machine):
    run_id = manual_runs.run_ad_hoc(admin, make.job(admin), manual_runs.AdHoc(), at(1)).id
    tick(at(1))
    backup.write(file := tmp_path / "backup")
    with new_machine():
        backup.restore(file, at(100))
        run = db.session.get(Run, run_id)
        assert (run.state, "when the backup was made" in run.reason) == ("lost", True)
