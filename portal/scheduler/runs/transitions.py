"""The one way in which a run changes state: a guarded update, with its history row."""

from collections import defaultdict
from datetime import datetime
from typing import Any

import sqlalchemy as sa

from portal.db import db, table
from portal.scheduler.runs import enqueue
from portal.scheduler.runs.models import OPEN, RUN_TRANSITIONS, Run, RunEvent, RunState, is_box_run

runs = table(Run)

_GUARDED = runs.update().where(
    runs.c.id == sa.bindparam("run"), runs.c.state == sa.bindparam("was")
)
_NOTE = table(RunEvent).insert()


class Transitions:
    """Collects changes to runs whose jobs the caller has locked, and writes them in batches.

    A run here is a row of the runs table, or the ORM's object for one.
    """

    def __init__(self, now: datetime) -> None:
        self.now = now
        self.ended: list[tuple[Any, dict[str, Any]]] = []
        self._updates: dict[frozenset[str], list[dict[str, Any]]] = defaultdict(list)
        self._events: list[dict[str, Any]] = []
        self._ready: list[enqueue.ReadyRun] = []

    def move(
        self, run: Any, state: RunState, reason: str | None, note: str | None = None, **values: Any
    ) -> None:
        """`reason` stays on the run; the history gets `note`, or else the reason."""
        if state not in RUN_TRANSITIONS.get(run.state, ()):
            raise ValueError(f"Run {run.id} cannot go from {run.state} to {state}.")
        values = {"state": state, "reason": reason, "ready_at": None, "hold": None} | values
        if state not in OPEN:
            values.setdefault("finished_at", self.now)
            if is_box_run(run):
                values["run_seconds"] = (values["finished_at"] - run.started_at).total_seconds()
            self.ended.append((run, values))
        self.set(run, **values)
        self._events.append(
            {"run_id": run.id, "at": self.now, "state": state, "note": note or reason}
        )

    def set(self, run: Any, **values: Any) -> None:
        self._updates[frozenset(values)].append({"run": run.id, "was": run.state, **values})
        if values.get("ready_at"):
            ready = enqueue.ReadyRun.of(run)
            self._ready.append(
                ready._replace(pool=values.get("pool", run.pool), at=values["ready_at"])
            )

    def write(self, announce: bool = True) -> None:
        connection = db.session.connection()
        for batch in self._updates.values():
            if connection.execute(_GUARDED, batch).rowcount != len(batch):
                raise RuntimeError("A run changed state while its job was locked.")
        if self._events:
            connection.execute(_NOTE, self._events)
        if announce:
            enqueue.send(self._ready)
