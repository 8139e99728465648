"""What an admission check answers when a run may not start yet, and ending such waits early."""

from datetime import datetime
from typing import NamedTuple

import sqlalchemy as sa

from portal.scheduler.jobs.models import lock_jobs
from portal.scheduler.runs.models import RunState, WaitsFor, run_rows, runs
from portal.scheduler.runs.reasons import Reason
from portal.scheduler.runs.transitions import Transitions


class Wait(NamedTuple):
    waits_for: WaitsFor
    reason: Reason
    until: datetime | None = None  # None if only some later event can make the run ready again


def readmit(which: sa.ColumnElement[bool], now: datetime) -> None:
    """Makes these waiting runs ready, so that they go through the checks again, in their order."""
    waiting = (runs.c.state == RunState.WAITING) & which
    lock_jobs(sa.select(runs.c.job_id).where(waiting))
    transitions = Transitions(now)
    for run in run_rows(waiting):
        transitions.set(run, waits_for=None, ready_at=now)
    transitions.write()
