"""The tables that hold runs, their states, and the moves allowed between those states."""

import uuid
from collections.abc import Sequence
from datetime import date, datetime
from enum import StrEnum
from typing import Any, Protocol, TypedDict

import sqlalchemy as sa
from sqlalchemy.ext.hybrid import hybrid_property
from sqlalchemy.orm import Mapped, mapped_column, relationship

from portal.db import Model, db, list_parameter, partial_index, table
from portal.executor.attempt import AttemptState, Value
from portal.scheduler.jobs.models import Job, JobLock, Version
from portal.scheduler.jobs.spec import JobSpec
from portal.scheduler.runs.reasons import ReasonCode


class RunState(StrEnum):
    SCHEDULED = "scheduled"
    WAITING = "waiting"
    RUNNING = "running"
    SUCCEEDED = "succeeded"
    FAILED = "failed"
    TIMED_OUT = "timed_out"
    CANCELLED = "cancelled"
    SKIPPED = "skipped"
    MISSED = "missed"
    LOST = "lost"


OPEN = {RunState.SCHEDULED, RunState.WAITING, RunState.RUNNING}
FAILURES = {RunState.FAILED, RunState.TIMED_OUT, RunState.LOST}
UNSUCCESSFUL = {*FAILURES, RunState.CANCELLED}
_OUTCOMES = {RunState.SUCCEEDED, RunState.FAILED, RunState.TIMED_OUT, RunState.CANCELLED}

RUN_MOVES = {
    # A run gets an outcome without running from an operator's mark or no-exec, or when a
    # worker that was given up for dead returns.
    RunState.SCHEDULED: {
        RunState.WAITING,
        RunState.RUNNING,
        RunState.SKIPPED,
        RunState.MISSED,
        *_OUTCOMES,
    },
    RunState.WAITING: {
        RunState.WAITING,
        RunState.RUNNING,
        RunState.SKIPPED,
        RunState.MISSED,
        RunState.LOST,  # its attempt was, and the only machine that could repeat it is away
        *_OUTCOMES,
    },
    RunState.RUNNING: {RunState.RUNNING, RunState.WAITING, RunState.LOST, *_OUTCOMES},
    RunState.LOST: _OUTCOMES,
}
# The run of a box or a fan-out can also be reopened, when one of its members is mended.
PARENT_RUN_MOVES = RUN_MOVES | {state: {RunState.RUNNING} for state in _OUTCOMES}


_ATTEMPT_OUTCOMES = {AttemptState(state) for state in _OUTCOMES}

ATTEMPT_MOVES = {
    AttemptState.RUNNING: {AttemptState.AWAITING_CALLBACK, AttemptState.LOST, *_ATTEMPT_OUTCOMES},
    AttemptState.AWAITING_CALLBACK: {AttemptState.LOST, *_ATTEMPT_OUTCOMES},
    AttemptState.LOST: _ATTEMPT_OUTCOMES,  # its worker has come back
}


class Trigger(StrEnum):
    SCHEDULE = "schedule"
    AD_HOC = "ad_hoc"
    CONDITION = "condition"
    REPLAY = "replay"
    BACKFILL = "backfill"


class WaitsFor(StrEnum):
    """What must happen before a worker looks at a waiting run again."""

    PREVIOUS_RUN = "previous_run"
    APPROVAL = "approval"
    CONDITION = "condition"
    OPERATOR = "operator"  # to release the job from hold
    RUN_WINDOW = "window"
    MAINTENANCE = "closure"
    CIRCUIT_BREAKER = "breaker"
    OTHER_ITEMS = "other_items"  # its fan-out is running as many items as it may
    RESOURCE = "resource"


# These may be a long time coming, so the job's other runs do not queue behind a run that waits
# for one.
OUT_OF_THE_QUEUE = (WaitsFor.APPROVAL, WaitsFor.CONDITION, WaitsFor.OPERATOR, WaitsFor.RUN_WINDOW)

# The `requested_by` of a run that Rota itself asks for, such as that of a repair job.
ROTA = "Rota"
# What is shown as the `requested_by` of a run that pings report, and is its attempt's `worker`.
PING = "a ping"

_JSON = sa.JSON(none_as_null=True)

# For each job that a condition names, as "@" and its id: the id and the `result_number` of the run
# whose result met the condition. A job that counted because it was on ice has no run.
Sources = dict[str, tuple[int | None, int]]


class RecordedInput(TypedDict):
    reference: str  # as the run's version has it
    run_id: int
    value: str


class Run(Model):
    __tablename__ = "runs"
    __table_args__ = (
        sa.UniqueConstraint("job_id", "slot"),  # one run per slot
        sa.Index(None, "job_id", "due_at", "id"),
        sa.Index(None, "state", "due_at", "id"),
        partial_index("ix_runs_ready", "pool", "team_id", "ready_at", where="ready_at IS NOT NULL"),
        partial_index(
            "ix_runs_machine",
            *("machine", "ready_at"),
            where="machine IS NOT NULL AND ready_at IS NOT NULL",
        ),
        partial_index("ix_runs_open", "job_id", "due_at", "id", where="finished_at IS NULL"),
        partial_index(
            "ix_runs_held", "job_id", "waits_for", "due_at", "id", where="hold IS NOT NULL"
        ),
        partial_index(
            "ix_runs_begun", "job_id", where="started_at IS NOT NULL AND finished_at IS NULL"
        ),
        partial_index("ix_runs_ended", "state", "finished_at", where="finished_at IS NOT NULL"),
        # Partial, or SQLite would prefer it to the indexes of open runs, and read a whole history.
        partial_index(
            "ix_runs_date", "job_id", "business_date", "id", where="business_date IS NOT NULL"
        ),
        partial_index(
            "ix_runs_results",
            *("job_id", "business_date", "result_number", "id"),
            where="result_number IS NOT NULL",
        ),
        partial_index(
            "ix_runs_box",
            "box_run_id",
            "job_id",
            "item_index",
            "id",
            where="box_run_id IS NOT NULL",
        ),
        partial_index("ix_runs_box_state", "box_run_id", "state", where="box_run_id IS NOT NULL"),
        partial_index("ix_runs_time_out", "times_out_at", where="times_out_at IS NOT NULL"),
        partial_index("ix_runs_backfill", "backfill_id", where="backfill_id IS NOT NULL"),
        partial_index("ix_runs_trail", "correlation", where="correlation IS NOT NULL"),
        partial_index("ix_runs_ping", "ping_key", "id", where="ping_key IS NOT NULL"),
        partial_index("ix_runs_requester", "requested_by", "id", where="requested_by IS NOT NULL"),
        # An edit deletes planned runs, and their ids must not come round again.
        {"sqlite_autoincrement": True},
    )

    id: Mapped[int] = mapped_column(primary_key=True)
    job_id: Mapped[uuid.UUID] = mapped_column(sa.ForeignKey("jobs.id"))
    team_id: Mapped[int]
    pool: Mapped[str]
    machine: Mapped[str | None]  # the only one that may start it, or else EVERY_MACHINE
    version: Mapped[int]
    trigger: Mapped[Trigger]
    state: Mapped[RunState]
    reason: Mapped[str | None]
    reason_code: Mapped[ReasonCode | None]

    due_at: Mapped[datetime]
    slot: Mapped[datetime | None]  # as due_at, but only for a run that the schedule made
    slots: Mapped[int] = mapped_column(default=1)  # more for a stretch that was skipped or missed
    last_slot: Mapped[datetime | None]  # the last slot of such a stretch
    ready_at: Mapped[datetime | None]  # when a worker should next look at it, if ever
    waits_for: Mapped[WaitsFor | None] = mapped_column("hold", key="waits_for")

    # `RunDate` says what these five mean. Release 0.1.0's processes leave the date empty during an
    # upgrade, and `older_processes.py` fills it in.
    business_date: Mapped[date | None]
    date_is_chosen: Mapped[bool] = mapped_column(server_default=sa.false())
    future_until: Mapped[datetime | None]
    origin_slot: Mapped[datetime | None]
    along_from: Mapped[uuid.UUID | None]

    started_at: Mapped[datetime | None]
    finished_at: Mapped[datetime | None]
    # The time that its ended attempts took, without the waits between them. A box has no
    # attempts, so it has the time from its start to its end.
    run_seconds: Mapped[float | None]
    exit_code: Mapped[int | None]
    attempts: Mapped[int] = mapped_column(default=0)
    stop_reason: Mapped[str | None]  # set to tell its worker to cancel it

    requested_by: Mapped[str | None]
    # Its work was asked for through a share or a trigger URL. Members and reruns keep this.
    from_outside: Mapped[bool] = mapped_column(server_default=sa.false())
    ping_key: Mapped[str | None]  # set if pings report it; see hooks/pings.py
    env: Mapped[dict[str, str] | None] = mapped_column(_JSON)  # one-off values
    parameters: Mapped[dict[str, Value] | None] = mapped_column(_JSON)  # see parameter_values.py
    timeout: Mapped[float | None]  # in place of the job's
    replay_of: Mapped[int | None]
    correlation: Mapped[str | None]  # the id of the request that asked for it, if any

    sources: Mapped[Sources | None] = mapped_column(_JSON)  # set once its condition is met
    inputs: Mapped[dict[str, RecordedInput] | None] = mapped_column(_JSON)
    globals: Mapped[dict[str, str] | None] = mapped_column(_JSON)  # as its last attempt got them
    outputs: Mapped[dict[str, str] | None] = mapped_column(_JSON)
    # Set if its end is a result that conditions see. A job's later results have higher numbers.
    result_number: Mapped[int | None]

    # A parent run is the run of a box or of a fan-out. It makes no attempt, but has member runs.
    box_run_id: Mapped[int | None]  # its parent run
    members_created: Mapped[bool] = mapped_column(server_default=sa.false())
    times_out_at: Mapped[datetime | None]  # of an open box
    item_count: Mapped[int | None]  # of a fan-out, whose members are its items
    item: Mapped[str | None]
    item_index: Mapped[int] = mapped_column(server_default="0")

    # Set once it has waited for or held units, its box's included. Other runs skip all that work.
    uses_resources: Mapped[bool] = mapped_column(server_default=sa.false())

    backfill_id: Mapped[int | None]  # also set on its reruns and on the runs of its members
    condition_met: Mapped[bool] = mapped_column("cleared", key="condition_met", default=False)
    forced: Mapped[bool] = mapped_column(default=False)  # it ignores the job's mode and window
    counts_for_dependants: Mapped[bool] = mapped_column(
        "releases", key="counts_for_dependants", default=True
    )

    job: Mapped[Job] = relationship()
    attempt_rows: Mapped[list["Attempt"]] = relationship(order_by="Attempt.number", viewonly=True)
    events: Mapped[list["RunEvent"]] = relationship(order_by="RunEvent.id", viewonly=True)

    @property
    def is_open(self) -> bool:
        return self.state in OPEN

    @property
    def is_pinged(self) -> bool:
        return self.ping_key is not None

    @property
    def duration(self) -> float | None:
        return self.run_seconds if self.finished_at else None


_ATTEMPT_STATE_TYPE: Any = sa.Enum(
    AttemptState, native_enum=False, values_callable=lambda states: list(map(str, states))
)


class Attempt(Model):
    __tablename__ = "attempts"
    __table_args__ = (
        sa.UniqueConstraint("run_id", "number"),
        partial_index("ix_attempts_open", "worker", where="finished_at IS NULL"),
        partial_index("ix_attempts_callback", "callback", where="callback IS NOT NULL"),
    )

    id: Mapped[int] = mapped_column(primary_key=True)
    run_id: Mapped[int] = mapped_column(sa.ForeignKey("runs.id", ondelete="CASCADE"))
    number: Mapped[int]
    worker: Mapped[str]
    # The state as the API shows it, in which an attempt that awaits its callback is `running`.
    # Logic reads `state` below instead, and `attempts/attempt_results.py` alone changes it.
    shown_state: Mapped[RunState] = mapped_column("state", key="shown_state")
    reason: Mapped[str | None]
    started_at: Mapped[datetime]
    finished_at: Mapped[datetime | None]
    exit_code: Mapped[int | None]

    callback: Mapped[str | None]  # the digest of an asynchronous call's private link
    # Set once such a call has been made.
    callback_due_at: Mapped[datetime | None] = mapped_column("answer_by", key="callback_due_at")
    progress: Mapped[str | None]
    output_removed: Mapped[bool] = mapped_column(default=False)

    @hybrid_property
    def state(self) -> AttemptState:
        if self.shown_state is RunState.RUNNING and self.callback_due_at:
            return AttemptState.AWAITING_CALLBACK
        return AttemptState(self.shown_state)

    @state.inplace.expression
    @classmethod
    def _state_in_sql(cls) -> sa.ColumnElement[AttemptState]:
        awaiting = (cls.shown_state == RunState.RUNNING) & cls.callback_due_at.is_not(None)
        state = sa.case((awaiting, AttemptState.AWAITING_CALLBACK.value), else_=cls.shown_state)
        return sa.type_coerce(state, _ATTEMPT_STATE_TYPE)


class RunEvent(Model):
    """One change of a run's state, written with the change."""

    __tablename__ = "run_events"

    id: Mapped[int] = mapped_column(primary_key=True)
    run_id: Mapped[int] = mapped_column(sa.ForeignKey("runs.id", ondelete="CASCADE"), index=True)
    at: Mapped[datetime]
    state: Mapped[RunState]
    note: Mapped[str | None]


class OutputChunk(Model):
    """A piece of an attempt's output. `start` is its offset in all that the attempt wrote."""

    __tablename__ = "output"

    attempt_id: Mapped[int] = mapped_column(
        sa.ForeignKey("attempts.id", ondelete="CASCADE"), primary_key=True
    )
    start: Mapped[int] = mapped_column(primary_key=True)
    data: Mapped[bytes]


class RunRow(Protocol):
    """A run as either a `Run` or a row of the runs table. The hot path reads rows, for speed."""

    id: int
    job_id: uuid.UUID
    team_id: int
    pool: str
    machine: str | None
    version: int
    trigger: Trigger
    state: RunState
    reason: str | None
    reason_code: ReasonCode | None
    due_at: datetime
    business_date: date | None
    date_is_chosen: bool
    future_until: datetime | None
    origin_slot: datetime | None
    along_from: uuid.UUID | None
    slot: datetime | None
    last_slot: datetime | None
    slots: int
    ready_at: datetime | None
    waits_for: WaitsFor | None
    started_at: datetime | None
    finished_at: datetime | None
    run_seconds: float | None
    exit_code: int | None
    attempts: int
    stop_reason: str | None
    requested_by: str | None
    from_outside: bool
    ping_key: str | None
    env: dict[str, str] | None
    parameters: dict[str, Value] | None
    timeout: float | None
    replay_of: int | None
    correlation: str | None
    sources: Sources | None
    inputs: dict[str, RecordedInput] | None
    outputs: dict[str, str] | None
    result_number: int | None
    box_run_id: int | None
    members_created: bool
    times_out_at: datetime | None
    item_count: int | None
    item: str | None
    item_index: int
    uses_resources: bool
    backfill_id: int | None
    condition_met: bool
    forced: bool
    counts_for_dependants: bool


runs, attempts = table(Run), table(Attempt)


def run_rows(*where: sa.ColumnElement[bool]) -> Sequence[RunRow]:
    return db.session.execute(runs.select().where(*where)).all()


_JOBS_OF_RUNS = JobLock(sa.select(runs.c.job_id).where(runs.c.id.in_(list_parameter("ids"))))


def lock_jobs_of(run_ids: Sequence[int]) -> None:
    _JOBS_OF_RUNS.take(ids=run_ids)


def spec_of(run: RunRow) -> JobSpec:
    """Returns the spec of the run's own version, which may no longer be its job's live one."""
    return db.session.get_one(Version, (run.job_id, run.version)).spec


begun = runs.alias("begun")


def begun_ids(of_jobs: sa.ColumnElement[bool]) -> sa.Select[int]:
    """Selects runs that have started and not ended. `of_jobs` is a test of `begun.c.job_id`.

    Without the grouping, SQLite passes over the index of such runs, and reads all of the job's.
    """
    found = sa.select(begun.c.id).where(
        of_jobs, begun.c.started_at.is_not(None), begun.c.finished_at.is_(None)
    )
    return found.group_by(begun.c.job_id, begun.c.id).correlate_except(begun)


def has_begun(of_jobs: sa.ColumnElement[bool]) -> sa.ColumnElement[bool]:
    return runs.c.id.in_(begun_ids(of_jobs))


def open_attempts_in(state: AttemptState) -> sa.ColumnElement[bool]:
    """The test of `finished_at` is there so that the index of open attempts is used."""
    return Attempt.finished_at.is_(None) & (Attempt.state == state)


# For a query of a few jobs' runs. Without the cast, SQLite would prefer the index of states, and read
# the successes of every job.
HAS_SUCCEEDED = sa.cast(Run.state, sa.String) == RunState.SUCCEEDED.value


def correlation_of(run: RunRow) -> str:
    return run.correlation or f"run-{run.id}"


# A parent run starts, but makes no attempt. The job's kind is no guide, as it may have changed since.
IS_PARENT_RUN = Run.started_at.is_not(None) & (Run.attempts == 0)


def is_parent_run(run: RunRow) -> bool:
    return bool(run.started_at and not run.attempts)


def has_a_result(state: RunState, started: bool, reason_code: ReasonCode | None) -> bool:
    """Whether a run that ended so is something that conditions can see."""
    is_passed_over = state is RunState.SKIPPED and reason_code is ReasonCode.ON_ICE
    return started or is_passed_over or state in (RunState.SUCCEEDED, RunState.FAILED)


def is_manual(run: RunRow) -> bool:
    """Whether a person asked for this very run, which then ignores its job's mode and condition."""
    return bool(run.requested_by or run.forced)
