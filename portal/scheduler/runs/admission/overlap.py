"""What a run does when its job's previous one is not over. A pure rule.

A slot clashes with the slot before only if that one's run takes longer than the gap between
their due times. So lateness never skips or replaces anything, whatever its cause: an ad hoc
run in the way, a full pool, an outage. Slots that were held up run in turn.
"""

from datetime import datetime
from enum import Enum, auto
from typing import NamedTuple

from portal.scheduler.jobs.spec import Overlap


class Begun(NamedTuple):
    """A run of the same job that is running, or waiting to retry."""

    id: int
    slot: datetime | None
    started_at: datetime


class Step(Enum):
    START = auto()
    WAIT = auto()
    SKIP = auto()
    REPLACE = auto()


class Ruling(NamedTuple):
    step: Step
    other: int | None = None
    look_again_at: datetime | None = None


def rule(
    policy: Overlap,
    slot: datetime | None,
    begun: list[Begun],
    behind_another: bool,
    busy_until: datetime | None,
    now: datetime,
) -> Ruling:
    """`busy_until` is when the last slot's run would have ended, had it started on time."""
    if policy is Overlap.ALLOW:
        return Ruling(Step.START)
    if slot and policy is Overlap.SKIP and busy_until and slot < busy_until:
        return Ruling(Step.SKIP)
    for other in begun:
        if slot and other.slot and policy is not Overlap.QUEUE:
            clash_at = other.started_at + (slot - other.slot)
            if now < clash_at:
                return Ruling(Step.WAIT, other.id, clash_at)
            return Ruling(Step.SKIP if policy is Overlap.SKIP else Step.REPLACE, other.id)
    if begun or behind_another:
        return Ruling(Step.WAIT, begun[0].id if begun else None)
    return Ruling(Step.START)
