"""Whether a job counts as failing, given how its runs end. A pure rule.

Runs do not end in due order: last Tuesday may be backfilled while tonight's run is still failed.
So a success makes up for a failure only if it is at least as new.
"""

from datetime import datetime
from typing import Any, NamedTuple

from portal.scheduler.jobs.models import Job
from portal.scheduler.runs.models import FAILURES, RunState, Trigger, is_in_a_backfill


class FailureStatus(NamedTuple):
    failed_run_id: int | None
    failed_due_at: datetime | None
    succeeded_at: datetime | None

    @classmethod
    def of(cls, job: Any) -> "FailureStatus":
        return cls(job.failed_run_id, job.failed_due_at, job.succeeded_at)

    def store_in(self, job: Job) -> None:
        job.failed_run_id, job.failed_due_at, job.succeeded_at = self

    def after(self, run: Any, state: RunState, ended_at: datetime) -> "FailureStatus":
        if state is RunState.SUCCEEDED:
            return FailureStatus(None, None, ended_at) if self._is_current(run, ended_at) else self
        if state not in FAILURES and state is not RunState.MISSED:
            return self
        status = self.after_missing(run.due_at)
        newer_has_failed = self.failed_run_id and status.failed_due_at != run.due_at
        keep = state is RunState.MISSED or newer_has_failed
        return status if keep else status._replace(failed_run_id=run.id)

    def after_missing(self, slot: datetime) -> "FailureStatus":
        return self._replace(failed_due_at=max(slot, self.failed_due_at or slot))

    def _is_current(self, run: Any, ended_at: datetime) -> bool:
        if self.failed_due_at is None:
            done_since = self.succeeded_at and run.due_at <= self.succeeded_at
            return not (is_in_a_backfill(run) or (run.trigger is Trigger.REPLAY and done_since))
        # A backfill, a rerun or a box's member does the work of its due time. Any other run does
        # the work of the moment at which it starts.
        dated = run.trigger in (Trigger.BACKFILL, Trigger.REPLAY) or run.box_run_id
        as_of: datetime = run.due_at if dated else run.started_at or ended_at
        return as_of >= self.failed_due_at
