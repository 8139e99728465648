"""Tells conditions and boxes that something changed.

A signal is a row, written with the change and deleted with whatever it starts, so that it
takes effect exactly once across any crash.
"""

import uuid
from enum import StrEnum
from typing import Any

from sqlalchemy.orm import Mapped, mapped_column

from portal.db import Model, db
from portal.runtime import broker

WAKE = broker.Message("conditions", "conditions.look")


class SignalKind(StrEnum):
    RESULT = "result"  # a job has a new result
    IDLE = "idle"  # a run that does not count has ended
    VALUE = "value"  # a global has a new value
    LOOK = "look"  # look at this job's own waiting runs, and at its box


class Signal(Model):
    __tablename__ = "signals"

    id: Mapped[int] = mapped_column(primary_key=True)
    kind: Mapped[SignalKind]
    job_id: Mapped[uuid.UUID | None]
    run_id: Mapped[int | None]
    team_id: Mapped[int | None]
    name: Mapped[str | None]
    # As they were at that moment: by the time that this is read, the job may be running again.
    result: Mapped[str | None]
    code: Mapped[int | None]
    count: Mapped[int] = mapped_column(default=0)
    correlation: Mapped[str | None]


def send(kind: SignalKind, **facts: Any) -> None:
    db.session.add(Signal(kind=kind, **facts))
    broker.wake(WAKE)
