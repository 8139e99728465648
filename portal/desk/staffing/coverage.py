"""How well a week's rotas cover the opening hours and the usual demand, topic by topic."""

from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass
from datetime import datetime
from enum import StrEnum
from itertools import pairwise

from portal.desk.dispatch.availability import to_datetime
from portal.desk.dispatch.playback import staffed_spans
from portal.desk.shifts import Rota
from portal.desk.spans import Span, clip, merge_spans, subtract, total
from portal.desk.staffing.demand import Demand
from portal.desk.staffing.week import Week


class GapCause(StrEnum):
    NOBODY = "nobody"  # none of the topic's advisors is on duty
    SHIFT_ENDS = "shift_ends"  # none has enough of their shift left for its usual length


@dataclass(frozen=True)
class Gap:
    """A stretch of the opening hours in which nobody can take these topics."""

    starts_at: datetime
    ends_at: datetime
    cause: GapCause
    topics: list[str]
    is_every_topic: bool


@dataclass(frozen=True)
class Hour:
    starts_at: datetime
    on_duty: float  # advisors, on average over the hour
    needed: float  # the hours of work that usually arrive in this hour
    is_open: bool
    is_short: bool  # while the desk is open, more work arrives than its advisors can take
    short_topics: list[str]
    gaps: list[Gap]  # cut to this hour

    @property
    def is_unstaffed(self) -> bool:
        return any(gap.cause is GapCause.NOBODY for gap in self.gaps)


class Coverage:
    def __init__(
        self, week: Week, topics: Collection[int | None], rotas: Mapping[int, Rota]
    ) -> None:
        """Takes these topics together. `rotas` take the place of some advisors' own."""
        self._week, self._topics, self._people = week, topics, week.people(rotas)
        # A night shift, or an advisor in another zone, reaches past the ends of the desk's week.
        self._near = (week.span[0] - 2 * 86400, week.span[1] + 2 * 86400)
        self._open = clip(week.open_time.spans, *self._near)
        self._stints = {p.id: clip((s[:2] for s in p.stints), *self._near) for p in self._people}
        self._gaps = {topic: list(self._gaps_of(topic)) for topic in topics}
        self.gaps = self._gaps_within(week.span)

    def gaps_around(self) -> list[Gap]:
        """Returns the gaps of the days just before and after the week."""
        edges = ((self._near[0], self._week.span[0]), (self._week.span[1], self._near[1]))
        return [gap for span in edges for gap in self._gaps_within(span)]

    def _gaps_of(self, topic: int | None) -> Iterator[tuple[float, float, GapCause]]:
        on_duty = merge_spans(s for key in self._week.takers(topic) for s in self._stints[key])
        nobody = list(subtract(self._open, on_duty))
        able = staffed_spans(self._week.ticket(topic, self._people), self._people)
        yield from ((*span, GapCause.NOBODY) for span in nobody)
        yield from ((*span, GapCause.SHIFT_ENDS) for span in subtract(self._open, able + nobody))

    def _gaps_within(self, span: Span) -> list[Gap]:
        """Topics whose gaps are the same within this time share one."""
        found: dict[tuple[float, float, GapCause], list[str]] = {}
        for topic, gaps in self._gaps.items():
            for start, end, cause in gaps:
                for part in clip([(start, end)], *span):
                    found.setdefault((*part, cause), []).append(self._week.topics[topic])
        every = len(self._week.topics)
        return [
            Gap(to_datetime(start), to_datetime(end), cause, names, len(names) == every)
            for (start, end, cause), names in sorted(found.items())
        ]

    def hours(self, demand: Demand) -> list[list[Hour]]:
        """Returns 7 days of 24 hours from Monday, in the desk's zone."""
        week, usual = self._week, demand.hours_of_work()
        edges = [week.at(week.monday, hour * 3600) for hour in range(7 * 24 + 1)]
        hours = [
            self._hour(start, end, usual[divmod(index, 24)])
            for index, (start, end) in enumerate(pairwise(edges))
        ]
        return [hours[index : index + 24] for index in range(0, 7 * 24, 24)]

    def _hour(self, start: datetime, end: datetime, work: Mapping[int | None, float]) -> Hour:
        week, span = self._week, (start.timestamp(), end.timestamp())
        length, open_for = span[1] - span[0] or 1, total(clip(self._open, *span))
        shares = {key: total(clip(stints, *span)) / length for key, stints in self._stints.items()}

        def needed(advisors: frozenset[int]) -> float:
            """The work of every topic that has no other advisors than these."""
            return sum(hours for topic, hours in work.items() if week.takers(topic) <= advisors)

        def is_short(advisors: frozenset[int]) -> bool:
            places = sum(shares[p.id] * p.capacity for p in self._people if p.id in advisors)
            return round(needed(advisors) * open_for / length, 1) > round(places, 1)

        everyone = frozenset[int]().union(*map(week.takers, self._topics))
        short = [topic for topic in self._topics if is_short(week.takers(topic))]
        return Hour(
            starts_at=start,
            on_duty=round(sum(shares[key] for key in everyone), 1),
            needed=round(needed(everyone), 1),
            is_open=open_for > 0,
            is_short=bool(short),
            short_topics=[] if is_short(everyone) else [week.topics[topic] for topic in short],
            gaps=self._gaps_within(span),
        )
