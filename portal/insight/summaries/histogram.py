"""Percentiles of any number of times, from counts in bins of growing width, as in DDSketch."""

import math
import struct
import zlib
from bisect import bisect_left
from dataclasses import dataclass, field
from itertools import accumulate

# Each bin ends 2% above the last, so its middle is within 1% of every time in it. A change to
# these three needs a migration that empties `summary_state`, which starts a rebuild.
_GROWTH = 1.02
_SMALLEST = 0.0005  # seconds; a shorter time is shown as 0 in any case
_BITS = 32

ERROR = 0.01
_LOG_GROWTH = math.log(_GROWTH)


def _bin_of(seconds: float) -> int:
    return 0 if seconds < _SMALLEST else 1 + int(math.log(seconds / _SMALLEST) / _LOG_GROWTH)


def _middle_of(index: int) -> float:
    return 2 * _SMALLEST * _GROWTH**index / (1 + _GROWTH) if index else 0.0


@dataclass(slots=True)
class Histogram:
    """Times in seconds. Its percentiles are exact until some of the times are put into bins."""

    times: list[float] = field(default_factory=list)
    # The count of every bin, side by side in one integer. Adding two such integers adds all of
    # their bins at the speed of C, with no numerical library.
    bins: int = 0

    @classmethod
    def unpack(cls, packed: bytes) -> "Histogram":
        return cls(bins=int.from_bytes(zlib.decompress(packed), "little"))

    def pack(self) -> bytes:
        self.put_in_bins()
        return zlib.compress(self._bytes(), 1)

    def put_in_bins(self) -> None:
        self.bins += sum(1 << (_BITS * _bin_of(each)) for each in self.times)
        self.times = []

    def add(self, other: "Histogram", weight: int = 1) -> None:
        """A weight of -1 subtracts. Only the final counts need to be 0 or more."""
        if weight == 1:
            self.times += other.times
            self.bins += other.bins
        else:
            other.put_in_bins()
            self.bins += weight * other.bins

    def percentiles(self, shares: tuple[float, ...]) -> list[float | None]:
        """By the nearest-rank method, to the millisecond."""
        if self.bins:
            self.put_in_bins()
            data = self._bytes()
            so_far = list(accumulate(struct.unpack(f"<{len(data) * 8 // _BITS}I", data)))
            found = (_middle_of(bisect_left(so_far, share * so_far[-1])) for share in shares)
        elif self.times:
            times = sorted(self.times)
            found = (times[math.ceil(share * len(times)) - 1] for share in shares)
        else:
            return [None] * len(shares)
        return [round(each, 3) for each in found]

    def _bytes(self) -> bytes:
        return self.bins.to_bytes(-(-self.bins.bit_length() // _BITS) * _BITS // 8, "little")
