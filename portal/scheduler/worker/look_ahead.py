"""Reads runs before they are due, so that shells can be started for them.

What it finds is only a guess at what the claim will find, and decides nothing about any run.
"""

import threading
import time
from collections import Counter
from collections.abc import Collection, Iterable

import sqlalchemy as sa

from portal.accounts.models import Grant
from portal.db import db, list_parameter
from portal.executor.grants import SANDBOX
from portal.scheduler.jobs.body import shared_spec
from portal.scheduler.jobs.models import Version
from portal.scheduler.runs.admission import candidates
from portal.scheduler.runs.models import Run

# A run that has not started after this many seconds has been put off, or is waiting for room.
EXPECTED_FOR = 5

_QUERY = (
    sa.select(Run.id, Grant.account, candidates.BODY)
    .join(Version, (Version.job_id == Run.job_id) & (Version.number == Run.version))
    .join(Grant, (Grant.team_id == Run.team_id) & (Grant.pool == Run.pool))
    .where(Run.id.in_(list_parameter("ids")))
)


class ExpectedShells:
    """The runs that will probably start a shell outside a sandbox, and their accounts."""

    def __init__(self) -> None:
        self._accounts: dict[int, str | None] = {}  # by run id
        self._counts: Counter[str | None] = Counter()
        self._until = 0.0
        self._lock = threading.Lock()

    def add(self, run_ids: Collection[int]) -> None:
        """Notes which of these runs need a shell.

        That parses their specs too, which speeds their claims.
        """
        rows = db.session.connection().execute(_QUERY, {"ids": run_ids}).all()
        found = [row for row in rows if shared_spec(row.body).payload.needs_grant]
        with self._lock:
            self._until = time.monotonic() + EXPECTED_FOR
            for run_id, account, _ in found:
                if account != SANDBOX and run_id not in self._accounts:
                    self._accounts[run_id] = account
                    self._counts[account] += 1

    def without(self, started: Iterable[int]) -> list[tuple[str | None, int]]:
        """Forgets these runs, and returns how many are left for each account."""
        with self._lock:
            for run_id in self._accounts.keys() & started:
                self._counts[self._accounts.pop(run_id)] -= 1
            if time.monotonic() > self._until:
                self._accounts.clear()
                self._counts.clear()
            return list(self._counts.items())
