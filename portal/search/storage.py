"""The table of each source's terms: FTS5 on SQLite, and arrays under a GIN index on PostgreSQL.

Neither database parses text or a search, as they disagree on what a word is. They get each term's
CRC-32, which is short and has no syntax. A collision costs only a needless read.
"""

from collections.abc import Collection, Iterable, Iterator, Mapping
from zlib import crc32

import sqlalchemy as sa

from portal.db import db, on_sqlite, transaction
from portal.migrations import SEARCH_TABLES
from portal.search.sources import Source

# Before SQLite 3.43, each purge adds two levels to an FTS5 index, and one with over 2,000 is taken
# to be corrupt. Emptying the index resets them.
MAX_PURGES = 500
_PAGES_TO_MERGE = 100
# GIN cannot give its matches in order. So each document has a term for its block of ids too, and
# a lookup tries this many of the newest blocks, and then this many, before all of the rest.
_BLOCK, _BLOCKS_TO_TRY = 1024, (2, 16)


def code(term: str) -> int:
    """Returns the term's checksum as a signed number, because PostgreSQL's integers are signed."""
    return crc32(term.encode(errors="replace")) - 2**31


def owner_code(owner: int) -> int:
    return code(f"owner {owner}")  # no word has a space


def _block_code(block: int) -> int:
    return code(f"block {block}")


def _tokens(codes: Iterable[int], separator: str = " ") -> str:
    return separator.join([f"{each + 2**31:x}" for each in codes])


def _array(codes: Iterable[int]) -> str:
    return f"{{{','.join(map(str, codes))}}}"


def _table(source: Source) -> sa.TableClause:
    """The id is called `rowid` on both databases, as FTS5 allows no other name."""
    return sa.table(SEARCH_TABLES + source.name, sa.column("rowid"), sa.column("terms"))


def entry(document: int, codes: Collection[int]) -> str:
    """Returns what `add` stores. It is separate so that it can come before the transaction."""
    return _tokens(codes) if on_sqlite() else _array([*codes, _block_code(document // _BLOCK)])


def add(source: Source, entries: Mapping[int, str]) -> None:
    terms = ":terms" if on_sqlite() else "CAST(:terms AS integer[])"
    adding = sa.text(f"INSERT INTO {_table(source).name} (rowid, terms) VALUES (:id, {terms})")
    # FTS5 writes a new segment whenever an id is lower than the last.
    if rows := [{"id": each, "terms": entries[each]} for each in sorted(entries)]:
        db.session.execute(adding, rows)


def remove(source: Source, ids: Collection[int]) -> None:
    table = _table(source)
    db.session.execute(table.delete().where(table.c.rowid.in_(ids)))


def remove_some(source: Source, most_terms: int) -> bool:
    """Takes one step towards an empty index. Returns False once it is empty."""
    table, ids = _table(source), []
    size = sa.func.length(table.c.terms) // 9 if on_sqlite() else sa.literal(100)
    with db.session.execute(sa.select(table.c.rowid, size).limit(1000)) as rows:
        for document, terms in rows:
            ids.append(document)
            if (most_terms := most_terms - terms) <= 0:
                break
    if ids:
        remove(source, ids)
    elif on_sqlite():
        db.session.execute(sa.text(f"INSERT INTO {table.name} ({table.name}) VALUES ('rebuild')"))
    return bool(ids)


def merge_some(source: Source, purging: bool) -> bool:
    """Does a little of FTS5's merging, and returns whether there was any to do.

    FTS5 keeps a removed document's terms until all of its segments are merged into one, which is
    what a purge does. PostgreSQL leaves all of this to autovacuum, as it does for any table.
    """
    if not on_sqlite():
        return False
    name, changes = _table(source).name, sa.select(sa.func.total_changes())
    merging = sa.text(f"INSERT INTO {name} ({name}, rank) VALUES ('merge', :pages)")
    with transaction():
        before: int = db.session.scalars(changes).one()
        db.session.execute(merging, {"pages": -_PAGES_TO_MERGE if purging else _PAGES_TO_MERGE})
        after: int = db.session.scalars(changes).one()
    return after - before > 1


def matches(
    source: Source, all_of: Collection[int], one_of: Collection[int], before: int
) -> Iterator[int]:
    """Yields the ids below `before` that have these codes, highest first. `one_of` may be empty."""
    lookup = _matches_in_fts5 if on_sqlite() else _matches_in_gin
    return lookup(_table(source).name, all_of, one_of or all_of, before)


def _matches_in_fts5(
    name: str, all_of: Collection[int], one_of: Collection[int], before: int
) -> Iterator[int]:
    wanted, size = _tokens(all_of, " AND "), 128
    if one_of is not all_of:
        wanted += f" AND ({_tokens(one_of, ' OR ')})"
    page = sa.text(
        f"SELECT rowid FROM {name} WHERE {name} MATCH :wanted AND rowid < :before "
        "ORDER BY rowid DESC LIMIT :size"
    )
    while True:
        ids = db.session.scalars(page, {"wanted": wanted, "before": before, "size": size}).all()
        yield from ids
        if len(ids) < size:
            return
        before, size = ids[-1], min(4 * size, 8192)


def _matches_in_gin(
    name: str, all_of: Collection[int], one_of: Collection[int], before: int
) -> Iterator[int]:
    arrays = ", ".join(f"CAST(:{each} AS integer[])" for each in ("all_of", "one_of", "blocks"))
    found = sa.text(
        f"SELECT id FROM {name}_with({arrays}) AS id "
        "WHERE id >= :start AND id < :before ORDER BY id DESC"
    ).bindparams(all_of=_array(all_of), one_of=_array(one_of))
    for count in (*_BLOCKS_TO_TRY, None):
        newest = (before - 1) // _BLOCK
        start = (newest - count + 1) * _BLOCK if count else 0
        # Every match has the terms that are wanted, so those set no limit.
        blocks = [_block_code(newest - each) for each in range(count)] if count else all_of
        span = {"blocks": _array(blocks), "start": start, "before": before}
        yield from db.session.scalars(found, span).all()
        if (before := start) <= 0:
            return
