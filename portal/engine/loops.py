"""The threads of a scheduler or worker. No failure ends one: it is logged and tried again."""

import logging
import threading
from collections.abc import Callable

from flask import Flask
from redis import RedisError
from sqlalchemy.exc import OperationalError

log = logging.getLogger(__name__)


class Loops:
    def __init__(self, app: Flask) -> None:
        self.app = app
        self.stopping = threading.Event()
        self._threads: list[threading.Thread] = []

    def start(self, name: str, step: Callable[[], float | None], every: float = 1) -> None:
        """Call `step` again and again. It may return how long to wait in place of `every`."""
        thread = threading.Thread(
            target=self._run, args=(name, step, every), name=name, daemon=True
        )
        self._threads.append(thread)
        thread.start()

    def stop(self) -> None:
        self.stopping.set()
        for thread in self._threads:
            thread.join(timeout=2)

    def _run(self, name: str, step: Callable[[], float | None], every: float) -> None:
        failing: type[Exception] | None = None
        while not self.stopping.is_set():
            try:
                with self.app.app_context():
                    pause = step()
            except Exception as error:
                if type(error) is not failing:
                    outage = isinstance(error, RedisError | OperationalError)
                    log.error(
                        "%s failed and will keep trying: %s", name, error, exc_info=not outage
                    )
                failing, pause = type(error), 0.5
            else:
                if failing:
                    log.info("%s works again", name)
                failing = None
            if pause != 0:
                self.stopping.wait(every if pause is None else pause)
