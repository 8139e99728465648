"""What a run does when its job's previous run is not over. This is a pure rule.

A slot clashes with the slot before only if that one's run takes longer than the gap between
their due times. So lateness never skips or replaces anything, whatever its cause: an ad hoc
run in the way, a full pool, an outage. Slots that were held up run in turn.
"""

from datetime import datetime
from enum import Enum, auto
from typing import NamedTuple

from portal.scheduler.jobs.spec import Overlap
from portal.scheduler.runs.reasons import Reason, ReasonCode


class StartedRun(NamedTuple):
    """A run of the same job that is running, or waiting to retry."""

    id: int
    slot: datetime | None
    started_at: datetime


class Action(Enum):
    START = auto()
    WAIT = auto()
    SKIP = auto()
    REPLACE = auto()


class Decision(NamedTuple):
    action: Action
    other: int | None = None  # the id of the run that is in the way
    check_again_at: datetime | None = None


def decide(
    policy: Overlap,
    slot: datetime | None,
    started: list[StartedRun],
    behind_another: bool,
    busy_until: datetime | None,
    now: datetime,
) -> Decision:
    """`busy_until` is when the last slot's run would have ended, had it started on time."""
    if policy is Overlap.ALLOW:
        return Decision(Action.START)
    if slot and policy is Overlap.SKIP and busy_until and slot < busy_until:
        return Decision(Action.SKIP)
    for other in started:
        if slot and other.slot and policy is not Overlap.QUEUE:
            clash_at = other.started_at + (slot - other.slot)
            if now < clash_at:
                return Decision(Action.WAIT, other.id, clash_at)
            return Decision(Action.SKIP if policy is Overlap.SKIP else Action.REPLACE, other.id)
    if started or behind_another:
        return Decision(Action.WAIT, started[0].id if started else None)
    return Decision(Action.START)


def waits_for(other: int | None) -> Reason:
    return Reason(
        ReasonCode.OVERLAP, "Waits for the previous run" + (f", {other}." if other else ".")
    )
