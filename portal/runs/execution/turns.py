"""Runs that a worker knows of but has not claimed. They take up none of its capacity."""

import heapq
from collections import OrderedDict


class Turns:
    """Gives out runs that are due: in due order within a team, and in turn across teams."""

    def __init__(self) -> None:
        self._teams: OrderedDict[int, list[tuple[float, int]]] = OrderedDict()
        self._known: set[tuple[float, int]] = set()

    def add(self, run_id: int, team_id: int, at: float) -> None:
        if (at, run_id) not in self._known:
            self._known.add((at, run_id))
            heapq.heappush(self._teams.setdefault(team_id, []), (at, run_id))

    def next_at(self) -> float:
        return min((heap[0][0] for heap in self._teams.values()), default=float("inf"))

    def take(self, count: int, now: float) -> list[int]:
        taken: list[int] = []
        while len(taken) < count:
            team = next((team for team, heap in self._teams.items() if heap[0][0] <= now), None)
            if team is None:
                break
            entry = heapq.heappop(self._teams[team])
            self._known.discard(entry)
            taken.append(entry[1])
            if self._teams[team]:
                self._teams.move_to_end(team)
            else:
                del self._teams[team]
        return taken
