"""What the executor knows of one attempt, and what it reports about it."""

import uuid
from dataclasses import dataclass, field
from datetime import date, datetime
from decimal import Decimal
from enum import StrEnum

from portal.errors import Refusal
from portal.executor.grants import Grant

# A parameter's value. A date is text, and None stands for one that was left empty.
Value = bool | int | float | str | None


def as_text(value: Value) -> str:
    """How a command, a URL or a page gets a parameter's value."""
    if isinstance(value, bool):
        return "true" if value else "false"
    if isinstance(value, float):
        return f"{Decimal(repr(value)):f}"  # never with an exponent
    return "" if value is None else str(value)


class AttemptState(StrEnum):
    RUNNING = "running"
    # An asynchronous call has been made, and the other side will report the outcome. No worker
    # holds the attempt any more.
    AWAITING_CALLBACK = "awaiting_callback"
    SUCCEEDED = "succeeded"
    FAILED = "failed"
    TIMED_OUT = "timed_out"
    CANCELLED = "cancelled"
    LOST = "lost"


@dataclass(frozen=True, kw_only=True)
class AttemptContext:
    """Everything that a payload needs, apart from its own fields, to run with no database."""

    attempt_id: int
    number: int
    run_id: int
    job_id: uuid.UUID
    job_name: str
    team_id: int
    pool: str
    correlation: str
    due_at: datetime
    business_date: date
    item: str | None  # its item of a fan-out
    inputs: dict[str, str]  # other runs' outputs, by the variable that gets each
    parameters: dict[str, Value] = field(default_factory=dict)
    ready_at: datetime  # the earliest moment at which this attempt could have started
    first_started_at: datetime | None = None  # for a retry, when the run's first attempt started
    timeout: float | None
    safe_to_repeat: bool
    grant: Grant | None  # the team's, in the attempt's pool
    home: str | None  # the name of the team's home folder, if it has ever had a sandbox
    globals: dict[str, str]
    one_off_env: dict[str, str]
    secrets: dict[str, str] = field(repr=False)
    progress_url: str = field(repr=False)
    callback_url: str | None = field(repr=False)
    url_keys: tuple[str, ...] = field(repr=False)  # the private parts of those URLs, to be masked

    def require_grant(self) -> Grant:
        if self.grant is None:
            raise Refusal(f"The team may not run commands in the pool {self.pool}.")
        return self.grant


# Characters in an attempt's reason, and in an artifact's name.
LONGEST_REASON = LONGEST_NAME = 1000


@dataclass(frozen=True)
class ArtifactInfo:
    name: str
    size: int
    is_masked: bool  # whether a secret in it was replaced


@dataclass(frozen=True)
class AttemptResult:
    """The state that an attempt reached, and when."""

    attempt_id: int
    state: AttemptState
    at: datetime
    reason: str | None = None
    exit_code: int | None = None
    started_at: datetime | None = None  # when the executor started it, for the timing events
    could_not_start: bool = False
    host_is_up: bool | None = None  # what a call found out, for its host's circuit breaker
    callback_due_at: datetime | None = None  # for AWAITING_CALLBACK; None means no time limit
    outputs: dict[str, str] = field(default_factory=dict)
    artifacts: tuple[ArtifactInfo, ...] = ()  # the backend has had all of their chunks
