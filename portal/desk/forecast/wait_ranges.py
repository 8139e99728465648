"""Estimates a range for the start of each waiting query. It reads no database and no clock.

The line is played forward many times, over the real rota and through the dispatch rule. Each play
draws new lengths from those of past assignments.
"""

import random
from bisect import bisect_right
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from math import ceil, exp, floor, inf
from statistics import NormalDist
from typing import NamedTuple

from portal.desk.dispatch.playback import Playback, SimulatedAdvisor
from portal.desk.dispatch.rule import QueuedQuery

MAX_PLAYS = 100
# A long line gets fewer plays, so that all the plays together hold about this many tickets.
TICKET_BUDGET, MIN_PLAYS = 40_000, 15
# A topic with fewer past lengths than this is padded with synthetic ones around its usual length.
MIN_SAMPLES = 20
SPREAD = 0.6  # the standard deviation of the synthetic lengths, on a log scale


class PastAssignment(NamedTuple):
    """A past assignment: the seconds from its offer to its start, and to its end."""

    topic: int | None
    to_start: float
    to_end: float


class OpenAssignment(NamedTuple):
    """An assignment that is still open."""

    person: int
    topic: int | None
    offered_at: float
    extended_until: float | None = None  # set if the advisor has asked for more time


class LengthSampler:
    """Draws random lengths of work for each topic, from past assignments."""

    def __init__(
        self, past: Iterable[PastAssignment], usual: Callable[[int | None], float], seed: int
    ) -> None:
        self.random, self._usual = random.Random(seed), usual
        self._past: dict[int | None, list[float]] = defaultdict(list)
        self._sorted: dict[int | None, list[float]] = {}
        self._pickups: list[float] = []
        for assignment in past:
            self._past[assignment.topic].append(assignment.to_end)
            self._pickups.append(assignment.to_start)
        self._pickups += [
            self.random.uniform(5, 120) for _ in range(MIN_SAMPLES - len(self._pickups))
        ]

    def _samples(self, topic: int | None) -> list[float]:
        if topic not in self._sorted:
            known, mean = self._past[topic], self._usual(topic)
            lacking = max(0, MIN_SAMPLES - len(known))
            curve = NormalDist(-(SPREAD**2) / 2, SPREAD)
            made_up = [mean * exp(curve.inv_cdf((n + 0.5) / lacking)) for n in range(lacking)]
            self._sorted[topic] = sorted(known + made_up)
        return self._sorted[topic]

    def draw(self, ticket: QueuedQuery) -> float:
        return self.random.choice(self._samples(ticket.topic))

    def pickup(self) -> float:
        """Draws the time that an advisor takes to start an offer."""
        return self.random.choice(self._pickups)

    def end_of(self, holding: OpenAssignment, now: float) -> float:
        """Draws an open assignment's end, from the lengths that it has not yet exceeded."""
        if holding.extended_until and holding.extended_until > now:
            return now + (holding.extended_until - now) * self.random.uniform(0.5, 1.5)
        lengths, elapsed = self._samples(holding.topic), now - holding.offered_at
        longer = bisect_right(lengths, elapsed)
        if longer == len(lengths):
            return now + elapsed * self.random.uniform(0.05, 0.5)
        return holding.offered_at + lengths[self.random.randrange(longer, len(lengths))]


def ranges(
    line: Sequence[QueuedQuery],
    people: Sequence[SimulatedAdvisor],
    holdings: Sequence[OpenAssignment],
    lengths: LengthSampler,
    now: float,
) -> dict[int, tuple[float, float]]:
    """Returns the middle 80% of each ticket's starts, rounded outwards to whole minutes.

    A query that the rota does not reach is left out.
    """
    plays = max(MIN_PLAYS, min(MAX_PLAYS, TICKET_BUDGET // max(1, len(line))))
    starts: dict[int, list[float]] = defaultdict(list)
    for _ in range(plays):
        playback = Playback(people, now, lengths.draw)
        for holding in holdings:
            playback.add_work_in_progress(holding.person, lengths.end_of(holding, now))
        playback.join(line)
        for ticket, _, offered_at in playback.run():
            starts[ticket.number].append(offered_at + lengths.pickup())
    found = {}
    outside = max(0, round(0.1 * (plays + 1)) - 1)
    for number, times in starts.items():
        times = sorted(times) + [inf] * (plays - len(times))
        if (high := times[-1 - outside]) < inf:
            found[number] = (floor(times[outside] / 60) * 60.0, ceil(high / 60) * 60.0)
    return found
