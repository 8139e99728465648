"""Finds the documents that have all of a search's words, newest first."""

import time
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, field
from heapq import merge
from itertools import groupby, islice, takewhile
from typing import NamedTuple

import sqlalchemy as sa

from portal.db import db
from portal.search import storage, words
from portal.search.models import Change, IndexState
from portal.search.sources import Document, Source

# Seconds after which a search stops reading, and says where. That takes an index that is still
# being built, or very many candidates that do not match or are not allowed.
TIME_LIMIT = 3.0
_LARGEST_BATCH = _FEW = 1000
_NO_INDEX = 2**63  # above every id
_BEFORE_MATCH, _EXCERPT, _LINES = 60, 200, 3


@dataclass(frozen=True)
class Search:
    source: Source
    text: str
    allowed: sa.Select[int]  # the ids that the reader may see, and that meet the other filters
    # The owners of all of those, if the reader may not see everything. The time that a search takes
    # then does not depend on the words of anybody else's documents.
    owners: Collection[int] = ()
    # Selects all the allowed ids and perhaps more, quickly. If the words are common and these are
    # few, the search reads these instead.
    narrowing: sa.Select[int] | None = None
    seconds: float | None = None  # in place of TIME_LIMIT


class Excerpt(NamedTuple):
    """A line that has one of the words, or a part of a long line."""

    text: str
    word: str


@dataclass
class Found:
    excerpts: dict[int, list[Excerpt]] = field(default_factory=dict)  # of each match, by its id
    go_on_before: int | None = None  # None if nothing older matches
    out_of_time: bool = False


def find(search: Search, before: int | None, limit: int) -> Found:
    """Returns the first `limit` matches whose ids are below `before`."""
    if not (wanted := words.of_search(search.text)):  # the text was nothing but accents
        return Found()
    deadline = time.monotonic() + (search.seconds or TIME_LIMIT)
    end, unbuilt_below = _extent(search.source)
    end = before or end
    while True:
        candidates = _candidates(search, wanted, range(unbuilt_below, end), limit + 1, deadline)
        found = _matches(search, wanted, candidates, limit, deadline)
        # If a rebuild has begun to empty the index meanwhile, that may have named too few.
        relied_on, unbuilt_below = unbuilt_below, _extent(search.source)[1]
        if min(end, unbuilt_below) <= relied_on:
            return found


def _extent(source: Source) -> tuple[int, int]:
    """Returns an id that is above every document's, and the lowest that the index has reached."""
    state = sa.select(IndexState.unbuilt_below).filter_by(source=source.name).scalar_subquery()
    newest, unbuilt_below = db.session.execute(sa.select(sa.func.max(source.key), state)).one()
    return (newest or 0) + 1, _NO_INDEX if unbuilt_below is None else unbuilt_below


def _matches(
    search: Search,
    wanted: Sequence[str],
    candidates: Iterator[Sequence[int]],
    limit: int,
    deadline: float,
) -> Found:
    found = Found()
    for ids in candidates:
        for document in search.source.read(ids):
            if found.out_of_time:
                return found
            if (excerpts := _excerpts(document, wanted, search.source.by_prefix)) is not None:
                if len(found.excerpts) == limit:
                    return found
                found.excerpts[document.id] = excerpts
            found.go_on_before, found.out_of_time = document.id, time.monotonic() > deadline
    return Found(found.excerpts)


def _excerpts(document: Document, wanted: Sequence[str], by_prefix: bool) -> list[Excerpt] | None:
    """Returns a few lines that have the words, or None if the document lacks any of the words.

    The first line of each word is chosen before any word's second.
    """
    folded, places = words.fold(document.text), []
    for word in wanted:
        if (at := words.position(word, folded, by_prefix)) is not None:
            places.append((at, word))
        elif word != document.label:
            return None
    lines: dict[int, Excerpt] = {}  # by where the line ends
    while places and len(lines) < _LINES:
        at, word = places.pop(0)
        end = len(folded) if (end := folded.find("\n", at)) < 0 else end
        lines.setdefault(end, Excerpt(_line_at(at, document, folded), word))
        if (later := words.position(word, folded, by_prefix, end)) is not None:
            places.append((later, word))
    return [lines[end] for end in sorted(lines)]


def _line_at(first: int, document: Document, folded: str) -> str:
    number = folded.count("\n", 0, first)
    line = document.text.split("\n", number + 1)[number]
    column = first - folded.rfind("\n", 0, first) - 1
    # Folding changes the length of some letters, so the column in the line is an estimate.
    column = column * len(line) // len(folded[first - column :].partition("\n")[0])
    start = max(0, min(column - _BEFORE_MATCH, len(line) - _EXCERPT))
    end = start + _EXCERPT
    return "…" * bool(start) + line[start:end].strip() + "…" * (end < len(line))


def _candidates(
    search: Search, wanted: Sequence[str], indexed: range, size: int, deadline: float
) -> Iterator[Sequence[int]]:
    """Yields batches of the allowed ids below `indexed.stop` that may match, highest first."""
    key, narrowing = search.source.key, search.narrowing
    ids, unindexed_below = _from_index(search, wanted, indexed)
    while batch := list(islice(ids, size)):
        yield sorted(db.session.scalars(search.allowed.where(key.in_(batch))), reverse=True)
        if time.monotonic() > deadline:
            # The search must stop at an allowed id. Any other would show who else has the words.
            unindexed_below = batch[-1]
            break
        if narrowing is not None and len(batch) > _FEW // 10:
            if len(few := db.session.scalars(narrowing.limit(_FEW)).all()) < _FEW:
                older = (each for each in few if each < batch[-1])
                ids, unindexed_below = iter(sorted(older, reverse=True)), 0
            narrowing = None
        size = min(4 * size, _LARGEST_BATCH)
    in_order = search.allowed.order_by(key.desc())
    while unindexed_below and (
        rest := db.session.scalars(in_order.where(key < unindexed_below).limit(size)).all()
    ):
        yield rest
        unindexed_below, size = rest[-1], min(4 * size, _LARGEST_BATCH)


def _from_index(search: Search, wanted: Sequence[str], indexed: range) -> tuple[Iterator[int], int]:
    """Returns the ids that the index names or is out of date for, and the id at which it ends.

    A change is first unrecorded, then recorded and then indexed. These are read in that order, so
    that one which moves on meanwhile is not missed.
    """
    source = search.source
    terms = {term for word in wanted for term in words.terms_to_find(word, source.by_prefix)}
    if not (indexed and terms):
        return iter(()), indexed.stop
    changed = set(source.unrecorded())
    changed.update(db.session.scalars(sa.select(Change.document).filter_by(source=source.name)))
    owners = list(map(storage.owner_code, search.owners))
    named = storage.matches(source, list(map(storage.code, terms)), owners, indexed.stop)
    recent = sorted((each for each in changed if each in indexed), reverse=True)
    distinct = (each for each, _ in groupby(merge(named, recent, reverse=True)))
    return takewhile(indexed.__contains__, distinct), indexed.start
