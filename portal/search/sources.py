"""What the search needs to know of one kind of document."""

from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import NamedTuple

from sqlalchemy.orm import InstrumentedAttribute


class Document(NamedTuple):
    id: int
    text: str
    label: str | None = None  # a word that finds it only if it is typed in full
    owner: int | None = None  # a search can be limited to the documents of some owners


@dataclass(frozen=True)
class Source:
    name: str
    key: InstrumentedAttribute[int]  # a document's id
    # Yields those of these documents that exist, in the order given, and reads a few at a time.
    read: Callable[[Sequence[int]], Iterator[Document]]
    by_prefix: bool = False  # whether the start of a word finds it
    # These two are for a source whose changes no trigger records. The first records some, and
    # returns whether there are more. The second lists the documents whose changes are still to
    # be recorded.
    record_changes: Callable[[datetime], bool] = lambda _now: False
    unrecorded: Callable[[], Collection[int]] = tuple
