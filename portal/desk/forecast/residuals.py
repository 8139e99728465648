"""The distribution of a wait around its estimate, taken from the errors of recent estimates."""

from bisect import bisect_right
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from math import copysign, sqrt
from statistics import NormalDist

# The share of waits that should fall on each side of the range.
TAIL = 0.1
KEPT = 600  # how many recent errors a group keeps
STEP = 0.015  # how far a miss moves an end of the range, in expected errors
# An error counts as at most this many times its expected size, so one wild wait teaches little.
OUTLIER = 8
# What stands in for errors that have not been seen yet. Their mean size is 1, as the real ones' is.
ASSUMED = [NormalDist(-0.1, 1.25).inv_cdf((n + 0.5) / 30) for n in range(30)]


def _root(seconds: float) -> float:
    return copysign(sqrt(abs(seconds)), seconds)


def error_of(wait: float, mean: float, scale: float) -> float:
    """Compares square roots, which gives short and long waits errors of much the same shape."""
    return (_root(wait) - _root(mean)) / _width(mean, scale)


def _width(mean: float, scale: float) -> float:
    return sqrt(mean + scale) - sqrt(mean)


@dataclass
class RecentErrors:
    """The errors of one group of estimates, such as those for the head of the line."""

    values: list[float] = field(default_factory=list)
    # How far each end of the range is moved outwards. A miss moves its end out, and any other
    # outcome moves it in a little, so each end is missed one time in ten even if errors drift.
    early: float = 0
    late: float = 0
    before_opening: float = 0  # the share of recent starts that came before anyone was due on duty

    @cached_property
    def in_order(self) -> list[float]:
        """Assumed errors fill out the first real ones, and thin out as those come in."""
        if len(self.values) >= len(ASSUMED):
            return sorted(self.values)
        return sorted(self.values + ASSUMED[:: 1 + len(self.values) // 10])

    def add(self, error: float, was_before_opening: bool) -> None:
        self.before_opening += (was_before_opening - self.before_opening) / 50
        self.values = [*self.values[1 - KEPT :], round(max(-OUTLIER, min(OUTLIER, error)), 3)]
        vars(self).pop("in_order", None)

    def adjust(self, was_early: bool, was_late: bool, rate: float) -> None:
        self.early = max(-1, min(OUTLIER, self.early + rate * STEP * (was_early - TAIL)))
        self.late = max(-1, min(OUTLIER, self.late + rate * STEP * (was_late - TAIL)))


@dataclass(frozen=True)
class WaitDistribution:
    """The likely values of one wait, in staffed seconds."""

    mean: float
    scale: float  # the expected size of the error
    errors: Sequence[float]  # in order

    def quantile(self, share: float, moved_by: float) -> float:
        place = min(len(self.errors) - 1, max(0, share * (len(self.errors) + 1) - 1))
        below = self.errors[int(place)]
        above = self.errors[min(int(place) + 1, len(self.errors) - 1)]
        error = below + (above - below) * (place % 1) + moved_by
        root = _root(self.mean) + error * _width(self.mean, self.scale)
        return root * abs(root)

    def chance_over(self, wait: float) -> float:
        error = error_of(wait, self.mean, self.scale)
        return 1 - bisect_right(self.errors, error) / len(self.errors)
