"""A clock that runs only while somebody on the rota could take a query.

Waits are learned on this clock. A night then adds nothing to a wait, so an error of ten minutes
near closing time is learned as ten minutes.
"""

from bisect import bisect_left
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise
from math import inf

from portal.desk.spans import Span


@dataclass
class StaffedClock:
    """It reads 0 at `origin`, and stands still in each closure after that."""

    origin: float
    closures: list[Span]

    @classmethod
    def over(cls, spans: Sequence[Span], now: float) -> "StaffedClock":
        coming = [span for span in spans if span[1] > now]
        closures = [(before[1], after[0]) for before, after in pairwise(coming)]
        return cls(max(now, coming[0][0]) if coming else now, closures)

    def reading(self, moment: float) -> float:
        """A start within a closure counts from its nearer end: someone stayed late or came early."""
        closed = 0.0
        for start, end in self.closures:
            if moment < (start + end) / 2:
                break
            closed += end - start
        return moment - self.origin - closed

    def stops(self) -> Iterator[tuple[float, float]]:
        """Yields the reading at each closure, and the closure's length."""
        closed = 0.0
        for start, end in self.closures:
            yield start - self.origin - closed, end - start
            closed += end - start

    def moment(self, reading: float) -> float:
        moment = self.origin + reading
        for start, end in self.closures:
            if moment <= start:
                break
            moment += end - start
        return moment

    def up_to(self, reading: float) -> "StaffedClock":
        """Returns the clock with only the closures that come before this reading."""
        kept = bisect_left(self.closures, (self.moment(reading), inf))
        return StaffedClock(self.origin, self.closures[:kept])
