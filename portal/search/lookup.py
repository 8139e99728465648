"""Finds the documents that have all of a search's words, newest first."""

import time
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, field
from heapq import merge
from itertools import groupby, islice, takewhile

import sqlalchemy as sa

from portal.db import db
from portal.search import storage, words
from portal.search.models import Change, IndexState
from portal.search.sources import Document, Source

# Seconds after which a search stops reading, and says where. That takes an index that is still
# being built, or very many candidates that do not match.
TIME_LIMIT = 3.0
_LARGEST_BATCH = _FEW = 1000
_BEFORE_MATCH, _EXCERPT = 60, 200


@dataclass(frozen=True)
class Search:
    source: Source
    text: str
    allowed: sa.Select[int]  # the ids that the reader may see, and that meet the other filters
    # The owners of all of those, if the reader may not see everything. The time that a search takes
    # then does not depend on the words of anybody else's documents.
    owners: Collection[int] = ()
    # Selects, by an index, all the allowed ids and perhaps more. If the words are common and these
    # are few, the search reads these instead.
    narrowing: sa.Select[int] | None = None


@dataclass
class Found:
    excerpts: dict[int, str] = field(default_factory=dict)  # of each match, by its id
    go_on_before: int | None = None  # None if nothing older matches
    out_of_time: bool = False


def find(search: Search, before: int | None, limit: int) -> Found:
    """Returns the first `limit` matches whose ids are below `before`."""
    wanted, found = words.of_search(search.text), Found()
    if not wanted:  # the text was nothing but accents
        return found
    deadline = time.monotonic() + TIME_LIMIT
    for ids in _candidates(search, wanted, before, limit + 1):
        for document in search.source.read(ids):
            if found.out_of_time:
                return found
            if (excerpt := _excerpt(document, wanted, search.source.by_prefix)) is not None:
                if len(found.excerpts) == limit:
                    return found
                found.excerpts[document.id] = excerpt
            found.go_on_before, found.out_of_time = document.id, time.monotonic() > deadline
    return Found(found.excerpts)


def _excerpt(document: Document, wanted: Sequence[str], by_prefix: bool) -> str | None:
    """Returns the line that has the first word, or None if the document lacks any of the words."""
    folded, first = words.fold(document.text), None
    for word in wanted:
        if (at := words.position(word, folded, by_prefix)) is None and word != document.label:
            return None
        first = at if first is None else first
    if first is None:
        return ""
    number = folded.count("\n", 0, first)
    line = document.text.split("\n", number + 1)[number]
    column = first - folded.rfind("\n", 0, first) - 1
    # Folding changes the length of some letters, so the column in the line is an estimate.
    column = column * len(line) // len(folded[first - column :].partition("\n")[0])
    start = max(0, min(column - _BEFORE_MATCH, len(line) - _EXCERPT))
    end = start + _EXCERPT
    return "…" * bool(start) + line[start:end].strip() + "…" * (end < len(line))


def _candidates(
    search: Search, wanted: Sequence[str], before: int | None, size: int
) -> Iterator[Sequence[int]]:
    """Yields batches of the allowed ids that may match, highest first."""
    key, narrowing = search.source.key, search.narrowing
    ids, unindexed_below = _from_index(search, wanted, before)
    while batch := list(islice(ids, size)):
        yield sorted(db.session.scalars(search.allowed.where(key.in_(batch))), reverse=True)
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


def _from_index(
    search: Search, wanted: Sequence[str], before: int | None
) -> tuple[Iterator[int], int]:
    """Returns the ids that the index names or is out of date for, and the id at which it ends.

    A change is first unrecorded, then recorded and then indexed. These are read in that order, so
    that one which moves on meanwhile is not missed.
    """
    source = search.source
    changed = set(source.unrecorded())
    changed.update(db.session.scalars(sa.select(Change.document).filter_by(source=source.name)))
    state = sa.select(IndexState.unbuilt_below).filter_by(source=source.name).scalar_subquery()
    newest, unbuilt_below = db.session.execute(sa.select(sa.func.max(source.key), state)).one()
    end = (newest or 0) + 1 if before is None else before
    terms = {term for word in wanted for term in words.terms_to_find(word, source.by_prefix)}
    if unbuilt_below is None or not terms:
        return iter(()), end
    owners = list(map(storage.owner_code, search.owners))
    indexed = storage.matches(source, list(map(storage.code, terms)), owners, end)
    recent = sorted((each for each in changed if each < end), reverse=True)
    distinct = (each for each, _ in groupby(merge(indexed, recent, reverse=True)))
    return takewhile(lambda each: each >= unbuilt_below, distinct), min(end, unbuilt_below)
