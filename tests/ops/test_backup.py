import stat

import pytest
import sqlalchemy as sa
from flask import Flask

from portal.clock import utcnow
from portal.db import Model, connect, db
from portal.errors import Conflict, Invalid
from portal.machines import enrolment
from portal.ops import backup
from portal.scheduler.actions import maintenance, manual_runs
from portal.scheduler.jobs import team_values
from portal.scheduler.jobs.models import Job
from portal.scheduler.jobs.team_values import Secret
from portal.scheduler.runs.admission import maintenance_windows
from portal.scheduler.runs.models import Run
from portal.settings import Settings
from tests.support import make, sample
from tests.support.make import at, story, tick


def columns_of(table):
    """SQL's NULL and JSON's null are both read as None, so the database is asked which it has."""
    nulls = [each.is_(None) for each in table.c if getattr(each.type, "none_as_null", False)]
    return [each for each in table.c if each.name != "sealed"] + nulls


def contents():
    """Every table's rows, except for what a restore changes on purpose."""
    return {
        table.name: sorted(map(repr, db.session.execute(sa.select(*columns_of(table)))))
        for table in Model.metadata.sorted_tables
        if table.name not in ("closures", "enrolment_tokens", *backup.DERIVED_TABLES)
    }


@pytest.fixture(params=["sqlite", "postgresql"])
def new_machine(request, tmp_path, redis_server):
    url = request.getfixturevalue("postgres").new_database() if request.param != "sqlite" else None
    app = connect(
        Flask("portal"),
        Settings(data=tmp_path / "new", database_url=url, redis_url=redis_server.url),
    )
    return app.app_context


def test_a_backup_comes_back_whole_on_either_database_and_held(admin, tmp_path, new_machine):
    things = sample.everything(admin)
    file = tmp_path / "backup"
    job_id = make.job(admin, name="minutely", schedule={"every": 60}, missed="all").id
    make.planner.Planner().plan_due(at(58))
    before = contents()
    backup.write(file)
    assert stat.S_IMODE(file.stat().st_mode) == 0o600
    with new_machine():
        backup.restore(file, at(100))
        assert contents() == before
        assert not enrolment.unused_tokens(utcnow())  # as one may have been used since
        assert team_values.read_all(Secret, things["team_id"], ["KEY"]) == {"KEY": sample.PRIVATE}
        with pytest.raises(Conflict, match="not empty"):
            backup.restore(file, at(100))

        job = db.session.get(Job, job_id)
        asked = manual_runs.run_ad_hoc(job.owner, job, manual_runs.AdHoc(), at(101))
        assert tick(at(200)) == []
        maintenance.end(job.owner, maintenance_windows.coming(at(200))[0], at(200))
        [work] = tick(at(201))
        assert work.run_id == asked.id
        make.end(work, at(202))
        tick(at(240))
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


def test_a_run_that_was_going_at_the_backup_is_lost_for_that_reason(admin, tmp_path, new_machine):
    run_id = manual_runs.run_ad_hoc(admin, make.job(admin), manual_runs.AdHoc(), at(1)).id
    tick(at(1))
    backup.write(file := tmp_path / "backup")
    with new_machine():
        backup.restore(file, at(100))
        run = db.session.get(Run, run_id)
        assert (run.state, "when the backup was made" in run.reason) == ("lost", True)
