"""Reads a ping's request: what it reports, and the output in its body. These are pure rules."""

from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from datetime import date
from enum import StrEnum

from portal.errors import Invalid
from portal.executor.masking import Masker
from portal.executor.spool import CHUNK

KEPT_CHUNKS = 8  # from each end of a body


class PingKind(StrEnum):
    START = "start"
    LOG = "log"
    SUCCESS = "success"
    FAIL = "fail"


@dataclass(frozen=True)
class Ping:
    kind: PingKind
    exit_code: int | None = None
    rid: str = ""  # the sender's own id for the run
    business_date: date | None = None
    body: Sequence[tuple[int, bytes]] = ()  # pieces, each with its offset


def read_suffix(suffix: str) -> tuple[PingKind, int | None]:
    """Returns what the end of the URL reports, and its exit code if it has one."""
    if suffix.isascii() and suffix.isdigit() and len(suffix) <= 3 and int(suffix) <= 255:
        return PingKind.FAIL if int(suffix) else PingKind.SUCCESS, int(suffix)
    if suffix.lower() not in tuple(PingKind):
        raise Invalid("After the URL, write /start, /fail, /log or an exit code from /0 to /255.")
    kind = PingKind(suffix.lower())
    return kind, 0 if kind is PingKind.SUCCESS else None


def _masked(body: Iterable[bytes], url_key: str) -> Iterator[bytes]:
    """Masks the URL's key, because a script that runs with `set -x` prints its own ping URL."""
    masker = Masker([], [url_key])
    yield from map(masker.feed, body)
    yield masker.flush()


def ends_of(body: Iterable[bytes], url_key: str) -> list[tuple[int, bytes]]:
    head: list[tuple[int, bytes]] = []
    tail: deque[tuple[int, bytes]] = deque(maxlen=KEPT_CHUNKS)
    start, held = 0, b""
    for data in _masked(body, url_key):
        held += data
        while len(held) >= CHUNK:
            (head if len(head) < KEPT_CHUNKS else tail).append((start, held[:CHUNK]))
            start, held = start + CHUNK, held[CHUNK:]
    return [*head, *tail, *([(start, held)] if held else [])]
