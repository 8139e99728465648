"""Plays a line forward in time through the dispatch rule, for the estimate and the simulator."""

import heapq
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import chain, count, islice
from math import inf
from operator import attrgetter

from portal.desk.dispatch.rule import QueuedQuery, Seat, match
from portal.desk.shifts import Stint
from portal.desk.spans import Span, merge_spans

ALWAYS = Stint(-inf, inf, -inf, inf)

# The kinds of event. Events that have the same time are applied in this order.
_STINT_ENDS, _WORK_ENDS, _STINT_BEGINS = range(3)


@dataclass(frozen=True)
class SimulatedAdvisor:
    """An advisor in a playback."""

    id: int
    stints: Sequence[Stint] = (ALWAYS,)  # in order
    capacity: int = 1
    free_since: float = -inf


def staffed_spans(ticket: QueuedQuery, people: Sequence[SimulatedAdvisor]) -> list[Span]:
    """Returns the periods in which the dispatch rule could offer this query to a free advisor."""

    def spans() -> Iterator[Span]:
        for person in people:
            earliest, until = ticket.not_before, ticket.reserved_until
            if person.id == ticket.prefer:
                yield from ((max(s.start, earliest), min(s.end, until)) for s in person.stints)
            if ticket.advisors is None or person.id in ticket.advisors:
                earliest = max(earliest, until, (ticket.excluded or {}).get(person.id, -inf))
                for stint in person.stints:
                    last = min(stint.end, stint.shift_end - ticket.time_needed)
                    yield max(stint.start, earliest), last

    return merge_spans(span for span in spans() if span[0] < span[1])


class Playback:
    """`length_of` gives the time for which a query occupies the advisor who is offered it."""

    def __init__(
        self,
        people: Sequence[SimulatedAdvisor],
        now: float,
        length_of: Callable[[QueuedQuery], float],
    ) -> None:
        self.now, self._length_of = now, length_of
        self._line = _Line()
        self._seats = {p.id: Seat(p.id, p.capacity, 0, p.free_since) for p in people}
        self._stints = {person.id: iter(person.stints) for person in people}
        self._on_duty: list[Seat] = []
        self._events: list[tuple[float, int, int, Seat | None, Stint | None]] = []
        self._order = count()
        for seat in self._seats.values():
            self._take_next_stint(seat)

    def _schedule(
        self, when: float, kind: int, seat: Seat | None, stint: Stint | None = None
    ) -> None:
        if when < inf:
            heapq.heappush(self._events, (when, kind, next(self._order), seat, stint))

    def _take_next_stint(self, seat: Seat) -> None:
        """Stints are scheduled one at a time, as most playbacks end within the first."""
        for stint in self._stints[seat.id]:
            if stint.end > self.now:
                if stint.start <= self.now:
                    self._begin_stint(seat, stint)
                else:
                    self._schedule(stint.start, _STINT_BEGINS, seat, stint)
                return

    def _begin_stint(self, seat: Seat, stint: Stint) -> None:
        seat.free_since, seat.shift_end = max(seat.free_since, stint.start), stint.shift_end
        self._on_duty.append(seat)
        self._schedule(stint.end, _STINT_ENDS, seat)

    def add_work_in_progress(self, person: int, until: float) -> None:
        """Counts one query against this advisor's capacity until the time `until`."""
        self._seats[person].load += 1
        self._schedule(until, _WORK_ENDS, self._seats[person])

    def join(self, tickets: Iterable[QueuedQuery]) -> None:
        """Adds tickets at the end of the line. Their numbers must rise."""
        for ticket in tickets:
            coming = [moment for moment in ticket.changes_at() if moment > self.now]
            self._line.add(ticket, is_plain=not coming)
            for moment in coming:
                self._schedule(moment, _WORK_ENDS, None)

    def run(self, until: float = inf) -> Iterator[tuple[QueuedQuery, int, float]]:
        """Advances the clock, and yields each offer as its ticket, advisor's id and time."""
        events, line = self._events, self._line
        while True:
            while events and events[0][0] <= self.now:
                self._apply_event(*heapq.heappop(events))
            if line.length and (free := [s for s in self._on_duty if s.load < s.capacity]):
                for ticket, seat in match(line.candidates(free), free, self.now).pairs:
                    line.remove(ticket)
                    self._schedule(self.now + self._length_of(ticket), _WORK_ENDS, seat)
                    yield ticket, seat.id, self.now
            if not events or events[0][0] > until or (until == inf and not line.length):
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
            self._take_next_stint(seat)
        elif stint:
            self._begin_stint(seat, stint)
        else:
            seat.free_since = max(seat.free_since, when)
            seat.load -= 1


class _Line:
    """The waiting queries, in groups whose members all have the same terms.

    If the rule cannot place the first of a group, it cannot place the rest. Showing it only the
    front of each group keeps a long line for a topic that nobody is taking from costing any time.
    """

    def __init__(self) -> None:
        self.length = 0
        # The key None is for queries with terms of their own, such as a later start.
        self._groups: dict[tuple[frozenset[int] | None, float] | None, deque[QueuedQuery]] = {}
        self._group_of: dict[QueuedQuery, deque[QueuedQuery]] = {}

    def add(self, ticket: QueuedQuery, is_plain: bool) -> None:
        key = (ticket.advisors, ticket.time_needed) if is_plain else None
        group = self._group_of[ticket] = self._groups.setdefault(key, deque())
        group.append(ticket)
        self.length += 1

    def remove(self, ticket: QueuedQuery) -> None:
        self._group_of.pop(ticket).remove(ticket)
        self.length -= 1

    def candidates(self, free: Sequence[Seat]) -> Iterable[QueuedQuery]:
        """Returns, in the order of the line, every query that these advisors might be offered."""
        room, ids = sum(seat.capacity - seat.load for seat in free), [seat.id for seat in free]
        fronts = [
            islice(group, room if key else None)
            for key, group in self._groups.items()
            if group and not (key and key[0] is not None and key[0].isdisjoint(ids))
        ]
        if len(fronts) < 2:
            return chain(*fronts)
        return heapq.merge(*fronts, key=attrgetter("number"))
