"""Reads a sheet of the shifts that advisors were planned to work."""

import re
import unicodedata
from collections import defaultdict
from itertools import compress

from portal.desk import hours
from portal.desk.files import table
from portal.desk.files.table import Table, Times
from portal.desk.spans import Span, clip, merge_spans
from portal.timetable.dates import Numbered

COLUMNS = ("advisor", "start", "end")
MAX_ROWS = 500_000
_MIDNIGHT = re.compile(r"(?<=[ T])24[:.]00")
_DAY_OFF = frozenset(["", "off"])
# Each advisor's shifts, in order and with no overlap.
Shifts = dict[str, list[Span]]


def check_period(shifts: Shifts, times: list[float]) -> None:
    """Refuses shifts that are nowhere near these times, as they are then from another file."""
    first, last = min(times) - 7 * 86400, max(times) + 7 * 86400
    with table.refusing("shifts", "The shifts"):
        if not any(shifts.values()):
            raise ValueError("The file has no shifts.")
        if not any(clip(spans, first, last) for spans in shifts.values()):
            raise ValueError("None of them is in the period of the queries.")


def advisor_key(name: str) -> str:
    """Letter case and spacing do not tell advisors apart, nor does a spreadsheet's leading quote."""
    return " ".join(unicodedata.normalize("NFKC", name).removeprefix("'").casefold().split())


def shifts_table(data: bytes) -> Table:
    """A sheet may have the day in a column of its own, and only times under start and end."""
    with table.refusing("shifts", "The shifts"):
        # A name with no times is a day off.
        sheet = table.read(
            data,
            COLUMNS,
            ["date"],
            time_column="start",
            max_rows=MAX_ROWS,
            notes_anywhere=True,
        )
    columns = sheet.columns
    pairs = zip(columns["start"], columns["end"], strict=True)
    is_worked = [not {start.lower(), end.lower()} <= _DAY_OFF for (_, start), (_, end) in pairs]
    for name, column in columns.items():
        columns[name] = list(compress(column, is_worked))
    if "date" in columns:
        with table.refusing("shifts", "The shifts"):
            _join_dates(columns)
    return sheet


def _join_dates(columns: dict[str, list[Numbered]]) -> None:
    """Puts each row's date before its start and its end, where those are only times of day."""
    starts, ends = columns["start"], columns["end"]
    has_24_hour_clock = hours.uses_24_hour_clock(text for _, text in starts + ends)
    for row, (line, day) in enumerate(columns["date"]):
        try:
            found = hours.parse_cells(starts[row][1], ends[row][1], has_24_hour_clock)
        except ValueError as error:
            raise ValueError(f"Line {line}: {error}") from None
        for column, time in zip((starts, ends), found, strict=True):
            if time:
                column[row] = line, f"{day} {time}"


def shifts_in(sheet: Table, times: Times) -> Shifts:
    found = defaultdict(list)
    with table.refusing("shifts", "The shifts"):
        written = sheet.columns["end"]
        starts = times.read_all(sheet.columns["start"], "start")
        ends = times.read_all(
            [(line, _MIDNIGHT.sub("00:00", text)) for line, text in written], "end"
        )
        for (line, advisor), (_, text), start, end in zip(
            sheet.columns["advisor"], written, starts, ends, strict=True
        ):
            end += 86400 if _MIDNIGHT.search(text) else 0
            if end < start and "date" in sheet.columns:  # it runs past midnight
                end += 86400
            if not advisor or end < start:
                fault = "the end is before the start" if advisor else "advisor is empty"
                raise ValueError(f"Line {line}: {fault}.")
            found[advisor_key(advisor)].append((start, end))
    return {advisor: merge_spans(spans) for advisor, spans in sorted(found.items())}
