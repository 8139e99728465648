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
    box_run_id: int = 0


class _LaneQueue:
    """One lane's runs. Each parent run's members take turns with the rest, and go in due order."""

    def __init__(self) -> None:
        self._groups: dict[int, list[Entry]] = {}  # the next to have its turn is first

    def __bool__(self) -> bool:
        return bool(self._groups)

    def add(self, entry: Entry) -> None:
        heapq.heappush(self._groups.setdefault(entry.box_run_id, []), entry)

    def first_at(self) -> float:
        return min(entries[0].at for entries in self._groups.values())

    def take(self, now: float) -> Entry | None:
        key = next((key for key, entries in self._groups.items() if entries[0].at <= now), None)
        if key is None:
            return None
        entries = self._groups.pop(key)
        entry = heapq.heappop(entries)
        if entries:
            self._groups[key] = entries
        return entry


class ReadyQueue:
    """Gives out runs round-robin across teams, and backfills last."""

    def __init__(self) -> None:
        self._lanes: OrderedDict[Lane, _LaneQueue] = OrderedDict()
        self._known: set[Entry] = set()
        self._blocked_until: dict[Lane, float] = {}

    def count_unblocked(self, now: float) -> int:
        return sum(self._blocked_until.get(entry.lane, 0) <= now for entry in self._known)

    def add(self, entry: Entry) -> None:
        if entry not in self._known:
            self._known.add(entry)
            self._lanes.setdefault(entry.lane, _LaneQueue()).add(entry)

    def put_back(self, entry: Entry, until: float) -> None:
        """Puts back a run whose team or pool is at its limit.

        The rest of its lane waits with it.
        """
        self.add(entry)
        self._blocked_until[entry.lane] = until

    def unblock(self) -> None:
        self._blocked_until.clear()

    def _ready_at(self, lane: Lane) -> float:
        return max(self._lanes[lane].first_at(), self._blocked_until.get(lane, 0))

    def next_at(self, with_backfills: bool = True) -> float:
        lanes = (lane for lane in self._lanes if with_backfills or not lane.is_backfill)
        return min(map(self._ready_at, lanes), default=float("inf"))

    def take(self, count: int, now: float, most_backfills: int = 0) -> list[Entry]:
        taken = self._take(count, now, backfills=False)
        return taken + self._take(min(most_backfills, count - len(taken)), now, backfills=True)

    def _take(self, count: int, now: float, backfills: bool) -> list[Entry]:
        taken: list[Entry] = []
        while len(taken) < count and (entry := self._take_one(now, backfills)):
            taken.append(entry)
            self._known.discard(entry)
            if self._lanes[entry.lane]:
                self._lanes.move_to_end(entry.lane)
            else:
                del self._lanes[entry.lane]
        return taken

    def _take_one(self, now: float, backfills: bool) -> Entry | None:
        for lane, queue in self._lanes.items():
            is_open = lane.is_backfill == backfills and self._blocked_until.get(lane, 0) <= now
            if is_open and (entry := queue.take(now)):
                return entry
        return None
