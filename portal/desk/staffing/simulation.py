"""The what-if simulator. It replays arrivals with a number of advisors who are always on duty."""

from collections.abc import Callable, Sequence
from statistics import fmean

from pydantic import BaseModel

from portal.desk.dispatch.playback import Playback, SimulatedAdvisor
from portal.desk.dispatch.rule import QueuedQuery
from portal.desk.staffing.arrivals_file import Arrival

MAX_ADVISORS = 1000


class Result(BaseModel):
    advisors: int
    served: int
    share_waited: float
    mean_wait_seconds: float
    median_wait_seconds: float
    p90_wait_seconds: float
    longest_wait_seconds: float


def simulate(
    arrivals: Sequence[Arrival], advisors: int, progress: Callable[[int], None] = lambda _: None
) -> Result:
    """Returns figures for the waits. `arrivals` must be in order of time, and not empty."""
    people = [SimulatedAdvisor(number) for number in range(advisors)]
    playback = Playback(people, arrivals[0][0], lambda ticket: arrivals[ticket.number][1])
    waits = []
    for number, (at, _) in enumerate(arrivals):
        waits += [start - ticket.since for ticket, _, start in playback.run(at)]
        playback.join([QueuedQuery(number, at)])
        if not number % 10_000:
            progress(number)
    waits += [start - ticket.since for ticket, _, start in playback.run()]
    # Times since 1970, as floats, are accurate to about a microsecond.
    waits = sorted(round(wait, 4) for wait in waits)
    return Result(
        advisors=advisors,
        served=len(waits),
        share_waited=sum(wait > 0 for wait in waits) / len(waits),
        mean_wait_seconds=round(fmean(waits), 4),
        median_wait_seconds=waits[len(waits) // 2],
        p90_wait_seconds=waits[int(0.9 * len(waits))],
        longest_wait_seconds=waits[-1],
    )
