import uuid
from datetime import datetime
from enum import StrEnum
from typing import Any

import sqlalchemy as sa
from sqlalchemy.orm import Mapped, mapped_column, relationship

from portal.db import Model, partial_index
from portal.scheduler.jobs.models import Job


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
_OUTCOMES = {RunState.SUCCEEDED, RunState.FAILED, RunState.TIMED_OUT, RunState.CANCELLED}

RUN_TRANSITIONS = {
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
        *_OUTCOMES,
    },
    RunState.RUNNING: {RunState.RUNNING, RunState.WAITING, RunState.LOST, *_OUTCOMES},
    RunState.LOST: _OUTCOMES,
    # Only a box, when a member of it is rerun.
    **{
        state: {RunState.RUNNING}
        for state in (RunState.FAILED, RunState.TIMED_OUT, RunState.CANCELLED)
    },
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
    OPERATOR = "operator"
    WINDOW = "window"
    CLOSURE = "closure"
    BREAKER = "breaker"


# A run with one of these waits for something that may never come, so nothing queues behind it.
OUT_OF_THE_QUEUE = (WaitsFor.APPROVAL, WaitsFor.CONDITION, WaitsFor.OPERATOR, WaitsFor.WINDOW)

# Who asks, when it is Rota itself.
ROTA = "Rota"


class Run(Model):
    __tablename__ = "runs"
    __table_args__ = (
        sa.UniqueConstraint("job_id", "slot"),  # one run per slot
        sa.Index(None, "job_id", "due_at", "id"),
        sa.Index(None, "state", "due_at", "id"),
        partial_index("ix_runs_ready", "pool", "team_id", "ready_at", where="ready_at IS NOT NULL"),
        partial_index("ix_runs_open", "job_id", "due_at", "id", where="finished_at IS NULL"),
        partial_index("ix_runs_held", "job_id", "hold", "due_at", "id", where="hold IS NOT NULL"),
        partial_index(
            "ix_runs_begun", "job_id", where="started_at IS NOT NULL AND finished_at IS NULL"
        ),
        partial_index("ix_runs_ended", "state", "finished_at", where="finished_at IS NOT NULL"),
        partial_index("ix_runs_box", "box_run_id", where="box_run_id IS NOT NULL"),
        partial_index("ix_runs_backfill", "backfill_id", where="backfill_id IS NOT NULL"),
        partial_index("ix_runs_trail", "correlation", where="correlation IS NOT NULL"),
        # An edit deletes planned runs, and their ids must not come round again.
        {"sqlite_autoincrement": True},
    )

    id: Mapped[int] = mapped_column(primary_key=True)
    job_id: Mapped[uuid.UUID] = mapped_column(sa.ForeignKey("jobs.id"))
    team_id: Mapped[int]
    pool: Mapped[str]
    version: Mapped[int]
    trigger: Mapped[Trigger]
    state: Mapped[RunState]
    reason: Mapped[str | None]

    due_at: Mapped[datetime]
    slot: Mapped[datetime | None]  # as due_at, but only for a run that the schedule made
    slots: Mapped[int] = mapped_column(default=1)  # more for a stretch that was skipped or missed
    last_slot: Mapped[datetime | None]  # of such a stretch
    ready_at: Mapped[datetime | None]  # when a worker should next look at it, if ever
    hold: Mapped[WaitsFor | None]

    started_at: Mapped[datetime | None]
    finished_at: Mapped[datetime | None]
    # The time that its ended attempts took, without the waits between them. A box has no
    # attempts, so it has the time from its start to its end.
    run_seconds: Mapped[float | None]
    exit_code: Mapped[int | None]
    attempts: Mapped[int] = mapped_column(default=0)
    stop_reason: Mapped[str | None]  # set to ask its worker to cancel it

    requested_by: Mapped[str | None]
    env: Mapped[dict[str, Any] | None]
    timeout: Mapped[float | None]  # in place of the job's
    replay_of: Mapped[int | None]
    correlation: Mapped[str | None]  # of what asked for it; a slot's run makes its own

    box_run_id: Mapped[int | None]  # the run of a box that it is part of
    backfill_id: Mapped[int | None]  # its boxes' members and its reruns have it too
    cleared: Mapped[bool] = mapped_column(default=False)  # its condition has held
    forced: Mapped[bool] = mapped_column(default=False)  # past holds and windows
    releases: Mapped[bool] = mapped_column(default=True)  # its result counts for dependants

    job: Mapped[Job] = relationship()
    tries: Mapped[list["Attempt"]] = relationship(order_by="Attempt.number", viewonly=True)
    events: Mapped[list["RunEvent"]] = relationship(order_by="RunEvent.id", viewonly=True)

    @property
    def is_open(self) -> bool:
        return self.state in OPEN

    @property
    def duration(self) -> float | None:
        return self.run_seconds if self.finished_at else None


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
    state: Mapped[RunState]
    reason: Mapped[str | None]
    started_at: Mapped[datetime]
    finished_at: Mapped[datetime | None]
    exit_code: Mapped[int | None]

    callback: Mapped[str | None]  # the digest of an asynchronous call's private link
    # Set once such a call is made. From then on the attempt needs no worker, and no lease.
    answer_by: Mapped[datetime | None]
    progress: Mapped[str | None]
    output_removed: Mapped[bool] = mapped_column(default=False)


class RunEvent(Model):
    """One change of a run's state, written with the change."""

    __tablename__ = "run_events"

    id: Mapped[int] = mapped_column(primary_key=True)
    run_id: Mapped[int] = mapped_column(sa.ForeignKey("runs.id", ondelete="CASCADE"), index=True)
    at: Mapped[datetime]
    state: Mapped[RunState]
    note: Mapped[str | None]


class OutputChunk(Model):
    """Output as bytes, from `start` in all that the attempt wrote."""

    __tablename__ = "output"

    attempt_id: Mapped[int] = mapped_column(
        sa.ForeignKey("attempts.id", ondelete="CASCADE"), primary_key=True
    )
    start: Mapped[int] = mapped_column(primary_key=True)
    data: Mapped[bytes]


class RunNotice(Model):
    """A run's end that a person may need to hear of. Whoever deals with it deletes the row."""

    __tablename__ = "run_notices"

    id: Mapped[int] = mapped_column(primary_key=True)
    run_id: Mapped[int]


class Backfill(Model):
    """One request to run a job for the slots of a past range."""

    __tablename__ = "backfills"
    __table_args__ = ({"sqlite_autoincrement": True},)

    id: Mapped[int] = mapped_column(primary_key=True)
    job_id: Mapped[uuid.UUID] = mapped_column(sa.ForeignKey("jobs.id"), index=True)
    requested_by: Mapped[str]
    created_at: Mapped[datetime]
    first_slot: Mapped[datetime]
    last_slot: Mapped[datetime]
    total: Mapped[int]
    task_id: Mapped[int | None]  # a long backfill's runs are made by a task
    stop_reason: Mapped[str | None]

    job: Mapped[Job] = relationship()


class Pool(Model):
    """Only a pool that has a limit needs a row."""

    __tablename__ = "pools"

    name: Mapped[str] = mapped_column(primary_key=True)
    max_running: Mapped[int]


class MaintenanceWindow(Model):
    """A time in which nothing starts, in one pool or (None) anywhere."""

    __tablename__ = "closures"

    id: Mapped[int] = mapped_column(primary_key=True)
    pool: Mapped[str | None]
    starts_at: Mapped[datetime]
    ends_at: Mapped[datetime]
    reason: Mapped[str]
    after_restore: Mapped[bool] = mapped_column(default=False)
    last_run_id: Mapped[int | None]  # the newest that the backup had


def correlation_of(run: Any) -> str:
    return str(run.correlation or f"run-{run.id}")


# A box's run starts, but makes no attempt. Its job cannot tell: that may have changed kind since.
IS_BOX_RUN = Run.started_at.is_not(None) & (Run.attempts == 0)


def is_box_run(run: Any) -> bool:
    return bool(run.started_at and not run.attempts)


def in_a_backfill(columns: Any) -> sa.ColumnElement[bool]:
    """For the runs table or an alias of it. A run that is older than backfills' ids has none."""
    return sa.or_(columns.trigger == Trigger.BACKFILL, columns.backfill_id.is_not(None))


def is_in_a_backfill(run: Any) -> bool:
    return run.trigger is Trigger.BACKFILL or run.backfill_id is not None
