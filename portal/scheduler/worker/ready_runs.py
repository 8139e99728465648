"""Claims runs from a ready queue, which several threads may share."""

import threading
import time
from collections.abc import Iterable
from datetime import UTC, datetime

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
# A claim that begins early holds its locks while it waits, which on SQLite stops every other
# writer. So one does only if there has been no claim for this many times its lead.
REST = 9


class ReadyRuns:
    def __init__(self, lead: float = 0) -> None:
        """A claim may begin `lead` seconds before its run is due. It commits when the run is."""
        self._lead, self._rested_at = lead, 0.0
        self._queue = ReadyQueue()
        self._lock = threading.Lock()

    def count_unblocked(self) -> int:
        """Counts the runs that are not known to wait behind a team's or a pool's limit."""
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
        with self._lock:
            now = self._time_of_the_claim(for_backfills > 0)
            taken = self._queue.take(request.limit, now.timestamp(), for_backfills)
        entries, claimed = {entry.run_id: entry for entry in taken}, claims.Claimed()
        if entries:
            claimed = claims.claim(claimer, list(entries), now, self._lead)
            self._rested_at = time.monotonic() + REST * self._lead
        for_backfills -= sum(attempt.is_backfill for attempt in claimed.attempts)
        with self._lock:
            for run_id in claimed.over_a_limit:
                self._queue.put_back(entries[run_id], now.timestamp() + RECHECK_LIMITS_AFTER)
            wait = self._queue.next_at(with_backfills=for_backfills > 0) - utcnow().timestamp()
        if time.monotonic() + wait - self._lead >= self._rested_at:
            wait -= self._lead
        return Claim(claimed.attempts, START_WITHIN, min(max(0, wait), LONGEST_WAIT))

    def _time_of_the_claim(self, with_backfills: bool) -> datetime:
        """Returns the time now, or the time of the next run if its claim may begin already."""
        now, next_at = utcnow(), self._queue.next_at(with_backfills)
        if 0 < next_at - now.timestamp() <= self._lead and time.monotonic() >= self._rested_at:
            return datetime.fromtimestamp(next_at, UTC)
        return now
