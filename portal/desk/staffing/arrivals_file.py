"""Reads a CSV file of arrivals, with any usual encoding, separator and format of values."""

import csv
import io
import re
from collections.abc import Iterator
from datetime import UTC

from portal.errors import Invalid
from portal.fields import decode
from portal.timetable import dates
from portal.timetable.dates import Numbered

COLUMNS = ("arrived_at", "minutes")
MAX_ROWS = 5_000_000
_TITLE_LINES = 50
_GROUPED = re.compile(r"[1-9][0-9]{0,2}[.,][0-9]{3}")

# When a query arrived and how long it takes, both in seconds.
Arrival = tuple[float, float]


def read(data: bytes, day_first: bool | None = None) -> list[Arrival]:
    try:
        times, minutes = _read_columns(io.StringIO(decode(data), newline=None))
        if not times:
            raise ValueError("The file has a header, but no rows.")
        arrivals = list(zip(_parse_times(times, day_first), _parse_lengths(minutes), strict=True))
    except (ValueError, csv.Error) as error:
        raise Invalid(str(error), "file") from None
    arrivals.sort(key=lambda arrival: arrival[0])
    return arrivals


def _find_header(file: io.StringIO) -> tuple[int, str, list[str]]:
    """Returns the header's line number, the separator and the names of the columns."""
    for number, line in zip(range(1, _TITLE_LINES + 1), file, strict=False):
        for separator in ",;\t|":
            cells = next(csv.reader([line], delimiter=separator, skipinitialspace=True), [])
            names = ["_".join(re.findall("[a-z]+", cell.lower())) for cell in cells]
            names = ["arrived_at" if name == "arrivedat" else name for name in names]
            if all(column in names for column in COLUMNS):
                return number, separator, names
    raise ValueError("There is no header with the columns arrived_at and minutes.")


def _read_columns(file: io.StringIO) -> tuple[list[Numbered], list[Numbered]]:
    above, separator, names = _find_header(file)
    if any(names.count(column) > 1 for column in COLUMNS):
        raise ValueError(
            f"Line {above}: the header must have arrived_at and minutes only once each."
        )
    first, second = (names.index(column) for column in COLUMNS)
    times, minutes = [], []
    rows = csv.reader(file, delimiter=separator, skipinitialspace=True)
    for row in rows:
        line = above + rows.line_num
        if not "".join(row).strip():
            continue
        if len(row) <= max(first, second) or "".join(row[len(names) :]).strip():
            raise ValueError(
                f"Line {line} has {len(row)} cells, but the header has {len(names)}. A value with "
                f"{separator!r} in it needs quotes."
            )
        times.append((line, row[first].strip()))
        minutes.append((line, row[second].strip().removesuffix("utes").removesuffix("min").strip()))
        if len(times) > MAX_ROWS:
            raise ValueError(f"A file holds at most {MAX_ROWS:,} arrivals.")
    return times, minutes


def _parse_times(texts: list[Numbered], day_first: bool | None) -> Iterator[float]:
    zoned = None
    for (line, text), moment in zip(texts, dates.read(texts, day_first), strict=True):
        if zoned is None:
            zoned = moment.tzinfo is not None
        if zoned != (moment.tzinfo is not None):
            raise ValueError(
                f"Line {line}: {text!r} differs from the first row. Either every time has a UTC offset, or none has."
            )
        yield (moment if zoned else moment.replace(tzinfo=UTC)).timestamp()


def _decimal_mark(texts: list[Numbered]) -> str:
    """Returns the column's decimal mark. "1,500" is ambiguous, so other values must settle it."""
    for _, text in texts:
        if (marks := re.findall("[.,]", text)) and not _GROUPED.fullmatch(text):
            return str(marks[-1])
    for line, text in texts:
        if "," in text:
            raise ValueError(
                f"Line {line}: the comma in {text!r} could mark decimals or thousands."
            )
    return "."


def _parse_lengths(texts: list[Numbered]) -> Iterator[float]:
    mark = _decimal_mark(texts)
    other = "," if mark == "." else "."
    number = re.compile(
        rf"\+?([0-9]*|[1-9][0-9]{{0,2}}(?:[{other} \xa0\u202f'][0-9]{{3}})+)"
        rf"(?:[{mark}]([0-9]*))?([eE][-+]?[0-9]{{1,2}})?"
    )
    for line, text in texts:
        found = number.fullmatch(text)
        if not found or not (found[1] or found[2]) or len(text) > 40:
            raise ValueError(
                f"Line {line}: {text[:40]!r} is not a number of minutes, such as 12{mark}5."
            )
        whole = found[1] if found[1].isdigit() else re.sub("[^0-9]", "", found[1])
        yield float(f"0{whole}.{found[2] or 0}{found[3] or ''}") * 60
