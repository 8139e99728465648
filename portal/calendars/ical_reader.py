"""The program that `ical.read` starts. It takes a file on standard input and prints its events."""

import re
import resource
import sys
from collections import Counter, defaultdict
from collections.abc import Iterator
from contextlib import suppress
from datetime import UTC, date, datetime, time, timedelta
from typing import cast

import icalendar
import recurring_ical_events

from portal.calendars.date_lists import MAX_DAYS, TOO_MANY_DAYS, days_in
from portal.calendars.ical import EVENTS, REFUSED, Event

YEARS_AHEAD = 10

# Outlook's mark for an all-day event, which it may write with times of day.
_ALL_DAY = "X-MICROSOFT-CDO-ALLDAYEVENT"
_APPLE_KIND = "X-APPLE-SPECIAL-DAY"
# The format has no field for an observance, so each publisher marks one in its own way. Google
# adds a second line about hiding observances, which names its settings page in every language.
_CALLED_AN_OBSERVANCE = re.compile(
    r"^(observances?|gedenktag)\b|\bnot an? (public|bank|national) holiday|^.{1,40}\n[^<\n]*google[^<\n]*>"
)
# These names are for files with no marks. Apple's files list them among the public holidays.
_WELL_KNOWN_OBSERVANCE = re.compile(
    r"hallowe.?en|(st\.? )?valentine.?s day|(mother|father).?s day|mothering sunday|april fool.*"
    r"|groundhog day|earth day|tax day|guy fawkes.*|bonfire night"
    r"|(daylight saving|british summer) time.*"
)


class Unusable(Exception):
    """The file is valid iCalendar, but cannot become a calendar of days."""


def events_of(data: bytes, this_year: int) -> list[Event]:
    found: dict[tuple[str, str, bool], list[tuple[date, date]]] = defaultdict(list)
    for event, observance in _occurrences(data, this_year):
        summary = " ".join(_text(event, "SUMMARY").split())[:200] or "Unnamed event"
        note = " ".join(_text(event, "DESCRIPTION").partition("\n")[0].split())
        if not 0 < len(note) <= 100:  # a long description is prose, and differs from year to year
            note = "Observance" if observance else ""
        found[summary, note, observance].append(_first_and_last_day(event))
    if not found:
        raise Unusable(f"This file has no event from {this_year - 1} to {this_year + YEARS_AHEAD}.")
    namesakes = Counter(summary for summary, _, _ in found)
    events, total = [], 0
    for (summary, note, observance), spans in found.items():
        try:
            days = sorted(days_in(spans))
        except ValueError as error:
            raise Unusable(f"The event {summary!r} has too many days. {error}") from None
        if (total := total + len(days)) > 5 * MAX_DAYS:  # events may share their days
            raise Unusable(TOO_MANY_DAYS)
        name = f"{summary} ({note})" if note and namesakes[summary] > 1 else summary
        events.append(Event(name=name, note=note, observance=observance, dates=days))
    return sorted(events, key=lambda event: (f"{event.dates[0]:%m%d}", event.name))


def _occurrences(data: bytes, this_year: int) -> Iterator[tuple[icalendar.Event, bool]]:
    """Yields each occurrence that is not cancelled, and whether it is an observance."""
    if b"BEGIN:VCALENDAR" not in data.upper():
        raise Unusable("This is not an iCalendar (.ics) file: it has no line BEGIN:VCALENDAR.")
    # Spaces at the end of a line are dropped, unless its text goes on in the next line.
    data = re.sub(rb"(?<![ \t])[ \t]+\n(?![ \t])", b"\n", b"\n".join(data.splitlines()) + b"\n")
    calendars = icalendar.Calendar.from_ical(data, multiple=True)
    if not calendars:
        raise Unusable("This file is cut short: it has no line END:VCALENDAR.")
    for calendar in calendars:
        written = calendar.events
        for event in written:
            _prepare(event)
        _separate_events_that_share_an_id(written)
        marks_days_off = any(_text(event, _APPLE_KIND) == "WORK-HOLIDAY" for event in written)
        span = date(this_year - 1, 1, 1), date(this_year + YEARS_AHEAD + 1, 1, 1)
        for event in recurring_ical_events.of(calendar).between(*span):
            if _text(event, "STATUS").upper() not in ("CANCELLED", "CANCELED"):
                yield event, _is_observance(event, marks_days_off)


def _text(event: icalendar.Event, name: str) -> str:
    return str(event.get(name, "")).replace("\0", "").strip()


def _moment(event: icalendar.Event, name: str) -> date:
    """Returns a datetime if the property has a time of day."""
    return cast(date, cast(icalendar.vDDDTypes, event[name]).dt)


def _prepare(event: icalendar.Event) -> None:
    """Refuses an event that cannot be used, and marks one in UTC as possibly all-day."""
    summary = _text(event, "SUMMARY")[:60]
    if "DTSTART" not in event:
        raise Unusable(f"The event {summary!r} has no start (DTSTART).")
    for rule in event.rrules:
        if {"SECONDLY", "MINUTELY", "HOURLY"} & set(rule.get("FREQ", ())) or any(
            len(rule.get(part, ())) > 1 for part in ("BYSECOND", "BYMINUTE", "BYHOUR")
        ):
            raise Unusable(
                f"The event {summary!r} repeats within a day. A calendar holds only whole days."
            )
    start = _moment(event, "DTSTART")
    if isinstance(start, datetime) and start.tzname() == "UTC":
        # Many programs write an all-day event in UTC with no mark. It counts as all-day if it
        # lasts a whole number of days.
        event.setdefault(_ALL_DAY, "TRUE")


def _separate_events_that_share_an_id(events: list[icalendar.Event]) -> None:
    """Gives a UID of its own to each event for which a publisher has reused one.

    Otherwise those events would count as versions of one event, and only the last would be read.
    """
    by_id = defaultdict(list)
    for event in events:
        by_id[_text(event, "UID")].append(event)
    for uid, group in by_id.items():
        versions = {_text(event, "SEQUENCE") or "0" for event in group}
        if len(versions) == 1 and not any("RECURRENCE-ID" in event for event in group):
            for number, event in enumerate(group):
                event["UID"] = f"{uid} {number}"


def _is_observance(event: icalendar.Event, marks_days_off: bool) -> bool:
    if marks_days_off or _text(event, _APPLE_KIND) == "ALTERNATE-WORKDAY":
        return _text(event, _APPLE_KIND) != "WORK-HOLIDAY"
    summary, description = (_text(event, name).lower() for name in ("SUMMARY", "DESCRIPTION"))
    texts = [summary, description[:1000], *(str(each).lower() for each in event.categories)]
    if any(map(_CALLED_AN_OBSERVANCE.search, texts)):
        return True
    return "public holiday" not in description and bool(_WELL_KNOWN_OBSERVANCE.fullmatch(summary))


def _first_and_last_day(event: icalendar.Event) -> tuple[date, date]:
    """An event's end is exclusive, so one that ends at midnight does not touch the next day."""
    start, end = (
        each if isinstance(each, datetime) else datetime.combine(each, time())
        for each in (_moment(event, "DTSTART"), _moment(event, "DTEND"))
    )
    if start.tzinfo and end.tzinfo:
        end = end.astimezone(start.tzinfo)
    if _text(event, _ALL_DAY).upper() == "TRUE" and (length := _whole_days(end - start)):
        if start.tzinfo and start.time() != time():
            # It starts at midnight in a zone that the file does not name. Nearly everyone lives
            # between 10 hours behind UTC and 13 ahead, which leaves one date that it can be.
            start = start.astimezone(UTC) + timedelta(hours=13)
        return start.date(), start.date() + timedelta(length - 1)
    return start.date(), max(start, end - timedelta(seconds=1)).date()


def _whole_days(length: timedelta) -> int:
    """Returns the length in days, or 0 if it is not a whole number of days.

    It allows for an event that ends at 23:59, or spans a change of the clocks.
    """
    days = round(length / timedelta(days=1))
    minutes_off = abs(length - timedelta(days)) / timedelta(minutes=1)
    return days if minutes_off <= 1 or abs(minutes_off - 60) <= 1 else 0


def _describe_malformed(data: bytes) -> str:
    """Names the line that could not be read, if the parser recorded one."""
    advice = "Correct it, or export the calendar again."
    with suppress(Exception):
        for calendar in icalendar.Calendar.from_ical(data, multiple=True):
            for event in calendar.events:
                for name, _ in event.errors:
                    summary, line = _text(event, "SUMMARY")[:60], name or "one of its lines"
                    return f"In the event {summary!r}, {line} cannot be read. {advice}"
    return f"This iCalendar file has a line, a date or a repeat rule that cannot be read. {advice}"


def main(this_year: int, cpu_seconds: int, memory_bytes: int) -> int:
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    resource.setrlimit(resource.RLIMIT_CPU, (cpu_seconds, cpu_seconds))
    if sys.platform == "linux":  # macOS has no such limit; there, the time limit bounds memory
        resource.setrlimit(resource.RLIMIT_AS, (memory_bytes, memory_bytes))
    data = sys.stdin.buffer.read().decode("utf-8-sig").strip().encode()
    try:
        events = events_of(data, this_year)
    except Unusable as error:
        reason = str(error)
    except MemoryError:
        reason = "This file needs too much memory to read. Its events repeat too often."
    except Exception as error:  # the libraries raise many kinds for a malformed file
        print(repr(error), file=sys.stderr)
        reason = _describe_malformed(data)
    else:
        sys.stdout.buffer.write(EVENTS.dump_json(events))
        return 0
    sys.stdout.buffer.write(reason.encode())
    return REFUSED


if __name__ == "__main__":
    sys.exit(main(*map(int, sys.argv[1:])))
