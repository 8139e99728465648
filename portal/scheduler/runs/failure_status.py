"""Whether a job counts as failing, given how its runs end. This is a pure rule.

Runs do not end in due order: last Tuesday may be run again while tonight's run is still failed.
So a success makes up for a failure only if it is at least as new.
"""

from datetime import date, datetime
from typing import NamedTuple

from portal.scheduler.runs.backfills import is_in_a_backfill
from portal.scheduler.runs.models import FAILURES, RunRow, RunState, Trigger
from portal.scheduler.runs.run_date import RunDate


class FailureStatus(NamedTuple):
    """The columns of `JobStatus` with these names."""

    failed_run_id: int | None
    failed_due_at: datetime | None
    failed_date: date | None
    succeeded_at: datetime | None

    def after(
        self, run: RunRow, state: RunState, ended_at: datetime, newest_date: date | None
    ) -> "FailureStatus":
        if run.item is not None:  # its fan-out's own end counts instead
            return self
        if state is RunState.SUCCEEDED:
            makes_up = self._makes_up(run, ended_at, newest_date)
            return FailureStatus(None, None, None, ended_at) if makes_up else self
        if state not in FAILURES and state is not RunState.MISSED:
            return self
        if not self._is_newest_failure(run, ended_at):
            return self._replace(failed_run_id=self.failed_run_id or _id_if_failed(run, state))
        due_at = run.last_slot or run.due_at
        day = RunDate.of(run).day + (due_at.date() - run.due_at.date())
        failed_run_id = _id_if_failed(run, state) or self.failed_run_id
        return FailureStatus(failed_run_id, due_at, day, self.succeeded_at)

    def _is_newest_failure(self, run: RunRow, ended_at: datetime) -> bool:
        if self.failed_due_at is None:
            return True
        its = RunDate.of(run)
        if its.is_for_another_day(self.failed_date, ended_at):
            return False
        is_later_day = self.failed_date is not None and its.day > self.failed_date
        return is_later_day or (run.last_slot or run.due_at) >= self.failed_due_at

    def _makes_up(self, run: RunRow, ended_at: datetime, newest_date: date | None) -> bool:
        its = RunDate.of(run)
        if self.failed_due_at is None:
            done_since = self.succeeded_at and run.due_at <= self.succeeded_at
            is_repeat = is_in_a_backfill(run) or (run.trigger is Trigger.REPLAY and done_since)
            return not (is_repeat or its.is_for_another_day(newest_date, ended_at))
        if self.failed_date and its.day != self.failed_date:
            if not its.is_current(run.due_at, self.failed_date, self.failed_due_at, ended_at):
                return False
            if its.is_chosen:
                return True
        # A backfill, a rerun or a box's member does the work of its due time. Any other run does
        # the work of the moment at which it starts, as does a rerun that was done elsewhere.
        is_repeat = run.trigger in (Trigger.BACKFILL, Trigger.REPLAY) and not run.ping_key
        dated = is_repeat or run.box_run_id
        as_of = run.due_at if dated else run.started_at or ended_at
        return as_of >= self.failed_due_at


def _id_if_failed(run: RunRow, state: RunState) -> int | None:
    return run.id if state in FAILURES else None
