"""Makes up the arrivals of several weeks like a coming one, from those of the past."""

import random
from collections.abc import Iterator
from datetime import date, timedelta
from statistics import fmean

from portal.desk.forecast.plays import LOG_SIGMA
from portal.desk.planning.drafts import DemandChange
from portal.desk.spans import clip
from portal.desk.staffing.demand import DayArrivals, Demand, Work, days_between
from portal.desk.staffing.week import BEFORE, Week
from portal.timetable.windows import WEEKDAYS

# A busy desk gets fewer samples, so that they hold about this many queries together.
MAX_SAMPLES, QUERY_BUDGET = 24, 6000
# With this many of a weekday, the past days themselves are replayed, which keeps their rushes.
ENOUGH_DAYS = 4
JITTER = 600  # how far a copy of an arrival is moved, in seconds

# A week's arrivals and those of the days before it, in order: seconds since 1970, and the work.
Sample = list[tuple[float, Work]]


class _Weekday:
    def __init__(self, week: Week, past: Demand, change: DemandChange, weekday: int) -> None:
        self._usual = past.per_day(weekday)
        # A busy desk has few samples, which must be its most typical days.
        self._days = sorted(past.weekdays[weekday], key=lambda day: abs(len(day) - self._usual))
        self._topics = change.topics
        self._pool = [each for day in self._days for each in day] or _assumed_arrivals(
            week, past, weekday
        )
        self._wanted = change.per_day.get(WEEKDAYS[weekday], self._usual) * change.percent / 100
        self.expected = self._wanted * fmean(self._weight(work) for _, work in self._pool)
        # How many different days it can give. With no change of demand, only the past ones.
        is_unchanged = self._wanted == self._usual and set(change.topics.values()) <= {100}
        is_replayed = is_unchanged and (len(self._days) >= ENOUGH_DAYS or not self._usual)
        self.variety = len(self._days) if is_replayed else MAX_SAMPLES

    def _weight(self, work: Work) -> float:
        return self._topics.get(work.topic or 0, 100) / 100

    def arrivals(self, sample: int, chance: random.Random) -> Iterator[tuple[float, Work]]:
        replayed = 0.0  # how much of the demand the past day itself can give
        if len(self._days) >= ENOUGH_DAYS and self._usual:
            replayed = self._usual
            for second, work in self._days[sample % len(self._days)]:
                if chance.random() < self._wanted * self._weight(work) / self._usual:
                    yield second, work
        # The rest are copies of past arrivals, in a number that follows Poisson's law.
        rates = [max(0, self._wanted * self._weight(work) - replayed) for _, work in self._pool]
        count, left = 0, fmean(rates)
        while (left := left - chance.expovariate(1)) > 0:
            count += 1
        for second, work in chance.choices(self._pool, rates, k=count) if count else ():
            yield (second + chance.uniform(-JITTER, JITTER)) % 86400, work


def _assumed_arrivals(week: Week, past: Demand, weekday: int) -> DayArrivals:
    """For a weekday with no past: the other days' arrivals, or else some through the opening hours."""
    if others := [each for days in past.weekdays for day in days for each in day]:
        return others
    chance, midnight = random.Random(0), week.at(week.days[weekday]).timestamp()
    hours = clip(week.open_time.spans, midnight, midnight + 86400)
    hours = hours or [(midnight + 9 * 3600, midnight + 17 * 3600)]
    topics = [topic for topic in week.topics if topic or len(week.topics) == 1]
    return [
        (
            chance.uniform(*span) - midnight,
            Work(
                topic,
                week.usual_length(topic) * chance.lognormvariate(-(LOG_SIGMA**2) / 2, LOG_SIGMA),
            ),
        )
        for topic in topics
        for span in chance.choices(hours, [end - start for start, end in hours], k=500)
    ]


def expected_queries(week: Week, past: Demand, change: DemandChange) -> float:
    return sum(_Weekday(week, past, change, index).expected for index in range(7))


def samples(week: Week, past: Demand, change: DemandChange) -> list[Sample]:
    """The same demand always gives the same samples, so two rotas are compared on equal terms."""
    weekdays = [_Weekday(week, past, change, index) for index in range(7)]
    expected = sum(each.expected for each in weekdays)
    # The change is for this week alone, so the days before it have their usual demand, if any.
    earlier = weekdays
    if any(map(past.per_day, range(7))):
        earlier = [_Weekday(week, past, DemandChange(), index) for index in range(7)]

    def day_of(sample: int, day: date) -> Sample:
        chance = random.Random(f"{sample} {(day - week.monday).days}")
        is_earlier = day < week.monday
        found = (earlier if is_earlier else weekdays)[day.weekday()].arrivals(
            sample + is_earlier, chance
        )
        return [(week.at(day, second).timestamp(), work) for second, work in found]

    days = days_between(week.monday - BEFORE, week.monday + timedelta(6))
    variety = max(each.variety for each in weekdays)
    count = max(1, min(MAX_SAMPLES, variety, int(QUERY_BUDGET / max(1, expected))))
    return [
        sorted((each for day in days for each in day_of(sample, day)), key=lambda each: each[0])
        for sample in range(count)
    ]
