"""The dispatch rule. The live desk, the estimate and the simulator all call `match`.

It is pure, and its times are seconds, as the simulator calls it millions of times.
"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from enum import Enum, auto
from math import inf

# How far past the end of a shift a query's usual length may reach.
OVERTIME = 10 * 60
# How far ahead a shift counts as coming, and how long a query waits for one.
SHIFT_LOOKAHEAD = 7 * 86400


@dataclass(slots=True, eq=False)
class Ticket:
    number: int
    since: float = 0
    not_before: float = -inf
    topic: int | None = None
    advisors: frozenset[int] | None = None  # None means anyone
    time_needed: float = 0  # of a shift; see `time_needed`
    prefer: int | None = None
    avoid: int | None = None


@dataclass(slots=True, eq=False)
class Seat:
    """An advisor who is on duty."""

    id: int
    capacity: int = 1
    load: int = 0
    free_since: float = 0
    shift_end: float = inf


class SkipReason(Enum):
    NOT_BEFORE = auto()
    TOPIC = auto()
    TOO_LONG = auto()


@dataclass(slots=True)
class Matching:
    pairs: list[tuple[Ticket, Seat]] = field(default_factory=list)
    passed_over: list[tuple[Ticket, SkipReason]] = field(default_factory=list)


def time_needed(usual_length: float, longest_shift: float) -> float:
    """How much of a shift must be left. None of it, if no coming shift would ever be enough."""
    needed = max(0, usual_length - OVERTIME)
    return needed if needed < longest_shift else 0


def match(line: Iterable[Ticket], seats: Sequence[Seat], now: float) -> Matching:
    """Goes down the line in order. It adds to each seat's load as it fills it."""
    result = Matching()
    free = [seat for seat in seats if seat.load < seat.capacity]
    skipped: list[tuple[Ticket, SkipReason]] = []
    for ticket in line:
        if not free:
            break
        if ticket.not_before > now:
            skipped.append((ticket, SkipReason.NOT_BEFORE))
            continue
        eligible = free if ticket.advisors is None else [s for s in free if s.id in ticket.advisors]
        if not eligible:
            skipped.append((ticket, SkipReason.TOPIC))
            continue
        if ticket.time_needed and now - max(ticket.since, ticket.not_before) < SHIFT_LOOKAHEAD:
            eligible = [seat for seat in eligible if seat.shift_end - now >= ticket.time_needed]
            if not eligible:
                skipped.append((ticket, SkipReason.TOO_LONG))
                continue
        seat = eligible[0] if len(eligible) == 1 else _choose_seat(ticket, eligible)
        result.pairs.append((ticket, seat))
        result.passed_over += skipped
        skipped = []
        seat.load += 1
        if seat.load == seat.capacity:
            free.remove(seat)
    return result


def _choose_seat(ticket: Ticket, eligible: list[Seat]) -> Seat:
    return min(
        eligible,
        key=lambda s: (s.id != ticket.prefer, s.id == ticket.avoid, s.load, s.free_since, s.id),
    )
