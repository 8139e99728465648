"""Serves the executor's four calls from the portal.

One poll does for both the claim and the heartbeat, so that a portal can serve hundreds of
agents. Between polls, those two are answered from the last one.
"""

import logging
import os
import random
import threading
import time
from collections.abc import Iterator, Sequence
from dataclasses import replace
from datetime import datetime

from portal import clock
from portal.agent import protocol
from portal.agent.connection import TIMEOUT, BodyRefused, CallFailed, Connection, Kind
from portal.agent.protocol import (
    POLL_EVERY,
    Answer,
    ErrorCode,
    Identity,
    Outcome,
    Poll,
    Report,
    Start,
    Work,
)
from portal.executor.abilities import Abilities
from portal.executor.artifacts import ArtifactChunk
from portal.executor.attempt import AttemptResult
from portal.executor.backend import Claim, ClaimRequest, Lease
from portal.executor.spool import Output

log = logging.getLogger(__name__)

# In seconds. The heartbeat polls only if the launcher has not, as when the agent is full.
HEARTBEAT_AFTER = POLL_EVERY + 0.2
# What follows from a run's end, such as its dependant, is ready a moment after it.
SOONEST_AFTER_A_RESULT = 0.25
# Bytes of JSON in one report. nginx refuses a body of over 1 MB unless it is told otherwise.
REPORT_SIZE = 900_000
REPORT_TIMEOUT = 30
# Bytes. Output that is refused as too large is cut in two, down to about this size.
SMALLEST_OUTPUT = 4096

Item = Output | ArtifactChunk | Outcome


class RemoteBackend:
    def __init__(self, connection: Connection, capacity: int, abilities: Abilities) -> None:
        self._connection, self._capacity = connection, capacity
        self.abilities = self._reported_abilities = abilities
        self.is_started = False
        self.is_stopping = False
        self.is_replaced = False
        self.revocation: CallFailed | None = None
        self._is_drained = False
        self._was_answered = True  # its last poll
        self._problems: dict[str, str] = {}  # what has been logged, for each call that fails
        self._polling = threading.Lock()  # so that no older answer's leases replace a newer one's
        self._leases: list[Lease] = []
        self._timed: dict[int, tuple[datetime, str]] = {}  # by attempt id
        self._not_kept: dict[int, set[str]] = {}  # sentences for each attempt's result
        self._report_size = REPORT_SIZE
        self._polled_at = self._claim_at = self._finished_at = float("-inf")

    def start(self) -> Identity:
        """Call this only while the executor holds nothing.

        A restored portal may give out again the ids of attempts that it has forgotten.
        """
        identity = self._call(
            "start", Start(self._capacity, os.getpid(), self._reported_abilities), Identity
        )
        self.is_started = True
        return identity

    def stop(self) -> None:
        self._connection.call("stop", None, Answer, timeout=2)

    def claim(self, request: ClaimRequest) -> Claim:
        with self._polling:
            asked_at = time.monotonic()
            if not self.is_started or asked_at < self._claim_at:
                return Claim([], 0, self._claim_at - asked_at if self.is_started else POLL_EVERY)
            self._claim_at = asked_at + POLL_EVERY  # in case the poll fails
            if not self._was_answered:
                # If only the answers are lost, each claim would keep more runs from other agents.
                self._poll(None, ())
                self._claim_at = asked_at
                return Claim([], 0, 0)
            finished_at = self._finished_at
            work = self._poll(request, ())
            now = time.monotonic()
            # At random, so that agents which were started together do not poll together.
            usual = POLL_EVERY * random.uniform(0.95, 1)
            after_a_result = max(SOONEST_AFTER_A_RESULT, now - finished_at)
            wait = min(work.ask_again_in, usual, after_a_result)
            self._claim_at = now + (wait if finished_at == self._finished_at else 0)
        for each in work.attempts:
            self._timed[each.attempt_id] = each.ready_at, each.operation
        return Claim(work.attempts, work.start_within, self._claim_at - now)

    def heartbeat(self, give_back: Sequence[Lease] = ()) -> list[Lease]:
        """A lease that is out of date does no harm, as the portal takes back only a running attempt."""
        with self._polling:
            is_due = self.is_stopping or time.monotonic() > self._polled_at + HEARTBEAT_AFTER
            if self.is_started and (give_back or is_due):
                self._poll(None, give_back)
                for lease in give_back:
                    self._timed.pop(lease.attempt_id, None)
            return self._leases

    def _poll(self, claim: ClaimRequest | None, give_back: Sequence[Lease]) -> Work:
        self._polled_at = time.monotonic()
        load, skew = os.getloadavg()[0], clock.skew().total_seconds()
        changed = self.abilities if self.abilities != self._reported_abilities else None
        poll = Poll(claim, list(give_back), self.is_stopping, load, skew, changed)
        self._was_answered = False
        work = self._call("poll", poll, Work)
        self._was_answered = True
        self._reported_abilities = changed or self._reported_abilities
        self._leases, self.is_replaced = work.leases, work.is_replaced
        if work.is_drained != self._is_drained:
            self._is_drained = work.is_drained
            log.info(
                "An admin has drained this machine, so it takes no more runs."
                if work.is_drained
                else "This machine takes runs again."
            )
        return work

    def append_output(
        self, output: Sequence[Output], artifacts: Sequence[ArtifactChunk] = ()
    ) -> None:
        self._report([*output, *artifacts])

    def finish(self, results: Sequence[AttemptResult], output: Sequence[Output]) -> None:
        self._report([*output, *(Outcome(each, *self._timed[each.attempt_id]) for each in results)])
        ended = {each.attempt_id for each in results}
        for attempt_id in ended:
            del self._timed[attempt_id]
            self._not_kept.pop(attempt_id, None)
        self._leases = [each for each in self._leases if each.attempt_id not in ended]
        self._finished_at = self._claim_at = time.monotonic()

    def _report(self, items: Sequence[Item]) -> None:
        """Sends the items, splitting any refused part so that one item holds up no results."""
        parts = list(_in_parts(items, self._report_size))
        refusal: BodyRefused | None = None
        while parts:
            part = parts.pop(0)
            try:
                self._send(part)
            except BodyRefused as failure:
                if (instead := self._instead_of(part, failure)) is None:
                    refusal = failure
                parts[:0] = instead or []
        if refusal:
            self._note("report", refusal)
            raise refusal

    def _send(self, part: Sequence[Item]) -> None:
        report = Report(
            [each for each in part if isinstance(each, Output)],
            [each for each in part if isinstance(each, ArtifactChunk)],
            [self._with_notes(each) for each in part if isinstance(each, Outcome)],
        )
        self._call("report", report, Answer, REPORT_TIMEOUT)

    def _instead_of(self, part: list[Item], failure: BodyRefused) -> list[list[Item]] | None:
        """Returns smaller parts to send, or None if this one must be tried again as it is.

        A result is never given up, since its attempt would be taken for one that had not started.
        """
        if failure.is_too_large:
            self._report_size = min(self._report_size, len(protocol.write(part)) // 2)
        if half := len(part) // 2:
            return [part[:half], part[half:]]
        [item] = part
        if isinstance(item, Outcome):
            if not (item.result.outputs or item.result.artifacts):
                return None
            self._give_up(item.result.attempt_id, "Its outputs and artifacts were", failure)
            return [[replace(item, result=replace(item.result, outputs={}, artifacts=()))]]
        if isinstance(item, Output) and failure.is_too_large and len(item.data) > SMALLEST_OUTPUT:
            cut = len(item.data) // 2
            rest = Output(item.attempt_id, item.start + cut, item.data[cut:])
            return [[replace(item, data=item.data[:cut])], [rest]]
        what = "Some output was" if isinstance(item, Output) else "An artifact was"
        self._give_up(item.attempt_id, what, failure)
        return []

    def _give_up(self, attempt_id: int, what: str, failure: BodyRefused) -> None:
        why = "the portal or its proxy limits a request's size"
        note = f"{what} not kept, as {why if failure.is_too_large else 'the portal refused it'}."
        if note not in (notes := self._not_kept.setdefault(attempt_id, set())):
            log.error("Attempt %s: %s %s", attempt_id, note, failure.message)
        notes.add(note)

    def _with_notes(self, outcome: Outcome) -> Outcome:
        """Adds what was not kept to the reason.

        The state is unchanged, or a success might be retried.
        """
        if not (notes := " ".join(sorted(self._not_kept.get(outcome.result.attempt_id, ())))):
            return outcome
        reason = f"{(outcome.result.reason or '')[:500]} {notes}".lstrip()
        return replace(outcome, result=replace(outcome.result, reason=reason))

    def _call(self, name: str, message: object, kind: type[Kind], timeout: float = TIMEOUT) -> Kind:
        """A problem is logged as it begins and as it ends, and not at each try."""
        try:
            answer = self._connection.call(name, message, kind, timeout)
        except CallFailed as failure:
            if not (name == "report" and isinstance(failure, BodyRefused)):
                self._note(name, failure)
            raise
        if self._problems.pop(name, None) and not self._problems:
            log.info("The portal answers again.")
        return answer

    def _note(self, call: str, failure: CallFailed) -> None:
        if failure.code is ErrorCode.REVOKED:
            self.revocation = failure
        elif failure.code is ErrorCode.NOT_STARTED:
            self.is_started, self._leases = False, []
            log.warning(
                "The portal has no record of this agent's start, as after a restore. "
                "The agent takes runs again once any that it has are over."
            )
        elif not (call == "start" and failure.code):  # which ends the agent with that message
            if failure.message not in self._problems.values():
                log.warning("%s Runs go on, and the agent keeps trying.", failure.message)
            self._problems[call] = failure.message


def _in_parts(items: Sequence[Item], most: int) -> Iterator[list[Item]]:
    """Yields parts of about `most` bytes, in order, so a result never arrives before its output."""
    part: list[Item] = []
    room = most
    for item in items:
        size = len(protocol.write(item))
        if part and size > room:
            yield part
            part, room = [], most
        part.append(item)
        room -= size
    if part:
        yield part
