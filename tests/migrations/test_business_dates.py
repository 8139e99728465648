"""The runs that the first release stored get their business dates, and its open boxes go on."""

import json
from datetime import UTC, date, datetime

import sqlalchemy as sa

from portal import migrations
from portal.db import db, transaction
from portal.factory import create_app
from portal.scheduler.jobs.models import Job
from portal.scheduler.runs.job_status import status_of
from portal.scheduler.runs.models import Run
from portal.settings import Settings
from tests.support import make

BOX, FIRST, THEN, AFTER = (letter * 32 for letter in "abcd")
EVENING, MIDNIGHT = "2026-01-02 02:00:00.000000", "2026-01-02 05:30:00.000000"  # in New York
BODIES = {
    BOX: {"box": {}, "schedule": {"cron": "0 21 * * *", "timezone": "America/New_York"}},
    FIRST: {"command": "true"},
    THEN: {"command": "true", "condition": "s(@bbbbbbbb-bbbb-bbbb-bbbb-bbbbbbbbbbbb)"},
    AFTER: {"command": "true"},
}


def insert(table, **values):
    names = ", ".join(f'"{name}"' for name in values)
    marks = ", ".join(f":{name}" for name in values)
    db.session.execute(sa.text(f"INSERT INTO {table} ({names}) VALUES ({marks})"), values)


def store_a_night():
    insert("users", id=1, email="a@b.c", name="A", session_key="k", active=True, created_at=EVENING)
    insert("teams", id=1, name="main", second_approval=False)
    for key, body in BODIES.items():
        job = {"id": key, "team_id": 1, "owner_id": 1, "name": key[0], "name_key": key[0]}
        job |= {"state": "active", "version": 1, "live_version": 1, "results": 0, "chained": False}
        job |= {"is_box": key == BOX, "box_id": BOX if key in (FIRST, THEN) else None}
        insert("jobs", **job, created_at=EVENING, anchor_at=EVENING)
        text = json.dumps({"name": key[0]} | body)
        insert("job_versions", job_id=key, number=1, body=text, author_id=1, created_at=EVENING)
    name = BODIES[THEN]["condition"][2:-1]
    insert("job_needs", job_id=THEN, use="job", name=name, upstream_id=FIRST, follows=True, seen=0)
    run = {"team_id": 1, "pool": "default", "version": 1, "slots": 1, "attempts": 0}
    run |= {"cleared": False, "forced": False, "releases": True, "trigger": "condition"}
    run |= {"due_at": MIDNIGHT}
    done = run | {"state": "succeeded", "attempts": 1, "started_at": MIDNIGHT}
    box = {"trigger": "schedule", "due_at": EVENING, "slot": EVENING, "started_at": EVENING}
    insert("runs", **run | box, job_id=BOX, state="running")
    insert("runs", **done, job_id=FIRST, box_run_id=1, finished_at=MIDNIGHT)
    insert("runs", **run, job_id=THEN, box_run_id=1, state="waiting", hold="condition")
    insert("runs", **done, job_id=AFTER, correlation="run-1", finished_at=MIDNIGHT)
    insert("runs", **done, job_id=AFTER, correlation="run-by-hand", finished_at=MIDNIGHT)
    asked = done | {"trigger": "ad_hoc", "due_at": EVENING, "correlation": "request"}
    insert("runs", **asked, job_id=BOX, finished_at=EVENING)
    insert("runs", **done, job_id=AFTER, correlation="request", finished_at=MIDNIGHT)
    insert("run_events", run_id=1, at=EVENING, state="running")
    insert("signals", kind="result", job_id=FIRST, result="succeeded", count=1)


def test_stored_runs_get_dates_and_an_open_box_goes_on(request, backend, redis_server, tmp_path):
    url = request.getfixturevalue("postgres").new_database() if backend != "sqlite" else None
    app = create_app(Settings(data=tmp_path, database_url=url, redis_url=redis_server.url))
    with app.app_context():
        migrations.upgrade("0001")
        with transaction():
            store_a_night()
        migrations.upgrade()
        dates = db.session.scalars(sa.select(Run.business_date).order_by(Run.id)).all()
        assert dates == [*[date(2026, 1, 1)] * 4, date(2026, 1, 2), *[date(2026, 1, 1)] * 2]
        first = db.session.scalar(sa.select(Job).filter_by(name="b"))
        assert status_of(first).newest_date == date(2026, 1, 1)
        now = datetime(2026, 1, 2, 6, tzinfo=UTC)
        [work] = make.tick(now)
        assert (work.job_name, work.business_date) == ("c", date(2026, 1, 1))
        assert db.session.get_one(Run, 1).times_out_at == datetime(2026, 1, 3, 2, tzinfo=UTC)
        make.end(work, now)
        make.tick(now)
        assert db.session.get_one(Run, 1).state == "succeeded"
        db.session.remove()
        db.engine.dispose()
