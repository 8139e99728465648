"""Runs that a worker knows of but has not claimed. They take up none of its capacity."""

import heapq
from collections import OrderedDict
from typing import NamedTuple


class Turn(NamedTuple):
    at: float
    run_id: int
    lane: tuple[str, int]  # its pool and its team


class Turns:
    """Gives out runs that are due: in due order within a team, and in turn across teams."""

    def __init__(self) -> None:
        self._lanes: OrderedDict[tuple[str, int], list[Turn]] = OrderedDict()
        self._known: set[Turn] = set()
        self._resting: dict[tuple[str, int], float] = {}

    def add(self, turn: Turn) -> None:
        if turn not in self._known:
            self._known.add(turn)
            heapq.heappush(self._lanes.setdefault(turn.lane, []), turn)

    def put_back(self, turn: Turn, until: float) -> None:
        """Its team or pool is at a limit, so the others in its lane need not be tried either."""
        self.add(turn)
        self._resting[turn.lane] = until

    def stop_resting(self) -> None:
        self._resting.clear()

    def _ready_at(self, lane: tuple[str, int]) -> float:
        return max(self._lanes[lane][0].at, self._resting.get(lane, 0))

    def next_at(self) -> float:
        return min(map(self._ready_at, self._lanes), default=float("inf"))

    def take(self, count: int, now: float) -> list[Turn]:
        taken: list[Turn] = []
        while len(taken) < count:
            lane = next((lane for lane in self._lanes if self._ready_at(lane) <= now), None)
            if lane is None:
                break
            taken.append(heapq.heappop(self._lanes[lane]))
            self._known.discard(taken[-1])
            if self._lanes[lane]:
                self._lanes.move_to_end(lane)
            else:
                del self._lanes[lane]
        return taken
