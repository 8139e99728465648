"""Days from typed or pasted text, and from iCalendar files."""

import re
from collections.abc import Iterator
from datetime import date, datetime, timedelta
from typing import Any

from portal.timetable import dates

MAX_DAYS = 10_000
# How far an event that repeats for ever is followed.
YEARS_AHEAD = 10

_MONTH = "[A-Za-z]{3,9}"
_DATE = re.compile(
    r"[0-9]{1,4}[-/.][0-9]{1,2}[-/.][0-9]{1,4}|[0-9]{8}"
    rf"|[0-9]{{1,2}}(?:st|nd|rd|th|\.)?[ -]{_MONTH}\.?,?[ -][0-9]{{4}}"
    rf"|{_MONTH}\.? [0-9]{{1,2}}(?:st|nd|rd|th)?,? [0-9]{{4}}"
)
_TO = re.compile(r"\s*(?:to|until|\.\.\.?|[-–—])\s*", re.IGNORECASE)


def _span(first: date, last: date) -> Iterator[date]:
    return (first + timedelta(days) for days in range(min((last - first).days, MAX_DAYS) + 1))


def _add(days: set[date], first: date, last: date) -> None:
    days.update(_span(first, last))
    if len(days) > MAX_DAYS:
        raise ValueError(f"A calendar holds at most {MAX_DAYS:,} dates.")


def typed(text: str) -> set[date]:
    """Dates and ranges of them. Words beside a date, and a title above them, are passed over."""
    found: list[dates.Numbered] = []
    ends_a_range: list[object] = []
    for number, line in enumerate(text.splitlines(), 1):
        line = " ".join(line[:5000].partition("#")[0].split())
        matches, position = list(_DATE.finditer(line)), None
        # Left-over digits are part of a date that would otherwise be dropped unseen.
        rest = re.sub(r"[0-9]{1,2}:[0-9]{2}(:[0-9]{2})?", "", _DATE.sub("", line))
        half_a_date = re.search(r"(?<![0-9])[0-9]{1,2}(?![0-9])", rest)
        if (line and not matches and found) or (
            half_a_date and (found or matches or line[0].isdigit())
        ):
            raise ValueError(
                f"Line {number}: cannot read {line[:40]!r}. Write dates like 2027-03-25, and "
                "put # before a note that has a number in it."
            )
        for match in matches:
            found.append((number, match[0]))
            ends_a_range.append(
                position is not None and _TO.fullmatch(line[position : match.start()])
            )
            position = match.end()
    if text.strip() and not found:
        raise ValueError("There is no date here. Write dates like 2027-03-25.")
    days: set[date] = set()
    previous = date.min
    for (number, _), moment, is_end in zip(found, dates.read(found), ends_a_range, strict=True):
        if is_end and moment.date() < previous:
            raise ValueError(f"Line {number}: the range ends before it starts.")
        _add(days, previous if is_end else moment.date(), moment.date())
        previous = moment.date()
    return days


def from_ical(text: str, today: date) -> set[date]:
    """Every day that an event touches, from last year on."""
    import icalendar
    import recurring_ical_events

    if re.search("FREQ=(SECONDLY|MINUTELY|HOURLY)|BY(SECOND|MINUTE|HOUR)=[0-9]+,", text.upper()):
        raise ValueError("An event here repeats within a day, so this is no calendar of days.")
    days: set[date] = set()
    try:
        events: Any = recurring_ical_events.of(icalendar.Calendar.from_ical(text.strip()))
        for event in events.after(date(today.year - 1, 1, 1)):
            start, end = event["DTSTART"].dt, event["DTEND"].dt
            if start.year > today.year + YEARS_AHEAD:
                break
            if event.get("STATUS") != "CANCELLED":
                # An event's end is the first moment that is no longer part of it.
                last = _day(
                    end - timedelta(**{"seconds" if isinstance(end, datetime) else "days": 1})
                )
                _add(days, _day(start), max(_day(start), last))
    except Exception as error:
        raise ValueError(f"Cannot read this as an iCalendar file: {str(error)[:100]}") from None
    if not days:
        raise ValueError("This file has no event from last year on.")
    return days


def _day(when: date) -> date:
    return when.date() if isinstance(when, datetime) else when
