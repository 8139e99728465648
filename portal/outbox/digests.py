"""Shortening a digest of alerts until a service takes it.

A digest's items are parted by blank lines, and each ends with its link. Its title ends with
", and N more" if there are several.
"""

import re
from bisect import bisect_left
from collections.abc import Callable
from itertools import pairwise

_MORE = re.compile(r", and (\d+) more$")


def shorten_title(title: str, limit: int) -> str:
    if len(title) <= limit:
        return title
    ending = f"…{more[0]}" if (more := _MORE.search(title)) else "…"
    return title[: max(0, limit - len(ending))] + ending


def shorten(title: str, text: str, fits: Callable[[str], bool]) -> str:
    """As many whole items as fit, and how many are left out. A lone item keeps its link."""
    items = _items(text)
    # A long digest is queued with only its first items, so the title has the true count.
    more = _MORE.search(title) if len(items) > 1 else None
    total = max(len(items), int(more[1]) + 1 if more else 0)

    def joined(shown: list[str]) -> str:
        left_out = total - len(shown)
        note = [f"{left_out:,} more did not fit in this message."] if left_out else []
        return "\n\n".join([*shown, *note])

    if fits(joined(items)):
        return joined(items)
    if count := _most(len(items) - 1, lambda n: fits(joined(items[:n]))):
        return joined(items[:count])
    words, _, link = items[0].rpartition("\n")
    if not (words and fits(joined([f"…\n{link}"]))):
        words, link = items[0], ""

    def cut(length: int) -> str:
        return joined([f"{words[:length]}…\n{link}".strip()])

    return cut(_most(len(words), lambda n: fits(cut(n))))


def _items(text: str) -> list[str]:
    """An item's own words may hold a blank line, so one ends only after its link."""
    text = text.strip()
    ends = [0, *(link.end() for link in re.finditer(r"(?m)^https?://\S+(\n\n|\Z)", text))]
    if ends[-1] != len(text):
        return text.split("\n\n")
    return [text[start:end].strip() for start, end in pairwise(ends)] or [""]


def _most(limit: int, fits: Callable[[int], bool]) -> int:
    """The largest number from 1 to `limit` that fits, or else 0."""
    return bisect_left(range(1, limit + 1), True, key=lambda n: not fits(n))
