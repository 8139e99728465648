"""The background threads of a process that has the database."""

import logging
import threading
from datetime import datetime, timedelta

import sqlalchemy as sa
from flask import Flask
from redis import RedisError

from portal.clock import utcnow
from portal.db import OUTAGES, UtcTime, cause_of, db
from portal.loops import RetryingLoops, Step

log = logging.getLogger(__name__)

Condition = sa.ColumnElement[bool]


def now_in_sql(offset: timedelta = timedelta()) -> sa.BindParameter[datetime]:
    """For a sweep's condition: a value that is the time at which its statement is run."""
    return sa.bindparam("moment", type_=UtcTime, unique=True, callable_=lambda: utcnow() + offset)


class Loops(RetryingLoops):
    def __init__(self, app: Flask) -> None:
        super().__init__()
        self.app = app
        self._sweeps: list[tuple[Condition, threading.Event]] = []
        self._question: tuple[int, sa.Executable | None] = 0, None

    def start_sweep(
        self, name: str, step: Step, when: Condition, every: float = 0
    ) -> threading.Event:
        """Calls `step` on a new thread whenever `when` is true, or the returned event is set.

        One query a second tests the conditions of all the sweeps, which costs an idle process far
        less than a query from each. So `when` must be quick, and true whenever there is work. The
        step may return a pause, to be called again regardless. Otherwise it rests for `every` seconds.
        """
        has_work, goes_on = threading.Event(), False

        def sweep() -> float:
            nonlocal goes_on
            if not goes_on:
                has_work.wait()
            if self.stopping.is_set():
                return 0
            has_work.clear()
            goes_on = True  # in case it fails
            pause = step()
            goes_on = pause is not None
            return every if pause is None else pause

        self._sweeps.append((when, has_work))
        if len(self._sweeps) == 1:
            self.start("sweeps", self._ask_for_work)
        self.start(name, sweep)
        return has_work

    def _ask_for_work(self) -> None:
        sweeps = self._sweeps.copy()
        count, question = self._question
        if question is None or count != len(sweeps):
            question = sa.select(*(when.label(None) for when, _ in sweeps))
            self._question = len(sweeps), question
        answers = [True] * len(sweeps)  # so that one condition which fails stops no other sweep
        try:
            with db.engine.connect() as connection:
                answers = list(connection.execute(question).one())
        finally:
            for answer, (_, has_work) in zip(answers, sweeps, strict=True):
                if answer:
                    has_work.set()

    def stop(self) -> None:
        self.stopping.set()
        for _, has_work in self._sweeps:
            has_work.set()
        super().stop()

    def call(self, step: Step) -> float | None:
        with self.app.app_context():
            return step()

    def log_failure(self, name: str, error: Exception) -> None:
        outage = isinstance(error, (RedisError, *OUTAGES))
        log.error("%s failed and will keep trying: %s", name, cause_of(error), exc_info=not outage)
