"""The dispatch rule. The live desk, the forecast and the simulator all call `match`.

It is a pure function. Times are plain seconds, because the simulator calls it millions of times.
"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from enum import Enum, auto
from math import inf

# How far past the end of a shift a query's usual length may reach.
OVERTIME = 10 * 60
# How far ahead to look for a shift that is long enough for a query. A query that has waited this
# long is offered however little of a shift is left.
SHIFT_LOOKAHEAD = 7 * 86400


@dataclass(slots=True, eq=False)
class QueuedQuery:
    """A waiting query, reduced to what the rule needs."""

    number: int
    since: float = 0
    not_before: float = -inf
    topic: int | None = None
    advisors: frozenset[int] | None = None  # None means any advisor
    time_needed: float = 0  # how much of a shift must be left; see `time_needed`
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
    """Why no free advisor could take a query."""

    NOT_BEFORE = auto()
    TOPIC = auto()
    TOO_LONG = auto()


@dataclass(slots=True)
class Matching:
    pairs: list[tuple[QueuedQuery, Seat]] = field(default_factory=list)
    passed_over: list[tuple[QueuedQuery, SkipReason]] = field(default_factory=list)


def time_needed(usual_length: float, longest_shift: float) -> float:
    """Returns how much of a shift must be left for an advisor to be offered such a query.

    The result is 0 if no coming shift would be long enough, so that the query is not stranded.
    """
    needed = max(0, usual_length - OVERTIME)
    return needed if needed < longest_shift else 0


def match(line: Iterable[QueuedQuery], seats: Sequence[Seat], now: float) -> Matching:
    """Pairs waiting queries with free advisors, in the order of the line.

    It raises the `load` of each seat that it fills. A skipped query counts as passed over only if a
    later query is matched.
    """
    result = Matching()
    free = [seat for seat in seats if seat.load < seat.capacity]
    skipped: list[tuple[QueuedQuery, SkipReason]] = []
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


def _choose_seat(ticket: QueuedQuery, eligible: list[Seat]) -> Seat:
    return min(
        eligible,
        key=lambda s: (s.id != ticket.prefer, s.id == ticket.avoid, s.load, s.free_since, s.id),
    )
