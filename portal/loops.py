"""A process's background threads. A step that fails is logged and tried again."""

import logging
import math
import threading
import time
from collections.abc import Callable

log = logging.getLogger(__name__)

Step = Callable[[], float | None]


def rest_after(
    began: float, times: float = 1, shortest: float = 0, longest: float = math.inf
) -> float:
    """Returns the seconds to rest after work that `began` then, by the monotonic clock.

    The rest is `times` as long as the work, which limits the work's share of the time.
    """
    return min(max(times * (time.monotonic() - began), shortest), longest)


class RetryingLoops:
    pause_after_failure = 0.5

    def __init__(self) -> None:
        self.stopping = threading.Event()
        self._threads: list[threading.Thread] = []

    def start(self, name: str, step: Step, every: float = 1) -> None:
        """Calls `step` on a new thread, and again after `every` seconds or the pause it returns."""
        thread = threading.Thread(
            target=self._run, args=(name, step, every), name=name, daemon=True
        )
        self._threads.append(thread)
        thread.start()

    def stop(self) -> None:
        self.stopping.set()
        deadline = time.monotonic() + 2
        for thread in self._threads:
            thread.join(max(0, deadline - time.monotonic()))

    def call(self, step: Step) -> float | None:
        return step()

    def log_failure(self, name: str, error: Exception) -> None:
        """This is called once for a series of failures of the same kind."""
        log.exception("%s failed and will keep trying: %s", name, error)

    def log_recovery(self, name: str, failure: type[Exception]) -> None:
        log.info("%s works again", name)

    def _run(self, name: str, step: Step, every: float) -> None:
        failing: type[Exception] | None = None
        while not self.stopping.is_set():
            try:
                pause = self.call(step)
            except Exception as error:
                if type(error) is not failing:
                    self.log_failure(name, error)
                failing, pause = type(error), self.pause_after_failure
            else:
                if failing:
                    self.log_recovery(name, failing)
                failing = None
            if pause != 0:
                self.stopping.wait(every if pause is None else pause)
