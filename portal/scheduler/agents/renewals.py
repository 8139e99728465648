"""Renews agents' leases in batches. A commit for each poll would take up SQLite's one writer."""

import threading
import time
from datetime import timedelta

from portal.agent.protocol import Poll
from portal.clock import utcnow
from portal.db import transaction, update_all
from portal.runtime.database_clock import database_now
from portal.runtime.heartbeats import BEAT, Process
from portal.scheduler.agents.callers import Caller

# A claim's `start_within` rests on the lease having been renewed no longer ago than this.
_OLDEST = timedelta(seconds=2 * BEAT)


class Renewals:
    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._heard: dict[str, tuple[float, Poll]] = {}
        self._written_at = float("-inf")

    def renew(self, caller: Caller, poll: Poll) -> None:
        """About once a beat, one poll writes the renewals of all that have been heard since."""
        now = time.monotonic()
        is_urgent = caller.seen_at is None or utcnow() - caller.seen_at > _OLDEST
        with self._lock:
            self._heard[caller.process_id] = now, poll
            if not is_urgent and now < self._written_at + BEAT:
                return
            heard, self._heard, self._written_at = self._heard, {}, now
        with transaction():
            seen_at = database_now()
            rows = {
                process_id: {
                    "seen_at": seen_at,
                    "draining": its.is_stopping,
                    "load_average": its.load_average,
                    "skew": its.skew,
                }
                # Sorted, so that two web processes lock the rows in the same order.
                for process_id, (at, its) in sorted(heard.items())
                if now - at < _OLDEST.total_seconds()
            }
            update_all(Process, rows)
