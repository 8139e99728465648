"""SQLite is in this process, so each kind of change is one `executemany`, straight to its driver."""

from functools import lru_cache
from typing import Any

import sqlalchemy as sa

from portal.db import db, insert
from portal.writes.shapes import Batches, Shape, check_count, sql_of


def write(batches: Batches) -> None:
    connection, updated = db.session.connection(), 0
    for shape, rows in batches.items():
        sql, converters = _statement(shape, connection.dialect)
        for row in rows:
            for place, convert in converters:
                row[place] = convert(row[place])
        count = connection.exec_driver_sql(sql, [tuple(row) for row in rows]).rowcount
        updated += count if shape.where else 0
    check_count(updated, batches)


@lru_cache(maxsize=256)
def _statement(shape: Shape, dialect: sa.Dialect) -> tuple[str, list[tuple[int, Any]]]:
    """Returns the statement, and what turns the values at some places into SQLite's."""
    columns = shape.all_columns
    sql = sql_of(shape, [f"?{place}" for place in range(1, len(columns) + 1)], "VALUES ({})", "")
    converters = (each.type.dialect_impl(dialect).bind_processor(dialect) for each in columns)
    return sql, [(place, convert) for place, convert in enumerate(converters) if convert]


@lru_cache
def insert_new(table: sa.Table, returning: tuple[str, ...]) -> sa.Executable:
    return insert(table).on_conflict_do_nothing().returning(*table.c[returning])
