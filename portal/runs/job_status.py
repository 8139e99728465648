"""Whether a job counts as failing, given how its runs end. A pure rule.

Runs do not end in due order: last Tuesday may be backfilled while tonight's run is still failed.
So a success makes up for a failure only if it is at least as new.
"""

from datetime import datetime
from typing import Any, NamedTuple

from portal.runs.models import FAILURES, State, Trigger


class JobStatus(NamedTuple):
    failed_run_id: int | None
    failed_due_at: datetime | None
    succeeded_at: datetime | None

    def after(self, run: Any, state: State, ended_at: datetime) -> "JobStatus":
        if state is State.SUCCEEDED:
            return JobStatus(None, None, ended_at) if self._is_current(run, ended_at) else self
        if state not in FAILURES and state is not State.MISSED:
            return self
        newest = max(run.due_at, self.failed_due_at or run.due_at)
        if state is State.MISSED or (self.failed_run_id and run.due_at < newest):
            return self._replace(failed_due_at=newest)
        return self._replace(failed_run_id=run.id, failed_due_at=newest)

    def _is_current(self, run: Any, ended_at: datetime) -> bool:
        if self.failed_due_at is None:
            return run.trigger is not Trigger.BACKFILL
        # A backfill or a rerun does the work of its due time, and any other run that of its start.
        for_the_past = run.trigger in (Trigger.BACKFILL, Trigger.REPLAY)
        as_of: datetime = run.due_at if for_the_past else run.started_at or ended_at
        return as_of >= self.failed_due_at
