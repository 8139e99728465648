"""A steady load for agents, and a checker that holds its evidence against the database.

Each command appends a line to a file, with the machine that it finds itself on. The server that
takes the calls cannot tell the machines apart, so a call's machine is only as the portal has it.
"""

import threading
from collections import Counter, defaultdict
from datetime import UTC, datetime, timedelta
from typing import NamedTuple

import sqlalchemy as sa

from portal.accounts import people
from portal.clock import utcnow
from portal.db import db, transaction
from portal.fields import iso
from portal.runtime.heartbeats import Process
from portal.scheduler.actions import editing
from portal.scheduler.jobs.models import Job
from portal.scheduler.runs.models import Attempt, OutputChunk, Run, RunEvent
from tests.faults.fleet import MACHINE, POOL
from tests.faults.harness import NOW, Endpoint, is_accounted_for
from tests.support import make
from tests.support.waiting import until


class Command(NamedTuple):
    """It prints before and after its pause, so its output goes in more than one report."""

    pause: float
    lines: int


COMMANDS = {
    "a-short": Command(0.4, 100),
    # Some of its runs are going at any moment, and each one's output is more than one chunk.
    "a-long": Command(3, 15_000),
    "a-one": Command(0.4, 100),
    "a-every": Command(0.4, 100),
}
CALLS = {"a-call": False, "a-async": True}  # whether each is asynchronous


class Start(NamedTuple):
    job: str
    due: datetime
    late: float  # in seconds
    machine: str | None = None

    @property
    def key(self):
        """No two starts may have the same."""
        return self.job, self.due, self.machine if self.job == "a-every" else None


class AgentLoad:
    def __init__(self, site, fleet):
        self.site, self.fleet, self.evidence = site, fleet, site.folder / "agent-evidence"
        self.first = datetime.now(UTC).replace(microsecond=0) + timedelta(seconds=3)
        self.evidence.touch()
        self._stopping = threading.Event()
        self.endpoint = Endpoint(self.evidence, self._stopping)
        bodies = {name: {"command": self._script(name)} for name in COMMANDS}
        bodies["a-one"]["machine"] = fleet.names[0]
        bodies["a-every"]["on_every_machine"] = True
        for name, asynchronous in CALLS.items():
            url = f"http://127.0.0.1:{self.endpoint.server_port}/{name}"
            bodies[name] = {"http": {"method": "POST", "url": url, "asynchronous": asynchronous}}
        schedule = {"cron": "* * * * * *", "starts_at": self.first}
        with site.inside(), transaction():
            admin, now = people.by_email("admin@example.com"), self.first - timedelta(seconds=1)
            for name, body in bodies.items():
                make.job(
                    admin, now, name=name, pool=POOL, schedule=schedule, overlap="allow", **body
                )

    def _script(self, name):
        return (
            f'echo "{name} $ROTA_DUE_AT {NOW} {MACHINE}" >> {self.evidence}\n'
            f'echo "{name} $ROTA_DUE_AT {MACHINE}"\n'
            f"sleep {COMMANDS[name].pause}\n"
            f"seq {COMMANDS[name].lines}"
        )

    def ran(self):
        found = []
        for job, text, at, *machine in map(str.split, self.evidence.read_text().splitlines()):
            due = datetime.fromisoformat(text)
            found.append(Start(job, due, float(at) - due.timestamp(), *machine))
        return found

    def goes_on(self, seconds=1):
        """Waits until each machine has run a slot that is that far in the future."""
        moment = utcnow() + timedelta(seconds=seconds)
        names = set(self.fleet.names)
        until(lambda: names <= {each.machine for each in self.ran() if each.due >= moment}, 90, 0.2)

    def finish(self, seconds=90):
        """Ends the schedules, waits for their runs, and stops the agents."""
        with self.site.inside():
            admin, self.last = people.by_email("admin@example.com"), utcnow()
            for job in _jobs():
                editing.edit(admin, job, {"schedule": None}, self.last)
            unfinished = sa.select(Run.id).where(Run.pool == POOL, Run.finished_at.is_(None))
            until(lambda: not db.session.scalar(unfinished), seconds, 0.3)
        self.fleet.stop()
        self._stopping.set()
        self.endpoint.shutdown()
        self.endpoint.server_close()
        return self

    def faults_found(self):
        ran = self.ran()
        found = [
            f"{job} ran {n} times for {due}"
            for (job, due, _), n in Counter(each.key for each in ran).items()
            if n > 1
        ]
        found += [f"{each.job} ran early for {each.due}" for each in ran if each.late < 0]
        found += [
            f"{each.job} for {each.due} ran on {each.machine}, which it may not use"
            for each in ran
            if each.job in COMMANDS and each.machine not in self._machines_for(each.job)
        ]
        with self.site.inside():
            found += self._against_the_database({each.key: each for each in ran})
        return found + self.fleet.faults_found()

    def _machines_for(self, job):
        return self.fleet.names[:1] if job == "a-one" else self.fleet.names

    def _against_the_database(self, starts):
        self.states, self.item_states, self.given_back = Counter(), Counter(), _given_back()
        claimers, outputs = _claimers(), _outputs()
        for job in _jobs():
            runs = make.runs_of(job)
            slots = [run for run in runs if not run.box_run_id]
            for run in runs:
                (self.item_states if run.box_run_id else self.states)[run.state.value] += run.slots
            if not is_accounted_for(slots, self.first, self.last):
                yield f"{job.name}'s slots are not each accounted for once"
            if job.name == "a-every":
                yield from self._fan_out_faults(runs)
                runs = [run for run in runs if run.box_run_id]
            for run in runs:
                start = starts.pop((job.name, run.due_at, run.item), None)
                for fault in self._run_faults(run, start, claimers.get(run.id), outputs[run.id]):
                    yield f"run {run.id} of {job.name} for {run.due_at} {fault}"
        yield from (f"{job} ran for {due}, and has no run" for job, due, _ in starts)

    def _run_faults(self, run, start, claimer, output):
        if (run.state == "succeeded" and not start) or (start and not claimer):
            yield f"is {run.state}, against the evidence"
        if not claimer:
            return
        if claimer.kind != "agent" or claimer.host not in self._machines_for(run.job.name):
            yield f"was given to {claimer.id}, which it may not use"
        if not start:
            return
        if start.machine not in (None, claimer.host):
            yield f"ran on {start.machine}, and is recorded on {claimer.host}"
        # No payload fails, and an agent that was only frozen or cut off reports in the end.
        is_excused = run.state == "lost" and claimer.pid in self.fleet.killed
        if run.state != "succeeded" and not is_excused:
            yield f"started, and is {run.state}: {run.reason}"
        # A callback ends an asynchronous call even if its agent dies with the call's own answer.
        may_have_none = run.job.name == "a-async" and claimer.pid in self.fleet.killed
        if run.state == "succeeded" and output != _printed_by(start) and not may_have_none:
            yield f"succeeded, and its output of {len(output)} bytes is not what it wrote"

    def _fan_out_faults(self, runs):
        items = defaultdict(list)
        for run in runs:
            items[run.box_run_id].append(run)
        for parent in items[None]:
            if parent.state in ("missed", "skipped"):
                continue
            its = items[parent.id]
            if sorted(each.item for each in its if each.finished_at) != sorted(self.fleet.names):
                yield f"a-every for {parent.due_at} lacks a result for each machine"
            if (parent.state == "succeeded") != all(each.state == "succeeded" for each in its):
                yield f"a-every for {parent.due_at} is {parent.state}, against its machines' results"


def _printed_by(start):
    if start.job in CALLS:
        return f"{start.job} {iso(start.due)}".encode()
    numbers = "".join(f"{n}\n" for n in range(1, COMMANDS[start.job].lines + 1))
    return f"{start.job} {iso(start.due)} {start.machine}\n{numbers}".encode()


def _jobs():
    return db.session.scalars(sa.select(Job).where(Job.name.in_([*COMMANDS, *CALLS]))).all()


def _claimers():
    """The process that has each run's attempt. No job here is retried."""
    query = sa.select(Attempt.run_id, Process).join(Process, Process.id == Attempt.worker)
    return dict(db.session.execute(query.join(Run).where(Run.pool == POOL)).all())


def _outputs():
    query = sa.select(Run.id, OutputChunk.data).select_from(OutputChunk).join(Attempt).join(Run)
    found = defaultdict(bytes)
    for run_id, data in db.session.execute(
        query.where(Run.pool == POOL).order_by(OutputChunk.start)
    ):
        found[run_id] += data
    return found


def _given_back():
    """Claims that an agent never heard of, or heard of too late. They show that the cuts bit."""
    query = sa.select(sa.func.count()).select_from(RunEvent).join(Run).where(Run.pool == POOL)
    return db.session.scalar(query.where(RunEvent.note.like("%never started it%")))
