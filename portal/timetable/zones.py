"""Time zones by name, and wall-clock times that happen twice or not at all."""

import zoneinfo
from datetime import UTC, datetime, timedelta
from functools import cache
from zoneinfo import ZoneInfo

# Every machine uses the tzdata package's rules, whatever its own are.
zoneinfo.reset_tzpath([])


@cache
def names() -> dict[str, str]:
    """Each IANA name, by its lower-case spelling."""
    return {name.lower(): name for name in sorted(zoneinfo.available_timezones())}


def canonical(name: str) -> str:
    try:
        return names()[name.strip().lower().replace(" ", "_")]
    except KeyError:
        raise ValueError(
            f"There is no time zone {name[:60]!r}. Use a name such as Europe/London or UTC."
        ) from None


def passes(wall: datetime, zone: ZoneInfo) -> list[datetime]:
    """The moments at which clocks show this naive time: none in a gap, two in a fold."""
    first, second = (wall.replace(tzinfo=zone, fold=fold).astimezone(UTC) for fold in (0, 1))
    if first > second:
        return []
    return [first] if first == second else [first, second]


def resolve(wall: datetime, zone: ZoneInfo) -> datetime:
    """One moment for a naive time: its first pass, or the end of the gap that swallows it."""
    while not (moments := passes(wall, zone)):
        wall = wall.replace(second=0, microsecond=0) + timedelta(minutes=1)
    return moments[0]
