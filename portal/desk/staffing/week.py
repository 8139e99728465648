"""One week of the desk: who is due to work, on which topics, and when it is meant to be open."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import replace
from datetime import date, datetime, timedelta
from functools import cached_property
from math import inf
from statistics import mode
from typing import Annotated
from zoneinfo import ZoneInfo

from pydantic import Field

from portal.calendars.editing import days_of
from portal.desk import settings, shifts
from portal.desk.dispatch import rule
from portal.desk.dispatch.playback import SimulatedAdvisor
from portal.desk.dispatch.roster import Roster
from portal.desk.dispatch.rule import QueuedQuery
from portal.desk.open_time import OpenTime
from portal.desk.shifts import DAY, Hours, Plan, Rota
from portal.desk.spans import clip, total
from portal.timetable.windows import WEEKDAYS, minutes

# The days on each side of a week that a simulation of it needs: first to build up the line that
# the week begins with, and then to serve the line that it ends with.
BEFORE, AFTER = timedelta(days=4), timedelta(days=14)
NO_TOPIC = "No topic"

Day = Annotated[date, Field(ge=date(2000, 1, 1), le=date(2199, 1, 1))]


def today(now: datetime) -> date:
    return now.astimezone(ZoneInfo(settings.current().timezone)).date()


class Week:
    """A week as the rotas plan it, whoever has gone on duty or stepped away."""

    def __init__(self, day: date, now: datetime) -> None:
        self.settings = settings.current()
        self.zone, self.monday = ZoneInfo(self.settings.timezone), shifts.monday_of(day)
        self.days = [self.monday + timedelta(n) for n in range(7)]
        self.is_over = self.monday < shifts.monday_of(today(now))
        self.previous, self.following = self.monday - timedelta(7), self.monday + timedelta(7)
        self.start, self.end = self.at(self.monday), self.at(self.following)
        self.span = (self.start.timestamp(), self.end.timestamp())
        self.wider = (self.start - BEFORE, self.end + AFTER)
        self._roster = Roster(now, *self.wider)
        self._people: dict[tuple[int, str], SimulatedAdvisor] = {}
        self.advisors = self._roster.advisors
        self.closed_days = days_of(self.settings.calendar)
        closed = shifts.closed_spans(self.closed_days, self.zone, *self.wider)
        no_rota = Plan(Rota(timezone=self.settings.timezone), closed=closed)
        self.plans = dict.fromkeys(self.advisors, no_rota) | {
            key: entry.plan for key, entry in self._roster.entries.items()
        }
        named = {topic.id: topic.name for topic in settings.topics() if not topic.retired}
        self.topics: dict[int | None, str] = named | {None: NO_TOPIC}

    def at(self, day: date, seconds: float = 0) -> datetime:
        """Returns a time on the desk's clock."""
        return shifts.wall_time(day, self.zone, seconds)

    def rota_of(self, advisor_id: int) -> Rota:
        return self.plans[advisor_id].rota_for(self.monday)

    def _person(self, advisor_id: int, rota: Rota) -> SimulatedAdvisor:
        if (key := (advisor_id, rota.stamp())) not in self._people:
            plan, entry = self.plans[advisor_id], self._roster.entries.get(advisor_id)
            plan = replace(plan, weeks={**plan.weeks, self.monday: rota})
            stints = plan.as_offered(plan.stints(*self.wider))
            self._people[key] = SimulatedAdvisor(
                advisor_id, stints, entry.advisor.capacity if entry else 1
            )
        return self._people[key]

    def hours(self, advisor_id: int, rota: Rota | None = None) -> float:
        """Returns the hours on duty in this week's shifts, even where those run into another."""
        plan, weeks = self.plans[advisor_id], {self.monday: rota or self.rota_of(advisor_id)}
        own = Plan(Rota(), weeks, {}, plan.closed, clip(plan.extra, *self.span), plan.off)
        return total(stint[:2] for stint in own.stints(*self.wider)) / 3600

    def people(self, rotas: Mapping[int, Rota]) -> list[SimulatedAdvisor]:
        """Returns the advisors for a simulation. `rotas` take the place of their own this week."""
        return [self._person(key, rotas.get(key) or self.rota_of(key)) for key in self.advisors]

    def takers(self, topic: int | None) -> frozenset[int]:
        return self._roster.takers(topic) or frozenset(self.advisors)

    def usual_length(self, topic: int | None) -> float:
        return self._roster.usual_length(topic)

    def ticket(self, topic: int | None, people: Sequence[SimulatedAdvisor]) -> QueuedQuery:
        """Returns a query on this topic, with the terms that the dispatcher would give it."""
        takers = self._roster.takers(topic)
        lengths = (
            stint.shift_end - stint.start
            for person in people
            if takers is None or person.id in takers
            for stint in person.stints
            if stint.end > self.span[0] and stint.start < self.span[1]
        )
        needed = rule.time_needed(self.usual_length(topic), max(lengths, default=inf))
        return QueuedQuery(0, topic=topic, advisors=takers, time_needed=needed)

    @cached_property
    def open_time(self) -> OpenTime:
        """The opening hours or, if none are set, those that the weekly rotas suggest."""
        rotas = [plan.usual_for(self.monday) for plan in self.plans.values()]
        return OpenTime(*self.wider, _assumed_hours(rotas, self.settings.timezone))


def _assumed_hours(rotas: Sequence[Rota], desk_zone: str) -> list[Rota]:
    """In each time zone, a day runs from its first shift to its last.

    In the zone with the most shifts, every weekday also has the hours that most weekdays have.
    """
    by_zone: dict[str, list[Hours]] = defaultdict(list)
    for rota in rotas:
        by_zone[rota.timezone] += rota.shifts
    main = max([desk_zone, *by_zone], key=lambda zone: len(by_zone.get(zone, ())))
    found = []
    for zone in {main, *by_zone}:
        days: dict[str, tuple[int, int]] = {}
        for shift in by_zone[zone]:
            start = minutes(shift.start)
            first, last = days.get(shift.day, (start, start))
            days[shift.day] = (min(first, start), max(last, start + shift.minutes))
        spans = list(days.items())
        if zone == main:
            weekdays = [days[day] for day in WEEKDAYS[:5] if day in days] or [*days.values()]
            usual = mode(
                sorted(weekdays, key=lambda span: span[0] - span[1]) or [(9 * 60, 17 * 60)]
            )
            spans += [(day, usual) for day in WEEKDAYS[:5]]
        hours = [Hours.of(day, start, min(end, start + DAY)) for day, (start, end) in spans]
        found.append(Rota(timezone=zone, shifts=hours))
    return found
