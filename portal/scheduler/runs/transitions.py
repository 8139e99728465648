"""The one way in which a run changes state: a guarded update, with its history row."""

import uuid
from datetime import date, datetime
from typing import NamedTuple, TypedDict, Unpack

from portal.db import table
from portal.scheduler.jobs.parameters import Values
from portal.scheduler.runs import enqueue, reasons, signals
from portal.scheduler.runs.enqueue import ReadyRun
from portal.scheduler.runs.models import (
    OPEN,
    PARENT_RUN_MOVES,
    RUN_MOVES,
    RecordedInput,
    RunEvent,
    RunRow,
    RunState,
    Sources,
    WaitsFor,
    is_parent_run,
    runs,
)
from portal.scheduler.runs.reasons import Reason, ReasonCode
from portal.writes import Writes

_EVENTS = table(RunEvent)


class RunUpdate(TypedDict, total=False):
    """The columns of a run that can change, apart from its state and reason."""

    ready_at: datetime | None
    waits_for: WaitsFor | None
    started_at: datetime | None
    finished_at: datetime | None
    run_seconds: float
    exit_code: int | None
    attempts: int
    stop_reason: str | None
    condition_met: bool
    forced: bool
    version: int
    pool: str
    machine: str | None
    timeout: float | None
    business_date: date
    date_is_chosen: bool
    origin_slot: datetime | None
    along_from: uuid.UUID | None
    sources: Sources
    inputs: dict[str, RecordedInput]
    parameters: Values
    requested_by: str
    outputs: dict[str, str]
    members_created: bool
    times_out_at: datetime | None
    item_count: int
    uses_resources: bool


class Ending(NamedTuple):
    run: RunRow  # as it was before it ended
    state: RunState
    at: datetime
    exit_code: int | None = None
    reason_code: ReasonCode | None = None

    @property
    def was_created_ended(self) -> bool:
        return self.run.state is self.state


class Transitions:
    """Collects changes to runs whose jobs the caller has locked, and writes them in batches.

    If a run may have ended, write them with `completion.apply`, which also does what follows.
    """

    def __init__(self, now: datetime) -> None:
        self.now = now
        self.endings: list[Ending] = []
        self.writes = Writes()  # a caller may add rows that are to be written with these
        self._ready: list[ReadyRun] = []

    def move(
        self,
        run: RunRow,
        state: RunState,
        reason: Reason | None,
        note: str | None = None,
        **values: Unpack[RunUpdate],
    ) -> None:
        """`reason` stays on the run. The history gets `note`, or else the reason."""
        code, text = reason or (None, None)
        if state not in (PARENT_RUN_MOVES if is_parent_run(run) else RUN_MOVES).get(run.state, ()):
            raise ValueError(f"Run {run.id} cannot go from {run.state} to {state}.")
        values.setdefault("ready_at", None)
        values.setdefault("waits_for", None)
        if state not in OPEN:
            values["finished_at"] = ended_at = values.get("finished_at") or self.now
            if run.started_at and is_parent_run(run):
                values["run_seconds"] = (ended_at - run.started_at).total_seconds()
                values["times_out_at"] = None
            self.endings.append(Ending(run, state, ended_at, values.get("exit_code"), code))
        self._update(run, values, state=state, reason=text, reason_code=code)
        event = {"run_id": run.id, "at": self.now, "state": state, "note": note or text}
        self.writes.insert(_EVENTS, event)

    def set(self, run: RunRow, **values: Unpack[RunUpdate]) -> None:
        """Changes a run within its state, with no history row."""
        self._update(run, values)

    def reword(self, run: RunRow, reason: Reason) -> None:
        """Brings the reason for a wait up to date, with no history row."""
        self._update(run, {}, reason=reason.text, reason_code=reason.code)

    def cancel(self, run: RunRow, why: str) -> None:
        """Cancels an open run at once or, if it is running, tells whoever runs it to stop."""
        if run.state is not RunState.RUNNING:
            self.move(run, RunState.CANCELLED, reasons.stopped(why))
        elif not run.stop_reason:
            self.move(run, RunState.RUNNING, reasons.stopped(f"Stopping. {why}"), stop_reason=why)
            if is_parent_run(run):
                signals.reevaluate(run.job_id)

    def _update(self, run: RunRow, values: RunUpdate, **more: object) -> None:
        self.writes.update(runs, {"id": run.id, "state": run.state}, {**values, **more})
        if ready_at := values.get("ready_at"):
            self._ready.append(ReadyRun.of(run, ready_at, values.get("pool")))

    def write(self, wake_workers: bool = True) -> None:
        self.writes.write()
        if wake_workers:
            enqueue.send(self._ready)
