"""Serves the executor's four calls from SQL, in the worker's own process."""

import logging
import threading
from collections.abc import Iterable, Sequence
from datetime import datetime
from functools import partial
from typing import NamedTuple

from portal.clock import utcnow
from portal.executor.artifacts import ArtifactChunk
from portal.executor.attempt import AttemptResult, AttemptState
from portal.executor.backend import Claim, ClaimRequest, Lease
from portal.executor.spool import Output
from portal.isolation import in_one_batch
from portal.runtime import timing
from portal.runtime.heartbeats import BEAT, LEASE
from portal.scheduler.runs.admission.limits import backfills_share
from portal.scheduler.runs.attempts import artifacts as stored_artifacts
from portal.scheduler.runs.attempts import attempt_results, claims
from portal.scheduler.runs.attempts import output as stored_output
from portal.scheduler.runs.enqueue import ReadyRun
from portal.scheduler.runs.placement import Claimer
from portal.scheduler.worker.ready_queue import Entry, Lane, ReadyQueue

log = logging.getLogger(__name__)

# In seconds. The process's lease was last renewed up to a beat ago, and one more is a margin.
START_WITHIN = LEASE.total_seconds() - 2 * BEAT
RECHECK_LIMITS_AFTER = 0.25
LONGEST_WAIT = 60


class _Timed(NamedTuple):
    """What the timing events of a claimed attempt need. It has none of the attempt's secrets."""

    run_id: int
    number: int
    team_id: int
    correlation: str
    ready_at: datetime
    operation: str


class SqlBackend:
    """The lease on every attempt is the worker process's own heartbeat, in `runtime/heartbeats.py`."""

    def __init__(self, worker: str, pools: Sequence[str]) -> None:
        self.worker, self.pools = worker, pools
        self._queue = ReadyQueue()
        self._queue_lock = threading.Lock()
        self._claimed: dict[int, _Timed] = {}  # by attempt id

    def add_ready(self, ready: Iterable[ReadyRun]) -> None:
        with self._queue_lock:
            for run in ready:
                lane = Lane(run.pool, run.team_id, run.is_backfill)
                self._queue.add(Entry(run.at.timestamp(), run.id, lane, run.box_run_id or 0))

    def claim(self, request: ClaimRequest) -> Claim:
        for_backfills = backfills_share(request.capacity) - request.backfills_held
        now = utcnow()
        with self._queue_lock:
            taken = self._queue.take(request.limit, now.timestamp(), for_backfills)
        entries, claimed = {entry.run_id: entry for entry in taken}, claims.Claimed()
        if entries:
            claimed = claims.claim(Claimer(self.worker, self.pools), list(entries), now)
        for each in claimed.attempts:
            self._claimed[each.attempt_id] = _Timed(
                each.run_id,
                each.number,
                each.team_id,
                each.correlation,
                each.ready_at,
                each.payload.operation,
            )
        for_backfills -= sum(attempt.is_backfill for attempt in claimed.attempts)
        with self._queue_lock:
            for run_id in claimed.over_a_limit:
                self._queue.put_back(entries[run_id], now.timestamp() + RECHECK_LIMITS_AFTER)
            next_at = self._queue.next_at(with_backfills=for_backfills > 0)
        wait = min(max(0, next_at - utcnow().timestamp()), LONGEST_WAIT)
        return Claim(claimed.attempts, START_WITHIN, wait)

    def heartbeat(self, give_back: Sequence[Lease] = ()) -> list[Lease]:
        if give_back:
            claims.give_back(self.worker, give_back, utcnow())
            for lease in give_back:
                self._claimed.pop(lease.attempt_id, None)
        return claims.leases_of(self.worker)

    def append_output(
        self, output: Sequence[Output], artifacts: Sequence[ArtifactChunk] = ()
    ) -> None:
        if output:
            self.finish([], output)
        if artifacts:
            in_one_batch(artifacts, stored_artifacts.store, _set_aside)

    def finish(self, results: Sequence[AttemptResult], output: Sequence[Output]) -> None:
        items: list[Output | AttemptResult] = [*output, *results]
        in_one_batch(items, _store, _set_aside)
        for result in results:
            if attempt := self._claimed.pop(result.attempt_id, None):
                _record_timings(attempt, result)
        if results:
            with self._queue_lock:
                self._queue.unblock()  # a team or a pool may be under its limit again


def _store(items: Sequence[Output | AttemptResult]) -> None:
    stored_output.store([item for item in items if isinstance(item, Output)])
    attempt_results.record([item for item in items if isinstance(item, AttemptResult)], utcnow())


def _set_aside(item: Output | ArtifactChunk | AttemptResult, cause: str) -> None:
    if isinstance(item, AttemptResult):
        attempt_results.set_aside(item, cause, utcnow())
    else:
        log.error("Output of attempt %s was not kept", item.attempt_id)


def _record_timings(attempt: _Timed, result: AttemptResult) -> None:
    if result.state is AttemptState.AWAITING_CALLBACK or result.started_at is None:
        return
    record = partial(
        timing.record,
        "runs",
        work_item=f"run {attempt.run_id}",
        team_id=attempt.team_id,
        correlation=attempt.correlation,
    )
    waited = max(0, (result.started_at - attempt.ready_at).total_seconds())
    ran = max(0, (result.at - result.started_at).total_seconds())
    record("start", waited, at=result.started_at.timestamp(), stage=f"attempt {attempt.number}")
    if result.state is AttemptState.SUCCEEDED:
        record(attempt.operation, ran, stage=result.state)
        return
    record(attempt.operation, ran, stage=result.state, level="error", error=result.reason)
    log.info(
        "Run %s, attempt %s: %s",
        attempt.run_id,
        attempt.number,
        result.state,
        extra={"correlation_id": attempt.correlation},
    )
