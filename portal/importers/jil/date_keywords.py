"""The keywords of an extended calendar's condition, such as EOMWORK, and the dates that each means."""

import re
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from datetime import date
from functools import cached_property
from itertools import groupby

from portal.timetable.windows import WEEKDAYS

MAX_WORDS = 200  # keywords, operators and brackets in one calendar

_MONTHS = ("jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec")
_SHORT_FOR = {
    "fom": "mnthd#1",
    "eom": "mnthd#l",
    "fomwork": "workd#1",
    "eomwork": "workd#l",
    "fomweek": "weekdays#1",
    "eomweek": "weekdays#l",
}
_DAY, _MONTH = "|".join(WEEKDAYS), "|".join(_MONTHS)
# After the family, # counts from the start, M counts from the end, and X leaves that one out.
_COUNTED = re.compile(
    rf"(workd|weekdays|mnthd|week|cycl|cycp|cweek|cwrk|c?(?:{_DAY})|{_MONTH})([#mx])([0-9]{{1,3}}|[leo])"
)
_WORD = re.compile(r"[(){}&|,]|[^\s(){}&|,]+")
_AND, _OR = ("&", "and"), ("|", "or")

Run = list[date]  # a month, a year or a period, or some of its days


@dataclass
class Keywords:
    """Gives each keyword's dates among `days`, which are whole years."""

    days: Sequence[date]
    counts_as_workday: Callable[[date], bool]
    holidays: frozenset[date]
    periods: list[Run] | None  # those of the calendar's cycle, if it has one
    _sequences: dict[str, list[list[Run]]] = field(default_factory=dict)

    @cached_property
    def everything(self) -> frozenset[date]:
        return frozenset(self.days)

    @cached_property
    def _months(self) -> list[Run]:
        return [list(days) for _, days in groupby(self.days, lambda day: day.month)]

    def dates(self, keyword: str) -> frozenset[date]:
        word = keyword.lower()
        found = self._included(word.removeprefix("x"))
        # The manual gives WORKDX both a month and a week to count in.
        if found is None or word.startswith("workdx"):
            raise ValueError(
                f"Rota does not know which days {keyword[:40]} means. Use other keywords, or "
                "list the dates in a standard calendar."
            )
        return self.everything - found if word.startswith("x") else found

    def _included(self, word: str) -> frozenset[date] | None:
        word = _SHORT_FOR.get(word, word)
        if word == "daily":
            return self.everything
        if word in ("weekdays", "workdays"):
            return self._all_of("workd" if word == "workdays" else word) - self.holidays
        if word in ("cycle", *WEEKDAYS, *_MONTHS):
            return self._all_of("cycp" if word == "cycle" else word)
        if not (counted := _COUNTED.fullmatch(word)):
            return None
        family, direction, which = counted.groups()
        if which in "eo":
            if not family.endswith("week") or direction != "#":
                return None
            picked = slice(int(which == "e"), None, 2)
        elif which != "l" and int(which) == 0:
            return None
        else:
            number = 1 if which == "l" else int(which)
            from_end = which == "l" or direction == "m"
            picked = slice(-number, -number + 1 or None) if from_end else slice(number - 1, number)
        found = _joined(run for sequence in self._counted_in(family) for run in sequence[picked])
        return self.everything - found if direction == "x" else found

    def _all_of(self, family: str) -> frozenset[date]:
        return _joined(run for sequence in self._counted_in(family) for run in sequence)

    def _counted_in(self, family: str) -> list[list[Run]]:
        """Returns, for each month, year or period, the days or weeks that this family counts."""
        if family not in self._sequences:
            self._sequences[family] = self._sequences_of(family)
        return self._sequences[family]

    def _sequences_of(self, family: str) -> list[list[Run]]:
        if family == "week":
            runs = [list(days) for _, days in groupby(self.days, lambda day: day.year)]
        elif family in _MONTHS:
            runs = [month for month in self._months if _MONTHS[month[0].month - 1] == family]
        elif not family.startswith("c"):
            runs = self._months
        elif self.periods is None:
            raise ValueError("A keyword counts in a cycle, so name the cycle as cyccal.")
        else:
            runs = self.periods
        if family == "cycp":
            return [runs]
        if family.endswith("week"):
            # Weeks begin on the first day of the year or the period, whichever weekday that is.
            return [[run[at : at + 7] for at in range(0, len(run), 7)] for run in runs]
        return [[[day] for day in run if self._counts(family, day)] for run in runs]

    def _counts(self, family: str, day: date) -> bool:
        if family in ("workd", "cwrk"):
            return self.counts_as_workday(day)
        if family == "weekdays":
            return day.weekday() < 5
        weekday = family.removeprefix("c")
        return weekday not in WEEKDAYS or WEEKDAYS[day.weekday()] == weekday


def _joined(runs: Iterable[Run]) -> frozenset[date]:
    return frozenset().union(*runs)


class Condition:
    """Works out the dates of a list of rules. Like a job's condition, a rule goes left to right."""

    def __init__(self, text: str, keywords: Keywords) -> None:
        words = _WORD.findall(text.replace("&&", "&").replace("||", "|"))
        if len(words) > MAX_WORDS:
            raise ValueError(f"Use at most {MAX_WORDS} keywords, operators and brackets.")
        self._left, self._keywords = words[::-1], keywords
        self.mixes_operators = False

    def dates(self) -> frozenset[date]:
        """The rules add up, except that one which only excludes takes its dates from the rest."""
        included, allowed = [], self._keywords.everything
        while self._left:
            if self._left[-1] == ",":
                self._left.pop()
                continue
            found, only_excludes = self._rule()
            if self._left and self._left[-1] != ",":
                raise ValueError(f"Put &, | or a comma before {self._left[-1][:40]}.")
            if only_excludes:
                allowed &= found
            else:
                included.append(found)
        return allowed & frozenset().union(*included) if included else allowed

    def _rule(self) -> tuple[frozenset[date], bool]:
        found, only_excludes = self._part()
        operators = set()
        while self._left and self._left[-1].lower() in (*_AND, *_OR):
            is_and = self._left.pop().lower() in _AND
            other, excludes = self._part()
            found = found & other if is_and else found | other
            only_excludes = only_excludes and excludes
            operators.add(is_and)
        self.mixes_operators |= len(operators) > 1
        return found, only_excludes

    def _part(self) -> tuple[frozenset[date], bool]:
        if not self._left:
            raise ValueError("It ends too soon.")
        word = self._left.pop()
        if word.lower() == "not":
            found, excludes = self._part()
            return self._keywords.everything - found, not excludes
        if word in "({":
            inside = self._rule()
            if not self._left or self._left.pop() not in ")}":
                raise ValueError("A bracket is not closed.")
            return inside
        return self._keywords.dates(word), "x" in word.lower()
