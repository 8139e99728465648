"""What the first release stored of jobs and runs."""

import json

import sqlalchemy as sa

from portal import migrations
from portal.db import db, transaction
from portal.factory import create_app
from portal.scheduler.jobs.approvals import Approval
from portal.scheduler.jobs.models import Job
from portal.scheduler.runs.job_status import status_of
from portal.scheduler.runs.models import Run
from portal.settings import Settings
from portal.tasks.models import Task

JOB, CALL = "a" * 32, "b" * 32
T = "2026-01-01 00:00"
JOBS = (
    "INSERT INTO jobs (id, team_id, owner_id, name, name_key, state, created_at, version, "
    "live_version, anchor_at, chained, is_box, results, failed_run_id) VALUES "
)
SKIPPED = (
    "INSERT INTO runs (id, reason, job_id, team_id, pool, version, trigger, state, due_at, slots, "
    "attempts, cleared, forced, releases, box_run_id) VALUES "
)
MEMBER = f"'{JOB}', 1, 'default', 1, 'condition', 'skipped', '{T}:00', 1, 0, false, false, true, 1"
ROWS = f"""
INSERT INTO users (id, email, name, session_key, active, created_at) VALUES (1, 'a@b.c', 'A', 'k', true, '{T}:00')
INSERT INTO teams (id, name, second_approval) VALUES (1, 'main', false)
{JOBS} ('{JOB}', 1, 1, 'job', 'job', 'active', '{T}:00', 1, 1, '{T}:00', false, false, 0, 1)
{JOBS} ('{CALL}', 1, 1, 'call', 'call', 'active', '{T}:00', 1, NULL, '{T}:00', false, false, 0, NULL)
INSERT INTO job_versions VALUES ('{JOB}', 1, :command, 1, '{T}:00'), ('{CALL}', 1, :call, 1, '{T}:00')
INSERT INTO runs (id, job_id, team_id, pool, version, trigger, state, due_at, slots, attempts, cleared, forced, releases, \
started_at, finished_at) VALUES (1, '{JOB}', 1, 'default', 1, 'schedule', 'failed', '{T}:00', 1, 2, false, false, true, \
'{T}:01', '{T}:45')
{SKIPPED} (2, 'The job is on ice.', {MEMBER}), (3, 'Its box ended first.', {MEMBER}), \
(4, 'Its own schedule has no slot within a day of its box''s.', {MEMBER}), (5, 'It could not start. Why.', {MEMBER})
INSERT INTO run_notices (run_id) VALUES (5)
INSERT INTO attempts (run_id, number, worker, state, started_at, finished_at, output_removed) VALUES \
(1, 1, 'w', 'failed', '{T}:01', '{T}:03.5', false), (1, 2, 'w', 'failed', '{T}:41', '{T}:45', false)
INSERT INTO variables (team_id, name, value, "values", set_by, set_at) VALUES (1, 'KEY', 'v', 1, 'a', '{T}:30')
INSERT INTO approvals (id, team_id, job_id, version, variable_name, admin_only, why, asker_id, asked_at, verdict) VALUES \
(1, 1, '{CALL}', 1, NULL, true, '', 1, '{T}:00', 'rejected'), (2, 1, NULL, NULL, 'KEY', true, '', 1, '{T}:10', 'pending'), \
(3, 1, NULL, NULL, 'KEY', true, '', 1, '{T}:40', 'pending')
INSERT INTO tasks (id, kind, owner_id, title, created_at, state, done, refusals, seen, tries, broken) VALUES \
(1, 'import', 1, 'T', '{T}:00', 'queued', 0, '[]', false, 0, false)
INSERT INTO task_args VALUES (1, :args)
"""
COMMAND = {"name": "job", "command": "false\necho '\"body\": {'", "env": {"Z": "1", "A": "2"}}
VALUES = {
    "command": COMMAND,
    "call": {"name": "call", "command": None, "http": {"url": "http://example.com"}},
    "args": {"items": [{"body": COMMAND}]},
}


def test_stored_jobs_and_runs_keep_their_meaning(request, backend, redis_server, tmp_path):
    url = request.getfixturevalue("postgres").new_database() if backend != "sqlite" else None
    app = create_app(Settings(data=tmp_path, database_url=url, redis_url=redis_server.url))
    with app.app_context():
        migrations.upgrade("0001")
        with transaction():
            for statement in ROWS.strip().splitlines():
                db.session.execute(
                    sa.text(statement), {k: json.dumps(v) for k, v in VALUES.items()}
                )
        migrations.upgrade()
        call, job = db.session.scalars(sa.select(Job).order_by(Job.name))
        spec, run = job.live.spec.payload, db.session.get_one(Run, 1)
        assert (spec.stop_on_error, spec.command, list(spec.env)) == (
            False,
            COMMAND["command"],
            ["Z", "A"],
        )
        assert call.current.parsed_body.stop_on_error  # for the day on which it becomes a command
        assert db.session.get_one(Task, 1).args["items"] == [
            {"body": COMMAND | {"stop_on_error": False}}
        ]
        assert (run.duration, status_of(job).failed_due_at) == (6.5, run.due_at)
        assert (job.shown_state, call.shown_state) == ("active", "rejected")
        codes = list(db.session.scalars(sa.select(Run.reason_code).order_by(Run.id)))
        assert codes == [None, "on_ice", "box_ended", "not_due_with_box", "could_not_start"]
        verdicts = db.session.scalars(sa.select(Approval.verdict).order_by(Approval.id))
        assert list(verdicts) == ["rejected", "superseded", "pending"]
        db.session.remove()
        db.engine.dispose()
