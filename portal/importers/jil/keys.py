"""One JIL job's keys. A key that is never read is reported, so nothing is dropped silently."""

import re
from collections.abc import Callable
from difflib import get_close_matches
from typing import Any

from portal.importers.drafts import Place, Reading
from portal.importers.jil.syntax import Statement, unquoted

_SWITCHES = {
    "1": True,
    "y": True,
    "yes": True,
    "true": True,
    "f": True,
    "0": False,
    "n": False,
    "no": False,
    "false": False,
}


# Misspelt, one of these would quietly make a job start at the wrong time.
_NOT_TO_BE_LOST = ["condition", "date_conditions", "box_name", "start_times", "days_of_week"]


class BadValue(Exception):
    def __init__(self, line: Place, message: str) -> None:
        super().__init__(message)
        self.line = line


def slug(name: str) -> str:
    return re.sub(r"[^a-z0-9._-]+", "-", name.lower()).strip("-._")[:50] or "unnamed"


def variable_name(name: str) -> str:
    return re.sub(r"[^A-Za-z0-9_]|^(?=[0-9]|ROTA_|$)", "_", name)[:100]


class Keys:
    def __init__(self, statement: Statement, reading: Reading) -> None:
        self.statement, self.reading = statement, reading
        self._unread = set(statement.keys)

    def line_of(self, key: str) -> Place:
        return self.statement.keys[key].line if key in self.statement.keys else self.statement.line

    def approximate(self, key: str, message: str) -> None:
        self.reading.approximate(self.line_of(key), message)

    def get(self, key: str, convert: Callable[[str], Any] = str) -> Any:
        self._unread.discard(key)
        text = unquoted(self.statement.keys[key].text) if key in self.statement.keys else ""
        try:
            return convert(text) if text else None
        except (ValueError, KeyError) as error:
            why = f" {error}" if str(error).endswith(".") else ""
            raise BadValue(
                self.line_of(key), f"Rota cannot use {key}: {text[:60]!r}.{why}"
            ) from None

    def require(self, key: str) -> str:
        if not (text := self.get(key)):
            raise BadValue(self.statement.line, f"It has no {key}.")
        return str(text)

    def number(self, key: str) -> int | None:
        found: int | None = self.get(key, lambda text: range(10**9).index(int(text[:15])))
        return found

    def switch(self, key: str) -> bool | None:
        found: bool | None = self.get(key, lambda text: _SWITCHES[text.lower()])
        return found

    def report_the_rest(self) -> None:
        for key in sorted(self._unread):
            if (meant := get_close_matches(key, _NOT_TO_BE_LOST, 1, 0.88)) not in ([], [key]):
                raise BadValue(
                    self.statement.keys[key].line, f"There is no {key}. Is it {meant[0]}?"
                )
            if unquoted(self.statement.keys[key].text) not in ("", "0"):
                instead = " The job's team has all rights to it." if key == "permission" else ""
                self.approximate(key, f"{key} has no effect in Rota.{instead}")
