"""An advisor's weekly rota, and the stints on duty that follow from it.

Nothing here reads the database or the clock. Spans and stints are in seconds since 1970.
"""

from collections.abc import Iterable, Iterator, Sequence
from datetime import date, datetime, time, timedelta
from functools import lru_cache
from typing import Any, NamedTuple, Self
from zoneinfo import ZoneInfo

from pydantic import Field, ValidationError, model_validator

from portal.fields import Input
from portal.timetable import zones
from portal.timetable.days import Days
from portal.timetable.schedule import Zone
from portal.timetable.windows import WEEKDAYS, Clock, Weekday, minutes

DAY, WEEK = 24 * 60, 7 * 24 * 60

Span = tuple[float, float]


class Stint(NamedTuple):
    """A period on duty with no break in it, and the shift that it is part of."""

    start: float
    end: float
    shift_start: float
    shift_end: float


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


class Rota(Input):
    timezone: Zone = "UTC"
    shifts: list[Hours] = Field([], max_length=70)
    breaks: list[Hours] = Field([], max_length=70)
    stay_late: bool = Field(False, description="Take queries that may outlast a shift.")

    @model_validator(mode="after")
    def _breaks_lie_in_shifts(self) -> Self:
        for pause in self.breaks:
            self._locate_break(pause)
        return self

    def _locate_break(self, pause: Hours) -> tuple[int, int]:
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

    def spans(self, first: date, last: date) -> tuple[list[Span], list[Span]]:
        """Returns the shifts and the breaks of every week that overlaps these days."""
        shifts = tuple(shift.in_week() for shift in self.shifts)
        breaks = tuple(map(self._locate_break, self.breaks))
        monday = first - timedelta(first.weekday() + 7)
        mondays = [monday + timedelta(days) for days in range(0, (last - monday).days + 1, 7)]
        worked, rested = (
            [span for each in mondays for span in _spans_in_week(hours, each, self.timezone)]
            for hours in (shifts, breaks)
        )
        return worked, rested


def stored_rota(stored: dict[str, Any]) -> Rota | None:
    """Parses a stored rota.

    Returns None if the rota is no longer valid, for example because its time zone has been
    withdrawn.
    """
    try:
        return Rota.model_validate(stored)
    except ValidationError:
        return None


@lru_cache(maxsize=4096)
def _spans_in_week(hours: tuple[tuple[int, int], ...], monday: date, zone: str) -> list[Span]:
    def at(offset: int) -> float:
        wall = datetime.combine(monday, time()) + timedelta(minutes=offset)
        return zones.resolve(wall, ZoneInfo(zone)).timestamp()

    return [(at(start), at(end)) for start, end in hours]


def closed_spans(days: Days, zone: ZoneInfo, start: datetime, end: datetime) -> list[Span]:
    """Returns the days on which the desk is closed, each from midnight to midnight."""

    def midnight(day: date) -> float:
        return zones.resolve(datetime.combine(day, time()), zone).timestamp()

    each = (start.date() + timedelta(n) for n in range(-2, (end - start).days + 3))
    return [(midnight(day), midnight(day + timedelta(1))) for day in each if day in days]


def merge_spans(spans: Iterable[Span]) -> list[Span]:
    merged: list[Span] = []
    for start, end in sorted(spans):
        if merged and start <= merged[-1][1]:
            merged[-1] = (merged[-1][0], max(end, merged[-1][1]))
        elif start < end:
            merged.append((start, end))
    return merged


def _subtract(spans: Iterable[Span], holes: Sequence[Span]) -> Iterator[Span]:
    holes = merge_spans(holes)
    for start, end in spans:
        for first, last in holes:
            if first < end and last > start:
                if first > start:
                    yield start, first
                start = last
        if start < end:
            yield start, end


def stints_from(stints: Iterable[Stint], start: float) -> list[Stint]:
    """Returns the parts of the stints that lie after `start`."""
    return [stint._replace(start=max(stint.start, start)) for stint in stints if stint.end > start]


def shift_starts(rota: Rota, start: datetime, end: datetime, extra: Sequence[Span]) -> list[float]:
    """Returns the start of each shift, including one that follows another with no gap."""
    return sorted(first for first, _ in (*rota.spans(start.date(), end.date())[0], *extra))


def usual_shift_end(rota: Rota, now: datetime) -> float | None:
    """Returns the end of the weekly shift now under way, ignoring time off and closed days."""
    weekly, _ = rota.spans(now.date(), now.date() + timedelta(2))
    return next((end for start, end in merge_spans(weekly) if start <= now.timestamp() < end), None)


def stints(
    rota: Rota,
    start: datetime,
    end: datetime,
    closed: Sequence[Span] = (),
    extra: Sequence[Span] = (),
    off: Sequence[Span] = (),
) -> list[Stint]:
    """Returns the stints on duty between two times, in order.

    An extra shift applies even on a closed day, and time off overrides every shift.
    """
    weekly, breaks = rota.spans(start.date(), end.date() + timedelta(1))
    low, high = start.timestamp(), end.timestamp()
    pauses = list(_subtract(breaks, extra))
    return [
        Stint(*span, *shift)
        for shift in _subtract(merge_spans([*_subtract(weekly, closed), *extra]), off)
        if shift[1] > low and shift[0] < high
        for span in _subtract([shift], [p for p in pauses if p[1] > shift[0] and p[0] < shift[1]])
        if span[1] > low
    ]
