"""Keeps a source's index up to date, in short transactions. Any number of schedulers may do so."""

import sqlite3
import time
from collections.abc import Collection, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass, field
from datetime import datetime

import sqlalchemy as sa

from portal.db import db, insert, insert_all, on_sqlite, transaction, wipe_log
from portal.incremental import Overtaken, unless_overtaken
from portal.search import storage, words
from portal.search.models import Change, IndexState
from portal.search.sources import Document, Source

# A transaction ends with the document that brings it to either of these.
BATCH_DOCUMENTS, BATCH_TERMS = 1000, 20_000
MAX_TERMS = 200_000  # of one document


@transaction()
def rebuild(source: Source) -> None:
    """Tells the schedulers to empty the index and to build it again."""
    _update(source, revision=IndexState.revision + 1, unbuilt_below=None)


def progress(source: Source) -> float | None:
    """Returns the share of the existing documents that is indexed, or None once all are."""
    ends = sa.select(IndexState.build_from, IndexState.unbuilt_below).filter_by(source=source.name)
    start, reached = db.session.execute(ends).first() or (0, None)
    oldest = None if reached == 0 else db.session.scalar(sa.select(sa.func.min(source.key)))
    if oldest is None or (reached is not None and reached <= oldest):
        return None
    return 0.0 if reached is None else (start - reached) / (start - oldest)


def erase(source: Source, ids: Collection[int]) -> None:
    """Removes these documents, in the transaction that erases their text.

    Only their terms' checksums can be left in the database's files, until `step` purges them.
    """
    _update(source, revision=IndexState.revision + 1, erasures=IndexState.erasures + 1)
    storage.remove(source, ids)


def record_changes(source_name: str, ids: Collection[int]) -> None:
    insert_all(Change, [{"source": source_name, "document": each} for each in ids])


def step(source: Source, now: datetime) -> bool:
    """Does one batch of whatever is to be done, and returns whether there may be more."""
    has_more = source.record_changes(now)
    is_changed = sa.exists().where(Change.source == source.name, ~Change.too_large)
    found = sa.select(IndexState, is_changed).filter_by(source=source.name)
    if not (row := db.session.execute(found.execution_options(populate_existing=True)).first()):
        with transaction():
            new = insert(IndexState).values(source=source.name)
            db.session.execute(new.on_conflict_do_nothing())
        return True
    state, has_changes = row
    revision, unbuilt_below = state.revision, state.unbuilt_below
    try:
        if unbuilt_below is None:
            _empty(source, revision)
        elif state.erasures > state.purged:
            _purge(source, state.erasures)
        # These take turns, as a busy Rota always has changes.
        elif unbuilt_below and (revision % 2 or not has_changes):
            _index_existing(source, revision, unbuilt_below)
        elif has_changes:
            has_more |= _index_changes(source, revision) or bool(unbuilt_below)
            _merge(source)
            return has_more
        else:
            return has_more
    except Overtaken:  # by another scheduler, an erasure or a rebuild
        return True
    _merge(source)
    return True


def _update(source: Source, **values: object) -> None:
    db.session.execute(sa.update(IndexState).filter_by(source=source.name).values(values))


def _writing(source: Source, revision: int) -> AbstractContextManager[None]:
    """A transaction that raises `Overtaken` if the index is no longer at this revision."""
    unchanged = sa.update(IndexState).filter_by(source=source.name, revision=revision)
    return unless_overtaken(unchanged.values(revision=revision + 1))


def _merge(source: Source, purging: bool = False) -> None:
    while storage.merge_some(source, purging):
        time.sleep(0.02)  # other processes poll for SQLite's write lock, and must find it free


def _purge(source: Source, erasures: int) -> None:
    if on_sqlite() and erasures >= storage.MAX_PURGES and sqlite3.sqlite_version_info < (3, 43):
        rebuild(source)
        return
    _merge(source, purging=True)
    with transaction():
        still = sa.update(IndexState).filter_by(source=source.name, erasures=erasures)
        db.session.execute(still.values(purged=erasures))
    wipe_log()


def _empty(source: Source, revision: int) -> None:
    """Takes one step towards an empty index. Changes are deleted too, as all is read afterwards."""
    changes = sa.select(Change.id).filter_by(source=source.name).limit(5 * BATCH_DOCUMENTS)
    with _writing(source, revision):
        if storage.remove_some(source, BATCH_TERMS):
            return
        deleting = sa.delete(Change).where(Change.id.in_(changes)).returning(Change.id)
        if len(db.session.scalars(deleting).all()) == 5 * BATCH_DOCUMENTS:
            return
        newest = db.session.scalar(sa.select(sa.func.max(source.key)))
        start = 0 if newest is None else newest + 1
        _update(source, build_from=start, unbuilt_below=start, erasures=0, purged=0)
    wipe_log()


def _index_changes(source: Source, revision: int) -> bool:
    """Only the rows that were read are deleted, as one with a lower id may still be uncommitted."""
    found = sa.select(Change.id, Change.document).where(
        Change.source == source.name, ~Change.too_large
    )
    changes = db.session.execute(
        found.order_by(Change.document.desc()).limit(BATCH_DOCUMENTS)
    ).all()
    if not changes:
        return False
    batch = _Batch.read(source, sorted({each.document for each in changes}, reverse=True))
    done = [each.id for each in changes if each.document >= batch.ids[-1]]
    with _writing(source, revision):
        batch.write(source)
        db.session.execute(sa.delete(Change).where(Change.id.in_(done)))
    return len(done) < len(changes) or len(changes) == BATCH_DOCUMENTS


def _index_existing(source: Source, revision: int, below: int) -> None:
    older = sa.select(source.key).where(source.key < below).order_by(source.key.desc())
    batch = _Batch.read(source, db.session.scalars(older.limit(BATCH_DOCUMENTS)).all())
    with _writing(source, revision):
        batch.write(source)
        _update(source, unbuilt_below=batch.ids[-1] if batch.ids else 0)


@dataclass
class _Batch:
    ids: Sequence[int]  # highest first; one that has no text any more has no entry
    entries: dict[int, str] = field(default_factory=dict)
    too_large: list[int] = field(default_factory=list)

    @classmethod
    def read(cls, source: Source, ids: Sequence[int]) -> "_Batch":
        """Reads as many of these documents as fit in one transaction."""
        batch, room = cls(ids), BATCH_TERMS
        known: dict[str, list[int]] = {}
        for document in source.read(ids):
            codes = _codes(document, source.by_prefix, known)
            if len(codes) > MAX_TERMS:
                batch.too_large.append(document.id)
            elif document.text:
                batch.entries[document.id] = storage.entry(document.id, codes)
            if (room := room - len(codes)) <= 0:
                batch.ids = ids[: ids.index(document.id) + 1]
                break
        return batch

    def write(self, source: Source) -> None:
        storage.remove(source, self.ids)
        storage.add(source, self.entries)
        marks = sa.delete(Change).filter_by(source=source.name).where(Change.too_large)
        db.session.execute(marks.where(Change.document.in_(self.ids)))
        mark = {"source": source.name, "too_large": True}
        insert_all(Change, [mark | {"document": each} for each in self.too_large])


def _codes(document: Document, by_prefix: bool, known: dict[str, list[int]]) -> set[int]:
    """Stops soon after MAX_TERMS. `known` has the codes of the words that the batch has met."""
    codes = {storage.code(document.label)} if document.label else set()
    if document.owner is not None:
        codes.add(storage.owner_code(document.owner))
    for word in set(words.fold(document.text).split()):
        if word not in known:
            known[word] = list(map(storage.code, words.terms_to_index(word, by_prefix)))
        codes.update(known[word])
        if len(codes) > MAX_TERMS:
            break
    return codes
