"""Tells triage of the runs whose ends may need an alert or a dead letter."""

import uuid
from collections.abc import Collection

from sqlalchemy.orm import Mapped, mapped_column

from portal.db import Model, insert_all


class RunNotice(Model):
    """A run's end that may need an alert or a dead letter. Triage deletes the row as it decides."""

    __tablename__ = "run_notices"

    id: Mapped[int] = mapped_column(primary_key=True)
    run_id: Mapped[int]


class SuccessWatch(Model):
    """Asks for a notice of each success of one job, of a team's jobs or, with neither, of any."""

    __tablename__ = "success_watches"

    rule_id: Mapped[int] = mapped_column(primary_key=True, autoincrement=False)  # an alert rule
    team_id: Mapped[int | None]
    job_id: Mapped[uuid.UUID | None]


def notify_triage(run_ids: Collection[int]) -> None:
    insert_all(RunNotice, [{"run_id": each} for each in run_ids])
