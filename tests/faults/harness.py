"""A steady load of slots and queries, and a checker that holds the evidence against the database.

Each command, and the server that takes the calls, appends a line to a file. That file, and what
the customers were told, are the evidence: neither passes through Rota.
"""

import threading
import time
import uuid
from collections import Counter
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import requests
import sqlalchemy as sa

from portal.accounts import people
from portal.clock import utcnow
from portal.db import db, transaction
from portal.desk.models import Assignment, Query
from portal.scheduler.actions import editing
from portal.scheduler.jobs.models import Job
from portal.scheduler.runs.models import Run
from tests.support import make
from tests.support.site import Client
from tests.support.waiting import until

NOW = "$(perl -MTime::HiRes=time -e 'print time')"


class Endpoint(ThreadingHTTPServer):
    """Records each call. For an asynchronous call, it then reports success until Rota accepts."""

    request_queue_size = 1024

    def __init__(self, evidence, stopping):
        class Handler(BaseHTTPRequestHandler):
            def do_POST(self):
                call = f"{self.path[1:]} {self.headers['Rota-Due-At']}"
                with evidence.open("a") as file:
                    file.write(f"{call} {time.time()}\n")
                self.send_response(202)
                self.send_header("Content-Length", len(call))
                self.end_headers()
                self.wfile.write(call.encode())
                callback = self.headers["Rota-Callback-Url"]
                while callback and not stopping.wait(1):
                    with suppress(requests.RequestException), Client("").session as session:
                        if (
                            session.post(
                                callback, json={"state": "succeeded"}, timeout=9
                            ).status_code
                            < 500
                        ):
                            break

            def log_message(self, *_):
                pass

        super().__init__(("127.0.0.1", 0), Handler)
        threading.Thread(target=self.serve_forever, daemon=True).start()

    def handle_error(self, *_):
        """A worker that is killed hangs up."""


def is_accounted_for(runs, first, last):
    """Whether the runs, in order, cover each second from `first` to `last` once."""
    second = timedelta(seconds=1)
    covered = [run.slot + n * second for run in runs for n in range(run.slots)]
    expected = [first + n * second for n in range(int((last - first) / second) + 1)]
    # The schedule was ended at `last`, but a slot that had just started then is still real.
    return [slot for slot in covered if slot <= last] == expected


class Load:
    """Its jobs are commands, calls and asynchronous calls, in turn."""

    def __init__(self, site, jobs=3, pause=0.0, between_queries=0.3):
        self.site, self.evidence = site, site.folder / "evidence"
        self.api = site.person("admin", "admin")
        self.accepted, self.refused, self.over = [], 0, threading.Event()
        self.first = datetime.now(UTC).replace(microsecond=0) + timedelta(seconds=3)
        self.evidence.touch()
        self._stopping = threading.Event()
        self.endpoint = Endpoint(self.evidence, self._stopping)
        command = f'echo "$JOB $ROTA_DUE_AT {NOW}" >> {self.evidence}; sleep {pause}'
        schedule = {"cron": "* * * * * *", "starts_at": self.first}
        with site.inside(), transaction():
            admin, now = people.by_email("admin@example.com"), self.first - timedelta(seconds=1)
            for n in range(jobs):
                call = {
                    "method": "POST",
                    "url": f"http://127.0.0.1:{self.endpoint.server_port}/j{n}",
                }
                body = [
                    {"command": command, "env": {"JOB": f"j{n}"}},
                    {"http": call},
                    {"http": call | {"asynchronous": True}},
                ][n % 3]
                make.job(admin, now, name=f"j{n}", schedule=schedule, overlap="allow", **body)
        advisors = [site.person(f"advisor{n}", "advisor") for n in range(2)]
        self._threads = [
            threading.Thread(target=self._advise, args=(api,), daemon=True) for api in advisors
        ]
        self._threads.append(
            threading.Thread(target=self._ask, args=(between_queries,), daemon=True)
        )
        for thread in self._threads:
            thread.start()

    def _ask(self, gap):
        api = Client(self.site.url, self.api.token)
        while not self.over.wait(gap):
            key = {"Idempotency-Key": uuid.uuid4().hex}
            body = {
                "name": "C",
                "email": "c@example.com",
                "subject": key["Idempotency-Key"],
                "body": "B",
            }
            while not self._stopping.is_set():  # as a customer would, until it goes through
                with suppress(requests.RequestException):
                    if (
                        answer := api.request("POST", "/queries", body, headers=key)
                    ).status_code == 201:
                        self.accepted.append((answer.json()["number"], body["subject"]))
                        break
                self.refused += 1
                time.sleep(0.2)

    def _advise(self, api):
        on_duty, assignments = False, []
        # Asking more often while idle would take a fifth of a small machine from the runs.
        while not self._stopping.wait(0.05 if assignments else 0.3):
            with suppress(requests.RequestException, AssertionError):
                on_duty = on_duty or api.call("PUT", "/me/presence", {"presence": "on"})
                assignments = api.items("/me/assignments")
                for assignment in assignments:
                    api.post(f"/assignments/{assignment['id']}/start")
                    api.post(f"/assignments/{assignment['id']}/resolve", {"answer": "Done"})

    def ran(self):
        """(job, due, seconds late) for each payload that has started."""
        lines = (line.split() for line in self.evidence.read_text().splitlines())
        found = [(job, datetime.fromisoformat(due), float(at)) for job, due, at in lines]
        return [(job, due, at - due.timestamp()) for job, due, at in found]

    def goes_on(self, seconds=2):
        """Waits until a slot that is that far in the future has run."""
        moment = utcnow() + timedelta(seconds=seconds)
        until(lambda: any(due >= moment for _, due, _ in self.ran()), 90 + seconds, 0.2)

    def finish(self, now=utcnow, seconds=90):
        """Ends the schedules, and waits until nothing is left running or waiting."""
        self.over.set()
        self._threads[-1].join(seconds)
        with self.site.inside():
            admin = people.by_email("admin@example.com")
            self.last = now()
            for job in db.session.scalars(sa.select(Job).where(Job.name.like("j%"))).all():
                editing.edit(admin, job, {"schedule": None}, self.last)
            unfinished = sa.select(Run.id).where(Run.finished_at.is_(None))
            unanswered = sa.select(Query.number).where(Query.state != "resolved")
            until(lambda: not db.session.scalar(unfinished.union(unanswered)), seconds, 0.3)
        self._stopping.set()
        self.endpoint.shutdown()
        self.endpoint.server_close()
        return self

    def faults_found(self, early_matters=True):
        ran = self.ran()
        found = [
            f"{job} ran {n} times for {due}"
            for (job, due), n in Counter(r[:2] for r in ran).items()
            if n > 1
        ]
        found += [
            f"{job} ran early for {due}" for job, due, late in ran if late < 0 and early_matters
        ]
        started = {each[:2] for each in ran}
        with self.site.inside():
            self.states = Counter()
            for job in db.session.scalars(sa.select(Job).where(Job.name.like("j%"))):
                found += self._slot_faults(job, started)
            return found + self._line_faults()

    def _slot_faults(self, job, started):
        runs, found = make.runs_of(job), []
        for run in runs:
            self.states[run.state.value] += run.slots
            did_start = (job.name, run.slot) in started
            if (run.state == "succeeded" and not did_start) or (did_start and not run.attempts):
                found.append(f"{job.name} at {run.slot} is {run.state}, against the evidence")
        if not is_accounted_for(runs, self.first, self.last):
            found.append(f"{job.name}'s slots are not each accounted for once")
        return found

    def _line_faults(self):
        stored = db.session.execute(
            sa.select(Query.number, Query.subject).order_by(Query.number)
        ).all()
        offers = db.session.scalars(sa.select(Assignment).order_by(Assignment.id)).all()
        first_offers = list(dict.fromkeys(offer.query_number for offer in offers))
        answers = Counter(offer.query_number for offer in offers if offer.state == "resolved")
        checks = {
            "the queries stored are not those accepted": [tuple(row) for row in stored]
            != self.accepted,
            "the line did not keep its order": first_offers != [number for number, _ in stored],
            "a query was answered twice": any(count > 1 for count in answers.values()),
        }
        return [fault for fault, failed in checks.items() if failed]
