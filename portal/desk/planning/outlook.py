"""The waits and service levels that a week's rota would give, by the dispatcher's own rule."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from statistics import fmean
from typing import NamedTuple

from portal.desk import service_levels
from portal.desk.dispatch.playback import SimulatedAdvisor
from portal.desk.dispatch.rule import QueuedQuery
from portal.desk.open_time import OpenTime
from portal.desk.planning.sample_weeks import Sample
from portal.desk.planning.simulation import offers
from portal.desk.service_levels import Target
from portal.desk.shifts import Rota, day_span
from portal.desk.staffing.demand import Work
from portal.desk.staffing.week import Week

# When rotas are compared, a missed target or a lost customer counts as this many seconds of wait.
MISS_COST = 1800


class Outcome(NamedTuple):
    arrived_at: float
    offered_at: float  # or else when the customer left, or the simulation ended
    is_served: bool
    has_left: bool
    work: Work


@dataclass(frozen=True)
class Figures:
    """Waits are in seconds. A share is None if no query has that target."""

    queries: float  # in a week
    not_served: float  # in a week, of those that nobody takes in two more weeks
    left: float  # in a week, of customers who give up
    mean_wait: float  # in opening hours
    p90_wait: float
    mean_clock_wait: float  # with nights and closed days
    first_reply_met: float | None
    resolution_met: float | None

    @property
    def cost(self) -> float:
        shares = (self.first_reply_met, self.resolution_met)
        missed = sum(1 - each for each in shares if each is not None)
        return self.mean_wait + MISS_COST * (missed + self.left / max(1, self.queries))


class Simulator:
    """Tries rotas on one set of sample weeks."""

    def __init__(self, week: Week, samples: Sequence[Sample]) -> None:
        self.week, self.samples = week, samples
        self.targets = service_levels.targets_by_topic()
        self.target_time = OpenTime(*week.wider)

    def run(self, rotas: Mapping[int, Rota]) -> "Outlook":
        """`rotas` take the place of some advisors' own."""
        people, hours = self.week.people(rotas), self.week.hours
        terms = {topic: self.week.ticket(topic, people) for topic in self.week.topics}
        outcomes = [each for sample in self.samples for each in self._play(sample, people, terms)]
        return Outlook(
            self, outcomes, sum(hours(key, rotas.get(key)) for key in self.week.advisors)
        )

    def _play(
        self,
        sample: Sample,
        people: Sequence[SimulatedAdvisor],
        terms: Mapping[int | None, QueuedQuery],
    ) -> Iterator[Outcome]:
        """Yields the week's own queries. The earlier ones only hold those up."""
        tickets = (
            QueuedQuery(
                number, at, topic=each.topic, advisors=each.advisors, time_needed=each.time_needed
            )
            for number, (at, work) in enumerate(sample)
            for each in [terms.get(work.topic, terms[None])]
        )

        def length_of(ticket: QueuedQuery, now: float) -> float:
            """A customer who has left by their turn takes no time, so holds nobody up."""
            work = sample[ticket.number][1]
            return work.length if now - ticket.since <= work.patience else 0

        offered = {ticket.number: at for ticket, _, at in offers(tickets, people, length_of)}
        end = self.week.wider[1].timestamp()
        for number, (at, work) in enumerate(sample):
            turn, leaves_at = offered.get(number, end), at + work.patience
            if at >= self.week.span[0]:
                until = min(turn, leaves_at)
                yield Outcome(
                    at, until, number in offered and turn <= leaves_at, turn > leaves_at, work
                )


@dataclass(frozen=True)
class Outlook:
    simulator: Simulator
    outcomes: list[Outcome]
    staffed_hours: float

    @cached_property
    def overall(self) -> Figures:
        return self._figures(self.outcomes)

    def on_day(self, index: int) -> Figures:
        week = self.simulator.week
        start, end = day_span(week.days[index], week.zone)
        return self._figures([each for each in self.outcomes if start <= each.arrived_at < end])

    def on_topic(self, topic: int | None) -> Figures:
        return self._figures([each for each in self.outcomes if each.work.topic == topic])

    def _figures(self, outcomes: Sequence[Outcome]) -> Figures:
        week, weeks = self.simulator.week, len(self.simulator.samples)
        times = [(each.arrived_at, each.offered_at + each.work.to_start) for each in outcomes]
        reading = week.open_time.reading
        waits = sorted(reading(start) - reading(arrived) for arrived, start in times) or [0]
        return Figures(
            queries=len(outcomes) / weeks,
            not_served=sum(not (each.is_served or each.has_left) for each in outcomes) / weeks,
            left=sum(each.has_left for each in outcomes) / weeks,
            mean_wait=fmean(waits),
            p90_wait=waits[int(0.9 * len(waits))],
            mean_clock_wait=fmean([start - arrived for arrived, start in times] or [0]),
            first_reply_met=self._share_met(outcomes, Target.FIRST_REPLY),
            resolution_met=self._share_met(outcomes, Target.RESOLUTION),
        )

    def _share_met(self, outcomes: Sequence[Outcome], target: Target) -> float | None:
        targets, reading, met = self.simulator.targets, self.simulator.target_time.reading, []
        for arrived_at, offered_at, is_served, has_left, work in outcomes:
            if limit := targets.get(work.topic, targets[None])[target]:
                after = work.to_reply if target is Target.FIRST_REPLY else None
                reached_at = offered_at + is_served * (work.length if after is None else after)
                in_time = reading(reached_at) - reading(arrived_at) <= limit
                # As on the real desk, a cancelled query counts only if it was over by then.
                if not (has_left and in_time):
                    met.append(is_served and in_time)
        return fmean(met) if met else None
