"""A worker's runs, from being told of one to recording its end. Each step is a thread's loop."""

import errno
import logging
import threading
import time
from collections.abc import Sequence
from functools import partial
from typing import NamedTuple

from portal.clock import utcnow
from portal.executor import messages
from portal.executor.execution import Execution
from portal.executor.http_call import HttpExecution
from portal.executor.processes import Processes
from portal.isolation import in_one_batch, isolated
from portal.runtime.consumer import consume
from portal.runtime.heartbeats import BEAT, LEASE
from portal.runtime.loops import Loops
from portal.scheduler.runs import enqueue
from portal.scheduler.runs.admission import limits
from portal.scheduler.runs.attempts import attempt_results, claims, output, recovery
from portal.scheduler.runs.attempts.preparation import ClaimedAttempt
from portal.scheduler.runs.attempts.ready_queue import Entry, Lane, ReadyQueue
from portal.scheduler.runs.models import RunState

log = logging.getLogger(__name__)

# Runs claimed in one transaction. A worker that dies before it starts them loses this many.
CLAIM_BATCH = 25
# Bytes of output in one transaction, as SQLite has one writer.
SAVE_BATCH = 2_000_000
SAVE_EVERY = 0.25
STALE = LEASE.total_seconds() - 2 * BEAT
# The machine is short of files, processes or memory. That is no fault of the run's, which waits.
_SHORTAGES = (errno.EMFILE, errno.ENFILE, errno.EAGAIN, errno.ENOMEM)
REST_AFTER_SHORTAGE = 5


class Executor:
    def __init__(self, name: str, pools: Sequence[str], capacity: int) -> None:
        self.name, self.pools, self.capacity = name, pools, capacity
        self.held: dict[int, Execution] = {}  # by attempt, until the database has its end
        self.draining = threading.Event()
        self._commands = Processes()
        self._turns = ReadyQueue()
        self._change = threading.Condition()
        self._launching = threading.Lock()
        self._ended = threading.Event()
        self._backlog = False
        self._rest_until = 0.0

    def start(self, loops: Loops) -> None:
        queues = [enqueue.queue_of(pool) for pool in self.pools]
        tasks = {
            enqueue.TASK: partial(self.take, False),
            enqueue.BACKFILL_TASK: partial(self.take, True),
        }
        loops.start("runs", lambda: consume(queues, tasks, self.draining))
        loops.start("run sweep", self.sweep)
        loops.start("launcher", self.launch)
        loops.start("commands", self._commands.watch)
        loops.start("stopping commands", self._commands.enforce_stops)
        loops.start("time limits", self.check_times)
        loops.start("stops", self.follow_orders)
        loops.start("recorder", self.record)

    def drain(self) -> None:
        """Take nothing new. Once this returns, `held` only shrinks."""
        self.draining.set()
        with self._launching:
            pass

    def shut_down(self) -> None:
        self._commands.worker_is_stopping = True
        self.drain()

    def cancel_all(self, reason: str) -> None:
        for payload in list(self.held.values()):
            payload.stop(RunState.CANCELLED, reason)

    def close(self) -> None:
        self._commands.guardian.close()

    def take(self, is_backfill: bool, *runs: tuple[int, str, int, float]) -> None:
        with self._change:
            for run_id, pool, team_id, at in runs:
                self._turns.add(Entry(at, run_id, Lane(pool, team_id, is_backfill)))
            self._change.notify()

    def sweep(self) -> float:
        """Finds what no message brought, so runs start, a little late, with no Redis at all."""
        if self.draining.is_set():
            return 1
        found = recovery.overdue(self.pools, utcnow())
        for is_backfill in (False, True):
            self.take(is_backfill, *(run.entry for run in found if run.is_backfill == is_backfill))
        return 0.2 if len(found) >= recovery.BATCH else 1

    def launch(self) -> float:
        with self._change:
            now = utcnow().timestamp()
            room = self.capacity - len(self.held)
            backfills = sum(payload.work.is_backfill for payload in self.held.values())
            for_backfills = limits.backfills_share(self.capacity) - backfills
            next_at = self._turns.next_at(with_backfills=for_backfills > 0)
            wait = max(next_at - now, self._rest_until - time.monotonic())
            if room <= 0 or wait > 0 or self.draining.is_set():
                self._backlog = False
                self._change.wait(min(wait, 0.5) if wait > 0 else 0.5)
                return 0
            taken = self._turns.take(min(room, CLAIM_BATCH), now, for_backfills)
            turns = {turn.run_id: turn for turn in taken}
            self._backlog = room > CLAIM_BATCH and self._turns.next_at(with_backfills=False) <= now
        with self._launching:
            if self.draining.is_set():
                return 0
            stale_at = time.monotonic() + STALE
            claimed = claims.claim(self.name, self.pools, list(turns), utcnow())
            for work in claimed.works:
                # After a freeze it may have been given up for lost, and repeated.
                if time.monotonic() < stale_at and (payload := self._begin(work)):
                    self.held[work.attempt_id] = payload
        with self._change:
            for run_id in claimed.over_a_limit:
                self._turns.put_back(turns[run_id], now + 0.25)
        return 0

    def _begin(self, work: ClaimedAttempt) -> Execution | None:
        """None if it must wait. `follow_orders` then gives it back."""
        problem = work.problem
        try:
            if not problem and work.spec.http:
                return HttpExecution(work, work.spec.http, self._ended.set)
            if not problem:
                return self._commands.start(work, self._ended.set)
        except Exception as error:
            if isinstance(error, OSError) and error.errno in _SHORTAGES:
                log.warning("Run %s must wait, as it cannot start now: %s", work.run_id, error)
                self._rest_until = time.monotonic() + REST_AFTER_SHORTAGE
                return None
            problem = str(error)
        payload = Execution(work, self._ended.set)
        payload.end(RunState.FAILED, f"It could not start. {problem}")
        return payload

    def check_times(self) -> float:
        """Apart from the database, so that limits hold while it is away."""
        for payload in list(self.held.values()):
            payload.check_time()
        return 0.1 if self.held else 0.5

    def follow_orders(self) -> float:
        orders = recovery.held_by(self.name)
        if orders.keys() - self.held.keys():
            self._give_back_unstarted()
        for attempt_id, reason in orders.items():
            if (payload := self.held.get(attempt_id)) and reason:
                payload.stop(RunState.CANCELLED, reason)
        return 0.5 if self.held else 1

    def _give_back_unstarted(self) -> None:
        """The order matters. Nothing joins `held` under this lock, and an attempt leaves it only
        after the database has its end. So one that is not in `held` first, and that the database
        shows as this worker's afterwards, was never started.
        """
        with self._launching:
            started = set(self.held.copy())
            if unstarted := recovery.held_by(self.name).keys() - started:
                claims.give_back(unstarted, utcnow())

    def record(self) -> float:
        self._ended.wait(SAVE_EVERY)
        patience = time.monotonic() + SAVE_EVERY
        while self._backlog and time.monotonic() < patience:
            time.sleep(0.005)  # starts come before the bookkeeping of ends
        self._ended.clear()
        saves, budget = [], SAVE_BATCH
        # Those with least to save go first, so that a flood of output holds up nobody's end.
        for payload in sorted(
            self.held.copy().values(), key=lambda p: p.spool.size - p.spool.saved
        ):
            outcome, spool = payload.outcome, payload.spool
            pieces = spool.unsaved(budget)
            budget -= sum(len(data) for _, data in pieces)
            up_to = pieces[-1][0] + len(pieces[-1][1]) if pieces else spool.saved
            if outcome and up_to < spool.size:
                outcome = None  # until the rest of its output is saved
                self._ended.set()
            if pieces or outcome:
                saves.append(_Save(payload, pieces, up_to, outcome))
        if saves:
            in_one_batch(saves, _store, _store_apart)
        with self._change:
            for save in saves:
                save.payload.spool.saved = save.up_to
                if save.outcome:
                    self.held.pop(save.outcome.attempt_id).close()
                    self._turns.stop_resting()
                    self._rest_until = 0
            self._change.notify()
        return 0


class _Save(NamedTuple):
    """What the database lacks of one attempt."""

    payload: Execution
    pieces: list[tuple[int, bytes]]
    up_to: int
    outcome: messages.AttemptResult | None


def _store(saves: Sequence[_Save]) -> None:
    output.store([(save.payload.work.attempt_id, *each) for save in saves for each in save.pieces])
    attempt_results.record([save.outcome for save in saves if save.outcome], utcnow())


def _store_apart(save: _Save, _cause: str) -> None:
    """Either the output or the outcome cannot be stored, so each is tried by itself."""
    with isolated(lambda _: log.error("Output of run %s was not kept", save.payload.work.run_id)):
        _store([save._replace(outcome=None)])
    if outcome := save.outcome:
        with isolated(partial(attempt_results.set_aside, outcome, now=utcnow())):
            attempt_results.record([outcome], utcnow())
