"""The four calls through which the executor gets work and reports on it, and their messages.

Every message is plain data that can be sent as JSON. A call whose answer was lost can be made
again: nothing starts twice, and nothing is recorded twice.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import Protocol

from portal.executor.artifacts import ArtifactChunk
from portal.executor.attempt import AttemptContext, AttemptResult
from portal.executor.calls import Call
from portal.executor.shell import Program
from portal.executor.spool import Output


@dataclass(frozen=True)
class ClaimRequest:
    limit: int  # the most attempts to return
    # The backend keeps a share of the capacity free of backfills, so it needs these two.
    capacity: int
    backfills_held: int


@dataclass(frozen=True, kw_only=True)
class ClaimedAttempt(AttemptContext):
    """It has exactly one of `program`, `call` and `problem`."""

    is_backfill: bool
    program: Program | None = None
    call: Call | None = None
    problem: str | None = None  # why it must fail without starting, such as a missing secret

    @property
    def operation(self) -> str:
        """Its name in timing events."""
        return "call" if self.call else "command"


@dataclass(frozen=True)
class Claim:
    attempts: list[ClaimedAttempt]
    # Seconds from the request. Any later, and the attempts may have been declared lost and retried.
    start_within: float
    ask_again_in: float  # seconds until more work is expected
    # How many commands are about to be due for each account. None is the executor's own.
    expected: Sequence[tuple[str | None, int]] = ()


@dataclass(frozen=True)
class Lease:
    """An attempt that the backend believes this executor to be running."""

    attempt_id: int
    claimed_at: datetime  # the id of an attempt that was given back may be used again
    stop_reason: str | None  # set if the executor must cancel it


class Backend(Protocol):
    def claim(self, request: ClaimRequest) -> Claim:
        """Takes attempts that are due, without waiting for any.

        If the answer is lost, they show up in the next heartbeat, and are given back.
        """

    def heartbeat(self, give_back: Sequence[Lease] = ()) -> list[Lease]:
        """Returns this executor's leases. `give_back` has those that it never started."""

    def append_output(
        self, output: Sequence[Output], artifacts: Sequence[ArtifactChunk] = ()
    ) -> None:
        """Stores output and artifacts of attempts whose results are still to come."""

    def finish(self, results: Sequence[AttemptResult], output: Sequence[Output]) -> None:
        """Records results. The last output comes with them, so that one commit stores both."""
