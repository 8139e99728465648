"""Tells conditions and boxes that something has changed.

A signal is a row. It is written with the change, and deleted in the transaction that starts
whatever follows, so it takes effect exactly once across any crash.
"""

import uuid
from collections.abc import Sequence
from dataclasses import dataclass
from enum import StrEnum

import sqlalchemy as sa
from sqlalchemy.orm import Mapped, mapped_column

from portal.db import Model, db, table
from portal.runtime import broker
from portal.scheduler.runs.models import RunRow

WAKE = broker.Message("conditions", "conditions.look")


class SignalKind(StrEnum):
    # For the jobs whose conditions name this job or global.
    RESULT = "result"  # a run has ended with a result
    IDLE = "idle"  # a run has ended with none
    VALUE = "value"  # a global has a new value
    CHANGED = "changed"  # a job has been edited, or put on ice. That starts nothing by itself.
    MENDING = "mending"  # a member of a box has a run again, so those that it held up may too
    # For the job's own runs that wait for a condition, and for its open parent runs.
    REEVALUATE = "look"
    # For the members of one parent run.
    OPEN = "open"
    REOPEN = "reopen"
    CLOSE = "close"


class SignalRow(Model):
    __tablename__ = "signals"

    id: Mapped[int] = mapped_column(primary_key=True)
    kind: Mapped[SignalKind]
    job_id: Mapped[uuid.UUID | None]
    run_id: Mapped[int | None]
    box_run_id: Mapped[int | None]
    team_id: Mapped[int | None]
    name: Mapped[str | None]
    result: Mapped[str | None]
    code: Mapped[int | None]
    count: Mapped[int] = mapped_column(default=0)
    number: Mapped[int] = mapped_column(server_default="0")
    mends: Mapped[bool] = mapped_column(server_default=sa.false())
    correlation: Mapped[str | None]
    lane: Mapped[str | None]

    # A signal that concerns very many jobs is acted on in steps, in the order of their ids.
    done_up_to: Mapped[uuid.UUID | None]
    steps: Mapped[int] = mapped_column(server_default="0")


@dataclass(frozen=True)
class Signal:
    kind: SignalKind
    job_id: uuid.UUID | None = None
    run_id: int | None = None
    box_run_id: int | None = None  # a parent run, which does not end before this is acted on
    team_id: int | None = None  # with `name`, for a global
    name: str | None = None
    # These are copies, since the job may be running again by the time that the signal is read.
    result: str | None = None  # the run's state, or the global's value
    code: int | None = None
    count: int = 0  # of the job's current results or the global's values; 0 if it is not current
    number: int = 0  # the run's `result_number`
    mends: bool = False  # it is the true outcome of a member that had been given up for lost
    correlation: str | None = None
    lane: str | None = None  # the signals of one lane are acted on in order


signal_rows = table(SignalRow)


def lane_of(job_id: uuid.UUID, box_id: uuid.UUID | None = None) -> str:
    """A box and its members share a lane, so that it gets no more turns than any one job."""
    return (box_id or job_id).hex


def send(*signals: Signal) -> None:
    if signals:
        db.session.connection().execute(signal_rows.insert(), [vars(each) for each in signals])
        broker.wake(WAKE)


def about_job(kind: SignalKind, job_id: uuid.UUID) -> Signal:
    return Signal(kind, job_id, lane=lane_of(job_id))


def reevaluate(job_id: uuid.UUID) -> None:
    send(about_job(SignalKind.REEVALUATE, job_id))


def reevaluate_after_opening(job_ids: Sequence[uuid.UUID], box_run: RunRow) -> None:
    """Sends these signals in the box's lane, so that they come after the signal that opens it."""
    lane = lane_of(box_run.job_id)
    send(*(Signal(SignalKind.REEVALUATE, job_id, lane=lane) for job_id in job_ids))


def about_members(kind: SignalKind, parent: RunRow) -> Signal:
    return Signal(kind, parent.job_id, parent.id, parent.id, lane=lane_of(parent.job_id))


def mending(members: Sequence[RunRow], parent: RunRow) -> None:
    kind, lane = SignalKind.MENDING, lane_of(parent.job_id)
    send(*(Signal(kind, run.job_id, run.id, parent.id, lane=lane) for run in members))


def reopened(member: RunRow, parent: RunRow) -> None:
    """Signals that an inner box was reopened.

    It names no run, as that box's members keep theirs.
    """
    lane = lane_of(parent.job_id)
    send(Signal(SignalKind.MENDING, member.job_id, box_run_id=parent.id, lane=lane))


def global_changed(team_id: int, name: str, value: str, count: int) -> None:
    lane = f"{team_id} {name}"
    send(Signal(SignalKind.VALUE, team_id=team_id, name=name, result=value, count=count, lane=lane))
