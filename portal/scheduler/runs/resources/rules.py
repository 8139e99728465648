"""Where a run's units come from, whose turn it is, and when boxes deadlock. These are pure rules."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from datetime import datetime
from typing import NamedTuple

# In place of the id of a box's run, for the units that belong to the team itself.
TEAM = 0


class Source(NamedTuple):
    """The units of one resource that the team has, or that a box's run has for its members."""

    name: str
    lender_id: int = TEAM


class Demand(NamedTuple):
    """What one run must hold while it goes."""

    run_id: int
    units: dict[Source, int]  # 0 for a resource that only a box around it names
    within_id: int = TEAM  # the nearest box's run around it that holds units

    @property
    def needed(self) -> dict[Source, int]:
        return {source: units for source, units in self.units.items() if units}


def demands(chain: Iterable[tuple[int, Mapping[str, int]]]) -> list[Demand]:
    """`chain` has each run's id and the resources that it names, from the outermost box inwards."""
    found, within_id = [], TEAM
    lenders: dict[str, int] = {}
    for run_id, named in chain:
        units = {
            Source(name, lenders.get(name, TEAM)): named.get(name, 0)
            for name in sorted({*lenders, *named})
        }
        found.append(Demand(run_id, units, within_id))
        if named:
            lenders |= dict.fromkeys(named, run_id)
            within_id = run_id
    return found


class Place(NamedTuple):
    """Places sort in the order of the line.

    A member of a box that holds units goes first, since the others may be waiting for that box.
    """

    is_outside: bool
    is_backfill: bool
    due_at: datetime
    run_id: int


class Waiter(NamedTuple):
    place: Place
    units: int


def served(line: Iterable[Waiter], free: int) -> Iterator[int]:
    """Yields the runs for which there are units left, once all those ahead have had theirs."""
    for waiter in sorted(line):
        free -= waiter.units
        if free < 0:
            return
        yield waiter.place.run_id


def deadlocked_with(
    demand: Demand,
    waiting: Sequence[Demand],
    boxes: Mapping[int, Mapping[Source, int]],
    sizes: Mapping[Source, int],
) -> list[int]:
    """Returns the boxes' runs that would keep this member waiting for ever, if there are any.

    `boxes` has what each holds. A box is taken to end once all of its waiting members can start.
    """
    wanted: dict[int, list[tuple[Source, int]]] = defaultdict(list)
    for each in (demand, *waiting):
        for box_id in _outwards(each.within_id, boxes):
            wanted[box_id] += each.needed.items()
    stuck = set(wanted)
    while True:
        kept = sum((Counter(boxes[box_id]) for box_id in stuck), Counter[Source]())
        left = {source: size - kept[source] for source, size in sizes.items()}
        can_end = {
            box_id
            for box_id in stuck
            if all(units <= left.get(source, 0) for source, units in wanted[box_id])
        }
        if not can_end:
            break
        stuck -= can_end
    short = [source for source, units in demand.needed.items() if units > left.get(source, 0)]
    return sorted(box_id for box_id in stuck if any(boxes[box_id].get(each) for each in short))


def _outwards(box_id: int, boxes: Mapping[int, Mapping[Source, int]]) -> set[int]:
    found, frontier = set[int](), {box_id}
    while frontier := (frontier & boxes.keys()) - found:
        found |= frontier
        frontier = {source.lender_id for each in frontier for source in boxes[each]}
    return found
