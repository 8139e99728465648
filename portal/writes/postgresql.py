"""Sends PostgreSQL every kind of change in one statement, with the rows of each as JSON:

    WITH change0 AS (
        UPDATE runs SET state = CAST(given.cells ->> 1 AS text)
        FROM (SELECT jsonb_array_elements(CAST(:rows0 AS jsonb)) LIMIT :count0) AS given (cells)
        WHERE runs.id = CAST(given.cells ->> 0 AS BIGINT) RETURNING 1
    ), change1 AS (INSERT INTO run_events ...)
    SELECT (SELECT count(*) FROM change0) AS updated

Values do not pass through SQLAlchemy's types, so a column of bytes or of a custom type other than
`UtcTime` cannot be written this way.
"""

import json
from collections.abc import Sequence
from functools import lru_cache
from typing import Any

import msgspec
import sqlalchemy as sa
from sqlalchemy.dialects import postgresql

from portal.db import UtcTime, db
from portal.writes.shapes import Batches, Shape, check_count, sql_of

_POSTGRES = postgresql.dialect()  # type: ignore[no-untyped-call]


def write(batches: Batches, returning: tuple[str, ...] = ()) -> Sequence[Any]:
    """With `returning`, the last of the batches is of rows to add and return."""
    given: dict[str, object] = {}
    for number, (shape, rows) in enumerate(batches.items()):
        for place, none_is_null in _json_places(shape):
            for row in rows:
                is_null = none_is_null and row[place] is None
                row[place] = None if is_null else json.dumps(row[place])
        given[f"rows{number}"] = msgspec.json.encode(rows).decode()
        given[f"count{number}"] = len(rows)
    statement = _statement(tuple(batches), returning)
    found = db.session.connection().execute(statement, given).all()
    check_count(found[0].updated, batches)
    return found


@lru_cache(maxsize=256)
def _json_places(shape: Shape) -> list[tuple[int, bool]]:
    types = enumerate(each.type for each in shape.all_columns)
    return [(place, its.none_as_null) for place, its in types if isinstance(its, sa.JSON)]


@lru_cache(maxsize=256)
def _statement(shapes: tuple[Shape, ...], returning: tuple[str, ...]) -> sa.Executable:
    changes = []
    for number, shape in enumerate(shapes):
        values = [_from_json(place, each) for place, each in enumerate(shape.all_columns)]
        # The limit tells the planner how few rows there are, so that it uses the primary key.
        rows = f"SELECT jsonb_array_elements(CAST(:rows{number} AS jsonb)) LIMIT :count{number}"
        changes.append(sql_of(shape, values, "SELECT {}", f"FROM ({rows}) AS given (cells)"))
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
