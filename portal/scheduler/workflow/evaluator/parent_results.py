"""Decides when the run of a box or a fan-out ends, and what that does to its members."""

from collections.abc import Sequence
from dataclasses import dataclass
from enum import Enum, auto
from typing import NamedTuple

from portal.scheduler.runs import reasons
from portal.scheduler.runs.models import RunRow, RunState, is_manual
from portal.scheduler.runs.reasons import Reason, ReasonCode
from portal.scheduler.workflow.evaluator.terms import Truth
from portal.timetable import words

NAMED = 10


class End(NamedTuple):
    state: RunState
    reason: Reason | None = None


@dataclass(frozen=True, kw_only=True)
class Parent:
    stop_reason: str | None = None
    exceeded_limit: float | None = None  # its time limit, if that has passed
    failed_terminator: str | None = None  # a member whose failure ends it
    # The truth of its own conditions for its end, if it has them.
    success: Truth | None = None
    failure: Truth | None = None
    is_fan_out: bool = False


def _failed(text: str) -> End:
    return End(RunState.FAILED, Reason(ReasonCode.BOX_RESULT, text))


def early(parent: Parent) -> End | None:
    """Returns how the parent run ends, if it must end whether or not its members have."""
    if parent.stop_reason:
        return End(RunState.CANCELLED, reasons.stopped(parent.stop_reason))
    if parent.exceeded_limit:
        text = f"Stopped at its time limit of {words.duration(parent.exceeded_limit)}."
        return End(RunState.TIMED_OUT, Reason(ReasonCode.BOX_RESULT, text))
    if parent.failed_terminator:
        return _failed(f"{parent.failed_terminator} failed, which ends its box.")
    if parent.failure is Truth.TRUE:
        return _failed("Its condition for failure holds.")
    if parent.success is Truth.TRUE:
        text = "Its condition for success holds."
        return End(RunState.SUCCEEDED, Reason(ReasonCode.BOX_RESULT, text))
    return None


def final(parent: Parent, failed: Sequence[str]) -> End | None:
    """Returns how the parent run ends once no member can run. `failed` names those that failed."""
    if end := early(parent):
        return end
    fails_it = bool(failed) and parent.failure is None
    if parent.success is Truth.NOT_YET and not fails_it:
        return None  # it waits for something outside the box
    if parent.success is not None:
        return _failed("Its condition for success can no longer hold.")
    if fails_it:
        named = ", ".join(failed[:NAMED]) + (" and more" if len(failed) > NAMED else "")
        return _failed(
            f"Not all of its {'items' if parent.is_fan_out else 'members'} succeeded: {named}."
        )
    return End(RunState.SUCCEEDED)


class Closing(Enum):
    SKIP = auto()
    CANCEL = auto()
    LEAVE = auto()


def on_close(ended_as: RunState, member: RunRow, is_job_terminator: bool) -> Closing:
    """Says what becomes of a member that is still open when its parent has ended."""
    is_stopped = ended_as in (RunState.CANCELLED, RunState.TIMED_OUT)
    if not member.started_at and (is_stopped or not is_manual(member)):
        return Closing.SKIP
    if is_stopped or (ended_as is RunState.FAILED and is_job_terminator):
        return Closing.CANCEL
    return Closing.LEAVE
