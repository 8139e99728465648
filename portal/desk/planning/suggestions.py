"""Finds the few changes of shift that would help a draft most.

There are too many to simulate them all. Each is first given a quick score, from where the line is
long, and the most promising are then simulated.
"""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime
from itertools import accumulate

from portal.desk.planning.outlook import Figures, Outlook
from portal.desk.planning.shift_changes import ShiftChange, changes_to
from portal.desk.shifts import Rota
from portal.desk.spans import Span, clip, merge_spans, subtract, total
from portal.desk.staffing.week import Week

SLOT = 900  # the quick score works in quarters of an hour
LONGEST_SHIFT = 10 * 3600  # no shift is made longer than this
MAX_ADVISORS = 30  # on a larger desk, changes are sought for those whose topics wait most
# As many changes are simulated as hold this many queries together, within these limits.
QUERY_BUDGET, MIN_TRIED, MAX_TRIED = 160_000, 5, 48
MOVES_SHOWN, ADDITIONS_SHOWN = 3, 2
SLOTS = 8 * 86400 // SLOT  # a Sunday night shift reaches into an eighth day
# A change must lower the cost by this share of it, divided among the advisors, and by a second.
WORTHWHILE = 0.04


@dataclass(frozen=True)
class Suggestion:
    advisor_id: int
    change: ShiftChange
    added_hours: float
    figures: Figures  # of the draft with this one change


@dataclass(frozen=True)
class _Candidate:
    advisor_id: int
    change: ShiftChange
    added_hours: float
    score: float


def suggest(outlook: Outlook, rotas: Mapping[int, Rota], now: datetime) -> list[Suggestion]:
    """Returns first the changes that move hours, and then those that add some."""
    before = outlook.overall.cost
    tries = max(MIN_TRIED, min(MAX_TRIED, QUERY_BUDGET // max(1, len(outlook.outcomes))))
    candidates = sorted(_candidates(outlook, rotas, now), key=lambda each: -each.score)
    found = []
    for adds_hours, shown in ((False, MOVES_SHOWN), (True, ADDITIONS_SHOWN)):
        share = tries * shown // (MOVES_SHOWN + ADDITIONS_SHOWN)
        tried = []
        for each in [c for c in candidates if (c.added_hours > 0) == adds_hours][:share]:
            figures = outlook.simulator.run({**rotas, each.advisor_id: each.change.rota}).overall
            if before - figures.cost > max(WORTHWHILE * before / max(4, len(rotas)), 1):
                tried.append(Suggestion(each.advisor_id, each.change, each.added_hours, figures))
        # Only the best change to each day of each advisor's is kept, so that the list has variety.
        best: dict[tuple[int, str], Suggestion] = {}
        for suggestion in sorted(tried, key=lambda each: each.figures.cost):
            best.setdefault((suggestion.advisor_id, suggestion.change.day), suggestion)
        found += list(best.values())[:shown]
    return found


def _candidates(outlook: Outlook, rotas: Mapping[int, Rota], now: datetime) -> Iterator[_Candidate]:
    """Yields possible changes. Of advisors with the same topics, only one gets each change."""
    week, pressure, seen = outlook.simulator.week, _Pressure(outlook), set()
    on_duty = {person.id: [s[:2] for s in person.stints] for person in week.people(rotas)}
    topics = {key: frozenset(t for t in week.topics if key in week.takers(t)) for key in rotas}
    for key in sorted(rotas, key=lambda key: -pressure.over(topics[key], [week.span]))[
        :MAX_ADVISORS
    ]:
        advisor = _Advisor(week, key, rotas[key], _alone(week, key, topics[key], on_duty))
        for change in changes_to(rotas[key]):
            same = (topics[key], change.rota.timezone, change.words)
            if same not in seen and (spans := advisor.added_and_removed(change.rota, now)):
                seen.add(same)
                gain, loss = (pressure.over(topics[key], each) for each in spans)
                hours = (total(spans[0]) - total(spans[1])) / 3600
                # An advisor fewer hurts more than an advisor more helps.
                yield _Candidate(key, change, hours, gain - 1.3 * loss)


class _Advisor:
    """Judges which changes to one advisor's week may be suggested."""

    def __init__(self, week: Week, key: int, rota: Rota, alone: list[Span]) -> None:
        self._week, self._plan, self._alone = week, week.plans[key], alone
        self._shifts, breaks = rota.spans(week.monday)
        self._written = list(subtract(self._shifts, breaks))
        self._other_shifts = [
            *self._plan.extra,
            *(
                s
                for day in (week.previous, week.following)
                for s in self._plan.rota_for(day).spans(day)[0]
            ),
        ]

    def added_and_removed(self, rota: Rota, now: datetime) -> tuple[list[Span], list[Span]] | None:
        """Returns the time on duty that this rota adds and removes, or None if it will not do."""
        plan, (shifts, breaks) = self._plan, rota.spans(self._week.monday)
        written = list(subtract(shifts, breaks))
        added = list(subtract(written, self._written))
        removed = list(subtract(self._written, written))
        if not added or min(added + removed)[0] < now.timestamp():
            return None
        if any(clip([*plan.off, *plan.closed, *plan.extra], *span) for span in added + removed):
            return None
        if any(subtract(added, self._week.open_time.spans)):
            return None
        if any(clip(self._alone, *span) for span in removed):
            return None
        is_too_long = self._longest(shifts, added) > max(
            LONGEST_SHIFT, self._longest(self._shifts, removed)
        )
        return None if is_too_long else (added, removed)

    def _longest(self, shifts: list[Span], touching: list[Span]) -> float:
        """Returns the longest of the shifts around these times. Those that join count as one."""
        joined = merge_spans([*shifts, *self._other_shifts])
        return max((end - start for start, end in joined if clip(touching, start, end)), default=0)


def _alone(
    week: Week, key: int, topics: frozenset[int | None], on_duty: Mapping[int, list[Span]]
) -> list[Span]:
    """Returns the open hours in which this advisor is the only one on duty for some topic."""
    shut = list(subtract(on_duty[key], week.open_time.spans))
    return [
        span
        for takers in set(map(week.takers, topics))
        for span in subtract(
            on_duty[key], [*shut, *(s for o in takers - {key} for s in on_duty[o])]
        )
    ]


class _Pressure:
    """How much another advisor would help in each slot of the week, by topic.

    Work done in a slot brings forward everyone who is served between then and the next moment at
    which the line is empty, so a slot's pressure is the number of those.
    """

    def __init__(self, outlook: Outlook) -> None:
        self._start = outlook.simulator.week.span[0]
        steps: dict[int | None, list[float]] = defaultdict(lambda: [0.0] * (SLOTS + 2))
        began, until, previous = dict[int | None, float](), dict[int | None, float](), 0.0
        for arrived_at, offered_at, _, _, work in outlook.outcomes:
            if arrived_at < previous:  # the next sample begins
                until.clear()
            previous, topic = arrived_at, work.topic
            if arrived_at >= until.get(topic, 0):
                began[topic] = arrived_at
            until[topic] = max(until.get(topic, 0), offered_at)
            steps[topic][self._slot(began[topic])] += 1
            steps[topic][self._slot(offered_at) + 1] -= 1
        self._slots = {topic: list(accumulate(each)) for topic, each in steps.items()}

    def _slot(self, at: float) -> int:
        return max(0, min(SLOTS, int((at - self._start) // SLOT)))

    def over(self, topics: frozenset[int | None], spans: Sequence[Span]) -> float:
        return sum(
            sum(slots[self._slot(start) : self._slot(end)])
            for topic, slots in self._slots.items()
            if topic in topics
            for start, end in spans
        )
