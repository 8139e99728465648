"""A steady load of workflows, an operator who mends them, and a checker of their evidence.

Every two seconds a box runs `first`, then a fan-out whose items share a resource, then `last`. A job
outside follows the box. Each command appends to a file, which does not pass through Rota.
"""

import threading
from collections import Counter, defaultdict
from contextlib import suppress
from typing import NamedTuple

import requests
import sqlalchemy as sa

from portal.accounts import people
from portal.clock import utcnow
from portal.db import db, transaction
from portal.scheduler.actions import editing
from portal.scheduler.jobs.models import Job
from portal.scheduler.runs.models import Run
from tests.faults.harness import NOW
from tests.support import make
from tests.support.site import Client
from tests.support.waiting import until

ITEMS, UNITS = ["eu", "us", "asia"], 2


class Line(NamedTuple):
    edge: str  # "start" or "end"
    step: str
    run_id: str
    due: str
    given: str  # the input that it got, which is the due time that `first` wrote
    at: float


class Workflows:
    def __init__(self, site, api):
        self.site, self.api = site, Client(site.url, api.token)
        self.evidence, self.mended, self.released = site.folder / "workflow-evidence", 0, 0
        self.evidence.touch()
        self.api.call("PUT", "/resources/ledger", {"units": UNITS})
        given = {"inputs": {"GIVEN": "w-first.due"}}
        bodies = {
            "first": {
                "command": self._logged("first", 'echo "due=$ROTA_DUE_AT" >> "$ROTA_OUTPUT"')
            },
            "fan": {
                "command": self._logged("$ROTA_ITEM", "sleep 0.1"),
                "condition": "s(w-first)",
                "for_each": ITEMS,
                "resources": {"ledger": 1},
                **given,
            },
            "last": {"command": self._logged("last", "true"), "condition": "s(w-fan)", **given},
        }
        with site.inside(), transaction():
            admin, now = people.by_email("admin@example.com"), utcnow()
            every = {"cron": "*/2 * * * * *"}
            self.box_id = make.job(admin, now, name="w", box={}, schedule=every, overlap="allow").id
            for name, body in bodies.items():
                make.job(admin, now, name=f"w-{name}", in_box="w", overlap="allow", **body)
            after = {"command": self._logged("after", "true"), "condition": "s(w)"}
            make.job(admin, now, name="w-after", overlap="allow", **after)
        self._stopping = threading.Event()
        threading.Thread(target=self._mend, daemon=True).start()

    def _logged(self, step, work):
        line = f'{step} $ROTA_RUN_ID $ROTA_DUE_AT ${{GIVEN:--}} {NOW}" >> {self.evidence}'
        return f'echo "start {line}\n{work}\necho "end {line}'

    def _mend(self):
        """As an operator would, frees the units of lost runs and reruns the boxes that failed."""
        while not self._stopping.wait(1):
            with suppress(requests.RequestException, AssertionError):
                [ledger] = self.api.items("/resources")
                for run_id in [it["run_id"] for it in ledger["holders"] if it["state"] == "lost"]:
                    self.released += self.api.post(f"/runs/{run_id}/release-resources")["released"]
                for run in self.api.items(f"/jobs/{self.box_id}/runs?state=failed"):
                    self.mended += self.api.request("POST", f"/runs/{run['id']}/rerun-failures").ok

    def finish(self, seconds=300):
        with self.site.inside():
            admin = people.by_email("admin@example.com")
            editing.edit(admin, db.session.get_one(Job, self.box_id), {"schedule": None}, utcnow())
            unfinished = (
                Run.finished_at.is_(None) | (Run.state == "failed"),
                Run.job_id == self.box_id,
            )
            try:
                until(
                    lambda: not db.session.scalar(sa.select(Run.id).where(*unfinished)),
                    seconds,
                    0.3,
                )
            except AssertionError as error:
                waiting = sa.select(Run.id, Run.state, Run.reason).where(Run.finished_at.is_(None))
                error.add_note(str(db.session.execute(waiting.order_by(Run.id).limit(20)).all()))
                raise
        self._stopping.set()
        return self

    def faults_found(self):
        """Call this once nothing is running any more."""
        rows = (line.split() for line in self.evidence.read_text().splitlines())
        lines = [Line(*row[:-1], float(row[-1])) for row in rows]
        starts = Counter(line.run_id for line in lines if line.edge == "start")
        found = [f"run {run_id} started {n} times" for run_id, n in starts.items() if n > 1]
        found += [
            f"{line.step} for {line.due} got the input of {line.given}"
            for line in lines
            if line.step not in ("first", "after") and line.given != line.due
        ]
        return [
            *found,
            *_out_of_order(lines),
            *_over_taken(lines),
            *self._against_the_database(lines),
        ]

    def _against_the_database(self, lines):
        with self.site.inside():
            runs = db.session.scalars(sa.select(Run).join(Job).where(Job.name.like("w%"))).all()
            after = [run for run in runs if run.job.name == "w-after"]
        boxes = [run for run in runs if run.job_id == self.box_id and run.started_at]
        self.boxes, self.runs = len(boxes), len(runs)
        ended = {(line.step, line.due) for line in lines if line.edge == "end"}
        followed = Counter(run_id for run in after for run_id, _ in run.sources.values())
        for box in boxes:
            due = box.due_at.isoformat(timespec="milliseconds").replace("+00:00", "Z")
            if box.state != "succeeded" or any(
                (s, due) not in ended for s in ("first", *ITEMS, "last")
            ):
                yield f"the box for {due} is {box.state}, against the evidence"
            if followed[box.id] != 1:
                yield f"the box for {due} was followed {followed[box.id]} times"
        # Only the operator's rerun of a run that did not succeed may do the same work again.
        work = Counter(
            (run.job_id, run.box_run_id, run.item)
            for run in runs
            if run.box_run_id and run.started_at and not run.replay_of
        )
        yield from (f"a member of run {key[1]} had {n} runs" for key, n in work.items() if n > 1)


def _out_of_order(lines):
    first_end = {}
    for line in lines:
        if line.edge == "end":
            first_end.setdefault((line.step, line.due), line.at)
    needs = defaultdict(list, {"last": ITEMS, **{item: ["first"] for item in ITEMS}})
    for line in lines:
        for step in needs[line.step] if line.edge == "start" else ():
            if first_end.get((step, line.due), float("inf")) > line.at:
                yield f"{line.step} for {line.due} started before {step} had ended"


def _over_taken(lines):
    """An item that was killed wrote no end, so it is left out."""
    ended = {line.run_id for line in lines if line.edge == "end" and line.step in ITEMS}
    running = 0
    for line in sorted((line for line in lines if line.run_id in ended), key=lambda line: line.at):
        running += 1 if line.edge == "start" else -1
        if running > UNITS:
            yield f"{running} items held the resource's {UNITS} units at {line.at}"
