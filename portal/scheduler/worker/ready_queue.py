"""The runs that a worker has heard of but not claimed. They take up none of its capacity."""

import heapq
from collections import OrderedDict
from typing import NamedTuple


class Lane(NamedTuple):
    pool: str
    team_id: int
    is_backfill: bool = False


class Entry(NamedTuple):
    at: float  # the timestamp at which the run is ready
    run_id: int
    lane: Lane


class ReadyQueue:
    """Gives out runs in due order within a team, round-robin across teams, and backfills last."""

    def __init__(self) -> None:
        self._lanes: OrderedDict[Lane, list[Entry]] = OrderedDict()
        self._known: set[Entry] = set()
        self._blocked_until: dict[Lane, float] = {}

    def add(self, entry: Entry) -> None:
        if entry not in self._known:
            self._known.add(entry)
            heapq.heappush(self._lanes.setdefault(entry.lane, []), entry)

    def put_back(self, entry: Entry, until: float) -> None:
        """For a run whose team or pool is at its limit. The rest of its lane waits with it."""
        self.add(entry)
        self._blocked_until[entry.lane] = until

    def unblock(self) -> None:
        self._blocked_until.clear()

    def _ready_at(self, lane: Lane) -> float:
        return max(self._lanes[lane][0].at, self._blocked_until.get(lane, 0))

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
