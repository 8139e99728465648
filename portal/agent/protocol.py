"""The calls that an agent makes to the portal, and their messages. Each is safe to repeat.

`poll` carries the executor's claim and heartbeat, and `report` its output and results.
"""

from dataclasses import dataclass, field
from datetime import datetime
from enum import StrEnum
from typing import Annotated, TypeVar

import msgspec
from msgspec import Meta

from portal.executor.abilities import Abilities
from portal.executor.artifacts import ArtifactChunk
from portal.executor.attempt import AttemptResult
from portal.executor.backend import ClaimedAttempt, ClaimRequest, Lease
from portal.executor.spool import Output

# Raise this whenever a message changes. An agent that ignored a new field would not run a job as it
# was approved.
PROTOCOL = 2
PREFIX = "/api/v1/agent"
MAX_CAPACITY = 10_000
# The most seconds between an idle agent's polls. An ad hoc run may wait this long, and each poll
# costs the portal a request.
POLL_EVERY = 1.25
CREDENTIAL_PATTERN = r"\Arota_agent_[A-Za-z0-9_-]{43}\Z"

# Every request has these headers, beside the machine's credential.
PROTOCOL_HEADER = "Rota-Protocol"
VERSION_HEADER = "Rota-Version"
INSTANCE_HEADER = "Rota-Instance"  # random, and new each time that an agent starts
NONCE_HEADER = "Rota-Nonce"

Message = TypeVar("Message")


class ErrorCode(StrEnum):
    """Why the portal refuses a call. It is the key in the error's `detail`."""

    TOKEN = "bad_token"
    NAME = "bad_name"
    CREDENTIAL = "unknown_credential"
    REVOKED = "revoked"
    PROTOCOL = "other_protocol"
    NOT_STARTED = "not_started"  # the portal has no record of this process, as after a restore


@dataclass(frozen=True)
class Enrol:
    token: Annotated[str, Meta(max_length=200)] = field(repr=False)
    name: str
    name_is_chosen: bool  # otherwise it is the host's, and gets a number if that is taken
    earlier_credential: Annotated[str, Meta(max_length=200)] | None = field(repr=False)


@dataclass(frozen=True)
class Start:
    capacity: Annotated[int, Meta(ge=1, le=MAX_CAPACITY)]
    pid: Annotated[int, Meta(ge=0, lt=2**32)]
    abilities: Abilities


@dataclass(frozen=True)
class Poll:
    claim: ClaimRequest | None
    give_back: Annotated[list[Lease], Meta(max_length=MAX_CAPACITY)]
    is_stopping: bool
    load_average: Annotated[float, Meta(ge=0, le=1e6)]
    skew: Annotated[float, Meta(ge=-1e11, le=1e11)]  # seconds by which its clock is ahead
    abilities: Abilities | None = None  # if they have changed


@dataclass(frozen=True)
class Outcome:
    """A result, with what its timing events need and SQL no longer has."""

    result: AttemptResult
    ready_at: datetime
    operation: Annotated[str, Meta(pattern="^[a-z]{1,20}$")]


@dataclass(frozen=True)
class Report:
    output: list[Output] = field(default_factory=list)
    artifacts: list[ArtifactChunk] = field(default_factory=list)
    outcomes: list[Outcome] = field(default_factory=list)


@dataclass(frozen=True)
class Answer:
    # The request's own. With it, neither a repeated answer nor a proxy's page passes for the answer.
    nonce: str
    now: datetime


@dataclass(frozen=True)
class Identity(Answer):
    name: str
    pool: str


@dataclass(frozen=True)
class Work(Answer):
    attempts: list[ClaimedAttempt]
    start_within: float
    ask_again_in: float
    leases: list[Lease]
    is_drained: bool
    is_replaced: bool  # a newer agent has started with this machine's credential


def write(message: object) -> bytes:
    return msgspec.json.encode(message)


def read(kind: type[Message], data: bytes) -> Message:
    """Raises ValueError, with a message that repeats none of the text."""
    return msgspec.json.decode(data, type=kind)
