"""Stores one of everything as this version writes it: `python -m tests.support.store NAME`."""

import io
import json
import sqlite3
import sys
import tempfile
import uuid
from contextlib import ExitStack, closing
from datetime import timedelta
from pathlib import Path
from urllib.parse import urlsplit

import sqlalchemy as sa

from portal.accounts import credentials, sessions, sso, teams
from portal.alerts import deadline_monitor, triage
from portal.calendars import editing as calendars
from portal.calendars.models import Calendar
from portal.clock import utcnow
from portal.db import db, transaction
from portal.desk.dispatch.offers import dispatch
from portal.desk.forecast import estimates
from portal.desk.inbox_models import IncomingMail, MailboxCopy
from portal.desk.models import Query
from portal.desk.staffing import calendar_feed
from portal.executor.artifacts import ArtifactChunk
from portal.executor.attempt import ArtifactInfo, AttemptResult, AttemptState
from portal.factory import create_app
from portal.migrations import SEARCH_TABLES
from portal.scheduler.runs import failed_steps
from portal.scheduler.runs.attempts import artifacts, attempt_results
from portal.scheduler.runs.models import RunState
from portal.settings import Settings
from tests.support import email, make, sample
from tests.support.client import Api, Client
from tests.support.servers import RedisServer
from tests.support.site import Site

STORED = Path(__file__).parents[1] / "stored"
LOGO = b'<svg xmlns="http://www.w3.org/2000/svg" width="1" height="1"/>'


def dump(database):
    """Python's dump of an FTS5 table cannot be loaded. No scheduler has run, so they are empty."""
    yield from (line for line in database.iterdump() if SEARCH_TABLES not in line)
    virtual = "SELECT name, sql FROM sqlite_master WHERE sql LIKE 'CREATE VIRTUAL TABLE%'"
    for name, sql in database.execute(virtual).fetchall():
        yield f"{sql}; INSERT INTO {name} ({name}, rank) VALUES ('automerge', 0);"


class Additions:
    """What `sample.everything` lacks, as it makes only what the routes need.

    No process runs, so the data names no machine. `keys` holds the private addresses and tokens
    that Rota shows only once, which a later release must still accept.
    """

    def __init__(self, app, admin):
        self.client, self.admin, self.keys = app.test_client(), admin, {}
        self.api = Api(self.client, make.token(admin))
        self.workflow()
        self.deadline_and_hooks()
        self.resources()
        self.operations()
        self.access()
        self.desk()

    def job(self, name, **body):
        payload = {} if body.keys() & {"box", "placeholder"} else {"command": "true"}
        return self.api("POST", "/jobs", {"name": name, "team": "main"} | payload | body)["id"]

    def start(self, job_id, **options):
        """Returns the attempts that start when the job is run."""
        self.api("POST", f"/jobs/{job_id}/run", {"release_dependants": True} | options)
        return make.claim_ready(utcnow())

    def workflow(self):
        """A box with outputs, an artifact and a fan-out, and a date that waits for a global."""
        box = self.job("night", box={})
        self.job("extract", in_box="night", artifacts=["report.txt"], memory_limit=2**28)
        fan_out = {"for_each": "extract.regions", "inputs": {"ROWS": "extract.rows"}}
        self.job("load", in_box="night", condition="s(extract)", globals=["KEY"], **fan_out)
        self.api("PUT", "/globals/OPEN", {"value": "no", "team": "main"})
        self.job("publish", condition='s(night, date) & v(OPEN) = "yes"')
        rule = {"job_id": box, "events": ["succeeded"], "target": "admin@example.com"}
        self.api("POST", "/alerts/rules", rule)

        [extract] = self.start(box, business_date="2026-12-31")
        with transaction():
            artifacts.store([ArtifactChunk(extract.attempt_id, 1, 0, b"kept")])
        result = AttemptResult(
            extract.attempt_id,
            AttemptState.SUCCEEDED,
            utcnow(),
            exit_code=0,
            outputs={"rows": "12", "regions": '["eu", "us"]'},
            artifacts=[ArtifactInfo("report.txt", 4, False)],
        )
        attempt_results.record([result], utcnow())
        for item in make.claim_ready(utcnow()):
            make.end(item, utcnow(), exit_code=0)
        make.claim_ready(utcnow())

    def deadline_and_hooks(self):
        due = utcnow() + timedelta(seconds=30)
        outside = self.job("outside", placeholder=True, deadline={"at": due.isoformat()})
        ping = self.api("POST", f"/jobs/{outside}/hooks", {"kind": "ping", "label": "cron"})
        self.keys["ping"] = urlsplit(ping["url"]).path
        self.client.post(f"{self.keys['ping']}/3?rid=1", data=b"It went wrong.")
        make.claim_ready(utcnow())
        deadline_monitor.follow_outcomes(due + timedelta(seconds=30))

        deploy = self.job("deploy", parameters=[{"name": "COMMIT", "pattern": "[a-z]*"}])
        hook = {"kind": "trigger", "label": "git", "parameters": {"COMMIT": "after"}}
        self.keys["trigger"] = urlsplit(self.api("POST", f"/jobs/{deploy}/hooks", hook)["url"]).path
        self.client.post(
            self.keys["trigger"], json={"after": "a"}, headers={"Idempotency-Key": "1"}
        )
        make.end(*make.claim_ready(utcnow()), utcnow(), exit_code=0)

    def resources(self):
        """A lost run holds the unit, and another waits for it."""
        self.api("PUT", "/resources/ledger", {"units": 1, "team": "main"})
        [held] = self.start(self.job("holds", resources={"ledger": 1}))
        self.start(self.job("waits", resources={"ledger": 1}))
        make.end(held, utcnow(), RunState.LOST)

    def operations(self):
        now = utcnow()
        later = (now + timedelta(300)).isoformat()
        quiet = self.job("quiet")
        self.api("PUT", f"/jobs/{quiet}/silence", {"until": later, "reason": "Known"})
        with transaction():
            failed_steps.record_failed_step(
                failed_steps.Step.END_PAUSE, "It went wrong.", uuid.UUID(quiet)
            )
        triage.triage_pending(now)
        [missed] = [
            a for a in self.api("GET", "/alerts")["items"] if a["kind"] == "deadline_missed"
        ]
        self.api("POST", f"/alerts/{missed['id']}/acknowledge", {"reason": "Mine"})
        window = {"pool": "dmz", "ends_at": later, "reason": "New disks"}
        self.api("POST", "/system/maintenance", window, headers={"Idempotency-Key": "1"})
        self.api("PUT", "/system/pools", {"name": "dmz", "max_running": 5})
        self.api("PATCH", "/system/keeping", {"timings": 30})
        weekly = {"kind": "runs", "team": "main", "when": "schedule", "cron": "0 6 * * MON"}
        self.api("POST", "/reports", weekly)
        self.api("POST", "/calendars", {"name": "gone", "dates": ["2026-12-31"]})
        calendars.delete(self.admin, db.session.get_one(Calendar, "gone"), now)

    def access(self):
        now, team = utcnow(), self.admin.teams[0]
        grant = teams.NewGrant(pool="dmz", folders=["/srv/in"], writable_folders=["/srv/out"])
        teams.grant("tests", team, grant, now)
        self.job("on-app1", pool="dmz", machine="app1")
        sso.add_rule(self.admin, sso.NewGroupRule(group="ops", role="operator", team="main"), now)
        invited = make.person("invited", "developer", teams=["main"], narrowed={"main": "viewer"})
        credentials.new_link(invited, now)
        self.keys["read_token"] = make.token(self.admin, scope="read", team="main")
        sessions.start(self.admin, now)

    def desk(self):
        """A query by email that is answered with a file, a merge, a snooze and a cancellation."""
        advisor = make.advisor("answerer", utcnow())
        theirs = Api(self.client, make.token(advisor))
        self.keys["feed"] = urlsplit(calendar_feed.new_address(advisor, utcnow())).path
        topic = {"name": "Post", "advisors": [advisor.id], "first_reply_hours": 4}
        self.api("POST", "/desk/topics", topic)
        self.api("PUT", "/desk/logo", data=LOGO)
        for waiting in db.session.scalars(sa.select(Query.number).filter_by(state="waiting")).all():
            self.api("POST", f"/desk/queries/{waiting}/cancel", {"reason": "Asked twice"})

        def take():
            estimates.refresh(utcnow())  # which makes the promise that the forecast learns from
            dispatch(utcnow())
            path = f"/assignments/{theirs('GET', '/me/assignments')['items'][0]['id']}"
            theirs("POST", f"{path}/start")
            return path

        mailed = email.ticket_from(email.write(subject="By email", files=[("in.txt", b"in")]))
        self.keys["ticket"] = mailed.key
        with transaction():
            mail_id = db.session.scalar(sa.select(sa.func.max(IncomingMail.id)))
            db.session.add(MailboxCopy(uid=1, mail_id=mail_id))
        path = take()
        theirs("POST", f"{path}/files", data={"text": "See", "file": (io.BytesIO(b"out"), "o.txt")})
        theirs("POST", f"{path}/resolve", {"answer": "Done"})
        self.api("PUT", f"/queries/{mailed.key}/rating", {"rating": 5})

        older, newer = (
            make.query(utcnow(), subject=subject, email="twice@example.com")
            for subject in ("Snoozed", "Merged")
        )
        with transaction():
            older.email_confirmed_at = newer.email_confirmed_at = utcnow()
        self.api("POST", f"/desk/queries/{older.number}/merge", {"other": newer.number})
        theirs("POST", f"{take()}/snooze", {"until": (utcnow() + timedelta(7)).isoformat()})
        theirs("POST", "/desk/saved-replies", {"title": "Mine", "text": "Thank you"})
        make.query(utcnow(), subject="Promised")
        estimates.refresh(utcnow())


def store(release):
    release.mkdir(parents=True)
    with ExitStack() as stack:
        redis, smtp = RedisServer(), email.SmtpServer()
        stack.callback(redis.stop)
        stack.callback(smtp.stop)
        site = Site(stack.enter_context(tempfile.TemporaryDirectory()), redis_url=redis.url)
        site.env["XDG_STATE_HOME"] = str(site.folder / "state")
        site.command("migrate")
        # Mail is queued but never sent, as there is no worker.
        app = create_app(Settings(data=site.data, redis_url=redis.url, smtp_url=smtp.url))
        app.test_client_class = Client
        with app.app_context():
            sample.everything(admin := make.person("admin", "admin"))
            keys = Additions(app, admin).keys
            db.session.remove()
            db.engine.dispose()
        site.command("backup", release / "backup.zip")
        (release / "keys.json").write_text(json.dumps(keys, indent=2) + "\n")
        (release / "secret-key").write_bytes((site.data / "secret-key").read_bytes())
        with closing(sqlite3.connect(site.data / "rota.db")) as database:
            (release / "rota.sql").write_text("\n".join(dump(database)))


if __name__ == "__main__":
    store(STORED / sys.argv[1])
