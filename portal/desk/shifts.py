"""An advisor's weekly rota, and the stints on duty that follow from it.

Nothing here reads the database or the clock. Spans and stints are in seconds since 1970.
"""

from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import date, datetime, time, timedelta
from functools import lru_cache
from hashlib import sha256
from math import inf
from typing import Any, NamedTuple, Self
from zoneinfo import ZoneInfo

from pydantic import Field, ValidationError, model_validator

from portal.desk.spans import Span, merge_spans, subtract
from portal.fields import Input
from portal.timetable import zones
from portal.timetable.days import Days
from portal.timetable.schedule import Zone
from portal.timetable.windows import WEEKDAYS, Clock, Weekday, minutes

DAY, WEEK = 24 * 60, 7 * 24 * 60
# How far ahead a forecast looks. It is long enough to see past a long holiday.
HORIZON = timedelta(days=28)


class Stint(NamedTuple):
    """A period on duty with no break in it, and the shift that it is part of."""

    start: float
    end: float
    shift_start: float
    shift_end: float


def clock(minutes: int) -> str:
    return f"{minutes // 60:02}:{minutes % 60:02}"


class Hours(Input):
    """A period on one day of the week. An end at or before the start is on the next day."""

    day: Weekday
    start: Clock
    end: Clock

    def in_week(self) -> tuple[int, int]:
        """Returns the start and the end, in minutes since midnight on Monday."""
        start, end = minutes(self.start), minutes(self.end)
        base = WEEKDAYS.index(self.day) * DAY
        return base + start, base + end + (DAY if end <= start else 0)

    @classmethod
    def of(cls, day: str, start: int, end: int) -> "Hours":
        """Takes minutes since the day's midnight. The end may be on the next day."""
        return cls(day=day, start=clock(start % DAY), end=clock(end if end == DAY else end % DAY))

    @property
    def minutes(self) -> int:
        start, end = self.in_week()
        return end - start


class Rota(Input):
    timezone: Zone = "UTC"
    shifts: list[Hours] = Field([], max_length=70)
    breaks: list[Hours] = Field([], max_length=70)
    stay_late: bool = Field(False, description="Take queries that may outlast a shift.")

    @model_validator(mode="after")
    def _breaks_lie_in_shifts(self) -> Self:
        for pause in self.breaks:
            self.locate_break(pause)
        return self

    def locate_break(self, pause: Hours) -> tuple[int, int]:
        """Returns the break's start and end in the week, or raises ValueError if no shift has it.

        A break at 02:00 that is entered under a Monday night shift falls on Tuesday morning.
        """
        start, end = pause.in_week()
        own = [shift.in_week() for shift in self.shifts if shift.day == pause.day]
        others = merge_spans(shift.in_week() for shift in self.shifts)
        for shifts, offset in ((own, 0), (own, DAY), (others, 0), (others, WEEK)):
            if any(first <= start + offset and end + offset <= last for first, last in shifts):
                return start + offset, end + offset
        raise ValueError(
            f"The break at {pause.start} on {pause.day.title()} is outside every shift."
        )

    def spans(self, monday: date) -> tuple[list[Span], list[Span]]:
        """Returns the shifts and the breaks of the week that begins on this day."""
        shifts = tuple(shift.in_week() for shift in self.shifts)
        breaks = tuple(map(self.locate_break, self.breaks))
        worked, rested = (_spans_in_week(each, monday, self.timezone) for each in (shifts, breaks))
        return worked, rested

    def monday_at(self, now: datetime) -> date:
        """Returns the first day of the week that is under way in this rota's time zone."""
        return monday_of(now.astimezone(ZoneInfo(self.timezone)).date())

    def overlaps(self) -> list[tuple[Hours, Hours]]:
        """Returns each shift that begins before an earlier one has ended, after that one."""
        return [
            (first, second)
            for one, first in enumerate(self.shifts)
            for other, second in enumerate(self.shifts)
            if one != other
            and (one < other or first.in_week()[0] != second.in_week()[0])
            and (second.in_week()[0] - first.in_week()[0]) % WEEK < first.minutes
        ]

    def stamp(self) -> str:
        """Returns a hash of the times that the rota gives, in whatever order they were typed."""
        times = [sorted(each.in_week() for each in hours) for hours in (self.shifts, self.breaks)]
        return sha256(repr([times, self.shifts and self.timezone]).encode()).hexdigest()[:16]

    def has_hours_of(self, other: "Rota") -> bool:
        return self.stamp() == other.stamp()

    def with_days_of(self, other: "Rota", days: Collection[str]) -> "Rota | None":
        """A break goes with its shift. Returns None if together they have too many of either."""

        def mixed(own: list[Hours], others: list[Hours]) -> list[Hours]:
            kept = [each for each in own if each.day not in days]
            return sorted(kept + [each for each in others if each.day in days], key=Hours.in_week)

        worked = dict(self) | {"shifts": mixed(self.shifts, other.shifts)}
        breaks = mixed(self.breaks, other.breaks)
        in_a_shift = [each for each in breaks if stored_rota(worked | {"breaks": [each]})]
        return stored_rota(worked | {"breaks": in_a_shift})

    def end_of(self, day: date) -> datetime:
        """Returns the midnight at which the day ends, or the end of a night shift begun on it."""
        ends = [each.in_week()[1] for each in self.shifts if each.day == WEEKDAYS[day.weekday()]]
        last = max([(day.weekday() + 1) * DAY, *ends])
        return wall_time(monday_of(day), ZoneInfo(self.timezone), last * 60)

    def day_in_words(self, day: str) -> str:
        """Such as "09:00-17:00 (break 12:00-12:30)", or "off"."""
        shifts, breaks = (
            ", ".join(sorted(f"{each.start}-{each.end}" for each in hours if each.day == day))
            for hours in (self.shifts, self.breaks)
        )
        return (shifts or "off") + (f" (break {breaks})" if breaks else "")


def monday_of(day: date) -> date:
    return day - timedelta(day.weekday())


def stored_rota(stored: dict[str, Any]) -> Rota | None:
    """Parses a stored rota.

    Returns None if the rota is no longer valid, for example because its time zone has been
    withdrawn.
    """
    try:
        return Rota.model_validate(stored)
    except ValidationError:
        return None


def wall_time(day: date, zone: ZoneInfo, seconds: float = 0) -> datetime:
    """Returns when this zone's clocks show so many seconds after the day's midnight."""
    return zones.resolve(datetime.combine(day, time()) + timedelta(seconds=seconds), zone)


def day_span(day: date, zone: ZoneInfo) -> Span:
    return wall_time(day, zone).timestamp(), wall_time(day, zone, 86400).timestamp()


@lru_cache(maxsize=4096)
def _spans_in_week(hours: tuple[tuple[int, int], ...], monday: date, zone: str) -> list[Span]:
    def at(offset: int) -> float:
        return wall_time(monday, ZoneInfo(zone), offset * 60).timestamp()

    return [(at(start), at(end)) for start, end in hours]


def closed_spans(days: Days, zone: ZoneInfo, start: datetime, end: datetime) -> list[Span]:
    """Returns the days on which the desk is closed, each from midnight to midnight."""
    each = (start.date() + timedelta(n) for n in range(-2, (end - start).days + 3))
    return [day_span(day, zone) for day in each if day in days]


def unbroken(spans: Iterable[Span]) -> list[Stint]:
    """For shifts from a file, which has no breaks and does not say how a shift's end is treated."""
    return [Stint(start, end, start, inf) for start, end in spans]


def stints_from(stints: Iterable[Stint], start: float) -> list[Stint]:
    """Returns the parts of the stints that lie after `start`."""
    return [stint._replace(start=max(stint.start, start)) for stint in stints if stint.end > start]


@dataclass(frozen=True)
class Plan:
    """All that decides when one advisor is due to work."""

    rota: Rota
    # Published rotas by their Mondays: those for one week, and those from a week on.
    weeks: Mapping[date, Rota] = field(default_factory=dict)
    onward: Mapping[date, Rota] = field(default_factory=dict)
    closed: Sequence[Span] = ()
    extra: Sequence[Span] = ()
    off: Sequence[Span] = ()

    def usual_for(self, monday: date) -> Rota:
        """Returns the weekly rota that is in force in this week."""
        begun = [first for first in self.onward if first <= monday]
        return self.onward[max(begun)] if begun else self.rota

    def rota_for(self, monday: date) -> Rota:
        return self.weeks.get(monday) or self.usual_for(monday)

    def rotas_from(self, monday: date) -> list[Rota]:
        """Returns the rotas that apply in this week or a later one."""
        published = (*self.weeks.items(), *self.onward.items())
        return [self.usual_for(monday), *(rota for first, rota in published if first >= monday)]

    def _weekly(self, start: datetime, end: datetime) -> tuple[list[Span], list[Span]]:
        """Returns the shifts and the breaks of every week that may reach into this time."""
        first = monday_of(start.date() - timedelta(3))
        mondays = (first + timedelta(days) for days in range(0, (end.date() - first).days + 2, 7))
        weeks = [self.rota_for(monday).spans(monday) for monday in mondays]
        return [s for shifts, _ in weeks for s in shifts], [s for _, rest in weeks for s in rest]

    def shift_starts(self, start: datetime, end: datetime) -> list[float]:
        """Returns the start of each shift, including one that follows another with no gap."""
        return sorted(first for first, _ in (*self._weekly(start, end)[0], *self.extra))

    def usual_shift_end(self, now: datetime) -> float | None:
        """Returns the end of the weekly shift now under way, ignoring time off and closed days."""
        weekly = merge_spans(self._weekly(now, now + timedelta(2))[0])
        return next((end for start, end in weekly if start <= now.timestamp() < end), None)

    def as_offered(self, stints: list[Stint]) -> list[Stint]:
        """For an advisor who stays late, the end of a shift does not limit what they are offered."""
        return [s._replace(shift_end=inf) for s in stints] if self.rota.stay_late else stints

    def stints(self, start: datetime, end: datetime) -> list[Stint]:
        """Returns the stints on duty between two times, in order.

        An extra shift applies even on a closed day, and time off overrides every shift.
        """
        weekly, breaks = self._weekly(start, end)
        low, high = start.timestamp(), end.timestamp()
        pauses = list(subtract(breaks, self.extra))
        planned = merge_spans([*subtract(weekly, self.closed), *self.extra])
        return [
            Stint(*span, *shift)
            for shift in subtract(planned, self.off)
            if shift[1] > low and shift[0] < high
            for span in subtract(
                [shift], [p for p in pauses if p[1] > shift[0] and p[0] < shift[1]]
            )
            if span[1] > low
        ]
