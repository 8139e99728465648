"""A day's hours as people type them: "9-12:30, 1.30pm to 5pm"."""

import re
from collections.abc import Sequence

from portal.desk.shifts import Hours

_TIME = r"([0-9]{1,2})(?:[:.h]?([0-9]{2}))?\s*(?:([ap])\.?m\.?)?"
_RANGE = re.compile(rf"{_TIME}\s*(?:-|–|—|to)\s*{_TIME}")


def _minutes(hour: str, minute: str | None, half: str | None) -> int:
    if int(minute or 0) > 59 or int(hour) > (12 if half else 23 + (not int(minute or 0))):
        raise ValueError(f"There is no time {hour}:{minute or '00'}.")
    hours = int(hour) % 12 + (12 if half == "p" else 0) if half else int(hour)
    return hours * 60 + int(minute or 0)


def read(text: str) -> list[dict[str, str]]:
    found = []
    text = re.sub(r"^\s*(off|none|-)\s*$", "", text[:500].lower())
    for part in filter(None, map(str.strip, re.split(r"[,;&]| and |(?<=[0-9m]) +(?=[0-9])", text))):
        if not (match := _RANGE.fullmatch(part)):
            raise ValueError(
                f"Cannot read {part[:30]!r}. Write hours like 09:00-12:30, 13:30-17:00."
            )
        start, end = _minutes(*match.group(1, 2, 3)), _minutes(*match.group(4, 5, 6))
        # "9-5" and "1-5pm" are seldom meant as the 24-hour clock would have them.
        bare_start = not match[3] and len(match[1]) == 1 and int(match[1]) in range(1, 7)
        bare_end = not match[6] and end <= start < 13 * 60 and not match[4].startswith("0")
        if start == end:
            raise ValueError(f"{part!r} ends when it starts. For a whole day write 00:00-24:00.")
        if bare_start or bare_end:
            raise ValueError(f"{part!r} could be morning or afternoon. Write it like 09:00-17:00.")
        found.append({"start": _clock(start), "end": _clock(end)})
    return found


def _clock(minutes: int) -> str:
    return f"{minutes // 60:02}:{minutes % 60:02}"


def written(hours: Sequence[Hours], day: str) -> str:
    return ", ".join(f"{each.start}-{each.end}" for each in hours if each.day == day)
