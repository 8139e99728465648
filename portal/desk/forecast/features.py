"""The regressions' features: signs of a long or short wait that the rota does not show, in seconds."""

from itertools import pairwise
from math import sqrt
from statistics import fmean
from typing import NamedTuple

from portal.desk.forecast.snapshot import Snapshot

# A feature counts up to a few times the usual wait at that place in line. A regression that
# followed one extreme sign would be hours out.
PLAYED_LIMIT, SIGN_LIMIT = 2, 4


class WhileOpen(NamedTuple):
    """The defaults are the weights before anything is learned.

    Customers who leave make a wait grow more slowly than the line, so several signs are also given
    with the square root of the place.
    """

    played: float = 0.5  # the mean wait in the plays, up to its limit
    usual: float = 0.5  # the mean of past waits at this place
    played_excess: float = 0.8  # the rest of the plays' wait
    root_played: float = 0
    length: float = 0
    root_place_length: float = 0
    place_length: float = 0
    # These gaps are the mean length divided by the advisors who have lately worked, or work now.
    place_active_gap: float = 0
    root_place_active_gap: float = 0
    root_place_busy_gap: float = 0
    # The real time between the last 40 starts, or the last 8.
    place_long_gap: float = 0
    root_place_short_gap: float = 0
    root_place_long_gap: float = 0
    head_wait: float = 0
    line_still_for: float = 0
    last_wait: float = 0
    last_5_waits: float = 0
    last_20_waits: float = 0


class FromOpening(NamedTuple):
    """For a query that cannot start yet. Today's pace says little of the time when it can."""

    played: float = 1
    root_played: float = 0
    length: float = 0
    place_length: float = 0


class Pace:
    """How the line has lately been moving for these advisors, since they were last all off duty."""

    def __init__(
        self, desk: Snapshot, advisors: frozenset[int] | None, since: float, length: float
    ) -> None:
        def counts(person: int | None) -> bool:
            return advisors is None or person in advisors

        starts = [each for each in desk.recent_starts if each.at >= since and counts(each.person)]
        busy = {each.person for each in desk.open_work if counts(each.person)}
        active = busy | {each.person for each in starts if each.at > desk.now - 2 * length}
        self._desk, self._since, self._length = desk, since, length
        self._active_gap, self._busy_gap = length / (len(active) + 0.5), length / (len(busy) + 1)
        gaps = [
            min(after.at - max(before.at, after.due_at), 3 * length)
            for before, after in pairwise(starts)
            if after.at > after.due_at
        ]
        # Two assumed gaps steady the mean of the first few of the day.
        self._short_gap, self._long_gap = (
            fmean([*gaps[-count:], self._active_gap, self._active_gap]) for count in (8, 40)
        )
        waits = [each.at - max(each.due_at, since) for each in starts] or [0]
        self._waits = [fmean(waits[-count:]) for count in (1, 5, 20)]
        self._last_start = starts[-1].at if starts else since

    def features(self, played: float, usual: float, place: int, head_due_at: float) -> WhileOpen:
        """`head_due_at` is when the longest wait in the line began."""
        now, root_place = self._desk.now, sqrt(place)
        head_wait = now - max(head_due_at, self._since)
        played_limit, sign_limit = PLAYED_LIMIT * usual, SIGN_LIMIT * usual
        length, root_place_length, place_length = of_place(place, self._length)
        last_wait, last_5_waits, last_20_waits = (min(each, sign_limit) for each in self._waits)
        return WhileOpen(
            played=min(played, played_limit),
            usual=usual,
            # Plays with no rota do not know who is about to come on duty.
            played_excess=max(0, played - played_limit) if self._desk.has_rota else 0,
            root_played=sqrt(played * self._length) / 2,
            length=length,
            root_place_length=root_place_length,
            place_length=place_length,
            place_active_gap=min(place * self._active_gap, sign_limit),
            root_place_active_gap=min(root_place * self._active_gap, sign_limit),
            root_place_busy_gap=min(root_place * self._busy_gap, sign_limit),
            place_long_gap=min(place * self._long_gap, sign_limit),
            root_place_short_gap=min(root_place * self._short_gap, sign_limit),
            root_place_long_gap=min(root_place * self._long_gap, sign_limit),
            head_wait=min(head_wait, sign_limit),
            line_still_for=min(head_wait, now - self._last_start, sign_limit),
            last_wait=last_wait,
            last_5_waits=last_5_waits,
            last_20_waits=last_20_waits,
        )


def of_place(place: int, length: float) -> list[float]:
    """The divisors here and above bring each feature to about the size of a wait."""
    return [length / 4, sqrt(place) * length / 4, place * length / 8]


def from_opening(played: float, place: int, length: float) -> FromOpening:
    return FromOpening(played, sqrt(played * length) / 2, length / 2, place * length / 8)
