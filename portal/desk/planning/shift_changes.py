"""The small changes that could be made to one advisor's week."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import date

from portal.desk.shifts import DAY, Hours, Rota
from portal.desk.spans import merge_spans, total
from portal.timetable.windows import WEEKDAYS, minutes

NEW_SHIFT = 4 * 60  # minutes


@dataclass(frozen=True)
class ShiftChange:
    rota: Rota  # with the change
    words: str  # such as "On Monday, work 10:00-18:00 in place of 09:00-17:00."
    day: str  # on which time is added


def _name(day: str) -> str:
    return f"{date(2024, 1, 1 + WEEKDAYS.index(day)):%A}"  # that year began on a Monday


def _text(hours: Hours) -> str:
    return f"{hours.start}-{hours.end}"


def _moved(hours: Hours, start_by: int, end_by: int, day: str | None = None) -> Hours | None:
    """Returns None if the period would no longer begin on its day."""
    start, end = minutes(hours.start) + start_by, minutes(hours.start) + hours.minutes + end_by
    return Hours.of(day or hours.day, start, end) if 0 <= start < DAY else None


def _changed(
    rota: Rota,
    old: Sequence[Hours],
    shifts: Sequence[Hours | None],
    breaks: Sequence[Hours | None],
    words: str,
) -> Iterator[ShiftChange]:
    """Yields the rota with these shifts and breaks in place of the old ones, if that is valid."""
    if None in (*shifts, *breaks):
        return
    try:
        changed = Rota(
            timezone=rota.timezone,
            shifts=[each for each in (*rota.shifts, *shifts) if each and each not in old],
            breaks=[each for each in rota.breaks if each not in old] + [*filter(None, breaks)],
        )
    except ValueError:
        return
    if len(changed.overlaps()) <= len(rota.overlaps()) and _rest(changed) == _rest(rota):
        yield ShiftChange(changed, words, next(filter(None, (*shifts, *breaks))).day)


def _rest(rota: Rota) -> float:
    """Returns the minutes of break. A break that lands on another would lose some."""
    return total(merge_spans(map(rota.locate_break, rota.breaks)))


def changes_to(rota: Rota) -> Iterator[ShiftChange]:
    free_days = [day for day in WEEKDAYS if all(shift.day != day for shift in rota.shifts)]
    for shift in rota.shifts:
        yield from _changes_to_shift(rota, shift, free_days)
    for pause in rota.breaks:
        for by in (-60, -30, 30, 60):
            if new := _moved(pause, by, by):
                words = (
                    f"On {_name(pause.day)}, take the break at {_text(new)}, not {_text(pause)}."
                )
                yield from _changed(rota, [pause], [], [new], words)
    for day in free_days:
        for start in range(0, DAY, 60):
            new = Hours.of(day, start, start + NEW_SHIFT)
            yield from _changed(rota, [], [new], [], f"On {_name(day)}, also work {_text(new)}.")


def _changes_to_shift(rota: Rota, shift: Hours, free_days: Sequence[str]) -> Iterator[ShiftChange]:
    first, last = shift.in_week()
    breaks = [each for each in rota.breaks if first <= rota.locate_break(each)[0] < last]
    slides = [(by, by) for by in (-180, -120, -60, 60, 120, 180)]
    for start_by, end_by in (*slides, (-120, 0), (-60, 0), (0, 60), (0, 120)):
        if shift.minutes + end_by - start_by <= DAY and (new := _moved(shift, start_by, end_by)):
            by = start_by if start_by == end_by else 0  # breaks move only with the whole shift
            words = f"On {_name(shift.day)}, work {_text(new)}, not {_text(shift)}."
            words += " Breaks move with it." if by and breaks else ""
            moved = [_moved(each, by, by) for each in breaks]
            yield from _changed(rota, [shift, *breaks], [new], moved, words)
    for day in free_days:
        words = f"Work {_text(shift)} on {_name(day)}, not on {_name(shift.day)}."
        moved = [_moved(each, 0, 0, day) for each in (shift, *breaks)]
        yield from _changed(rota, [shift, *breaks], moved[:1], moved[1:], words)
