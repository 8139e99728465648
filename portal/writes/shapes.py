"""The kinds of change that rows are grouped by, and the SQL that both databases share."""

from typing import Any, NamedTuple

import sqlalchemy as sa


class Shape(NamedTuple):
    """One kind of change. Its rows are lists of the values of `where`, and then of `columns`."""

    table: sa.Table
    where: tuple[str, ...]  # empty for an insert
    columns: tuple[str, ...]

    @property
    def all_columns(self) -> list[sa.Column[Any]]:
        return [self.table.c[name] for name in (*self.where, *self.columns)]


Batches = dict[Shape, list[list[object]]]


def check_count(updated: int, batches: Batches) -> None:
    if updated != sum(len(rows) for shape, rows in batches.items() if shape.where):
        raise RuntimeError("A row changed, or was deleted, while it was meant to be locked.")


def sql_of(shape: Shape, values: list[str], inserted: str, source: str) -> str:
    """`values` are SQL for each of a row's values, and `inserted` is a format for all of them."""
    table, names = shape.table.name, [f'"{each.name}"' for each in shape.all_columns]
    if not shape.where:
        return f"INSERT INTO {table} ({', '.join(names)}) {inserted.format(', '.join(values))} {source}"
    pairs = [f"{name} = {value}" for name, value in zip(names, values, strict=True)]
    where = " AND ".join(f"{table}.{pair}" for pair in pairs[: len(shape.where)])
    return f"UPDATE {table} SET {', '.join(pairs[len(shape.where) :])} {source} WHERE {where}"
