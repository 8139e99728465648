"""Time zones by name, and wall-clock times that happen twice or not at all."""

import zoneinfo
from datetime import UTC, datetime, timedelta
from functools import cache
from zoneinfo import ZoneInfo

# Every machine uses the tzdata package's rules, whatever its own are.
zoneinfo.reset_tzpath([])


@cache
def names() -> dict[str, str]:
    """Returns each IANA name, keyed by its lower-case spelling."""
    return {name.lower(): name for name in sorted(zoneinfo.available_timezones())}


def canonical(name: str) -> str:
    try:
        return names()[name.strip().lower().replace(" ", "_")]
    except KeyError:
        raise ValueError(
            f"There is no time zone {name[:60]!r}. Use a name such as Europe/London or UTC."
        ) from None


def occurrences(wall: datetime, zone: ZoneInfo) -> list[datetime]:
    """Returns the moments at which the zone's clocks show this naive time.

    There are none if the clocks skip it, and two if they repeat it.
    """
    first, second = (wall.replace(tzinfo=zone, fold=fold).astimezone(UTC) for fold in (0, 1))
    if first > second:
        return []
    return [first] if first == second else [first, second]


def resolve(wall: datetime, zone: ZoneInfo) -> datetime:
    """Returns one moment for a naive time.

    A time that the clocks repeat gives its first occurrence, and a time that they skip gives the
    end of the gap.
    """
    while not (moments := occurrences(wall, zone)):
        wall = wall.replace(second=0, microsecond=0) + timedelta(minutes=1)
    return moments[0]
