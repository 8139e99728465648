"""Replays arrivals through the dispatch rule, to see how long each would wait."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from math import inf
from statistics import fmean

from pydantic import BaseModel

from portal.desk.dispatch.playback import Playback, SimulatedAdvisor
from portal.desk.dispatch.rule import QueuedQuery
from portal.desk.files import arrivals as arrivals_files
from portal.desk.files.arrivals import Arrival
from portal.desk.files.shift_sheets import Shifts
from portal.desk.shifts import unbroken
from portal.errors import Invalid

MAX_ADVISORS = 1000


class Result(BaseModel):
    advisors: int
    served: int
    not_served: int
    share_waited: float
    mean_wait_seconds: float
    median_wait_seconds: float
    p90_wait_seconds: float
    longest_wait_seconds: float


def offers(
    tickets: Iterable[QueuedQuery],
    people: Sequence[SimulatedAdvisor],
    length_of: Callable[[QueuedQuery, float], float],
) -> Iterator[tuple[QueuedQuery, int, float]]:
    """Yields each offer as its ticket, advisor's id and time. Tickets arrive in order, at `since`.

    `length_of` is given a ticket and the time of its offer.
    """
    playback: Playback = Playback(people, -inf, lambda ticket: length_of(ticket, playback.now))
    for ticket in tickets:
        yield from playback.run(ticket.since)
        playback.join([ticket])
    yield from playback.run()


def read(
    file: bytes, advisors: int | None, shifts: bytes | None, day_first: bool | None
) -> tuple[list[Arrival], int | Shifts]:
    """Returns the first two arguments of `simulate`."""
    if advisors and shifts is None:
        return arrivals_files.read(file, day_first), advisors
    if shifts is not None and not advisors:
        return arrivals_files.read_with_shifts(file, shifts, day_first)
    raise Invalid("Give either a number of advisors or a file of shifts.", "advisors")


def simulate(
    arrivals: Sequence[Arrival],
    advisors: int | Shifts,
    progress: Callable[[int], None] = lambda _: None,
) -> Result:
    """`arrivals` must be in order of time. A number of advisors means that many, always on duty."""
    if isinstance(advisors, int):
        people = [SimulatedAdvisor(number) for number in range(advisors)]
    else:
        people = [
            SimulatedAdvisor(number, unbroken(spans))
            for number, spans in enumerate(advisors.values())
        ]
    tickets = (QueuedQuery(number, at) for number, (at, _) in enumerate(arrivals))
    waits = []
    for ticket, _, start in offers(tickets, people, lambda ticket, _: arrivals[ticket.number][1]):
        # Times since 1970, as floats, are accurate to about a microsecond.
        waits.append(round(start - ticket.since, 4))
        if not ticket.number % 10_000:
            progress(ticket.number)
    if not waits:
        raise Invalid("Every shift ends before the first arrival.", "shifts")
    waits.sort()
    return Result(
        advisors=len(people),
        served=len(waits),
        not_served=len(arrivals) - len(waits),
        share_waited=sum(wait > 0 for wait in waits) / len(waits),
        mean_wait_seconds=round(fmean(waits), 4),
        median_wait_seconds=waits[len(waits) // 2],
        p90_wait_seconds=waits[int(0.9 * len(waits))],
        longest_wait_seconds=waits[-1],
    )
