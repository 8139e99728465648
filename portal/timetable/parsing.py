"""Parses lengths of time and local times, as people type them into forms."""

import re
from datetime import datetime
from zoneinfo import ZoneInfo

from portal.timetable import zones

_UNITS = {
    **dict.fromkeys(("s", "sec", "secs", "second", "seconds"), 1),
    **dict.fromkeys(("m", "min", "mins", "minute", "minutes"), 60),
    **dict.fromkeys(("h", "hr", "hrs", "hour", "hours"), 3600),
    **dict.fromkeys(("d", "day", "days"), 86400),
    **dict.fromkeys(("w", "week", "weeks"), 7 * 86400),
}
# A comma before exactly three digits could be either kind of separator, so it does not match.
_PART = re.compile(r"([0-9]{1,9}(?:\.[0-9]+|,[0-9]{1,2})?) ?([a-z]+),? ?(?:and )?")


def seconds(text: str) -> float:
    """Parses a length such as "90 s", "1h30m" or "1,5 hours".

    A bare number is refused, because it could be in any unit.
    """
    text = " ".join(text[:100].lower().split())
    if text == "0":
        return 0
    parts = _PART.findall(text)
    if not parts or _PART.sub("", text) or any(unit not in _UNITS for _, unit in parts):
        raise ValueError("Give a number and its unit, such as 30 s, 15 min or 2 hours.")
    return sum(float(number.replace(",", ".")) * _UNITS[unit] for number, unit in parts)


def moment(text: str, zone: ZoneInfo) -> datetime:
    try:
        parsed = datetime.fromisoformat(text.strip())
    except ValueError:
        raise ValueError("Give a date and time, such as 2027-03-01 09:30.") from None
    if not 1971 <= parsed.year <= 2199:
        raise ValueError("Give a year from 1971 to 2199.")
    return parsed if parsed.tzinfo else zones.resolve(parsed, zone)


def local(when: datetime | None, zone: ZoneInfo) -> str:
    """Formats a time as the value of a datetime-local field."""
    return f"{when.astimezone(zone):%Y-%m-%dT%H:%M}" if when else ""
