"""Why a run is in its state: a code for Rota's own decisions, and a sentence for people.

The sentence is stored as it was written at the time, since it is part of the run's history. No
decision looks for words in it. Two sentences are only ever compared whole, to find a repeat.
"""

from enum import StrEnum, auto
from typing import NamedTuple


class ReasonCode(StrEnum):
    # Why it waits, or never ran.
    APPROVAL = auto()
    CAPACITY = auto()
    CIRCUIT_OPEN = auto()
    CONDITION = auto()
    MAINTENANCE = auto()
    NO_SCHEDULER = auto()
    ON_HOLD = auto()
    ON_ICE = auto()
    OTHER_ITEMS = auto()
    OVERLAP = auto()
    RESOURCE = auto()
    RESTORED = auto()
    RUN_WINDOW = auto()
    # Why a member of a box never ran.
    BOX_ENDED = auto()
    CONDITION_UNREACHABLE = auto()
    NOT_DUE_WITH_BOX = auto()
    # Why it ended as it did.
    ATTEMPT_RESULT = auto()
    BOX_RESULT = auto()
    COULD_NOT_START = auto()
    INTERNAL_ERROR = auto()
    JOB_CHANGED = auto()
    MARKED = auto()
    NO_EXEC = auto()
    STOPPED = auto()
    UNREADABLE_JOB = auto()


class Reason(NamedTuple):
    code: ReasonCode
    text: str


BOX_ENDED = Reason(ReasonCode.BOX_ENDED, "Its box ended first.")
FAN_OUT_ENDED = Reason(ReasonCode.BOX_ENDED, "Its fan-out ended first.")
ON_ICE = Reason(ReasonCode.ON_ICE, "The job is on ice.")
WAITS_FOR_STATUS = Reason(ReasonCode.CONDITION, "Waits for its status to be set.")


def stopped(text: str) -> Reason:
    """A person, a newer run or the run's box has cancelled it."""
    return Reason(ReasonCode.STOPPED, text)


def could_not_start(why: str) -> Reason:
    return Reason(ReasonCode.COULD_NOT_START, f"It could not start. {why}")
