"""A digest is several alerts in one message. This module writes one, and fits it to a size limit."""

from bisect import bisect_left
from collections.abc import Callable

from pydantic import BaseModel

Fits = Callable[[str], bool]


class Item(BaseModel):
    text: str
    link: str

    def __str__(self) -> str:
        return f"{self.text}\n{self.link}"


class Digest(BaseModel):
    items: list[Item]
    total: int  # may be more than the items, as a long digest keeps only its first ones

    @property
    def title_suffix(self) -> str:
        """What follows the first item's title in the digest's title."""
        return f", and {self.total - 1} more" if self.total > 1 else ""

    @property
    def text(self) -> str:
        return "\n".join(f"{item}\n" for item in self.items)


class ChatBody(BaseModel):
    """The body of an outgoing message for Apprise, which is stored as JSON."""

    # Release 0.1.0 writes and reads only the text, and its workers go on during an upgrade.
    text: str
    digest: Digest | None = None
    recovered: bool
    incident: str


def shorten_title(title: str, limit: int, suffix: str = "") -> str:
    """Cuts a title that is too long, but keeps the suffix with which it ends."""
    if len(title) <= limit:
        return title
    ending = f"…{suffix}"
    return title[: max(0, limit - len(ending))] + ending


def shorten(digest: Digest, fits: Fits) -> str:
    """Returns as many whole items as fit, and a note of how many are left out.

    If even the first item is too long, its text is cut and its link is kept.
    """

    def with_note(shown: list[str]) -> str:
        left_out = digest.total - len(shown)
        note = [f"{left_out:,} more did not fit in this message."] if left_out else []
        return "\n\n".join([*shown, *note])

    items = [str(item) for item in digest.items]
    if fits(with_note(items)):
        return with_note(items)
    if count := _largest(len(items) - 1, lambda n: fits(with_note(items[:n]))):
        return with_note(items[:count])
    text, link = digest.items[0].text, digest.items[0].link
    if not fits(with_note([f"…\n{link}"])):
        text, link = items[0], ""

    def cut(length: int) -> str:
        return with_note([f"{text[:length]}…\n{link}".strip()])

    return cut(_largest(len(text), lambda n: fits(cut(n))))


def shorten_text(text: str, fits: Fits) -> str:
    """As `shorten`, for a message that has only its text."""
    if fits(text := text.strip()):
        return text

    def cut(length: int) -> str:
        return f"{text[:length]}…\n\nThe rest did not fit in this message."

    return cut(_largest(len(text), lambda n: fits(cut(n))))


def _largest(limit: int, fits: Callable[[int], bool]) -> int:
    """The largest number from 1 to `limit` that fits, or else 0."""
    return bisect_left(range(1, limit + 1), True, key=lambda n: not fits(n))
