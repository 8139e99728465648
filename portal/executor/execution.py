"""What commands and HTTP calls have in common while a worker holds them."""

import logging
import time
from collections.abc import Callable
from datetime import datetime

from portal.clock import utcnow
from portal.executor.masking import Masker
from portal.executor.messages import AttemptResult
from portal.executor.spool import Spool
from portal.runtime import timing
from portal.scheduler.runs.attempts.preparation import ClaimedAttempt, progress_key
from portal.scheduler.runs.models import RunState
from portal.timetable import words

log = logging.getLogger(__name__)


class Execution:
    def __init__(self, work: ClaimedAttempt, on_end: Callable[[], None]) -> None:
        self.work = work
        keys = [work.callback or "", progress_key(work.attempt_id)]
        self.spool = Spool(Masker(work.secrets.values(), keys))
        self.outcome: AttemptResult | None = None
        self.stopped: tuple[RunState, str] | None = None
        self.host_is_up: bool | None = None  # what a call found, for its host's breaker
        self._deadline = time.monotonic() + work.timeout if work.timeout else None
        self._on_end, self._began = on_end, utcnow()

    def stop(self, state: RunState, reason: str) -> None:
        """Ask it to end. The first reason given is the one recorded."""
        self.stopped = self.stopped or (state, reason)

    def check_time(self) -> None:
        if self._deadline and not self.stopped and time.monotonic() > self._deadline:
            limit = words.duration(self.work.timeout or 0)
            self.stop(RunState.TIMED_OUT, f"Stopped at its time limit of {limit}.")

    def end(
        self,
        state: RunState,
        reason: str | None,
        exit_code: int | None = None,
        at: datetime | None = None,
    ) -> None:
        self.spool.finish()
        if self.spool.error:
            lost = f"Some output was not kept: {self.spool.error.strerror}."
            reason = f"{reason} {lost}" if reason else lost
        reason = reason and self.spool.masker.text(reason).replace("\0", "")[:1000]
        circuit, is_up = self.work.circuit, self.host_is_up
        found = (circuit, is_up) if circuit and is_up is not None else None
        self.outcome = AttemptResult(
            self.work.attempt_id, state, at or utcnow(), reason, exit_code, found
        )
        self._on_end()

    def close(self) -> None:
        """Once the database has its end."""
        self.spool.close()
        work, outcome = self.work, self.outcome
        if outcome is None or outcome.state is RunState.RUNNING:
            return
        about = {
            "work_item": f"run {work.run_id}",
            "team_id": work.team_id,
            "correlation": work.correlation,
        }
        waited, ran = (
            max(0, each.total_seconds())
            for each in (self._began - work.ready_at, outcome.at - self._began)
        )
        timing.record(
            "runs",
            "start",
            waited,
            at=self._began.timestamp(),
            stage=f"attempt {work.number}",
            **about,
        )
        failure = (
            {}
            if outcome.state is RunState.SUCCEEDED
            else {"level": "error", "error": outcome.reason}
        )
        timing.record(
            "runs",
            "call" if work.spec.http else "command",
            ran,
            stage=outcome.state,
            **about,
            **failure,
        )
        if failure:
            log.info(
                "Run %s, attempt %s: %s",
                work.run_id,
                work.number,
                outcome.state,
                extra={"correlation_id": work.correlation},
            )
