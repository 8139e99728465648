"""Serves the executor's four calls from SQL, in the worker's own process."""

import time
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace

from portal.clock import utcnow
from portal.db import OUTAGES
from portal.executor.artifacts import ArtifactChunk
from portal.executor.attempt import AttemptResult
from portal.executor.backend import Claim, ClaimRequest, Lease
from portal.executor.spool import Output
from portal.isolation import catch_failure
from portal.scheduler.runs.attempts import claims
from portal.scheduler.runs.enqueue import ReadyRun
from portal.scheduler.runs.placement import Claimer
from portal.scheduler.worker import recording
from portal.scheduler.worker.look_ahead import ExpectedShells
from portal.scheduler.worker.ready_runs import ReadyRuns
from portal.scheduler.worker.recording import Timed

# A claim begins this many seconds before its run is due, so that only the commit is left for then.
CLAIM_EARLY_BY = 0.012
# A claim that failed may have committed all the same. Its leases are looked for until the database
# has answered for this many seconds. At other times, a worker that holds nothing has no leases.
IN_DOUBT_FOR = 15


class SqlBackend:
    """The lease on every attempt is the worker process's own heartbeat, in `runtime/heartbeats.py`."""

    def __init__(self, worker: str, pools: Sequence[str]) -> None:
        self.worker, self._claimer = worker, Claimer(worker, pools)
        self._ready = ReadyRuns(CLAIM_EARLY_BY)
        self._shells = ExpectedShells()
        self._sure_at: float | None = None  # None until the database answers
        self._claimed: dict[int, Timed] = {}  # by attempt id

    def add_ready(self, ready: Sequence[ReadyRun]) -> None:
        # A run that comes alone gets the executor's spare shell.
        now = utcnow()
        if len(coming := [run.id for run in ready if run.at > now]) > 1:
            with suppress(*OUTAGES), catch_failure():  # without shells, they start their own
                self._shells.add(coming)
        self._ready.add(ready)

    def claim(self, request: ClaimRequest) -> Claim:
        try:
            claim = self._ready.claim(self._claimer, request)
        except Exception:
            self._sure_at = None
            raise
        for each in claim.attempts:
            self._claimed[each.attempt_id] = Timed(
                each.run_id,
                each.number,
                each.team_id,
                each.correlation,
                each.ready_at,
                each.operation,
            )
        expected = self._shells.without(each.run_id for each in claim.attempts)
        return replace(claim, expected=expected)

    def heartbeat(self, give_back: Sequence[Lease] = ()) -> list[Lease]:
        if give_back:
            claims.give_back(self.worker, give_back, utcnow())
            for lease in give_back:
                self._claimed.pop(lease.attempt_id, None)
        if not self._claimed and self._sure_at and time.monotonic() > self._sure_at:
            return []
        leases = claims.leases_of(self.worker)
        self._sure_at = self._sure_at or time.monotonic() + IN_DOUBT_FOR
        return leases

    def append_output(
        self, output: Sequence[Output], artifacts: Sequence[ArtifactChunk] = ()
    ) -> None:
        recording.store(output, artifacts, [])

    def finish(self, results: Sequence[AttemptResult], output: Sequence[Output]) -> None:
        recording.store(output, [], results)
        for result in results:
            if attempt := self._claimed.pop(result.attempt_id, None):
                recording.record_timings(attempt, result)
        if results:
            self._ready.unblock()
