"""The end of a range of times, as people type it into a filter."""

import re
from datetime import UTC, datetime, timedelta
from zoneinfo import ZoneInfo

from portal.timetable import parsing, zones

_TICK = timedelta(microseconds=1)
# How long a typed time lasts, by the digits in its time of day: none, "14", "14:26" or "14:26:10".
_LENGTHS = {
    0: timedelta(days=1),
    2: timedelta(hours=1),
    4: timedelta(minutes=1),
    6: timedelta(seconds=1),
}


def last_moment(text: str, zone: ZoneInfo) -> datetime:
    """The last microsecond of the time that was typed, for a range that includes its end.

    "14:26" lasts until 14:26:59.999999, and a date alone until the end of that day.
    """
    parsing.moment(text, zone)  # raises ValueError if the text is not a time
    start = datetime.fromisoformat(text.strip())
    time_of_day = re.match(r"[\dW-]{7,10}(?:\D([\d:.,]+))?", text.strip())
    digits = re.sub(r"\D", "", (time_of_day and time_of_day[1]) or "")
    length = _LENGTHS.get(len(digits), _TICK)
    if start.tzinfo:
        return start.astimezone(UTC) + length - _TICK
    # This is local time, because a day on which the clocks change is not 24 hours long. A time
    # that occurs twice ends at its second pass, and a time that is skipped ends with the gap.
    last = start + length - _TICK
    return max(zones.occurrences(last, zone), default=zones.resolve(last, zone) - _TICK)
