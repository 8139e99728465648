"""Collects rows to insert and to update, in any tables, and writes them together.

A run's start and its end each change several tables, for many runs at once. SQLAlchemy would send
PostgreSQL a statement for each row. Code that is not on a run's path can use `db.insert_all`.
"""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from functools import lru_cache
from typing import Any

import sqlalchemy as sa

from portal.db import db, on_sqlite
from portal.writes import postgresql, sqlite
from portal.writes.shapes import Batches, Shape

Values = Mapping[str, object]


class Writes:
    """The changes of one statement cannot see each other, so none may depend on another."""

    def __init__(self) -> None:
        self._batches: Batches = defaultdict(list)
        self._earlier: list[Batches] = []
        self._updated: set[tuple[sa.Table, object]] = set()

    def insert(self, table: sa.Table, row: Values) -> None:
        row = {**_defaults(table), **row}
        self._batches[Shape(table, (), tuple(row))].append([*row.values()])

    def update(self, table: sa.Table, where: Values, values: Values) -> None:
        """`where` has the row's `id`, and anything else that it must still hold."""
        if (table, where["id"]) in self._updated:  # a statement can update a row only once
            self._earlier.append(self._batches)
            self._batches, self._updated = defaultdict(list), set()
        self._updated.add((table, where["id"]))
        shape = Shape(table, tuple(where), tuple(values))
        self._batches[shape].append([*where.values(), *values.values()])

    def write(self) -> None:
        """Raises RuntimeError if an update finds no row."""
        for batches in filter(None, self._take()):
            (sqlite if on_sqlite() else postgresql).write(batches)

    def write_and_insert_new(
        self, table: sa.Table, rows: Sequence[Values], returning: Sequence[str] = ()
    ) -> Sequence[Any]:
        """As `write`, and also inserts those of these rows that no unique index refuses.

        The rows must have the same columns. Returns those that were added, whole unless
        `returning` names some of their columns.
        """
        names = tuple(returning or table.c.keys())
        if on_sqlite() or not rows:
            self.write()
            statement = sqlite.insert_new(table, names)
            return db.session.connection().execute(statement, rows).all() if rows else []
        *earlier, batches = self._take()
        for each in earlier:
            postgresql.write(each)
        whole = [{**_defaults(table), **row} for row in rows]
        added = Shape(table, (), columns := tuple(whole[0]))
        assert added not in batches
        batches[added] = [[row[name] for name in columns] for row in whole]
        found = postgresql.write(batches, names)
        return [row for row in found if row.id is not None]

    def _take(self) -> list[Batches]:
        taken = [*self._earlier, self._batches]
        self._batches, self._earlier, self._updated = defaultdict(list), [], set()
        return taken


@lru_cache
def _defaults(table: sa.Table) -> dict[str, object]:
    """The defaults that the model gives, of which the database knows nothing. They must be constants."""
    return {each.key: each.default.arg for each in table.c if each.default}  # type: ignore[attr-defined]
