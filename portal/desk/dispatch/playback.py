"""Plays a line forward in time through the dispatch rule, for the estimate and the simulator."""

import heapq
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import count
from math import inf

from portal.desk.dispatch.rule import QueuedQuery, Seat, match
from portal.desk.shifts import Stint

ALWAYS = Stint(-inf, inf, -inf, inf)

# The kinds of event. Events that have the same time are applied in this order.
_STINT_ENDS, _WORK_ENDS, _STINT_BEGINS = range(3)


@dataclass(frozen=True)
class SimulatedAdvisor:
    """An advisor in a playback."""

    id: int
    stints: Sequence[Stint] = (ALWAYS,)
    capacity: int = 1
    free_since: float = 0


class Playback:
    def __init__(
        self,
        people: Sequence[SimulatedAdvisor],
        now: float,
        length_of: Callable[[QueuedQuery], float],
    ) -> None:
        self.now, self._length_of = now, length_of
        self.line: deque[QueuedQuery] = deque()
        self._seats = {p.id: Seat(p.id, p.capacity, 0, p.free_since) for p in people}
        self._on_duty: list[Seat] = []
        self._events: list[tuple[float, int, int, Seat | None, Stint | None]] = []
        self._order = count()
        for person in people:
            for stint in person.stints:
                if stint.end > now:
                    self._schedule(stint.start, _STINT_BEGINS, self._seats[person.id], stint)
                    self._schedule(stint.end, _STINT_ENDS, self._seats[person.id])

    def _schedule(
        self, when: float, kind: int, seat: Seat | None, stint: Stint | None = None
    ) -> None:
        if when < inf:
            heapq.heappush(self._events, (when, kind, next(self._order), seat, stint))

    def add_work_in_progress(self, person: int, until: float) -> None:
        """Counts one query against this advisor's capacity until the time `until`."""
        self._seats[person].load += 1
        self._schedule(until, _WORK_ENDS, self._seats[person])

    def join(self, tickets: Iterable[QueuedQuery]) -> None:
        for ticket in tickets:
            self.line.append(ticket)
            for moment in ticket.changes_at():
                if moment > self.now:
                    self._schedule(moment, _WORK_ENDS, None)

    def run(self, until: float = inf) -> Iterator[tuple[QueuedQuery, int, float]]:
        """Advances the clock, and yields each offer as its ticket, advisor's id and time."""
        events = self._events
        while True:
            while events and events[0][0] <= self.now:
                self._apply_event(*heapq.heappop(events))
            if self.line:
                for ticket, seat in match(self.line, self._on_duty, self.now).pairs:
                    self.line.remove(ticket)
                    self._schedule(self.now + self._length_of(ticket), _WORK_ENDS, seat)
                    yield ticket, seat.id, self.now
            if not events or events[0][0] > until or (until == inf and not self.line):
                self.now = self.now if until == inf else until
                return
            self.now = events[0][0]

    def _apply_event(
        self, when: float, kind: int, _: int, seat: Seat | None, stint: Stint | None
    ) -> None:
        if seat is None:
            return
        if kind == _STINT_ENDS:
            self._on_duty.remove(seat)
            return
        seat.free_since = max(seat.free_since, when)
        if stint:
            seat.shift_end = stint.shift_end
            self._on_duty.append(seat)
        else:
            seat.load -= 1
