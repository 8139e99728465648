"""The spans of time that summaries cover, and how to make a period from few of them.

Time is counted in quarters of an hour since 1970, as every zone's offset is a multiple of that.
"""

from collections import Counter
from datetime import UTC, datetime, timedelta

QUARTER = timedelta(minutes=15)
DAY = 96
# In quarters: a quarter, an hour, four hours, a day in UTC and eight days. Each divides the next.
SIZES = (1, 4, 16, DAY, 8 * DAY)
_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)


def quarter_of(moment: datetime) -> int:
    return (moment - _EPOCH) // QUARTER


def start_of(quarter: int) -> datetime:
    return _EPOCH + quarter * QUARTER


def quarters_in(since: datetime, until: datetime) -> range:
    """Includes a quarter that the period covers only in part."""
    return range(quarter_of(since), -((_EPOCH - until) // QUARTER))


def bucket(quarter: int, level: int = 0) -> int:
    """The number of the bucket of `SIZES[level]` that holds the quarter. Later ones are higher."""
    return (quarter - quarter % SIZES[level]) * len(SIZES) + level


def all_holding(quarter: int) -> list[int]:
    return [bucket(quarter, level) for level in range(len(SIZES))]


def making_up(quarters: range) -> Counter[int]:
    """The buckets to add (1) and to subtract (-1) for the sum of these quarters.

    Subtracting keeps them few: a day in Berlin is a day in UTC, plus one hour and minus another.
    None of them is outside the largest buckets that the quarters touch.
    """
    found: Counter[int] = Counter()
    first, stop = quarters.start, quarters.stop

    def add(start: int, end: int, level: int) -> None:
        for quarter in range(min(start, end), max(start, end), SIZES[level]):
            found[bucket(quarter, level)] += 1 if start < end else -1

    level = 0
    while level + 1 < len(SIZES) and stop - first >= (size := SIZES[level + 1]):
        near_first, near_stop = ((each + size // 2) // size * size for each in (first, stop))
        add(first, near_first, level)
        add(near_stop, stop, level)
        first, stop, level = near_first, near_stop, level + 1
    add(first, stop, level)
    return found
