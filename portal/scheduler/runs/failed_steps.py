"""Internal steps, such as recording a result, that have failed for one job.

Each is stored with all that is needed to try it again. Triage makes a dead letter for it.
"""

import uuid
from enum import StrEnum
from typing import Any

from pydantic_core import to_jsonable_python
from sqlalchemy.orm import Mapped, mapped_column

from portal.db import Model, db


class Step(StrEnum):
    RECORD_OUTCOME = "record_outcome"
    ACT_ON_SIGNAL = "act_on_signal"
    END_PAUSE = "end_pause"
    FOLLOW_CALENDAR = "follow_calendar"
    TRIAGE = "triage"
    NOTIFY = "notify"


class FailedStep(Model):
    __tablename__ = "failed_steps"
    __table_args__ = ({"sqlite_autoincrement": True},)

    id: Mapped[int] = mapped_column(primary_key=True)
    step: Mapped[Step]
    args: Mapped[dict[str, Any]]
    job_id: Mapped[uuid.UUID | None]
    team_id: Mapped[int | None]  # for a step that concerns a team but no one job
    cause: Mapped[str]
    noticed: Mapped[bool] = mapped_column(default=False, index=True)  # it has its dead letter


def record_failed_step(
    step: Step, cause: str, job_id: uuid.UUID | None, team_id: int | None = None, **args: object
) -> None:
    stored = to_jsonable_python(args)
    db.session.add(FailedStep(step=step, args=stored, job_id=job_id, team_id=team_id, cause=cause))
