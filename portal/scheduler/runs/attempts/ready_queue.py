"""Runs that a worker knows of but has not claimed. They take up none of its capacity."""

import heapq
from collections import OrderedDict
from typing import NamedTuple


class Lane(NamedTuple):
    pool: str
    team_id: int
    is_backfill: bool = False


class Entry(NamedTuple):
    at: float
    run_id: int
    lane: Lane


class ReadyQueue:
    """Gives out due runs: in due order within a team, in turn across teams, and backfills last."""

    def __init__(self) -> None:
        self._lanes: OrderedDict[Lane, list[Entry]] = OrderedDict()
        self._known: set[Entry] = set()
        self._resting: dict[Lane, float] = {}

    def add(self, turn: Entry) -> None:
        if turn not in self._known:
            self._known.add(turn)
            heapq.heappush(self._lanes.setdefault(turn.lane, []), turn)

    def put_back(self, turn: Entry, until: float) -> None:
        """Its team or pool is at a limit, so the others in its lane need not be tried either."""
        self.add(turn)
        self._resting[turn.lane] = until

    def stop_resting(self) -> None:
        self._resting.clear()

    def _ready_at(self, lane: Lane) -> float:
        return max(self._lanes[lane][0].at, self._resting.get(lane, 0))

    def next_at(self, with_backfills: bool = True) -> float:
        lanes = (lane for lane in self._lanes if with_backfills or not lane.is_backfill)
        return min(map(self._ready_at, lanes), default=float("inf"))

    def take(self, count: int, now: float, most_backfills: int = 0) -> list[Entry]:
        taken = self._take(count, now, backfills=False)
        return taken + self._take(min(most_backfills, count - len(taken)), now, backfills=True)

    def _take(self, count: int, now: float, backfills: bool) -> list[Entry]:
        taken: list[Entry] = []
        while len(taken) < count:
            lanes = (lane for lane in self._lanes if lane.is_backfill == backfills)
            lane = next((lane for lane in lanes if self._ready_at(lane) <= now), None)
            if lane is None:
                break
            taken.append(heapq.heappop(self._lanes[lane]))
            self._known.discard(taken[-1])
            if self._lanes[lane]:
                self._lanes.move_to_end(lane)
            else:
                del self._lanes[lane]
        return taken
