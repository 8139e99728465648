"""Reads when queries arrived, and how long each took."""

import re
from collections.abc import Iterator

from portal.desk.files import table
from portal.desk.files.shift_sheets import Shifts, check_period, shifts_in, shifts_table
from portal.desk.files.table import Table, Times
from portal.timetable.dates import Numbered

COLUMNS = ("arrived_at", "minutes")
_GROUPED = re.compile(r"[1-9][0-9]{0,2}[.,][0-9]{3}")
_OTHER_UNIT = re.compile(
    r"\b(m?s|se[ckg]\w*|milli\w*|h|hrs?|ho(u|ra)r?s?|heures?|std|stunden?|ore|uur|uren"
    r"|days?|tage?|jours?|d[ií]as?)\b",
    re.IGNORECASE,
)

# When a query arrived and how long it takes, both in seconds.
Arrival = tuple[float, float]


def read(data: bytes, day_first: bool | None = None) -> list[Arrival]:
    """Returns the arrivals in order of time."""
    return read_with_zone(data, day_first)[0]


def read_with_zone(data: bytes, day_first: bool | None = None) -> tuple[list[Arrival], bool]:
    """Also returns whether the times have UTC offsets. If not, they are read as UTC."""
    found = _table(data)
    times = Times([found.columns["arrived_at"]], day_first)
    return _arrivals(found, times), bool(times.zoned)


def read_with_shifts(
    data: bytes, shifts_data: bytes, day_first: bool | None = None
) -> tuple[list[Arrival], Shifts]:
    found, sheet = _table(data), shifts_table(shifts_data)
    times = Times([found.columns["arrived_at"], sheet.columns["start"]], day_first)
    arrivals, shifts = _arrivals(found, times), shifts_in(sheet, times)
    check_period(shifts, [at for at, _ in arrivals])
    return arrivals, shifts


def _table(data: bytes) -> Table:
    with table.refusing("file"):
        found = table.read(data, COLUMNS, time_column="arrived_at")
        if unit := _OTHER_UNIT.search(found.units["minutes"]):
            raise ValueError(f"The column minutes has the unit {unit[0]!r}. Give it in minutes.")
    return found


def _arrivals(found: Table, times: Times) -> list[Arrival]:
    minutes = [
        (line, text.removesuffix("utes").removesuffix("min").strip())
        for line, text in found.columns["minutes"]
    ]
    with table.refusing("file"):
        moments = times.read_all(found.columns["arrived_at"], "arrived_at")
        arrivals = list(zip(moments, _parse_lengths(minutes), strict=True))
        table.check_times_of_day(found.columns["arrived_at"], [at for at, _ in arrivals])
    arrivals.sort(key=lambda arrival: arrival[0])
    return arrivals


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
                f"Line {line}: {repr(text[:40]) if text else 'an empty cell'} is not a number of minutes, such as 12{mark}5."
            )
        whole = found[1] if found[1].isdigit() else re.sub("[^0-9]", "", found[1])
        yield float(f"0{whole}.{found[2] or 0}{found[3] or ''}") * 60
