"""Finds a table in a CSV file, and leaves out the title, units and totals around it."""

import csv
import io
import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import UTC, datetime

from portal.errors import Invalid
from portal.fields import decode
from portal.timetable import dates
from portal.timetable.dates import Numbered
from portal.timetable.words import listed

MAX_ROWS = 5_000_000
_TITLE_LINES = 50
_NOTHING = frozenset(
    ["-", "–", "—", "NA", "N/A", "n/a", "#N/A", "NaN", "nan", "NaT", "NULL", "null", "None"]
)
_TIME = re.compile(r"[0-9][-/.:] ?[0-9]|[0-9]{5}|[0-9].{0,20} [0-9]{4}|^[0-9]+ ?[AaPp][Mm]")
_SUM = re.compile(r"((sub|grand )?totals?|sum|count)\W*", re.IGNORECASE)
_NUMBER = re.compile("[0-9]+([.,][0-9]+)?")
_TOTAL = re.compile(r"totals?\W*$", re.IGNORECASE)
_SUMMARY = re.compile(
    r"\b((sub)?totals?|sum|average|mean|median|max|count|rows?|summe|gesamt\w*|totaal|totale|somme|suma)\b",
    re.IGNORECASE,
)
_OFFSET = re.compile(r"\W*(UTC|GMT) ?[-+][0-9:]+\W*")
_UNIT = re.compile(r"[(\[]([^()\[\]]*)[)\]]")
# The first bytes of an .xlsx or .ods file, and of an .xls file.
_WORKBOOKS = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")


@dataclass
class Table:
    columns: dict[str, list[Numbered]]  # only those asked for that the file has
    units: dict[str, str]  # what the header or a row of units says of each


@contextmanager
def refusing(field: str, name: str = "") -> Iterator[None]:
    """Turns a fault in a file into a refusal. `name` says which file, if there are several."""
    try:
        yield
    except (ValueError, csv.Error) as error:
        raise Invalid(f"{name}: {error}" if name else str(error), field) from None


def read(
    data: bytes,
    required: Sequence[str],
    optional: Sequence[str] = (),
    *,
    time_column: str,
    max_rows: int = MAX_ROWS,
    notes_anywhere: bool = False,
) -> Table:
    """Every row of data has a time in `time_column`, which is how other rows are recognised.

    A row with one cell of words is a note, and by default may only be under the table.
    """
    if data.startswith(_WORKBOOKS):
        raise ValueError("This is a workbook. Save the sheet as CSV, and use that file.")
    file = io.StringIO(decode(data), newline=None)
    above, separator, header = _find_header(file, required)
    places = _places(header, [*required, *optional], above)
    units = {name: " ".join(_UNIT.findall(header[at])) for name, at in places.items()}
    table, key = Table({name: [] for name in places}, units), places[time_column]
    found, notes = table.columns[time_column], list[Numbered]()
    for line, row in _rows(file, separator, above):
        # A fixed-width export pads its cells with NULs.
        cells = [cell.rstrip("\0").strip() for cell in row] + [""] * (len(header) - len(row))
        filled = [cell for cell in cells if cell]
        if not filled or _is_summary(filled, cells[key]) or _name(cells[key]) == _name(time_column):
            continue
        if not found and not any(_is_value(cells[at]) for at in places.values()):
            table.units = {name: f"{units[name]} {cells[at]}" for name, at in places.items()}
            continue
        if found and len(filled) == 1 and _is_note(filled[0]):
            notes.append((line, filled[0]))
            continue
        if notes and not notes_anywhere:
            raise ValueError(f"Line {notes[0][0]}: {notes[0][1][:40]!r} is not a row of the table.")
        if any(cells[len(header) :]):
            raise ValueError(
                f"Line {line} has {len(row)} cells, but the header has {len(header)}. A value with "
                f"{separator!r} in it needs quotes."
            )
        for name, at in places.items():
            table.columns[name].append((line, "" if cells[at] in _NOTHING else cells[at]))
        if len(found) > max_rows:
            raise ValueError(f"A file holds at most {max_rows:,} rows.")
    if not found:
        raise ValueError("The file has a header, but no rows.")
    return table


def _rows(file: io.StringIO, separator: str, above: int) -> Iterator[tuple[int, list[str]]]:
    """Yields each row with the line on which it begins."""
    rows = csv.reader(file, delimiter=separator, skipinitialspace=True, strict=True)
    line = above + 1
    try:
        for row in rows:
            yield line, row
            line = above + rows.line_num + 1
    except csv.Error:
        raise ValueError(f"Line {line}: a quoted value does not end properly.") from None


def _name(cell: str) -> str:
    return "".join(re.findall("[a-z]+", _UNIT.sub("", cell).lower()))


def _is_value(cell: str) -> bool:
    """A spreadsheet shows "####" or "#REF!" in place of a value, and that is not a unit."""
    is_time = _TIME.search(cell) and not _OFFSET.fullmatch(cell)
    return bool(is_time or cell.isdigit() or re.match("#[#A-Z]", cell))


def _is_date(cell: str) -> bool:
    try:
        next(dates.read([(1, cell)], dates.order_of([cell]) is not False))
    except ValueError:
        return False
    return True


def _is_note(cell: str) -> bool:
    """A note begins with a word. So can a date, as in "March 25, 2027 09:00"."""
    return bool(re.match(r"\W*[^\W\d]{2}", cell)) and not _is_date(cell)


def _is_summary(filled: list[str], time: str) -> bool:
    """A row with a date of its own is data, even if its advisor is Suma or its customer is Total."""
    if not any(map(_SUMMARY.search, filled)):
        return False
    if _is_date(time):
        # A sum or a count can pass for a spreadsheet's date, which is a number of days.
        return time.isdigit() and bool(_SUM.fullmatch(filled[0]))
    if _SUMMARY.search(time):
        return True
    # In a row with no time, a plain number is a sum and not a spreadsheet's date.
    if any(_is_date(cell) for cell in filled if time or not _NUMBER.fullmatch(cell)):
        return bool(_TOTAL.search(filled[0]) or (not time and any(map(_SUM.fullmatch, filled))))
    if _is_value(time) and not time.isdigit():
        return bool(_SUM.fullmatch(filled[0]))
    return bool(_SUMMARY.search(filled[0])) or any(map(_SUM.fullmatch, filled))


def _find_header(file: io.StringIO, required: Sequence[str]) -> tuple[int, str, list[str]]:
    """Returns the header's line number, the separator and the header's cells."""
    fewest = list(required)
    for number, line in zip(range(1, _TITLE_LINES + 1), file, strict=False):
        for separator in ",;\t|":
            cells = next(
                csv.reader(
                    [line[: csv.field_size_limit()]], delimiter=separator, skipinitialspace=True
                ),
                [],
            )
            names = set(map(_name, cells))
            if not (missing := [column for column in required if _name(column) not in names]):
                return number, separator, cells
            fewest = min(fewest, missing, key=len)
    lacking = f" It lacks {listed(fewest)}." if len(fewest) < len(required) else ""
    raise ValueError(f"There is no header with the columns {listed(required)}.{lacking}")


def _places(header: list[str], columns: Sequence[str], line: int) -> dict[str, int]:
    names = list(map(_name, header))
    for column in columns:
        if names.count(_name(column)) > 1:
            raise ValueError(f"Line {line}: the header must have {column} only once.")
    return {column: names.index(_name(column)) for column in columns if _name(column) in names}


def check_times_of_day(column: Sequence[Numbered], seconds: Sequence[float]) -> None:
    """Refuses arrivals that are only dates, as a sheet saves them when its format hides the time."""
    line, text = column[0]
    if len(seconds) > 1 and ":" not in text and not any(each % 86400 for each in seconds):
        raise ValueError(
            f"Line {line}: {text[:40]!r} has no time of day, nor has any other arrival. "
            "Write it like 2027-03-25 09:30."
        )


class Times:
    """Reads the times of one or more files, which must all be written in the same way."""

    def __init__(self, columns: Sequence[Sequence[Numbered]], day_first: bool | None) -> None:
        """One date such as 25/12/2027, in any of these columns, settles the order for all."""
        self._day_first = day_first
        if day_first is None:
            self._day_first = dates.order_of(text for column in columns for _, text in column)
        self._check_years = day_first is None
        self.zoned: bool | None = None
        self._zone_name: str | None = None

    def read(self, column: Sequence[Numbered]) -> Iterator[float | None]:
        """Yields seconds since 1970, or None for an empty cell. A time with no offset is as UTC."""
        if self._check_years:
            dates.check_year_is_last(column)
        moments = dates.read([cell for cell in column if cell[1]], self._day_first)
        for line, text in column:
            yield self._seconds(next(moments), line, text) if text else None

    def read_all(self, column: Sequence[Numbered], name: str) -> Iterator[float]:
        """Does what `read` does, and refuses an empty cell."""
        for (line, _), seconds in zip(column, self.read(column), strict=True):
            if seconds is None:
                raise ValueError(f"Line {line}: {name} is empty.")
            yield seconds

    def _seconds(self, moment: datetime, line: int, text: str) -> float:
        is_zoned = moment.utcoffset() is not None
        if self.zoned is None:
            self.zoned = is_zoned
        if not is_zoned and (name := moment.tzname()):
            self._zone_name = self._zone_name or name
            if name != self._zone_name:
                raise ValueError(
                    f"Line {line}: times are in both {self._zone_name} and {name}, and such names "
                    "can mean several zones. Write UTC offsets such as +01:00 in their place."
                )
        if self.zoned != is_zoned:
            raise ValueError(
                f"Line {line}: {text[:40]!r} differs from the first time. Either every time has a "
                "UTC offset, or none has."
            )
        if not 1900 <= moment.year < 2200:
            raise ValueError(f"Line {line}: {text[:40]!r} is not between the years 1900 and 2199.")
        return (moment if self.zoned else moment.replace(tzinfo=UTC)).timestamp()
