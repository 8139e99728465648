"""Steps that run only when SQL says that they have work.

One query a second makes the checks of all of a process's sweeps. That costs an idle process far
less than a query from each.
"""

import threading
from datetime import datetime, timedelta
from typing import Any

import sqlalchemy as sa

from portal.clock import utcnow
from portal.db import UtcTime, db
from portal.loops import Step

# A check must be quick, and true whenever its step has work. It may be true when there is none.
WorkCheck = sa.ColumnElement[bool]
TimeInSql = datetime | sa.BindParameter[datetime]


def now_in_sql(offset: timedelta = timedelta()) -> sa.BindParameter[datetime]:
    """A value that is the time at which its statement is run."""
    return sa.bindparam("moment", type_=UtcTime, unique=True, callable_=lambda: utcnow() + offset)


class Sweep:
    def __init__(
        self, step: Step, check: WorkCheck, rest: float, stopping: threading.Event
    ) -> None:
        self._step, self.check, self._rest, self._stopping = step, check, rest, stopping
        self.has_work = threading.Event()
        self._run_again = False

    def __call__(self) -> float:
        if not self._run_again:
            self.has_work.wait()
        self.has_work.clear()
        if self._stopping.is_set():
            return 0
        self._run_again = True  # in case it fails
        pause = self._step()
        self._run_again = pause is not None
        return self._rest if pause is None else pause


class Sweeps(list[Sweep]):
    _statement: sa.Select[*tuple[Any, ...]] | None = None

    def wake_those_with_work(self) -> None:
        sweeps = self.copy()
        if self._statement is None or len(self._statement.selected_columns) != len(sweeps):
            self._statement = sa.select(*(each.check.label(None) for each in sweeps))
        answers = [True] * len(sweeps)  # so that one check which fails stops no other sweep
        try:
            with db.engine.connect() as connection:
                answers = list(connection.execute(self._statement).one())
        finally:
            for answer, sweep in zip(answers, sweeps, strict=True):
                if answer:
                    sweep.has_work.set()
