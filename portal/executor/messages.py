"""What the executor and the portal say to each other."""

from dataclasses import dataclass
from datetime import datetime

from portal.runtime import breakers
from portal.scheduler.runs.models import RunState


@dataclass(frozen=True)
class AttemptResult:
    """The state `running` means that a call was made, and its callback is due by `at`."""

    attempt_id: int
    state: RunState
    at: datetime
    reason: str | None = None
    exit_code: int | None = None
    circuit: tuple[breakers.Circuit, bool] | None = None  # a call's, and whether its host was up
