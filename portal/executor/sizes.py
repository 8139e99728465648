"""Amounts of memory in words, such as "512 MB"."""

import re
from decimal import Decimal

# From the largest. A letter alone is a power of 1,024, as it is for Docker and systemd.
_UNITS = {
    **{"TiB": 2**40, "TB": 10**12, "GiB": 2**30, "GB": 10**9},
    **{"MiB": 2**20, "MB": 10**6, "KiB": 2**10, "kB": 10**3},
}
_BY_NAME = (
    {name.lower(): size for name, size in _UNITS.items()}
    | {name[:end].lower(): size for name, size in _UNITS.items() if "i" in name for end in (1, 2)}
    | dict.fromkeys(("", "b", "bytes"), 1)
)


def parse(text: str) -> int:
    """Returns bytes."""
    found = re.fullmatch(r"(\d{1,20}(?:\.\d{1,20})?) *([a-z]*)", text.strip().lower(), re.ASCII)
    if not found or found[2] not in _BY_NAME:
        raise ValueError("Give a size, such as 512 MB or 2 GB.")
    return int(Decimal(found[1]) * _BY_NAME[found[2]])


def words(size: int) -> str:
    """The shortest words from which `parse` gives the same size."""
    exact = [
        f"{Decimal(size) / unit:f} {name}"
        for name, unit in _UNITS.items()
        if size >= unit and size * 100 % unit == 0
    ]
    return min(exact, key=lambda text: len(text.partition(" ")[0]), default=f"{size} bytes")
