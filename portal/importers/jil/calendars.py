"""The calendars and cycles that autocal_asc exports, as lists of dates."""

import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from datetime import date, datetime, timedelta
from functools import lru_cache

from portal.calendars.date_lists import MAX_DAYS, TOO_MANY_DAYS
from portal.importers.drafts import CalendarDraft, Place
from portal.importers.jil import times
from portal.importers.jil.date_keywords import Condition, Keywords
from portal.importers.jil.keys import BadValue, Keys
from portal.importers.jil.syntax import Statement, Value, unquoted
from portal.timetable import dates
from portal.timetable.days import Days

YEARS = 10  # for which an extended calendar is worked out
MAX_EXTENDED = 500  # in one import, as three lines can make thousands of dates
_MAX_PERIODS = 100
_MAX_PERIOD = 366  # days
_LONGEST_MOVE = 366  # days

Periods = list[tuple[date, date]]


def _dates(values: list[Value], place: Place) -> list[datetime]:
    numbered = [(each.place.line, unquoted(each.text)) for each in values]
    try:
        return list(dates.read(numbered, day_first=False))  # as autocal_asc writes them
    except ValueError as error:
        raise BadValue(place, str(error)) from None


def _keep(keys: Keys, name: str, days: frozenset[date]) -> None:
    keys.note_the_rest()
    keys.reading.calendars[name] = CalendarDraft(keys.statement.place, Days(days))
    keys.report()


def define_standard(keys: Keys) -> None:
    name, statement = keys.own_name("calendar"), keys.statement
    if len(statement.dates) > MAX_DAYS:
        raise BadValue(statement.place, TOO_MANY_DAYS)
    if not (moments := _dates(statement.dates, statement.place)):
        raise BadValue(statement.place, "It has no dates. Write one to a line, like 12/25/2027.")
    if any(moment.hour or moment.minute for moment in moments):
        keys.note(
            statement.place, "A calendar's times of day are dropped. Give its jobs start_times."
        )
    _keep(keys, name, frozenset(moment.date() for moment in moments))


def periods(keys: Keys) -> Periods:
    place, starts, ends = keys.statement.place, keys.all("start_date"), keys.all("end_date")
    if len(starts) != len(ends) or not 1 <= len(starts) <= _MAX_PERIODS:
        raise BadValue(place, f"Give it 1 to {_MAX_PERIODS} pairs of start_date and end_date.")
    found = []
    for given, start, end in zip(ends, _dates(starts, place), _dates(ends, place), strict=True):
        if not 0 <= (end.date() - start.date()).days < _MAX_PERIOD:
            raise BadValue(given.place, "A period must end within a year after its start_date.")
        found.append((start.date(), end.date()))
    keys.note_the_rest()
    keys.report()
    return found


def _between(first: date, last: date) -> list[date]:
    return [first + timedelta(ahead) for ahead in range((last - first).days + 1)]


@lru_cache(maxsize=2)
def _days_around(year: int) -> list[date]:
    """Returns the days to work out, with a year more on each side, as a date may be moved."""
    return _between(date(year - 1, 1, 1), date(year + YEARS, 12, 31))


def _workdays(text: str) -> frozenset[int]:
    if re.fullmatch("[Xx.]{7}", text):
        return frozenset(day for day, mark in enumerate(text) if mark != ".")
    return times.weekdays(text)


def _action(text: str) -> str:
    if text.upper() not in ("O", "S", "N", "W", "P"):
        raise ValueError("Write O, S, N, W or P. A calendar of holidays is named by holcal.")
    return text.upper()


def _adjustment(text: str) -> int:
    if not re.fullmatch("[+-]?[0-9]{1,2}", text):
        raise ValueError("Write a number of days, like -1.")
    return int(text)


@dataclass(frozen=True)
class _Actions:
    """What becomes of a date that is not worked.

    O keeps only such dates and S keeps them too. W and P move one to the next and the previous
    workday. N moves a holiday by one day, whatever that is, and any other date to the next workday.
    """

    on_holiday: str | None
    on_other_days_off: str | None  # and on holidays, if those have no action
    holidays: frozenset[date]
    is_workday: Callable[[date], bool]

    def day_for(self, day: date) -> date | None:
        if self.on_holiday and day in self.holidays:
            return (
                day + timedelta(1) if self.on_holiday == "N" else self._moved(day, self.on_holiday)
            )
        if self.on_holiday == "O":
            return None
        if self.is_workday(day):
            return None if self.on_other_days_off == "O" else day
        return self._moved(day, self.on_other_days_off)

    def _moved(self, day: date, action: str | None) -> date:
        if action not in ("N", "W", "P"):
            return day
        step = timedelta(-1 if action == "P" else 1)
        for ahead in range(1, _LONGEST_MOVE):
            if self.is_workday(day + ahead * step):
                return day + ahead * step
        raise ValueError(f"There is no workday within a year of {day} to move it to.")


def _holidays(keys: Keys, defined: Mapping[str, Statement]) -> Days:
    if not (name := keys.reference("holcal", "calendar")):
        return Days()
    written, reading = keys.text("holcal"), keys.reading
    if written in defined and defined[written].verb != "calendar":
        raise keys.bad("holcal", "A calendar of holidays must be a standard one.")
    if name in reading.calendars:
        return reading.calendars[name].days
    if written in defined or name not in reading.known_calendars:
        raise keys.bad("holcal", "Import that calendar first, or together with this one.")
    return reading.known_calendars[name]


def define_extended(
    keys: Keys, defined: Mapping[str, Statement], cycles: Mapping[str, Periods]
) -> None:
    name, year = keys.own_name("calendar"), keys.reading.today.year
    days, closed = _days_around(year), _holidays(keys, defined)
    holidays = frozenset(filter(closed.__contains__, days)) if closed.holidays else closed.listed
    worked = keys.get("workday", _workdays)
    weekdays = range(5) if worked is None else worked
    actions = _Actions(
        keys.get("holiday", _action),
        keys.get("non_workday", _action),
        holidays,
        lambda day: day.weekday() in weekdays and day not in holidays,
    )
    if actions.on_holiday not in (None, "S") and not keys.text("holcal"):
        raise keys.bad("holiday", "Name the calendar of holidays as holcal.")
    if (cycle := keys.text("cyccal")) and cycle not in cycles:
        raise keys.bad("cyccal", "Import that cycle together with this calendar.")
    runs = [_between(*period) for period in cycles[cycle]] if cycle else None
    # Holidays are days off only if they have no action, which otherwise deals with them afterwards.
    counts = (lambda day: day.weekday() in weekdays) if actions.on_holiday else actions.is_workday
    chosen = _chosen(keys, actions, Keywords(days, counts, holidays, runs))
    if shift := keys.get("adjust", _adjustment):
        chosen = {day + timedelta(shift) for day in chosen}
    kept = frozenset(day for day in chosen if year <= day.year < year + YEARS)
    if not kept:
        raise BadValue(
            keys.statement.place,
            f"Its rules give no date from {year} to {year + YEARS - 1}. Check its condition, and "
            "the dates of its cycle and holidays.",
        )
    message = (
        f"The calendar {name} is now a list of dates, from {min(kept)} until {max(kept)}. Import "
        "it again before then, and whenever its holidays or its cycle change."
    )
    if closed.last_day and closed.last_day.year < max(kept).year:
        message += f" Its holidays are known only until {closed.last_day}."
    keys.note(keys.statement.place, message)
    _keep(keys, name, kept)


def _chosen(keys: Keys, actions: _Actions, keywords: Keywords) -> set[date]:
    text = ", ".join(unquoted(each.text) for each in keys.all("condition"))
    try:
        condition = Condition(text, keywords)
        met = condition.dates()
        chosen = {moved for day in met if (moved := actions.day_for(day))}
    except ValueError as error:
        raise BadValue(keys.place_of("condition"), str(error)) from None
    if condition.mixes_operators:
        keys.approximate(
            "condition", "& and | are read from left to right. Add brackets if you mean otherwise."
        )
    if not (actions.on_holiday or actions.on_other_days_off) and met & actions.holidays:
        keys.approximate(
            "holcal",
            "With no action for them, the holidays that meet the condition stay in the calendar. "
            "To leave them out, add & WORKDAYS to it.",
        )
    if actions.on_holiday and actions.holidays and re.search("work(?!days)|cwrk", text, re.I):
        keys.approximate(
            "holiday",
            "Holidays are counted as workdays, and this action is applied afterwards. To count "
            "without them, leave the action empty.",
        )
    return chosen


def refuse_as_too_many(keys: Keys) -> None:
    raise BadValue(
        keys.statement.place,
        f"Rota works out at most {MAX_EXTENDED} extended calendars at once. Import the rest separately.",
    )
