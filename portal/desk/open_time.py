"""Open time, which counts only the desk's opening hours."""

from bisect import bisect_left, bisect_right
from collections.abc import Sequence
from datetime import UTC, datetime
from itertools import accumulate
from zoneinfo import ZoneInfo

from portal.calendars.editing import days_of
from portal.desk import settings, shifts
from portal.desk.spans import merge_spans
from portal.timetable.windows import WEEKDAYS

_ALWAYS_OPEN = [shifts.Hours(day=day, start="00:00", end="24:00") for day in WEEKDAYS]


class OpenTime:
    """Counts the desk's opening hours between two times, less its closed days."""

    def __init__(self, start: datetime, end: datetime, assumed: Sequence[shifts.Rota] = ()) -> None:
        """If no opening hours are set, it counts the shifts of `assumed`, or else all hours."""
        desk = settings.current()
        hours = desk.opening_hours or _ALWAYS_OPEN
        weeks = [shifts.Rota.model_construct(timezone=desk.timezone, shifts=hours)]
        closed = shifts.closed_spans(days_of(desk.calendar), ZoneInfo(desk.timezone), start, end)
        self.spans = merge_spans(
            stint[:2]
            for week in (weeks if desk.opening_hours else assumed or weeks)
            for stint in shifts.Plan(week, closed=closed).stints(start, end)
        )
        self._starts = [first for first, _ in self.spans]
        self._before = [0, *accumulate(last - first for first, last in self.spans)]

    def reading(self, at: float) -> float:
        """Returns the open seconds up to this time, which is in seconds since 1970."""
        if (index := bisect_right(self._starts, at) - 1) < 0:
            return 0
        return self._before[index] + min(at, self.spans[index][1]) - self._starts[index]

    def between(self, start: datetime, end: datetime) -> float:
        """Returns the seconds for which the desk is open from `start` to `end`."""
        return round(max(0, self.reading(end.timestamp()) - self.reading(start.timestamp())), 3)

    def after(self, start: datetime, seconds: float) -> datetime | None:
        """Returns when this much open time has passed, or None if that is beyond the end."""
        total = self.reading(start.timestamp()) + seconds
        index = max(0, bisect_left(self._before, total) - 1)
        if index == len(self.spans):
            return None
        at = self._starts[index] + total - self._before[index]
        return max(start, datetime.fromtimestamp(at, UTC))
