"""Answers agents' polls. A web process keeps a ready queue for each pool and each machine.

No request waits for work, since each would hold one of the web server's threads.
"""

import time
from collections import defaultdict
from collections.abc import Callable
from dataclasses import replace
from datetime import datetime, timedelta
from functools import partial

from portal.agent.protocol import POLL_EVERY, ErrorCode, Poll, Work
from portal.clock import utcnow
from portal.errors import Conflict
from portal.executor.backend import Claim, ClaimRequest
from portal.executor.executor import CLAIM_BATCH
from portal.scheduler.agents import callers
from portal.scheduler.agents.callers import Caller
from portal.scheduler.agents.renewals import Renewals
from portal.scheduler.runs.attempts import claims
from portal.scheduler.runs.enqueue import ReadyRun
from portal.scheduler.runs.placement import Claimer
from portal.scheduler.worker import sweep
from portal.scheduler.worker.ready_runs import LONGEST_WAIT, START_WITHIN, ReadyRuns

# Longer than the gap between polls, so that an agent learns of each planned run before it is due.
LOOK_AHEAD = timedelta(seconds=POLL_EVERY + 0.5)
# Seconds for which all of a pool's agents share one look at SQL.
LOOK_EVERY = 0.2
_NOTHING = Claim([], START_WITHIN, LONGEST_WAIT)


class _Source:
    """The ready runs of one pool or one machine."""

    def __init__(self) -> None:
        self.ready = ReadyRuns()
        self._looked_at = float("-inf")
        self._expected: dict[str, float] = {}  # when each agent has been told to come back

    def claim(
        self, claimer: Claimer, request: ClaimRequest, find: Callable[[datetime], list[ReadyRun]]
    ) -> Claim:
        if time.monotonic() >= self._looked_at + LOOK_EVERY:
            self._looked_at = time.monotonic()
            self.ready.add(find(utcnow() + LOOK_AHEAD))
        claim = self.ready.claim(claimer, request)
        if claim.attempts:  # SQL may have more than the last look took
            return replace(claim, ask_again_in=min(claim.ask_again_in, LOOK_EVERY))
        return claim if self._is_needed(claimer, claim.ask_again_in) else _NOTHING

    def _is_needed(self, claimer: Claimer, wait: float) -> bool:
        """Only one agent for each run, and one to spare, is told the moment at which it is due.

        Otherwise hundreds would ask at that moment, and every page would wait behind them.
        """
        if wait >= POLL_EVERY:
            return False
        now = time.monotonic()
        others = {key: at for key, at in self._expected.items() if at > now and key != claimer.id}
        is_needed = len(others) <= self.ready.count_unblocked()
        self._expected = others | ({claimer.id: now + wait} if is_needed else {})
        return is_needed


class Polls:
    def __init__(self) -> None:
        self._renewals = Renewals()
        self._pools: dict[str, _Source] = defaultdict(_Source)
        self._machines: dict[int, _Source] = defaultdict(_Source)

    def answer(self, caller: Caller, poll: Poll, nonce: str) -> Work:
        if caller.seen_at is None:
            raise Conflict("The portal has no record of this agent's start.", ErrorCode.NOT_STARTED)
        if caller.refusal and caller.is_newest:
            callers.accept_again(caller)
        self._renewals.renew(caller, poll)
        if poll.abilities:
            callers.set_abilities(caller, poll.abilities)
        if poll.give_back:
            claims.give_back(caller.process_id, poll.give_back, utcnow())
        claim = _NOTHING
        if poll.claim and caller.may_claim:
            claim = self._claim(
                caller, replace(poll.claim, limit=min(poll.claim.limit, CLAIM_BATCH))
            )
        has_leases = caller.may_have_attempts or claim.attempts
        leases = claims.leases_of(caller.process_id) if has_leases else []
        return Work(
            nonce=nonce,
            now=utcnow(),
            attempts=claim.attempts,
            start_within=claim.start_within,
            ask_again_in=claim.ask_again_in,
            leases=leases,
            is_drained=caller.is_drained,
            is_replaced=not caller.is_newest,
        )

    def _claim(self, caller: Caller, request: ClaimRequest) -> Claim:
        """The machine's own runs come first, as no other can take them."""
        claimer, own = Claimer(caller.process_id, [caller.pool], caller.name), _NOTHING
        if caller.next_own_run_at and caller.next_own_run_at <= utcnow() + LOOK_AHEAD:
            find = partial(sweep.of_machine, caller.pool, caller.name)
            own = self._machines[caller.machine_id].claim(claimer, request, find)
            if len(own.attempts) >= request.limit:
                return replace(own, ask_again_in=0)
        backfills = request.backfills_held + sum(each.is_backfill for each in own.attempts)
        rest = ClaimRequest(request.limit - len(own.attempts), request.capacity, backfills)
        shared = self._pools[caller.pool].claim(claimer, rest, partial(sweep.of_pool, caller.pool))
        wait = min(own.ask_again_in, shared.ask_again_in)
        return Claim(own.attempts + shared.attempts, START_WITHIN, wait)

    def unblock(self, caller: Caller) -> None:
        self._pools[caller.pool].ready.unblock()
        self._machines[caller.machine_id].ready.unblock()
