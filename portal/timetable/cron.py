"""Parses a cron expression by Vixie cron's rules, with Quartz's extensions."""

import re
from calendar import monthrange
from dataclasses import dataclass, replace
from datetime import date
from functools import lru_cache
from itertools import product

MONTHS = (
    *("January", "February", "March", "April", "May", "June", "July"),
    *("August", "September", "October", "November", "December"),
)
WEEKDAYS = ("Sunday", "Monday", "Tuesday", "Wednesday", "Thursday", "Friday", "Saturday")
MACROS = {
    "@yearly": "0 0 1 1 *",
    "@annually": "0 0 1 1 *",
    "@monthly": "0 0 1 * *",
    "@weekly": "0 0 * * 0",
    "@daily": "0 0 * * *",
    "@midnight": "0 0 * * *",
    "@hourly": "0 * * * *",
}


@dataclass(frozen=True)
class Field:
    label: str
    low: int
    high: int
    names: tuple[str, ...] = ()

    def value(self, text: str) -> int:
        for number, name in enumerate(self.names, self.low):
            if text in (name.lower(), name[:3].lower()):
                return number
        if not re.fullmatch("[0-9]{1,4}", text) or not self.low <= int(text) <= self.high:
            also = f", or a name such as {self.names[1][:3].upper()}" if self.names else ""
            raise ValueError(
                f"{text[:20]!r} is not a valid {self.label}: use {self.low} to {self.high}{also}."
            )
        return int(text)

    def values(self, terms: list[str]) -> tuple[int, ...]:
        return tuple(sorted({value for term in terms for value in self._expand(term)}))

    def _expand(self, term: str) -> list[int]:
        span, stepped, step = term.partition("/")
        if stepped and not re.fullmatch("0*[1-9][0-9]{0,3}", step):
            raise ValueError(f"The step in {term[:20]!r} must be a whole number from 1.")
        # Sunday is both 0 and 7, but a week that wraps holds it only once.
        top = 6 if self is _WEEKDAY else self.high
        if span == "*":
            first, last = self.low, top
        elif "-" in span:
            first, last = map(self.value, span.split("-", 1))
        else:
            first = self.value(span)
            last = self.high if stepped else first
        if first <= last:
            run = list(range(first, last + 1))
        else:
            run = [*range(first, top + 1), *range(self.low, last + 1)]
        return [value % 7 if self is _WEEKDAY else value for value in run[:: int(step or 1)]]


_SECOND = Field("second", 0, 59)
_MINUTE = Field("minute", 0, 59)
_HOUR = Field("hour", 0, 23)
_DAY = Field("day of the month", 1, 31)
_MONTH = Field("month", 1, 12, MONTHS)
_WEEKDAY = Field("day of the week", 0, 7, WEEKDAYS)
_YEAR = Field("year", 1970, 2199)
FIVE_FIELDS = (_MINUTE, _HOUR, _DAY, _MONTH, _WEEKDAY)


@dataclass(frozen=True)
class Cron:
    seconds: tuple[int, ...]
    minutes: tuple[int, ...]
    hours: tuple[int, ...]
    days: tuple[int, ...]
    special_days: tuple[str, ...]  # such as L and 15W; 31W stands for the month's last weekday
    before_last: tuple[int, ...]  # L-2 gives 2: that many days before the month's last
    months: tuple[int, ...]
    weekdays: tuple[int, ...]
    special_weekdays: tuple[str, ...]  # such as L5 and 2#2
    years: tuple[int, ...]
    either_day: bool  # a day need match only one of the two day fields
    fixed_time: bool  # if so, each time fires exactly once on a day when the clocks change

    def on_every_day(self) -> "Cron":
        return replace(
            parse("@daily"), seconds=self.seconds, minutes=self.minutes, hours=self.hours
        )

    def days_before_last(self, year: int, month: int) -> list[date]:
        """Returns the days of one of its months on which terms such as L-2 fire."""
        last = monthrange(year, month)[1]
        days = [date(year, month, last - count) for count in self.before_last if count < last]
        return [day for day in days if self.either_day or self._fits_weekday(day, last)]

    def _fits_weekday(self, day: date, last: int) -> bool:
        weekday = day.isoweekday() % 7
        return (
            weekday in self.weekdays
            or f"{weekday}#{(day.day + 6) // 7}" in self.special_weekdays
            or (f"L{weekday}" in self.special_weekdays and day.day + 7 > last)
        )

    def day_patterns(self) -> list[str]:
        """Returns croniter expressions that together match the days of this expression.

        In each of them, both day fields must match. croniter does not mix special terms with others
        in a field, so each special term gets an expression of its own. It has no L-2 at all, so
        those days come from `days_before_last`.
        """
        days = _terms(self.days, 31, self.special_days)
        weekdays = _terms(self.weekdays, 7, self.special_weekdays)
        if self.either_day:
            pairs = [*product(days, "*"), *product("*", weekdays)]
        else:
            pairs = list(product(days, weekdays))
        return [f"0 0 {day} {','.join(map(str, self.months))} {weekday}" for day, weekday in pairs]


def _terms(plain: tuple[int, ...], size: int, special: tuple[str, ...]) -> list[str]:
    if len(plain) == size:
        return ["*"]
    return [",".join(map(str, plain)), *special] if plain else list(special)


@lru_cache(maxsize=4096)
def parse(expression: str) -> Cron:
    """Parses an expression, or raises ValueError with a message for the person who typed it."""
    second, minute, hour, day, month, weekday, year = _seven_fields(expression.strip().lower())
    if day == "?" and re.search("(?<![#/0-9])[0-9]", weekday):
        raise ValueError(
            "With '?', write the day of the week as a name (MON, TUE ...), because Quartz and "
            "cron number the days differently."
        )
    days, special_days, before_last = _split_days("*" if day == "?" else day)
    weekdays, special_weekdays = _split_weekdays("*" if weekday == "?" else weekday)
    return Cron(
        seconds=_SECOND.values(second.split(",")),
        minutes=_MINUTE.values(minute.split(",")),
        hours=_HOUR.values(hour.split(",")),
        days=_DAY.values(days),
        special_days=special_days,
        before_last=before_last,
        months=_MONTH.values(month.split(",")),
        weekdays=_WEEKDAY.values(weekdays),
        special_weekdays=special_weekdays,
        years=() if year == "*" else _YEAR.values(year.split(",")),
        either_day=day[0] not in "*?" and weekday[0] not in "*?",
        fixed_time=minute[0] != "*" and hour[0] != "*",
    )


def _seven_fields(expression: str) -> list[str]:
    if expression.startswith("@") and expression not in MACROS:
        raise ValueError(
            f"{expression[:20]!r} is not a known schedule. Use one of {', '.join(MACROS)}."
        )
    fields = MACROS.get(expression, expression).split()
    if re.search(r",\s|\s,", expression):
        raise ValueError("Remove the space beside the comma, as a space starts the next field.")
    if any(re.match(r"[./~]|[a-z]{2,}$", each) for each in fields[6:]) or re.match(
        "[./~]", "".join(fields[5:])
    ):
        raise ValueError("Enter only the schedule here, without the command.")
    if not 5 <= len(fields) <= 7:
        raise ValueError(
            f"A cron expression has 5 fields (minute, hour, day, month, weekday); this has "
            f"{len(fields)}. A sixth puts seconds first, and a seventh adds the year."
        )
    return {5: ["0", *fields, "*"], 6: [*fields, "*"], 7: fields}[len(fields)]


def _split_days(field: str) -> tuple[list[str], tuple[str, ...], tuple[int, ...]]:
    plain, special, before_last = [], set(), set()
    for term in field.split(","):
        if term in ("l", "l-0"):
            special.add("L")
        elif term == "lw":
            special.add("31W")
        elif term.startswith(("l-", "lw-")):
            before_last.add(_count_before_last(term))
        elif term.endswith("w"):
            if (day := _DAY.value(term[:-1])) > 28:
                raise ValueError(f"Not every month has a day {day}. For the last weekday use LW.")
            special.add(f"{day}W")
        else:
            plain.append(term)
    return plain, tuple(sorted(special)), tuple(sorted(before_last))


def _count_before_last(term: str) -> int:
    if "w" in term:
        raise ValueError(
            f"Rota cannot combine W with a count from the month's end, as in {term[:20].upper()}. "
            "Use L-2 or LW, or give the schedule a business day such as -2."
        )
    if not re.fullmatch("l-[0-9]{1,2}", term) or not 1 <= int(term[2:]) <= 30:
        raise ValueError(f"In {term[:20].upper()!r}, the number after L- must be 1 to 30.")
    return int(term[2:])


def _split_weekdays(field: str) -> tuple[list[str], tuple[str, ...]]:
    plain, special = [], set()
    for term in field.split(","):
        if "#" in term:
            day, nth = term.split("#", 1)
            if nth not in ("1", "2", "3", "4", "5"):
                raise ValueError(f"In {term[:20]!r}, the number after # must be 1 to 5.")
            special.add(f"{_WEEKDAY.value(day) % 7}#{nth}")
        elif len(term) > 1 and term.endswith("l"):
            special.add(f"L{_WEEKDAY.value(term[:-1]) % 7}")
        else:
            plain.append(term)
    return plain, tuple(sorted(special))
