"""The executor's main loops: claim attempts, start them, stop them when told, and report on them."""

import errno
import logging
import threading
import time
from collections.abc import Callable, Mapping
from typing import NamedTuple

from portal import failures
from portal.errors import Refusal
from portal.executor.attempt import AttemptResult, AttemptState
from portal.executor.backend import Backend, ClaimedAttempt, ClaimRequest
from portal.executor.calls import CallExecution
from portal.executor.execution import Execution
from portal.executor.host import Host
from portal.executor.processes import Processes
from portal.executor.spool import Output
from portal.executor.waiting_shells import MOST_SPARES
from portal.settings import Network

log = logging.getLogger(__name__)

# Attempts in one claim. If the executor dies before it starts them, this many runs are lost.
CLAIM_BATCH = 50
# Bytes of output in one call. SQLite has one writer, so a larger batch would hold up claims.
SAVE_BATCH = 2_000_000
ARTIFACT_BATCH = 1_000_000
# Seconds between saves: of output, and of results while runs are waiting to start.
SAVE_EVERY, GATHER_FOR = 0.25, 0.02
# Seconds until the launcher looks again if nothing wakes it: when it may not claim, and when it may.
LONGEST_WAIT, LONGEST_IDLE_WAIT = 0.5, 5
# No shell is started this close to a claim, in seconds, as it would make that claim late.
TIME_FOR_A_SHELL = 0.003
# These mean that the machine is short of files, processes or memory. That is no fault of the
# run's, so it is given back, and nothing is claimed for some seconds.
_SHORTAGES = (errno.EMFILE, errno.ENFILE, errno.EAGAIN, errno.ENOMEM)
PAUSE_AFTER_SHORTAGE = 5


class Held(NamedTuple):
    attempt: ClaimedAttempt
    execution: Execution


class _Unsaved(NamedTuple):
    """What the backend does not have yet of one attempt."""

    execution: Execution
    output: list[Output]
    result: AttemptResult | None


class Executor:
    def __init__(
        self,
        backend: Backend,
        capacity: int,
        network: Network,
        host: Host,
        batch: int = SAVE_BATCH,
        waiting_shells: int = MOST_SPARES,
    ) -> None:
        """`batch` is about the most bytes of output or artifacts that one call may carry.

        `waiting_shells` is the most shells that it may start ahead.
        """
        self._batch = batch
        self.backend, self.capacity, self.host = backend, capacity, host
        self.held: dict[int, Held] = {}  # by attempt id, until the backend has the result
        self.draining = threading.Event()
        self._ended = threading.Event()
        self._woken = threading.Event()
        self._is_needed = threading.Event()  # while it holds anything, and once it is shut down
        self._processes, self._network = Processes(host, waiting_shells), network
        self._launching = threading.Lock()  # nothing is added to `held` without it
        self._expected: Mapping[str | None, int] = {}
        self._has_backlog = False
        self._paused_until = 0.0

    def loops(self) -> dict[str, Callable[[], float]]:
        """Each is to be called repeatedly on a thread of its own, and returns seconds to sleep.

        If a call to the backend fails, its exception comes out of the loop, and the loop can be
        called again. Payloads and their time limits go on meanwhile.
        """
        return {
            "launcher": self.launch,
            "commands": self._while_needed(self._processes.watch),
            "stopping commands": self._while_needed(self._processes.enforce_stops),
            "leftover files": self.host.folders.sweep,
            "time limits": self._while_needed(self.enforce_time_limits),
            "executor heartbeat": self.heartbeat,
            "recorder": self._while_needed(self.record),
        }

    def _while_needed(self, step: Callable[[], float]) -> Callable[[], float]:
        def wait_then_step() -> float:
            self._is_needed.wait()
            return step()

        return wait_then_step

    def wake(self) -> None:
        """Makes the launcher claim again at once, as there may be new work or new room."""
        self._woken.set()

    def drain(self) -> None:
        """Stops claiming. Once this returns, `held` only shrinks."""
        self.draining.set()
        with self._launching:
            self._processes.shells.close_all()

    def shut_down(self) -> None:
        """Call this before the loops are stopped, as it ends their waits."""
        self._processes.worker_is_stopping = True
        self.drain()
        self._is_needed.set()
        self.wake()

    def cancel_all(self, reason: str) -> None:
        for _, execution in self.held.copy().values():
            execution.stop(AttemptState.CANCELLED, reason)

    def close(self) -> None:
        self._processes.shells.close_all()
        self._processes.guardian.close()
        self.host.close()

    def launch(self) -> float:
        self._woken.clear()
        room = self.capacity - len(self.held)
        with self._launching:
            next_claim_at, self._expected = time.monotonic() + LONGEST_WAIT, {}
            may_start = not self.draining.is_set() and time.monotonic() >= self._paused_until
            if may_start and room > 0:
                next_claim_at = self._claim_and_start(room)
            if may_start:
                self._start_shells(until=next_claim_at - TIME_FOR_A_SHELL)
            if not (self.held or self._processes.worker_is_stopping):
                self._is_needed.clear()
        if (wait := next_claim_at - time.monotonic()) > 0:
            self._woken.wait(min(wait, LONGEST_IDLE_WAIT))
        return 0

    def _start_shells(self, until: float) -> None:
        """Uses the time until the next claim, and gives way as soon as there is news."""
        while time.monotonic() < until and not (self._woken.is_set() or self.draining.is_set()):
            if not self._processes.shells.adjust(self._expected):
                return

    def _claim_and_start(self, room: int) -> float:
        """Returns when to claim again, by the monotonic clock."""
        backfills = sum(each.attempt.is_backfill for each in self.held.copy().values())
        asked_at = time.monotonic()
        claim = self.backend.claim(ClaimRequest(min(room, CLAIM_BATCH), self.capacity, backfills))
        next_claim_at = time.monotonic() + claim.ask_again_in
        self._expected, self._has_backlog = dict(claim.expected), claim.ask_again_in <= 0
        for attempt in claim.attempts:
            # The process may have been frozen since it asked. The heartbeat gives these back.
            is_stale = time.monotonic() > asked_at + claim.start_within
            if not is_stale and (execution := self._start(attempt)):
                self.held[attempt.attempt_id] = Held(attempt, execution)
                self._is_needed.set()
        return next_claim_at

    def _start(self, attempt: ClaimedAttempt) -> Execution | None:
        """Returns None if the machine cannot start it just now. The heartbeat gives it back."""
        try:
            if attempt.program:
                attempt.require_grant()
                return self._processes.start(attempt, attempt.program, self._ended.set)
            if attempt.call:
                ports = self.host.closed_ports
                return CallExecution(
                    attempt, attempt.call, self._network, ports, self._ended.set
                ).start()
            raise Refusal(attempt.problem or "It has nothing to run.")
        except Exception as error:
            if isinstance(error, OSError) and error.errno in _SHORTAGES:
                if self._processes.shells.close_all():
                    return self._start(attempt)
                log.warning("Run %s must wait, as it cannot start now: %s", attempt.run_id, error)
                self._paused_until = time.monotonic() + PAUSE_AFTER_SHORTAGE
                return None
            failed = Execution(attempt, self._ended.set)
            reason = f"It could not start. {failures.describe(error)}"
            failed.end(AttemptState.FAILED, reason, could_not_start=True)
            return failed

    def enforce_time_limits(self) -> float:
        for _, execution in self.held.copy().values():
            execution.enforce_time_limit()
        return 0.1 if self.held else 0.5

    def heartbeat(self) -> float:
        leases = self.backend.heartbeat()
        if any(lease.attempt_id not in self.held for lease in leases):
            self._give_back_unstarted()
        for lease in leases:
            if lease.stop_reason and (held := self.held.get(lease.attempt_id)):
                held.execution.stop(AttemptState.CANCELLED, lease.stop_reason)
        return 0.5 if self.held else 1

    def _give_back_unstarted(self) -> None:
        """`held` must be read before the backend is asked.

        Nothing joins `held` under this lock, and an attempt leaves it only after the backend has
        its result. So an attempt that is not in `held` first, and still has a lease afterwards,
        was never started.
        """
        with self._launching:
            started = set(self.held.copy())
            unstarted = [
                each for each in self.backend.heartbeat() if each.attempt_id not in started
            ]
            if unstarted:
                self.backend.heartbeat(give_back=unstarted)

    def record(self) -> float:
        self._ended.wait(SAVE_EVERY)
        self._ended.clear()
        batch = self._unsaved()
        output = [chunk for each in batch for chunk in each.output]
        if results := [each.result for each in batch if each.result]:
            self.backend.finish(results, output)
        elif output:
            self.backend.append_output(output)
        for execution, chunks, result in batch:
            if chunks:
                execution.spool.saved = chunks[-1].end
            if result:
                del self.held[result.attempt_id]
                execution.close()
        if results:
            self._paused_until = 0
            self.wake()
        # While runs wait to start, results gather, as each call to the backend has a fixed cost.
        return max(self._save_artifacts(), GATHER_FOR if results and self._has_backlog else 0)

    def _save_artifacts(self) -> float:
        """Saves one batch, of the attempts that have least left. Returns seconds to sleep."""
        ended = (each.execution for each in self.held.copy().values() if each.execution.result)
        spools = [each.artifacts for each in ended if each.artifacts and each.artifacts.backlog]
        batch, budget = [], min(ARTIFACT_BATCH, self._batch)
        for spool in sorted(spools, key=lambda each: each.backlog):
            batch.append((spool, chunks := spool.unsaved(budget)))
            budget -= sum(len(chunk.data) for chunk in chunks)
        if not batch:
            return 0
        self.backend.append_output([], [chunk for _, chunks in batch for chunk in chunks])
        for spool, chunks in batch:
            spool.mark_saved(len(chunks))
        self._ended.set()
        # The pause lets other processes have SQLite's write lock.
        return 0.02 if budget <= 0 else 0

    def _unsaved(self) -> list[_Unsaved]:
        batch, budget = [], self._batch
        executions = [each.execution for each in self.held.copy().values()]
        # Those with least to save go first, so that a flood of output delays nobody's result.
        for execution in sorted(executions, key=lambda each: each.spool.size - each.spool.saved):
            result, spool = execution.result, execution.spool
            output = spool.unsaved(budget)
            budget -= sum(len(chunk.data) for chunk in output)
            if result and (output[-1].end if output else spool.saved) < spool.size:
                result = None  # it is sent with the last of its output
                self._ended.set()
            if result and execution.artifacts and execution.artifacts.backlog:
                result = None  # it follows its artifacts, so whoever hears of it can fetch them
            if output or result:
                batch.append(_Unsaved(execution, output, result))
        return batch
