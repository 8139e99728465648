"""The shape of a workflow: which job is in which box, and which waits for which. It is pure."""

import uuid
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from graphlib import CycleError, TopologicalSorter

Id = uuid.UUID
Edge = tuple[Id, Id]  # from a job, to one that waits for it


class Graph:
    """A level is the members of one box or, under the key None, the jobs that are in no box.

    An edge that crosses a box's border also orders that box among its neighbours.
    """

    def __init__(self, box_of: Mapping[Id, Id | None], edges: Iterable[Edge]) -> None:
        """`box_of` has every job, and its order breaks ties."""
        self.box_of, self.edges = box_of, list(edges)
        before: dict[Id, dict[Id, None]] = {job: {} for job in box_of}
        for edge in self.edges:
            if neighbours := self.on_one_level(edge):
                before[neighbours[1]][neighbours[0]] = None
        self.before = {job: list(its) for job, its in before.items()}  # on its own level
        self.column = columns(self.before)
        self.levels: dict[Id | None, list[Id]] = defaultdict(list)
        for job in sorted(box_of, key=self.column.__getitem__):
            self.levels[box_of[job]].append(job)

    def inwards(self, job: Id) -> list[Id]:
        """Returns the boxes around the job, outermost first, and then the job."""
        chain = [job]
        while box := self.box_of[chain[-1]]:
            chain.append(box)
        return chain[::-1]

    def on_one_level(self, edge: Edge) -> Edge | None:
        """Returns the two neighbours that hold an edge's ends, unless one end is in the other."""
        pairs = zip(*map(self.inwards, edge), strict=False)
        return next(((first, then) for first, then in pairs if first != then), None)

    def in_order(self, box: Id | None = None, depth: int = 0) -> Iterator[tuple[Id, int]]:
        """Yields each job with its depth, after those that it waits for and before its members."""
        for job in self.levels.get(box, ()):
            yield job, depth
            yield from self.in_order(job, depth + 1)

    def longest_path(self, seconds: Mapping[Id, float], box: Id | None = None) -> list[Id]:
        """Returns the chain of jobs that takes longest. A box takes as long as its own chain."""
        return self._longest(seconds, box)[1]

    def _longest(self, seconds: Mapping[Id, float], box: Id | None) -> tuple[float, list[Id]]:
        ends: dict[Id, tuple[float, int]] = {}  # among equal times, more steps win
        steps: dict[Id, tuple[Id | None, list[Id]]] = {}
        for job in self.levels.get(box, ()):
            takes, own = (
                self._longest(seconds, job) if job in self.levels else (seconds.get(job, 0), [job])
            )
            last = max(self.before[job], key=ends.__getitem__, default=None)
            began, count = ends[last] if last else (0, 0)
            ends[job], steps[job] = (began + takes, count + len(own)), (last, own)
        end = last = max(ends, key=ends.__getitem__, default=None)
        path: list[Id] = []
        while last:
            last, own = steps[last]
            path[:0] = own
        return ends[end][0] if end else 0, path


def columns(before: Mapping[Id, list[Id]]) -> dict[Id, int]:
    """Puts each job to the right of all that it waits for.

    Jobs may keep out of each other's way with n(). One edge of such a cycle is taken out of `before`.
    """
    while True:
        try:
            order: Sequence[Id] = list(TopologicalSorter(before).static_order())
            break
        except CycleError as cycle:
            first, then = cycle.args[1][:2]
            before[then].remove(first)
    found: dict[Id, int] = {}
    for job in order:
        found[job] = max((found[other] + 1 for other in before[job]), default=0)
    return found
