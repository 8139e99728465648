"""Learns whether customers really wait through a desk's long closures, such as its nights."""

from dataclasses import dataclass, field
from math import exp, sqrt
from typing import NamedTuple

from portal.desk.forecast.regression import Regression
from portal.desk.forecast.residuals import TAIL, WaitDistribution
from portal.desk.forecast.staffed_time import StaffedClock
from portal.desk.spans import Span

# Whether customers wait through a closure is in doubt only if it is at least this long.
LONG_CLOSURE = 3 * 3600
# Customers must have waited through this share of the closed time that the plays expected.
PROOF = 0.3
DECAY = 0.9  # how much the earlier posts after hours still count, after each new one
# A post after hours is not expected to wait over this many times as long as any earlier one did.
MAX_STRETCH = 5


class Crossing(NamedTuple):
    """How the coming closures bear on one wait."""

    clock: StaffedClock  # it has only the closures that customers wait through
    closed_seconds: float  # the mean time that they add to the wait
    shares: list[float]  # the quantiles of the staffed wait at which the range begins and ends
    night: Span | None  # the next long closure
    night_chance: float  # the chance that the wait reaches it, before any correction


@dataclass
class AfterHours:
    """A query was posted during a long closure."""

    until_opening: Span
    is_someone_about: bool  # an advisor is working, or just was


@dataclass
class Nights:
    """Whether customers who are still in line at closing time wait until the desk opens again.

    On Rota's own desk they do. A call centre clears its line first, and there a small chance of a
    night's wait would outweigh the whole of the real one. So other records have to show it.
    """

    need_proof: bool = False
    # The seconds of closure that customers have waited through, and that the plays expected them to.
    waited: float = 0
    expected: float = 0
    # A logistic regression, which corrects the chance that a wait reaches the night.
    log_odds: Regression = field(default_factory=lambda: Regression([0, 0, 0], stiffness=0.6))
    # How posts after hours have lately fared, with someone about and with nobody: above 0 if they
    # waited for the opening, and below if they were taken anyway.
    with_someone: float = 0
    with_nobody: float = 0
    longest_after_hours: float = 0  # the longest wait of such a post

    def are_waited_through(self, length: float) -> bool:
        """The proof must outweigh a night of this length, so one short closure is not enough."""
        return not self.need_proof or self.waited > PROOF * self.expected + length

    def corrected(self, chance: float, length: float, place: int) -> float:
        weighted = chance * exp(self.log_odds.predict(_features(length, place)))
        return weighted / (weighted + (1 - chance))

    def crossing(self, wait: WaitDistribution, clock: StaffedClock, place: int) -> Crossing:
        night, night_chance, closed_seconds, shares = None, 0.0, 0.0, [TAIL, 1 - TAIL]
        for index, (reading, length) in enumerate(clock.stops()):
            chance = wait.chance_over(reading)
            if night is None and length >= LONG_CLOSURE:
                night, night_chance = clock.closures[index], chance
                if not self.are_waited_through(length):
                    nightless = StaffedClock(clock.origin, clock.closures[:index])
                    return Crossing(nightless, closed_seconds, shares, night, night_chance)
                chance = self.corrected(night_chance, length, place)
                if 0 < chance < 1:
                    shares = [_uncorrected(each, 1 - chance, 1 - night_chance) for each in shares]
            if not chance:
                break
            closed_seconds += chance * length
        return Crossing(clock, closed_seconds, shares, night, night_chance)

    def learn(self, chance: float, night: Span, started_at: float, place: int) -> None:
        waited, length = _has_waited(night, started_at), night[1] - night[0]
        self.waited += waited * length
        self.expected += chance * length
        if 0 < chance < 1:
            # This is one step of iteratively reweighted least squares.
            signs, likely = _features(length, place), self.corrected(chance, length, place)
            variance = max(0.001, likely * (1 - likely))
            target = self.log_odds.predict(signs) + (waited - likely) / variance
            self.log_odds.learn(signs, target, 1 / sqrt(variance))

    def waits_for_opening(self, post: AfterHours, has_history: bool) -> bool:
        """Shifts in a file can be wrong, and advisors who stay late may take one more."""
        if not self.need_proof:
            return True
        start, end = post.until_opening
        record = self.with_someone if post.is_someone_about else self.with_nobody
        if record < 0:
            return False
        if self.are_waited_through(end - start):
            return True
        if not record and post.is_someone_about:
            return False
        return not has_history or end - start < MAX_STRETCH * self.longest_after_hours

    def learn_after_hours(self, post: AfterHours, started_at: float) -> None:
        sign = 1 if _has_waited(post.until_opening, started_at) else -1
        waited = started_at - post.until_opening[0]
        self.longest_after_hours = max(self.longest_after_hours, waited)
        if post.is_someone_about:
            self.with_someone = DECAY * self.with_someone + sign
        else:
            self.with_nobody = DECAY * self.with_nobody + sign


def _features(length: float, place: int) -> list[float]:
    """More customers give up over a longer closure, and advisors stay late for the first in line.

    Weekends say little of a holiday of weeks, so a closure counts as three days at most.
    """
    return [0.25, min(3, length / 86400), 1 / place]


def _has_waited(closure: Span, started_at: float) -> bool:
    return started_at > sum(closure) / 2


def _uncorrected(share: float, corrected: float, original: float) -> float:
    """Returns the quantile of the uncorrected distribution that matches this one.

    `corrected` and `original` are the two chances that the wait ends before the night.
    """
    if share <= corrected:
        return share * original / corrected
    return 1 - (1 - share) * (1 - original) / (1 - corrected)
