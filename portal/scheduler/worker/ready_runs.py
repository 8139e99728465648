"""Claims runs from a ready queue, which several threads may share."""

import threading
from collections.abc import Iterable

from portal.clock import utcnow
from portal.executor.backend import Claim, ClaimRequest
from portal.runtime.heartbeats import BEAT, LEASE
from portal.scheduler.runs.admission.limits import backfills_share
from portal.scheduler.runs.attempts import claims
from portal.scheduler.runs.enqueue import ReadyRun
from portal.scheduler.runs.placement import Claimer
from portal.scheduler.worker.ready_queue import Entry, Lane, ReadyQueue

# In seconds. The process's lease was last renewed up to a beat ago, and one more is a margin.
START_WITHIN = LEASE.total_seconds() - 2 * BEAT
RECHECK_LIMITS_AFTER = 0.25
LONGEST_WAIT = 60


class ReadyRuns:
    def __init__(self) -> None:
        self._queue = ReadyQueue()
        self._lock = threading.Lock()

    def count_unblocked(self) -> int:
        """Those that are not known to wait behind a team's or a pool's limit."""
        with self._lock:
            return self._queue.count_unblocked(utcnow().timestamp())

    def add(self, ready: Iterable[ReadyRun]) -> None:
        with self._lock:
            for run in ready:
                lane = Lane(run.pool, run.team_id, run.is_backfill)
                self._queue.add(Entry(run.at.timestamp(), run.id, lane, run.box_run_id or 0))

    def unblock(self) -> None:
        """Call this when a run has ended, as a team or a pool may be under its limit again."""
        with self._lock:
            self._queue.unblock()

    def claim(self, claimer: Claimer, request: ClaimRequest) -> Claim:
        for_backfills = backfills_share(request.capacity) - request.backfills_held
        now = utcnow()
        with self._lock:
            taken = self._queue.take(request.limit, now.timestamp(), for_backfills)
        entries, claimed = {entry.run_id: entry for entry in taken}, claims.Claimed()
        if entries:
            claimed = claims.claim(claimer, list(entries), now)
        for_backfills -= sum(attempt.is_backfill for attempt in claimed.attempts)
        with self._lock:
            for run_id in claimed.over_a_limit:
                self._queue.put_back(entries[run_id], now.timestamp() + RECHECK_LIMITS_AFTER)
            next_at = self._queue.next_at(with_backfills=for_backfills > 0)
        wait = min(max(0, next_at - utcnow().timestamp()), LONGEST_WAIT)
        return Claim(claimed.attempts, START_WITHIN, wait)
