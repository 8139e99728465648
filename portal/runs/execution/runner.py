"""A worker's runs, from being told of one to recording its end. Each step is a thread's loop."""

import logging
import threading
import time
from collections.abc import Sequence

from portal.clock import utcnow
from portal.db import transaction
from portal.engine.consumer import consume
from portal.engine.heartbeats import BEAT, LEASE
from portal.engine.loops import Loops
from portal.runs import claims, finishing, hand_over, output, sweeps
from portal.runs.execution.calls import Call
from portal.runs.execution.commands import Commands
from portal.runs.execution.payload import Payload
from portal.runs.execution.turns import Turn, Turns
from portal.runs.models import State
from portal.runs.work import Work

log = logging.getLogger(__name__)

# Runs claimed in one transaction. A worker that dies before it starts them loses this many.
CLAIM_BATCH = 25
# Bytes of output in one transaction, as SQLite has one writer.
SAVE_BATCH = 2_000_000
SAVE_EVERY = 0.25
STALE = LEASE.total_seconds() - 2 * BEAT


class Runner:
    def __init__(self, name: str, pools: Sequence[str], capacity: int) -> None:
        self.name, self.pools, self.capacity = name, pools, capacity
        self.held: dict[int, Payload] = {}  # by attempt, until the database has its end
        self.draining = threading.Event()
        self._commands = Commands()
        self._turns = Turns()
        self._change = threading.Condition()
        self._launching = threading.Lock()
        self._ended = threading.Event()
        self._backlog = False

    def start(self, loops: Loops) -> None:
        queues = [hand_over.queue_of(pool) for pool in self.pools]
        loops.start("runs", lambda: consume(queues, {hand_over.TASK: self.take}, self.draining))
        loops.start("run sweep", self.sweep)
        loops.start("launcher", self.launch)
        loops.start("commands", self._commands.watch)
        loops.start("time limits", self.check_times)
        loops.start("stops", self.follow_orders)
        loops.start("recorder", self.record)

    def drain(self) -> None:
        """Take nothing new. Once this returns, `held` only shrinks."""
        self.draining.set()
        with self._launching:
            pass

    def cancel_all(self, reason: str) -> None:
        for payload in list(self.held.values()):
            payload.stop(State.CANCELLED, reason)

    def close(self) -> None:
        self._commands.guardian.close()

    def take(self, *runs: tuple[int, str, int, float]) -> None:
        with self._change:
            for run_id, pool, team_id, at in runs:
                self._turns.add(Turn(at, run_id, (pool, team_id)))
            self._change.notify()

    def sweep(self) -> float:
        """Finds what no message brought, so runs start, a little late, with no Redis at all."""
        if self.draining.is_set():
            return 1
        found = sweeps.overdue(self.pools, utcnow())
        self.take(*((run.id, run.pool, run.team_id, run.at.timestamp()) for run in found))
        return 0.2 if len(found) >= sweeps.BATCH else 1

    def launch(self) -> float:
        with self._change:
            now = utcnow().timestamp()
            room, wait = self.capacity - len(self.held), self._turns.next_at() - now
            if room <= 0 or wait > 0 or self.draining.is_set():
                self._backlog = False
                self._change.wait(min(wait, 0.5) if wait > 0 else 0.5)
                return 0
            turns = {turn.run_id: turn for turn in self._turns.take(min(room, CLAIM_BATCH), now)}
            self._backlog = room > CLAIM_BATCH and self._turns.next_at() <= now
        with self._launching:
            if self.draining.is_set():
                return 0
            stale_at = time.monotonic() + STALE
            claimed = claims.claim(self.name, self.pools, list(turns), utcnow())
            for work in claimed.works:
                # After a freeze it may have been given up for lost, and repeated.
                if time.monotonic() < stale_at:
                    self.held[work.attempt_id] = self._begin(work)
        with self._change:
            for run_id in claimed.over_a_limit:
                self._turns.put_back(turns[run_id], now + 0.25)
        return 0

    def _begin(self, work: Work) -> Payload:
        problem = work.problem
        try:
            if not problem and work.spec.http:
                return Call(work, work.spec.http, self._ended.set)
            if not problem:
                return self._commands.start(work, self._ended.set)
        except Exception as error:
            problem = str(error)
        payload = Payload(work, self._ended.set)
        payload.end(State.FAILED, f"It could not start. {problem}")
        return payload

    def check_times(self) -> float:
        """Apart from the database, so that limits hold while it is away."""
        for payload in list(self.held.values()):
            payload.check_time()
        return 0.1 if self.held else 0.5

    def follow_orders(self) -> float:
        orders = sweeps.held_by(self.name)
        if orders.keys() - self.held.keys():
            with self._launching:
                # Only the launcher adds to `held`, and what leaves it has ended in the database.
                if unstarted := orders.keys() - self.held.keys():
                    claims.give_back(unstarted, utcnow())
        for attempt_id, reason in orders.items():
            if (payload := self.held.get(attempt_id)) and reason:
                payload.stop(State.CANCELLED, reason)
        return 0.5 if self.held else 1

    def record(self) -> float:
        self._ended.wait(SAVE_EVERY)
        patience = time.monotonic() + SAVE_EVERY
        while self._backlog and time.monotonic() < patience:
            time.sleep(0.005)  # starts come before the bookkeeping of ends
        self._ended.clear()
        pieces: list[tuple[int, int, bytes]] = []
        saved: dict[Payload, int] = {}
        done, budget = [], SAVE_BATCH
        # Those with least to save go first, so that a flood of output holds up nobody's end.
        for payload in sorted(
            self.held.copy().values(), key=lambda p: p.spool.size - p.spool.saved
        ):
            outcome, spool = payload.outcome, payload.spool
            saved[payload] = spool.saved
            for start, data in spool.unsaved(budget):
                pieces.append((payload.work.attempt_id, start, data))
                saved[payload], budget = start + len(data), budget - len(data)
            if outcome and saved[payload] >= spool.size:
                done.append(outcome)
            elif outcome:
                self._ended.set()
        if pieces or done:
            with transaction():
                output.store(pieces)
                finishing.finish(done, utcnow())
        for payload, position in saved.items():
            payload.spool.saved = position
        with self._change:
            for outcome in done:
                self.held.pop(outcome.attempt_id).close()
                self._turns.stop_resting()
            self._change.notify()
        return 0
