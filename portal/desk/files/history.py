"""Reads a desk's past queries, together with any sheet of shifts that goes with them."""

from collections.abc import Iterator
from typing import NamedTuple

from portal.desk.files import table
from portal.desk.files.shift_sheets import (
    Shifts,
    advisor_key,
    check_period,
    shifts_in,
    shifts_table,
)
from portal.desk.files.table import Table, Times

COLUMNS = ("arrived_at", "started_at", "ended_at", "advisor")
# In the export of arrivals, `advisor` is the last one, and `started_by` is the one who started.
OPTIONAL_COLUMNS = ("started_by", "topic", "not_before")
MAX_ROWS = 500_000


class PastQuery(NamedTuple):
    """Times are in seconds since 1970. With no start, `ended_at` is when the customer left."""

    arrived_at: float
    started_at: float | None
    ended_at: float | None
    advisor: str | None
    topic: str | None = None
    not_before: float | None = None


def read(
    data: bytes, shifts_data: bytes | None = None, day_first: bool | None = None
) -> tuple[list[PastQuery], Shifts | None]:
    """Returns the queries in the order of the file."""
    with table.refusing("file"):
        history = table.read(
            data, COLUMNS, OPTIONAL_COLUMNS, time_column="arrived_at", max_rows=MAX_ROWS
        )
    sheet = None if shifts_data is None else shifts_table(shifts_data)
    dated = [history.columns[name] for name in COLUMNS[:3]]
    times = Times([*dated, *([sheet.columns["start"]] if sheet else [])], day_first)
    with table.refusing("file"):
        queries = list(_queries(history, times))
        table.check_times_of_day(
            history.columns["arrived_at"], [each.arrived_at for each in queries]
        )
    shifts = None if sheet is None else shifts_in(sheet, times)
    if shifts is not None:
        check_period(shifts, [at for query in queries for at in query[:3] if at is not None])
        if not any(query.advisor in shifts for query in queries):
            with table.refusing("shifts", "The shifts"):
                raise ValueError("None of their advisors is in the history. Use the same names.")
    return queries, shifts


def _queries(history: Table, times: Times) -> Iterator[PastQuery]:
    cells = history.columns
    empty = [(line, "") for line, _ in cells["arrived_at"]]
    for arrived, started, ended, (line, advisor), (_, topic), not_before in zip(
        times.read_all(cells["arrived_at"], "arrived_at"),
        times.read(cells["started_at"]),
        times.read(cells["ended_at"]),
        cells.get("started_by", cells["advisor"]),
        cells.get("topic", empty),
        times.read(cells.get("not_before", empty)),
        strict=True,
    ):
        hint = "" if times.zoned else " If the clocks went back then, write times with UTC offsets."
        if started is not None and started < arrived:
            raise ValueError(f"Line {line}: started_at is before arrived_at.{hint}")
        if ended is not None and ended < (arrived if started is None else started):
            before = "arrived_at" if started is None else "started_at"
            raise ValueError(f"Line {line}: ended_at is before {before}.{hint}")
        name = advisor_key(advisor) if started is not None else ""
        yield PastQuery(arrived, started, ended, name or None, topic.casefold() or None, not_before)
