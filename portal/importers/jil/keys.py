"""One statement's keys. A key that is never read is reported, so nothing is dropped silently."""

import re
from collections.abc import Callable
from difflib import get_close_matches
from functools import lru_cache
from typing import TypeVar

from portal.importers.drafts import Place, Reading
from portal.importers.jil.names import Names
from portal.importers.jil.syntax import MAX_VALUE, Statement, Value, unquoted

T = TypeVar("T")

SWITCHES = {
    **dict.fromkeys(("1", "y", "yes", "true"), True),
    **dict.fromkeys(("0", "n", "no", "false"), False),
}
# Misspelt, one of these would quietly make a job start at the wrong time.
_NOT_TO_BE_LOST = [
    "condition",
    "date_conditions",
    "box_name",
    "start_times",
    "days_of_week",
    "run_calendar",
    "exclude_calendar",
    "run_window",
]
_INSTEAD = {
    "permission": "The job's team has all rights to it.",
    "job_load": "To limit what runs at once, use a resource.",
    "auto_hold": "It runs with its box, unless someone holds it.",
    "chk_files": "Check the free space at the top of the command.",
    "ulimit": "Call ulimit at the top of the command.",
    "continuous": "The wait ends at the first file.",
    "watch_file_recursive": "Write each level of folders in the path, as in in/*/feed.csv.",
    "j2ee_conn_user": "Put the credentials in a secret, and send it in a header.",
}


class BadValue(Exception):
    """The statement cannot be carried over."""

    def __init__(self, place: Place, message: str) -> None:
        super().__init__(message)
        self.place = place


def whole_number(text: str) -> int:
    if not re.fullmatch(r"\+?[0-9]{1,18}", text.strip()):
        raise ValueError("Write a whole number.")
    return int(text)


def _switch(text: str) -> bool:
    if text.lower() not in SWITCHES:
        raise ValueError("Write y or n.")
    return SWITCHES[text.lower()]


@lru_cache(maxsize=1000)
def _meant_by(key: str) -> str:
    return next(iter(get_close_matches(key, _NOT_TO_BE_LOST, 1, 0.88)), key)


class Keys:
    def __init__(self, statement: Statement, reading: Reading, names: Names) -> None:
        self.statement, self.reading, self._names = statement, reading, names
        self._unread = set(statement.keys)
        # Findings wait here, as they are not true of a statement that is refused in the end.
        self._notes: dict[tuple[Place, str], None] = {}

    def place_of(self, key: str) -> Place:
        values = self.statement.keys.get(key)
        return values[-1].place if values else self.statement.place

    def note(self, place: Place, message: str) -> None:
        self._notes[place, message] = None

    def approximate(self, key: str, message: str) -> None:
        self.note(self.place_of(key), message)

    def all(self, key: str) -> list[Value]:
        """For a key that may be given several times. The values keep their quotes."""
        self._unread.discard(key)
        return [each for each in self.statement.keys.get(key, ()) if unquoted(each.text)]

    def text(self, key: str) -> str:
        if not (values := self.statement.keys.get(key)):
            return ""
        self._unread.discard(key)
        for replaced in values[:-1]:
            if replaced.text != values[-1].text:
                message = f"{key} is given again on line {values[-1].place.line}, which is used."
                self.note(replaced.place, message)
        return unquoted(values[-1].text)

    def get(self, key: str, convert: Callable[[str], T]) -> T | None:
        """`convert` raises ValueError with a sentence that says what to write."""
        text = self.text(key)
        try:
            return convert(text) if text else None
        except ValueError as error:
            raise self.bad(key, str(error)) from None

    def bad(self, key: str, advice: str) -> BadValue:
        shown = self.statement.text_of(key)[:60]
        return BadValue(self.place_of(key), f"Rota cannot use {key}: {shown!r}. {advice}")

    def require(self, key: str) -> str:
        if not (text := self.text(key)):
            raise BadValue(self.statement.place, f"It has no {key}.")
        return text

    def number(self, key: str) -> int | None:
        return self.get(key, whole_number)

    def switch(self, key: str) -> bool | None:
        return self.get(key, _switch)

    def name_in_rota(self, kind: str, name: str, place: Place) -> str:
        try:
            return self._names.in_rota(kind, name, place)
        except ValueError as error:
            raise BadValue(place, str(error)) from None

    def own_name(self, kind: str) -> str:
        return self.name_in_rota(kind, self.statement.name, self.statement.place)

    def reference(self, key: str, kind: str) -> str | None:
        """Returns Rota's name for the job or the calendar that this key names."""
        name = self.text(key)
        return self.name_in_rota(kind, name, self.place_of(key)) if name else None

    def check_length(self) -> None:
        if place := self.statement.too_long_at:
            raise BadValue(place, f"A line or a value may have {MAX_VALUE:,} characters at most.")

    def note_the_rest(self) -> None:
        for key in sorted(self._unread):
            if self.statement.text_of(key) in ("", "0"):
                continue
            if (meant := _meant_by(key)) != key:
                raise BadValue(self.place_of(key), f"There is no {key}. Is it {meant}?")
            self.approximate(key, f"{key} has no effect in Rota. {_INSTEAD.get(key, '')}".strip())

    def report(self) -> None:
        for place, message in self._notes:
            self.reading.approximate(place, message)
