"""A payload while it runs: its output, its time limit and its result, whatever its kind."""

import time
from collections.abc import Callable, Sequence
from datetime import timedelta
from typing import NamedTuple

from portal.clock import utcnow
from portal.executor.artifacts import ArtifactSpool
from portal.executor.attempt import LONGEST_REASON, AttemptContext, AttemptResult, AttemptState
from portal.executor.masking import Masker
from portal.executor.spool import Spool
from portal.timetable import words


class StopRequest(NamedTuple):
    state: AttemptState  # the state in which the attempt is to end
    reason: str


class Execution:
    """A kind's subclass writes to `spool`, ends early after `stop`, and calls `end` once."""

    def __init__(self, attempt: AttemptContext, on_end: Callable[[], None]) -> None:
        self.attempt = attempt
        self.spool = Spool(attempt.attempt_id, Masker(attempt.secrets.values(), attempt.url_keys))
        self.outputs: dict[str, str] = {}
        self.artifacts: ArtifactSpool | None = None
        self.result: AttemptResult | None = None
        self.stop_request: StopRequest | None = None
        self._deadline = time.monotonic() + attempt.timeout if attempt.timeout else None
        self._on_end, self._started_at = on_end, utcnow()

    def stop(self, state: AttemptState, reason: str) -> None:
        """Asks the payload to end. If it is asked twice, the first request is the one recorded."""
        self.stop_request = self.stop_request or StopRequest(state, reason)

    def enforce_time_limit(self) -> None:
        if self._deadline and not self.stop_request and time.monotonic() > self._deadline:
            limit = words.duration(self.attempt.timeout or 0)
            self.stop(AttemptState.TIMED_OUT, f"Stopped at its time limit of {limit}.")

    def end(
        self,
        state: AttemptState,
        reason: str | None,
        exit_code: int | None = None,
        *,
        could_not_start: bool = False,
        host_is_up: bool | None = None,
        problems: Sequence[str] = (),
        notes: Sequence[str] = (),
    ) -> None:
        """`problems` turn a success into a failure. They and `notes` are added to the reason."""
        if problems and state is AttemptState.SUCCEEDED:
            state = AttemptState.FAILED
        reason = " ".join(filter(None, (reason, *problems, *notes))) or None
        self.spool.finish()
        if self.spool.error:
            lost = f"Some output was not kept: {self.spool.error.strerror}."
            reason = f"{reason} {lost}" if reason else lost
        callback_due_at = None
        if state is AttemptState.AWAITING_CALLBACK and self.attempt.timeout:
            callback_due_at = self._started_at + timedelta(seconds=self.attempt.timeout)
        self.result = AttemptResult(
            self.attempt.attempt_id,
            state,
            utcnow(),
            reason and self.spool.masker.text(reason).replace("\0", "")[:LONGEST_REASON],
            exit_code,
            started_at=self._started_at,
            could_not_start=could_not_start,
            host_is_up=host_is_up,
            callback_due_at=callback_due_at,
            outputs=self.outputs,
            artifacts=tuple(self.artifacts.kept) if self.artifacts else (),
        )
        self._on_end()

    def close(self) -> None:
        self.spool.close()
        if self.artifacts:
            self.artifacts.close()
