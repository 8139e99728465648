"""The background threads of a process that has the database."""

import logging
import threading

from flask import Flask
from redis import RedisError

from portal.db import OUTAGES, cause_of
from portal.loops import RetryingLoops, Step
from portal.runtime.sweeps import Sweep, Sweeps, WorkCheck

log = logging.getLogger(__name__)


class Loops(RetryingLoops):
    def __init__(self, app: Flask) -> None:
        super().__init__()
        self.app, self.sweeps = app, Sweeps()

    def start_sweep(
        self, name: str, step: Step, when: WorkCheck, every: float = 0
    ) -> threading.Event:
        """Calls `step` on a new thread whenever `when` is true, or the returned event is set.

        The step may return a pause, after which it is called again regardless. Otherwise it rests
        for `every` seconds.
        """
        self.sweeps.append(sweep := Sweep(step, when, every, self.stopping))
        if len(self.sweeps) == 1:
            self.start("sweeps", self.sweeps.wake_those_with_work)
        self.start(name, sweep)
        return sweep.has_work

    def stop(self) -> None:
        self.stopping.set()
        for sweep in self.sweeps:
            sweep.has_work.set()
        super().stop()

    def call(self, step: Step) -> float | None:
        with self.app.app_context():
            return step()

    def log_failure(self, name: str, error: Exception) -> None:
        log_error(f"{name} failed and will keep trying", error)


def log_error(summary: str, error: Exception) -> None:
    """An outage of the database or of Redis is no fault in the code, so it gets no traceback."""
    is_outage = isinstance(error, (RedisError, *OUTAGES))
    log.error("%s: %s", summary, cause_of(error), exc_info=not is_outage)
