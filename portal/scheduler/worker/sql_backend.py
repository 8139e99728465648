"""Serves the executor's four calls from SQL, in the worker's own process."""

from collections.abc import Iterable, Sequence

from portal.clock import utcnow
from portal.executor.artifacts import ArtifactChunk
from portal.executor.attempt import AttemptResult
from portal.executor.backend import Claim, ClaimRequest, Lease
from portal.executor.spool import Output
from portal.scheduler.runs.attempts import claims
from portal.scheduler.runs.enqueue import ReadyRun
from portal.scheduler.runs.placement import Claimer
from portal.scheduler.worker import recording
from portal.scheduler.worker.ready_runs import ReadyRuns
from portal.scheduler.worker.recording import Timed


class SqlBackend:
    """The lease on every attempt is the worker process's own heartbeat, in `runtime/heartbeats.py`."""

    def __init__(self, worker: str, pools: Sequence[str]) -> None:
        self.worker, self._claimer = worker, Claimer(worker, pools)
        self._ready = ReadyRuns()
        self._claimed: dict[int, Timed] = {}  # by attempt id

    def add_ready(self, ready: Iterable[ReadyRun]) -> None:
        self._ready.add(ready)

    def claim(self, request: ClaimRequest) -> Claim:
        claim = self._ready.claim(self._claimer, request)
        for each in claim.attempts:
            self._claimed[each.attempt_id] = Timed(
                each.run_id,
                each.number,
                each.team_id,
                each.correlation,
                each.ready_at,
                each.operation,
            )
        return claim

    def heartbeat(self, give_back: Sequence[Lease] = ()) -> list[Lease]:
        if give_back:
            claims.give_back(self.worker, give_back, utcnow())
            for lease in give_back:
                self._claimed.pop(lease.attempt_id, None)
        return claims.leases_of(self.worker)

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
