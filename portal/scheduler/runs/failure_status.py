"""Whether a job counts as failing, given how its runs end. This is a pure rule.

Runs do not end in due order: last Tuesday may be backfilled while tonight's run is still failed.
So a success makes up for a failure only if it is at least as new.
"""

from datetime import datetime
from typing import NamedTuple

from portal.scheduler.runs.models import FAILURES, RunRow, RunState, Trigger, is_in_a_backfill


class FailureStatus(NamedTuple):
    """The three columns of `JobStatus` with these names."""

    failed_run_id: int | None
    failed_due_at: datetime | None
    succeeded_at: datetime | None

    def after(self, run: RunRow, state: RunState, ended_at: datetime) -> "FailureStatus":
        if state is RunState.SUCCEEDED:
            return FailureStatus(None, None, ended_at) if self._is_current(run, ended_at) else self
        if state not in FAILURES and state is not RunState.MISSED:
            return self
        due_at = run.last_slot or run.due_at
        status = self._replace(failed_due_at=max(due_at, self.failed_due_at or due_at))
        newer_has_failed = self.failed_run_id and status.failed_due_at != due_at
        if state is RunState.MISSED or newer_has_failed:
            return status
        return status._replace(failed_run_id=run.id)

    def _is_current(self, run: RunRow, ended_at: datetime) -> bool:
        if self.failed_due_at is None:
            done_since = self.succeeded_at and run.due_at <= self.succeeded_at
            return not (is_in_a_backfill(run) or (run.trigger is Trigger.REPLAY and done_since))
        # A backfill, a rerun or a box's member does the work of its due time. Any other run does
        # the work of the moment at which it starts.
        dated = run.trigger in (Trigger.BACKFILL, Trigger.REPLAY) or run.box_run_id
        as_of = run.due_at if dated else run.started_at or ended_at
        return as_of >= self.failed_due_at
