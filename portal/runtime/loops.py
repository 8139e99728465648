"""A process's background threads. A step that fails is logged and tried again."""

import logging
import threading
import time
from collections.abc import Callable

from flask import Flask
from redis import RedisError

from portal.db import OUTAGES, cause_of

log = logging.getLogger(__name__)


class Loops:
    def __init__(self, app: Flask) -> None:
        self.app = app
        self.stopping = threading.Event()
        self._threads: list[threading.Thread] = []

    def start(self, name: str, step: Callable[[], float | None], every: float = 1) -> None:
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

    def _run(self, name: str, step: Callable[[], float | None], every: float) -> None:
        failing: type[Exception] | None = None
        while not self.stopping.is_set():
            try:
                with self.app.app_context():
                    pause = step()
            except Exception as error:
                if type(error) is not failing:
                    outage = isinstance(error, (RedisError, *OUTAGES))
                    cause = cause_of(error)
                    log.error(
                        "%s failed and will keep trying: %s", name, cause, exc_info=not outage
                    )
                failing, pause = type(error), 0.5
            else:
                if failing:
                    log.info("%s works again", name)
                failing = None
            if pause != 0:
                self.stopping.wait(every if pause is None else pause)
