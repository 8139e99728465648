"""Finds where a line's time fields end, and turns them into a schedule."""

import re
import zlib
from collections.abc import Iterable
from enum import Enum
from typing import NamedTuple

from portal.timetable import cron, parsing, words

_MONTH = "|".join(f"{name[:3]}(?:{name[3:]})?" for name in cron.MONTHS)
_WEEKDAY = "|".join(f"{name[:3]}(?:{name[3:]})?" for name in cron.WEEKDAYS)
_FIELD = re.compile(rf"(?!/)(?:[-0-9*?~,/#]|{_MONTH}|{_WEEKDAY}|[LW])++", re.IGNORECASE)
# A sixth or seventh field is a weekday or a year. This must not match a command, such as `w`.
_EXTRA_FIELD = re.compile(rf"(?:[0-9*?]|{_WEEKDAY})(?:[-0-9*,/#L]|{_WEEKDAY})*+", re.IGNORECASE)
_MAX_FIELD = 500
_FREEBSD_MACROS = {"@every_minute": "* * * * *", "@every_second": "* * * * * *"}


class SixFields(Enum):
    SECONDS_FIRST = "seconds first, as in Quartz"
    YEAR_LAST = "the year last, as in supercronic"


class Entry(NamedTuple):
    """A line that has a schedule."""

    fields: list[str]
    rest: str  # the user, the flags and the command
    unlogged: bool  # cronie's leading "-"

    @property
    def is_extended(self) -> bool:
        """Whether it has a form that only supercronic and the like read, and no classic cron."""
        return len(self.fields) > 5 or self.fields[0].lower() == "@every"


class Times(NamedTuple):
    schedule: dict[str, str | int]  # without its zone
    note: str = ""  # for a finding


def begins_like_an_entry(line: str) -> bool:
    return bool(re.match(r"\s*-?[0-9*@~?]", line))


def split(line: str, system: bool) -> Entry:
    """Splits a stripped line after its time fields, or raises ValueError."""
    if not begins_like_an_entry(line):
        raise ValueError("This is not a schedule and a command, a setting or a comment.")
    text = line.removeprefix("-")
    parts = text.split(maxsplit=7)
    if text.startswith("@"):
        count = 2 if parts[0].lower() == "@every" else 1
    else:
        count = _count_fields(parts, system)
    if len(parts) <= count:
        raise ValueError("This line has no command after its schedule.")
    *fields, rest = text.split(maxsplit=count)
    if rest.split(maxsplit=1)[0] in ("*", "?") or re.match(r"[0-9*][-0-9*,/]*+(?:\s|$)", rest):
        raise ValueError("This line has more time fields than its schedule can use.")
    return Entry(fields, rest, line.startswith("-"))


def _count_fields(parts: list[str], system: bool) -> int:
    for part, field in zip(parts, cron.FIVE_FIELDS, strict=False):
        if len(part) > _MAX_FIELD or not _FIELD.fullmatch(part):
            raise ValueError(
                f"{part[:30]!r} is not a valid {field.label}. A line has five time fields before "
                "its command: minute, hour, day, month and weekday."
            )
    if len(parts) < 5:
        raise ValueError("A line has five time fields, and then a command.")
    count = 5
    for part in parts[5:7]:
        # A user may be called "mon", and a program that ends the line may be too.
        is_a_name = part.isalpha() and part.islower() and (system or count == len(parts) - 1)
        if is_a_name or len(part) > _MAX_FIELD or not _EXTRA_FIELD.fullmatch(part):
            break
        count += 1
    return count


def six_field_style(entries: Iterable[Entry]) -> SixFields | None:
    """Returns how a file means six fields, if the lines that can be read only one way agree."""
    readings = (_readings(entry.fields) for entry in entries if len(entry.fields) == 6)
    styles = {style for each in readings if len(each) == 1 for style in each}
    return styles.pop() if len(styles) == 1 else None


def read(entry: Entry, style: SixFields | None) -> Times:
    """Returns an entry's schedule, or raises ValueError."""
    fields = entry.fields
    if fields[0].startswith("@"):
        return _from_macro(fields)
    if len(fields) == 6:
        return _from_six_fields(fields, style)
    expression = " ".join(fields)
    if len(fields) == 7:
        return Times({"cron": expression}, _read_as("seconds first and the year last", expression))
    fixed = _without_random_values(entry)
    cron.parse(fixed)
    if fixed == expression:
        return Times({"cron": expression})
    return Times(
        {"cron": fixed},
        f"Cron picks a random time whenever it loads this line. Rota keeps to one: {fixed}. "
        "To vary it, give the schedule jitter.",
    )


def _from_macro(fields: list[str]) -> Times:
    macro = fields[0].lower()
    if macro == "@reboot":
        raise ValueError("Rota has no @reboot. Leave this line in cron, or make it a service.")
    if macro in _FREEBSD_MACROS:
        return Times({"cron": _FREEBSD_MACROS[macro]})
    if re.fullmatch("@[0-9]{1,9}", macro):
        return Times({"delay": int(macro[1:])})
    if macro == "@every":
        seconds = parsing.seconds(fields[1])
        if seconds < 1 or seconds != int(seconds):
            raise ValueError("After @every, give a whole number of seconds, such as 90s or 5m.")
        return Times(
            {"every": int(seconds)}, f"This is read as a fixed rate of {words.duration(seconds)}."
        )
    cron.parse(macro)
    return Times({"cron": fields[0]})


def _readings(fields: list[str]) -> dict[SixFields, str]:
    """Returns each valid meaning of six fields, as one of Rota's expressions."""
    expression = " ".join(fields)
    both = {SixFields.SECONDS_FIRST: expression, SixFields.YEAR_LAST: f"0 {expression}"}
    return {style: each for style, each in both.items() if _is_valid(each)}


def _is_valid(expression: str) -> bool:
    try:
        cron.parse(expression)
    except ValueError:
        return False
    return True


def _from_six_fields(fields: list[str], style: SixFields | None) -> Times:
    readings, typed = _readings(fields), " ".join(fields)
    if not readings:
        # This raises the reason that fits the likelier meaning.
        has_a_year = re.match("[0-9]{4}", fields[5]) or fields[2] == "?"
        cron.parse(f"0 {typed}" if has_a_year else typed)
    if len(readings) == 1:
        style = next(iter(readings))
    if style is None:
        raise ValueError(
            f"Do these six fields begin with seconds, as in Quartz, or end with a year, as in "
            f"supercronic? Write “{typed} *” to run {_in_words(typed)}, or “{' '.join(fields[:5])}” "
            f"to run {_in_words(' '.join(fields[:5]))}."
        )
    return Times({"cron": readings[style]}, _read_as(style.value, readings[style]))


def _in_words(expression: str) -> str:
    return words.describe(cron.parse(expression))


def _read_as(order: str, expression: str) -> str:
    return f"These fields are read with {order}, so the job runs {_in_words(expression)}."


def _without_random_values(entry: Entry) -> str:
    """Fixes each random range to a value that depends only on the line, less its spacing."""
    expression = " ".join(entry.fields)
    if "~" not in expression and "?" not in expression:
        return expression
    line = f"{expression} {' '.join(entry.rest.split())}"
    fixed = []
    for text, field in zip(entry.fields, cron.FIVE_FIELDS, strict=True):
        chance = zlib.crc32(f"{field.label} {line}".encode(errors="replace"))
        fixed.append(",".join(_fixed_term(term, field, chance) for term in text.split(",")))
    return " ".join(fixed)


def _fixed_term(term: str, field: cron.Field, chance: int) -> str:
    # NetBSD writes ? and ?2-5 for ~ and 2~5. In a day field, a lone ? is Quartz's "any day".
    if term.startswith("?") and (term != "?" or field.label in ("minute", "hour")):
        term = term[1:].replace("-", "~") or "~"
    if "~" not in term:
        return term
    span, stepped, step = term.lower().partition("/")
    start, _, end = span.partition("~")
    low = field.value(start) if start else field.low
    high = field.value(end) if end else field.high
    if low > high:
        raise ValueError(f"In {term[:20]!r}, put the lower end of the random range first.")
    if stepped:
        if not re.fullmatch("[1-9][0-9]{0,3}", step):
            raise ValueError(f"The step in {term[:20]!r} must be a whole number from 1.")
        return f"{low + chance % min(int(step), high - low + 1)}-{high}/{step}"
    if field.label == "day of the month" and low <= 28:
        high = min(high, 28)  # a later day would skip some months for ever
    return str(low + chance % (high - low + 1))
