"""Tells conditions and boxes that something has changed.

A signal is a row. It is written with the change, and deleted in the transaction that starts
whatever follows, so it takes effect exactly once across any crash.
"""

import uuid
from enum import StrEnum

from sqlalchemy.orm import Mapped, mapped_column

from portal.db import Model, db
from portal.runtime import broker

WAKE = broker.Message("conditions", "conditions.look")


class SignalKind(StrEnum):
    RESULT = "result"  # a job has a new result
    IDLE = "idle"  # a run has ended, but its result does not count for dependants
    VALUE = "value"  # a global has a new value
    REEVALUATE = "look"  # the job's own waiting runs, and its box, must be evaluated again


class Signal(Model):
    __tablename__ = "signals"

    id: Mapped[int] = mapped_column(primary_key=True)
    kind: Mapped[SignalKind]
    job_id: Mapped[uuid.UUID | None]
    run_id: Mapped[int | None]
    team_id: Mapped[int | None]
    name: Mapped[str | None]
    # These are copies, since the job may be running again by the time that the signal is read.
    result: Mapped[str | None]  # the run's state, or the global's value
    code: Mapped[int | None]
    count: Mapped[int] = mapped_column(default=0)  # of the job's results or the global's values
    correlation: Mapped[str | None]


def send(signal: Signal) -> None:
    db.session.add(signal)
    broker.wake(WAKE)


def reevaluate(job_id: uuid.UUID) -> None:
    send(Signal(kind=SignalKind.REEVALUATE, job_id=job_id))


def global_changed(team_id: int, name: str, value: str, count: int) -> None:
    send(Signal(kind=SignalKind.VALUE, team_id=team_id, name=name, result=value, count=count))
