"""Corrects the plays' waits from past outcomes, and sets each range from recent errors.

A learner is plain data, so that the live desk can store it between forecasts.
"""

from bisect import bisect_left
from dataclasses import dataclass, field
from enum import StrEnum
from math import sqrt

from portal.desk.forecast import features
from portal.desk.forecast.nights import AfterHours, Nights
from portal.desk.forecast.regression import Regression
from portal.desk.forecast.residuals import (
    ASSUMED,
    OUTLIER,
    TAIL,
    RecentErrors,
    WaitDistribution,
    error_of,
)
from portal.desk.forecast.staffed_time import StaffedClock
from portal.desk.spans import Span

# With fewer past waits than this, in all or of its own kind, a range is a rough guess.
ENOUGH_WAITS, ENOUGH_OF_A_KIND = 200, 50
WIDENING = 0.9  # how far each end of the first range is moved out, in expected errors
# The last place in line of each group that keeps its own errors, and the errors that a group needs.
PLACES, ENOUGH_OF_A_GROUP = (1, 2, 4, 8, 16), 60
# The first weights of `_scale_features`. Until errors are seen, the plays' spread counts most.
SCALE_PRIOR = (0.2, 0.8, 0.1, 0.1)
UNSEEN_ERROR = 0.15  # the share of the plays' wait that is in doubt, in a line longer than any yet


class Kind(StrEnum):
    """Each kind of wait is learned separately."""

    OPEN = "open"  # somebody who can take the query is on duty
    CLOSED = "closed"  # nobody is
    DEFERRED = "deferred"  # it has a later start, or is reserved


@dataclass
class Basis:
    """What an estimate was made from. It is kept until the wait is over, and then learned from."""

    kind: Kind
    place: int
    features: list[float]
    played: float  # the mean wait in the plays, and its standard deviation
    played_stdev: float
    length: float  # the mean length of an assignment
    clock: StaffedClock
    after_hours: AfterHours | None


@dataclass
class Estimate:
    """Its times are in seconds since 1970."""

    low: float
    mid: float  # the mean, kept within the range
    high: float
    is_rough: bool
    basis: Basis
    mean: float  # the wait in staffed seconds, and the expected size of its error
    scale: float
    # The next long closure, and the chance that the wait reaches it.
    night: Span | None = None
    night_chance: float = 0

    def without_outlier(self, wait: float) -> float:
        return max(self.mean - OUTLIER * self.scale, min(self.mean + OUTLIER * self.scale, wait))


@dataclass
class WaitModel:
    """What has been learned of one kind of wait."""

    mean: Regression
    scale: Regression
    count: int = 0
    longest_line: int = 0
    errors: RecentErrors = field(default_factory=RecentErrors)
    by_place: list[RecentErrors] = field(
        default_factory=lambda: [RecentErrors() for _ in range(len(PLACES) + 1)]
    )

    @classmethod
    def untaught(cls, kind: Kind) -> "WaitModel":
        mean = Regression(list(features.FromOpening()), stiffness=20)
        if kind is Kind.OPEN:  # it has many features, which would overfit the first waits
            mean = Regression(list(features.WhileOpen()), stiffness=100)
        return cls(mean, Regression(list(SCALE_PRIOR), stiffness=30))

    def has_seen(self, place: int) -> bool:
        """What short lines have taught says little of a line that is several times as long."""
        return place <= 3 * max(10, self.longest_line)

    def distribution(self, basis: Basis) -> WaitDistribution:
        if not self.has_seen(basis.place):
            mean = max(basis.played, basis.length / 200)
            return WaitDistribution(mean, UNSEEN_ERROR * mean + basis.played_stdev, ASSUMED)
        # A regression can predict 0 or less, so the mean and the scale each have a floor.
        mean = max(self.mean.predict(basis.features), min(basis.played, basis.length) / 10)
        mean = max(mean, basis.length / 200)
        scale = max(self.scale.predict(_scale_features(basis, mean)), mean / 50, basis.length / 100)
        group = self.group(basis.place)
        errors = group if len(group.values) >= ENOUGH_OF_A_GROUP else self.errors
        return WaitDistribution(mean, scale, errors.in_order)

    def group(self, place: int) -> RecentErrors:
        return self.by_place[bisect_left(PLACES, place)]

    def learn(self, estimate: Estimate, wait: float) -> None:
        basis, mean, scale = estimate.basis, estimate.mean, estimate.scale
        error = estimate.without_outlier(wait) - mean
        # Long waits count for nearly as much as short ones, as their errors are the ones that hurt.
        self.mean.learn(basis.features, mean + error, sqrt(scale * basis.length / 2))
        self.scale.learn(_scale_features(basis, mean), abs(error), scale)
        for errors in (self.errors, self.group(basis.place)):
            errors.add(error_of(wait, mean, scale), wait < 0)
        self.count, self.longest_line = self.count + 1, max(self.longest_line, basis.place)


def _scale_features(basis: Basis, mean: float) -> list[float]:
    return [mean, basis.played_stdev, sqrt(mean * basis.length) / 2, basis.length / 4]


@dataclass
class Learner:
    models: dict[Kind, WaitModel] = field(default_factory=dict)
    nights: Nights = field(default_factory=Nights)
    by_place: Regression = field(default_factory=lambda: Regression([1, 0, 0], 3))

    @property
    def count(self) -> int:
        return sum(model.count for model in self.models.values())

    def _model(self, basis: Basis) -> WaitModel:
        if basis.kind not in self.models:
            self.models[basis.kind] = WaitModel.untaught(basis.kind)
        return self.models[basis.kind]

    def usual_wait(self, place: int, length: float, played: float) -> float:
        """Returns the mean wait at this place in an open desk's line, or at first that of the plays."""
        known = min(1, self.models[Kind.OPEN].count / 100) if Kind.OPEN in self.models else 0
        usual = max(length / 50, self.by_place.predict(features.of_place(place, length)))
        return known * usual + (1 - known) * played

    def estimate(self, basis: Basis, now: float) -> Estimate:
        """Works out a wait in staffed time, and then puts back the closures that it crosses."""
        model = self._model(basis)
        likely, group = model.distribution(basis), model.group(basis.place)
        known = min(1, self.count / ENOUGH_WAITS, model.count / ENOUGH_OF_A_KIND)
        known *= model.has_seen(basis.place)
        widening = sqrt(1 - known) * WIDENING
        crossing = self.nights.crossing(likely, basis.clock, basis.place)
        clock, shares = crossing.clock, crossing.shares
        earliest = now if group.before_opening > TAIL / 2 else clock.origin
        ends = (
            likely.quantile(shares[0], -(widening + group.early + model.errors.early)),
            likely.quantile(shares[1], widening + group.late + model.errors.late),
        )
        low, high = (max(earliest, clock.moment(end)) for end in sorted(ends))
        # A small chance of a night's wait can put the mean outside the range.
        mid = max(low, min(high, clock.origin + likely.mean + crossing.closed_seconds))
        night, chance = crossing.night, crossing.night_chance
        return Estimate(low, mid, high, known < 1, basis, likely.mean, likely.scale, night, chance)

    def learn(self, estimate: Estimate, started_at: float) -> None:
        basis = estimate.basis
        model = self._model(basis)
        model.learn(estimate, wait := basis.clock.reading(started_at))
        if basis.kind is Kind.OPEN:
            signs = features.of_place(basis.place, basis.length)
            self.by_place.learn(signs, estimate.without_outlier(wait), basis.length / 2)
        if not estimate.is_rough:
            # One night's posts share their luck, so their past errors understate the next ones.
            # The ends of the range make up for that by moving faster: four times as fast at
            # first, and one and a half times in the end.
            rate = 1 if basis.kind is Kind.OPEN else 1.5 + 2.5 * 500 / (500 + model.count)
            for errors in (model.errors, model.group(basis.place)):
                errors.adjust(started_at < estimate.low, started_at > estimate.high, rate)
        if estimate.night is not None:
            self.nights.learn(estimate.night_chance, estimate.night, started_at, basis.place)
        if basis.after_hours:
            self.nights.learn_after_hours(basis.after_hours, started_at)
