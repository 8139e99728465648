"""Jobs that the first release imported are known again by their files."""

import uuid

import sqlalchemy as sa

from portal import migrations
from portal.accounts.models import User
from portal.clock import utcnow
from portal.db import db
from portal.importers import imports, switching
from portal.importers.planner.plan import Action
from portal.tasks.models import Task
from tests.migrations.test_insight import store as store

LINE = "0 1 * * * /opt/backup.sh --full"


def old_body(**changes):
    body = {"name": "backup", "command": "/opt/backup.sh --full", "pool": "default"}
    body |= {"schedule": {"cron": "0 1 * * *", "timezone": "UTC"}, "env": {"PATH": "/usr/bin:/bin"}}
    return body | {"timeout": None, "overlap": "allow", "missed": "skip"} | changes


def imported(store, source, *bodies, first=1, **columns):
    job_id, name, last = uuid.uuid4().hex, bodies[-1]["name"], first + len(bodies) - 1
    columns |= {"name": name, "name_key": name, "version": last, "live_version": last}
    store("jobs", id=job_id, team_id=7, owner_id=1, state="active", source=source, **columns)
    for number, body in enumerate(bodies, first):
        store("job_versions", job_id=job_id, number=number, body=body, author_id=1)
    return job_id


def planned(store, text, source=""):
    store("grants", team_id=7, pool="default")
    migrations.upgrade()
    given = {"team": "finance", "timezone": "UTC", "pool": "default"}
    options = imports.ImportOptions(text=text, source=source, **given)
    return imports.preview(db.session.get_one(User, 1), options, utcnow())


def test_an_old_import_is_known_again_and_its_later_edits_stay(store):
    changed = old_body(command="/opt/backup.sh --quick")
    job_id = imported(store, "web default", changed, old_body(), old_body(name="mine", retries=2))
    store("audit", job_id=job_id, action="job.imported", detail="version 2: command")
    [step] = planned(store, LINE, "web").jobs
    assert (step.action, list(step.drift)) == (Action.KEEP, ["name", "retries"])


def test_pasted_crontabs_that_shared_a_source_are_told_apart(store):
    imported(store, " default", old_body(), batch=1)
    imported(store, " default", old_body(name="other", command="/opt/other"), batch=2)
    plan = planned(store, "0 1 * * * /opt/other\n0 1 * * * /opt/backup.sh --quick")
    assert [step.action for step in plan.jobs] == [Action.KEEP, Action.CREATE]


def test_nothing_is_overwritten_if_the_imported_version_is_gone(store):
    imported(store, "web default", old_body(retries=2), first=3)
    assert "retries changed both" in planned(store, LINE, "web").refusals[0].message


def test_a_placeholder_is_still_replaced_by_its_job(store):
    imported(store, "placeholder", {"name": "load", "placeholder": True})
    [step] = planned(store, "insert_job: load\ncommand: true").jobs
    assert (step.action, step.pauses) == (Action.UPDATE, True)


def test_an_import_lists_the_jobs_that_a_second_one_took_from_it(store):
    for task_id in (1, 2):
        store("tasks", id=task_id, kind="import", owner_id=1, state="done")
    job_id = imported(store, "web default", old_body(), batch=2)
    store("approvals", team_id=7, job_id=job_id, version=1, batch=1, asker_id=1, verdict="pending")
    migrations.upgrade()
    for task in db.session.scalars(sa.select(Task)).all():
        assert db.session.scalars(switching.job_ids(task)).all() == [uuid.UUID(job_id)]
