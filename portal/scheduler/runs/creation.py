"""The one way in which a run is created."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from datetime import datetime

from portal.db import db, insert_all
from portal.scheduler.jobs.models import Job
from portal.scheduler.jobs.parameters import Values
from portal.scheduler.runs import completion, enqueue
from portal.scheduler.runs.enqueue import ReadyRun
from portal.scheduler.runs.models import (
    OPEN,
    RecordedInput,
    Run,
    RunEvent,
    RunRow,
    RunState,
    Sources,
    Trigger,
    WaitsFor,
    runs,
)
from portal.scheduler.runs.placement import machine_for
from portal.scheduler.runs.reasons import Reason
from portal.scheduler.runs.run_date import RunDate
from portal.scheduler.runs.transitions import Ending
from portal.writes import Writes

_NOT_COLUMNS = ("job", "date", "stands_for_a_machine")


@dataclass
class NewRun:
    """A run of the job's live version. `Run` says what each of the other fields means."""

    job: Job
    trigger: Trigger
    due_at: datetime
    date: RunDate = field(kw_only=True)
    state: RunState = RunState.WAITING
    reason: Reason | None = None
    ready_at: datetime | None = None
    waits_for: WaitsFor | None = None

    slot: datetime | None = None
    slots: int = 1
    last_slot: datetime | None = None

    requested_by: str | None = None
    from_outside: bool = False
    env: dict[str, str] | None = None
    parameters: Values | None = None
    timeout: float | None = None
    replay_of: int | None = None
    correlation: str | None = None

    box_run_id: int | None = None
    backfill_id: int | None = None
    condition_met: bool = False
    forced: bool = False
    counts_for_dependants: bool = True

    sources: Sources | None = None
    inputs: dict[str, RecordedInput] | None = None
    item: str | None = None
    item_index: int = 0
    stands_for_a_machine: bool = False  # as the item that it repeats did

    def skip(self, reason: Reason) -> None:
        self.state, self.reason = RunState.SKIPPED, reason
        self.ready_at = self.waits_for = None


def create_all(
    new_runs: Sequence[NewRun], now: datetime, writes: Writes | None = None
) -> Sequence[RunRow]:
    """Inserts runs whose jobs the caller has locked. A slot that has a run already gets no other.

    Workers are told of each run that has a `ready_at`. A run that is created with a reason gets a
    history row, and one that is created already ended gets what follows from any run's end.
    Any `writes` of the caller's go in the same statement.
    """
    if new_runs:
        db.session.flush()  # a job may be new
    rows = (writes or Writes()).write_and_insert_new(runs, [_columns(new, now) for new in new_runs])
    made: list[RunRow] = sorted(rows, key=lambda run: run.id)
    events = [
        {"run_id": run.id, "at": now, "state": run.state, "note": run.reason}
        for run in made
        if run.reason
    ]
    insert_all(RunEvent, events)
    enqueue.send(ReadyRun.of(run, run.ready_at) for run in made if run.ready_at)
    ended = [Ending(run, run.state, now, None, run.reason_code) for run in made if run.finished_at]
    completion.after_runs_end(ended, now)
    return made


def create(new: NewRun, now: datetime) -> Run:
    """As `create_all`, for one run that has no slot."""
    [row] = create_all([new], now)
    return db.session.get_one(Run, row.id)


def _columns(new: NewRun, now: datetime) -> dict[str, object]:
    job, version = new.job, new.job.live or new.job.current
    code, text = new.reason or (None, None)
    return {name: value for name, value in vars(new).items() if name not in _NOT_COLUMNS} | {
        **new.date.columns,
        "job_id": job.id,
        "team_id": job.team_id,
        "version": version.number,
        "pool": version.spec.pool,
        "machine": machine_for(version.spec, new.item, new.stands_for_a_machine),
        "reason": text,
        "reason_code": code,
        "finished_at": None if new.state in OPEN else now,
    }
