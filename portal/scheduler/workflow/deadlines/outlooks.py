"""What is expected of one job or one term of a condition, and how such outlooks combine."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from datetime import datetime
from enum import Enum, auto
from typing import NamedTuple

from portal.scheduler.runs.models import RunState


class Cause(Enum):
    # Why the time is not known.
    NO_HISTORY = auto()
    STARTED_FROM_OUTSIDE = auto()
    PLACEHOLDER = auto()
    GLOBAL = auto()
    RESOURCE = auto()
    REPAIR = auto()
    ONLY_ON_FAILURE = auto()
    # Why it needs a person.
    FAILED = auto()
    TIMED_OUT = auto()
    LOST = auto()
    CANCELLED = auto()
    ITEM_FAILED = auto()
    NOT_RUN = auto()
    NO_SLOT = auto()
    CONDITION = auto()
    NO_UNITS = auto()
    HELD = auto()
    ICED = auto()
    PAUSED = auto()
    DELETED = auto()
    APPROVAL = auto()
    RESTORED = auto()


class Note(NamedTuple):
    cause: Cause
    job: str


@dataclass(frozen=True, eq=False, repr=False)
class Step:
    """One job of a critical path. It has no times if it cannot go on without a person."""

    job: str
    before: "Step | None"
    starts_at: datetime | None = None
    ends_at: datetime | None = None
    is_running: bool = False
    has_overrun: bool = False
    length: int = field(init=False)  # of the path that ends here

    def __post_init__(self) -> None:
        object.__setattr__(self, "length", self.before.length + 1 if self.before else 1)


class Kind(Enum):
    DONE = auto()
    EXPECTED = auto()
    FAILED = auto()  # it has ended badly, or is bound to
    PASSED_OVER = auto()  # it does not run, which by itself does not keep its box from succeeding
    STUCK = auto()  # it waits for a person


@dataclass(frozen=True)
class Outlook:
    kind: Kind
    at: datetime
    # What is in the way. If it is expected, why `at` is only the earliest that it could be.
    note: Note | None = None
    path: Step | None = None  # the last step
    ended_as: RunState = RunState.SUCCEEDED  # `skipped` for a turn on ice
    exit_code: int | None = 0

    @property
    def is_good(self) -> bool:
        return self.kind in (Kind.DONE, Kind.EXPECTED)

    @property
    def needs_a_person(self) -> bool:
        is_open_question = self.note is not None and self.note.cause is Cause.ONLY_ON_FAILURE
        return not (self.is_good or is_open_question)

    def not_before(self, moment: datetime) -> "Outlook":
        """If that moment comes later, what it waited for is no longer on the critical path."""
        if not self.is_good or moment <= self.at:
            return self
        return Outlook(Kind.EXPECTED, moment, self.note)


def _lateness(outlook: Outlook) -> tuple[bool, datetime, int]:
    """Jobs with no history take no time, so of parts that end together the longest path counts."""
    return outlook.kind is Kind.EXPECTED, outlook.at, outlook.path.length if outlook.path else 0


def all_of(parts: Sequence[Outlook]) -> Outlook:
    if bad := [each for each in parts if not each.is_good]:
        return min(bad, key=lambda each: (not each.needs_a_person, each.kind is Kind.STUCK))
    last = max(parts, key=_lateness)
    note = last.note or next((each.note for each in parts if each.note), None)
    return last if note is last.note else replace(last, note=note)


def any_of(parts: Sequence[Outlook], deadline: datetime) -> Outlook:
    """A part that is known to be in time is preferred to one that merely might come sooner."""
    if good := [each for each in parts if each.is_good]:
        return min(good, key=lambda each: (bool(each.note) or each.at > deadline, each.at))
    return min(parts, key=lambda each: (each.needs_a_person, each.kind is not Kind.STUCK))
