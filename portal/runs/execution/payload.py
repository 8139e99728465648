"""What commands and HTTP calls have in common while a worker holds them."""

import time
from collections.abc import Callable
from datetime import datetime

from portal.db import utcnow
from portal.runs.execution.spool import Spool
from portal.runs.finishing import Outcome
from portal.runs.models import State
from portal.runs.work import Work
from portal.timetable import words


class Payload:
    def __init__(self, work: Work, on_end: Callable[[], None]) -> None:
        self.work = work
        self.spool = Spool([*work.secrets.values(), work.callback or ""])
        self.outcome: Outcome | None = None
        self.stopped: tuple[State, str] | None = None
        self.host_is_up: bool | None = None  # what a call found, for its host's breaker
        self._deadline = time.monotonic() + work.timeout if work.timeout else None
        self._on_end = on_end

    def stop(self, state: State, reason: str) -> None:
        """Ask it to end. The first reason given is the one recorded."""
        self.stopped = self.stopped or (state, reason)

    def check_time(self) -> None:
        if self._deadline and not self.stopped and time.monotonic() > self._deadline:
            limit = words.duration(self.work.timeout or 0)
            self.stop(State.TIMED_OUT, f"Stopped at its time limit of {limit}.")

    def end(
        self,
        state: State,
        reason: str | None,
        exit_code: int | None = None,
        at: datetime | None = None,
    ) -> None:
        self.spool.finish()
        if self.spool.error:
            lost = f"Some output was not kept: {self.spool.error.strerror}."
            reason = f"{reason} {lost}" if reason else lost
        reason = reason and self.spool.masker.text(reason).replace("\0", "")[:1000]
        host = None if self.host_is_up is None else (self.work.host or "", self.host_is_up)
        self.outcome = Outcome(self.work.attempt_id, state, at or utcnow(), reason, exit_code, host)
        self._on_end()
