"""Collects the rows that a step inserts and updates, and writes them together.

A run's start and its end each change several tables, for many runs at once. SQLAlchemy would send
PostgreSQL a statement for each row. Here they all go in one statement, with each table's rows as
JSON. SQLite is in this process, so there each kind of change is one `executemany`.
"""

import json
from collections import defaultdict
from collections.abc import Mapping, Sequence
from functools import lru_cache
from typing import Any, NamedTuple

import msgspec
import sqlalchemy as sa
from sqlalchemy.dialects import postgresql

from portal.db import UtcTime, db, insert, on_sqlite

Values = Mapping[str, object]
_POSTGRES = postgresql.dialect()  # type: ignore[no-untyped-call]


class _Shape(NamedTuple):
    """One kind of change. Its rows are lists of the values of `where`, and then of `columns`."""

    table: sa.Table
    where: tuple[str, ...]  # empty for an insert
    columns: tuple[str, ...]

    @property
    def all_columns(self) -> list[sa.Column[Any]]:
        return [self.table.c[name] for name in (*self.where, *self.columns)]


Batches = dict[_Shape, list[list[object]]]


class Writes:
    """The changes of one statement cannot see each other, so none may depend on another."""

    def __init__(self) -> None:
        self._batches: Batches = defaultdict(list)
        self._earlier: list[Batches] = []
        self._updated: set[tuple[sa.Table, object]] = set()

    def insert(self, table: sa.Table, row: Values) -> None:
        row = {**_defaults(table), **row}
        self._batches[_Shape(table, (), tuple(row))].append([*row.values()])

    def update(self, table: sa.Table, where: Values, values: Values) -> None:
        """`where` has the row's `id`, and anything else that it must still hold."""
        if (table, where["id"]) in self._updated:  # a statement can update a row only once
            self._earlier.append(self._batches)
            self._batches, self._updated = defaultdict(list), set()
        self._updated.add((table, where["id"]))
        shape = _Shape(table, tuple(where), tuple(values))
        self._batches[shape].append([*where.values(), *values.values()])

    def write(self) -> None:
        """Raises RuntimeError if an update finds no row."""
        for batches in filter(None, self._take()):
            _write_to_sqlite(batches) if on_sqlite() else _write_to_postgres(batches)

    def write_and_add(
        self, table: sa.Table, rows: Sequence[Values], returning: Sequence[str] = ()
    ) -> Sequence[Any]:
        """As `write`, and also inserts those of these rows that no unique index refuses.

        The rows must have the same columns. Returns those that were added, whole unless
        `returning` names some of their columns.
        """
        names = tuple(returning or table.c.keys())
        if on_sqlite() or not rows:
            self.write()
            statement = _insert_for_sqlite(table, names)
            return db.session.connection().execute(statement, rows).all() if rows else []
        *earlier, batches = self._take()
        for each in earlier:
            _write_to_postgres(each)
        whole = [{**_defaults(table), **row} for row in rows]
        added = _Shape(table, (), columns := tuple(whole[0]))
        assert added not in batches
        batches[added] = [[row[name] for name in columns] for row in whole]
        found = _write_to_postgres(batches, names)
        return [row for row in found if row.id is not None]

    def _take(self) -> list[Batches]:
        taken = [*self._earlier, self._batches]
        self._batches, self._earlier, self._updated = defaultdict(list), [], set()
        return taken


@lru_cache
def _defaults(table: sa.Table) -> dict[str, object]:
    """The defaults that the model gives, of which the database knows nothing."""
    return {each.key: each.default.arg for each in table.c if each.default}  # type: ignore[attr-defined]


def _check(updated: int, batches: Batches) -> None:
    if updated != sum(len(rows) for shape, rows in batches.items() if shape.where):
        raise RuntimeError("A row changed, or was deleted, while it was meant to be locked.")


def _write_to_sqlite(batches: Batches) -> None:
    connection, updated = db.session.connection(), 0
    for shape, rows in batches.items():
        sql, converters = _sql_for_sqlite(shape, connection.dialect)
        for row in rows:
            for place, convert in converters:
                row[place] = convert(row[place])
        count = connection.exec_driver_sql(sql, [tuple(row) for row in rows]).rowcount
        updated += count if shape.where else 0
    _check(updated, batches)


@lru_cache(maxsize=256)
def _sql_for_sqlite(shape: _Shape, dialect: sa.Dialect) -> tuple[str, list[tuple[int, Any]]]:
    """Returns the statement, and what turns the values at some places into SQLite's."""
    columns = shape.all_columns
    sql = _change(shape, [f"?{place}" for place in range(1, len(columns) + 1)], "VALUES ({})", "")
    converters = (each.type.dialect_impl(dialect).bind_processor(dialect) for each in columns)
    return sql, [(place, convert) for place, convert in enumerate(converters) if convert]


@lru_cache
def _insert_for_sqlite(table: sa.Table, returning: tuple[str, ...]) -> sa.Executable:
    return insert(table).on_conflict_do_nothing().returning(*table.c[returning])


def _change(shape: _Shape, values: list[str], inserted: str, source: str) -> str:
    """`values` are SQL for each of a row's values, and `inserted` is a format for all of them."""
    table, names = shape.table.name, [f'"{each.name}"' for each in shape.all_columns]
    if not shape.where:
        return f"INSERT INTO {table} ({', '.join(names)}) {inserted.format(', '.join(values))} {source}"
    pairs = [f"{name} = {value}" for name, value in zip(names, values, strict=True)]
    where = " AND ".join(f"{table}.{pair}" for pair in pairs[: len(shape.where)])
    return f"UPDATE {table} SET {', '.join(pairs[len(shape.where) :])} {source} WHERE {where}"


def _write_to_postgres(batches: Batches, returning: tuple[str, ...] = ()) -> Sequence[Any]:
    """With `returning`, the last of the batches is of rows to add and return."""
    given: dict[str, object] = {}
    for number, (shape, rows) in enumerate(batches.items()):
        for place, none_is_null in _json_places(shape):
            for row in rows:
                is_null = none_is_null and row[place] is None
                row[place] = None if is_null else json.dumps(row[place])
        given[f"rows{number}"] = msgspec.json.encode(rows).decode()
        given[f"count{number}"] = len(rows)
    statement = _sql_for_postgres(tuple(batches), returning)
    found = db.session.connection().execute(statement, given).all()
    _check(found[0].updated, batches)
    return found


@lru_cache(maxsize=256)
def _json_places(shape: _Shape) -> list[tuple[int, bool]]:
    types = enumerate(each.type for each in shape.all_columns)
    return [(place, its.none_as_null) for place, its in types if isinstance(its, sa.JSON)]


@lru_cache(maxsize=256)
def _sql_for_postgres(shapes: tuple[_Shape, ...], returning: tuple[str, ...]) -> sa.Executable:
    changes = []
    for number, shape in enumerate(shapes):
        values = [_from_json(place, each) for place, each in enumerate(shape.all_columns)]
        # The limit tells the planner how few rows there are, so that it uses the primary key.
        rows = f"SELECT jsonb_array_elements(CAST(:rows{number} AS jsonb)) LIMIT :count{number}"
        changes.append(_change(shape, values, "SELECT {}", f"FROM ({rows}) AS given (cells)"))
        changes[-1] += " RETURNING 1" if shape.where else ""
    counts = [f"(SELECT count(*) FROM change{n})" for n, each in enumerate(shapes) if each.where]
    select = f"SELECT {' + '.join(counts) or 0} AS updated"
    columns = list(shapes[-1].table.c[returning]) if returning else []
    if columns:
        names = ", ".join(f'"{each.name}"' for each in columns)
        changes[-1] += f" ON CONFLICT DO NOTHING RETURNING {names}"
        select += f", added.* FROM (SELECT) AS one LEFT JOIN change{len(shapes) - 1} added ON true"
    parts = ", ".join(f"change{number} AS ({change})" for number, change in enumerate(changes))
    return sa.text(f"WITH {parts} {select}").columns(sa.column("updated"), *columns)


def _from_json(place: int, column: sa.Column[Any]) -> str:
    if isinstance(column.type, UtcTime):
        return f"CAST(given.cells ->> {place} AS timestamptz) AT TIME ZONE 'UTC'"
    # A cast to an enum's varchar would cut a long value short, where the column refuses it.
    name = "text" if isinstance(column.type, sa.String) else column.type.compile(_POSTGRES)
    return f"CAST(given.cells ->> {place} AS {name})"
