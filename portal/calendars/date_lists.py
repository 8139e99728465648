"""Parses a typed or pasted list of dates and ranges of dates."""

import re
from collections.abc import Iterable, Iterator
from datetime import date, timedelta
from enum import Enum, auto

from portal.timetable import dates

MAX_DAYS = 10_000
TOO_MANY_DAYS = f"A calendar holds at most {MAX_DAYS:,} dates."

_MONTH = "[A-Za-z]{3,9}"
_DATE = re.compile(
    r"[0-9]{1,4}[-/.][0-9]{1,2}[-/.][0-9]{1,4}|[0-9]{8}"
    rf"|[0-9]{{1,2}}(?:st|nd|rd|th|\.)?(?: of)?[ -]{_MONTH}\.?,?[ -][0-9]{{4}}"
    rf"|{_MONTH}\.? [0-9]{{1,2}}(?:st|nd|rd|th)?,? [0-9]{{4}}"
)
_TIME = re.compile(r"[Tt]?[0-9]{1,2}:[0-9]{2}(:[0-9]{2})?( ?[AaPp][Mm]\b|[Zz]\b)?")
# These may stand beside a date without changing its meaning: a weekday, or a note in brackets.
_DECORATION = re.compile(
    r"\([^()]{0,100}\)|\b(the|(mon|tues?|wed(nes)?|thu(rs?)?|fri|sat(ur)?|sun)(day)?)\b\.?,?"
)
_RANGE_WORD = r"(?:\b(?:(?:up |through )?to(?: and including)?|until|till?|through|thru|bis)\b)"
_RANGE_SIGN = r"(?:[-\u2010-\u2015\u2212~→]{1,3}>?|\.{2,3}|…)"
_RANGE = rf"(?:{_RANGE_WORD}|{_RANGE_SIGN})"
# Labels, as in text that is pasted from a form: "Start: 2027-12-24, End: 2027-12-31".
_START_LABEL = r"\b(?:from|starts?|begins?|first day)(?: date)?:?"
_END_LABEL = r"(?:to|until|ends?|last day)(?: date)?:?"


class _Link(Enum):
    """How a date relates to the one before it."""

    SEPARATE = auto()
    RANGE = auto()
    COLUMNS = auto()  # a range whose ends may come in either order
    UNCLEAR = auto()


def parse(text: str) -> set[date]:
    """Returns every day that the text lists. Words beside a date, and a title, are ignored."""
    found: list[dates.Numbered] = []
    links: list[_Link] = []
    in_columns = False
    for number, raw in enumerate(text.splitlines(), 1):
        line = " ".join(raw.partition("#")[0].split())
        if not line.strip(',;|" '):  # such as a spreadsheet's empty row
            continue
        written = _DATE.findall(line)
        if len(found) + len(written) > 2 * MAX_DAYS:
            raise ValueError(TOO_MANY_DAYS)
        # Left-over digits may be part of a date, which must not be dropped without an error.
        half_a_date = re.search(
            r"(?<![0-9])[0-9]{1,2}(?![0-9])", _TIME.sub("", _DATE.sub("", line))
        )
        if (not written and found) or (half_a_date and (found or written or line[0].isdigit())):
            raise ValueError(
                f"Line {number}: cannot read {line[:40]!r}. Write dates like 2027-03-25, and "
                "put # before a note that has a number in it."
            )
        if written:
            found += [(number, each.replace(" of ", " ")) for each in written]
            links += _links(number, line, in_columns)
        elif _has_start_and_end_columns(raw):
            in_columns = True
    if text.strip() and not found:
        raise ValueError("There is no date here. Write dates like 2027-03-25.")
    return days_in(_spans(found, links))


def _has_start_and_end_columns(heading: str) -> bool:
    first_words = set(re.findall(r'(?:^|[\t,;|]|  )[ "]?([a-z]+)', heading.lower()))
    starts = {"start", "starts", "from", "first", "begin"}
    ends = {"end", "ends", "to", "until", "last"}
    return bool(first_words & starts and first_words & ends)


def _links(number: int, line: str, in_columns: bool) -> list[_Link]:
    """Returns one link for each date on a line, judged by the text between the dates."""
    before, *gaps, after = (
        " ".join(_DECORATION.sub(" ", _TIME.sub(" ", part.lower())).split())
        for part in _DATE.split(line)
    )
    opens_with_an_end = re.fullmatch(rf"{_RANGE_WORD}|{_END_LABEL}", before)
    if opens_with_an_end or re.match(rf"{_RANGE_WORD}|{_RANGE_SIGN}$", after):
        raise ValueError(
            f"Line {number}: a range needs both of its dates on one line, like "
            "2027-12-24 to 2027-12-31."
        )
    links = [_Link.SEPARATE]
    is_pair = len(gaps) == 1
    for gap in gaps:
        is_labelled = re.search(rf"{_START_LABEL}$", before) and re.fullmatch(
            rf"[,;|]? ?{_END_LABEL}", gap
        )
        if re.fullmatch(rf",? ?{_RANGE}", gap) or (is_pair and gap == "/"):
            # "A - B - C" may be a list with dashes in it.
            links.append(_Link.UNCLEAR if links[-1] is _Link.RANGE else _Link.RANGE)
        elif is_labelled or (is_pair and before.endswith("between") and gap == "and"):
            links.append(_Link.RANGE)
        elif is_pair and in_columns:
            links.append(_Link.COLUMNS)
        # A row such as "Name,A,B" or "A,B,Name".
        elif (
            is_pair and gap in (",", ";") and (before.endswith(gap) or re.match(rf"{gap}.", after))
        ):
            links.append(_Link.UNCLEAR)
        elif re.search(r"[,;&+|]|\band\b", gap) and not re.search(rf"{_RANGE}$", gap):
            links.append(_Link.SEPARATE)
        else:
            # Two dates side by side may be a spreadsheet's start and end. More are a list.
            links.append(_Link.UNCLEAR if gap or is_pair else _Link.SEPARATE)
    return links


def _spans(found: list[dates.Numbered], links: list[_Link]) -> Iterator[tuple[date, date]]:
    previous = date.min
    for (number, _), moment, link in zip(found, dates.read(found), links, strict=True):
        day = moment.date()
        if link is _Link.RANGE and day < previous:
            raise ValueError(f"Line {number}: the range ends before it starts.")
        # With no day between the two, a range and a list mean the same.
        if link is _Link.UNCLEAR and (day - previous).days > 1:
            raise ValueError(
                f"Line {number}: {previous} and {day} could be two days or a range. Put each day "
                "on its own line, or the word “to” between the ends of a range."
            )
        other = previous if link in (_Link.RANGE, _Link.COLUMNS) else day
        yield min(other, day), max(other, day)
        previous = day


def days_in(spans: Iterable[tuple[date, date]]) -> set[date]:
    """Returns every day of the spans, both ends included. A shared day is visited only once."""
    days: list[date] = []
    for first, last in sorted(spans):
        skipped = max(0, (days[-1] - first).days + 1) if days else 0
        offsets = range(skipped, (last - first).days + 1)
        if len(days) + len(offsets) > MAX_DAYS:
            raise ValueError(TOO_MANY_DAYS)
        days += (first + timedelta(offset) for offset in offsets)
    return set(days)
