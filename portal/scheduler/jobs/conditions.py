"""The syntax of conditions: parsing one, and writing one out."""

import operator
import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from datetime import timedelta
from functools import cache, lru_cache
from itertools import accumulate, pairwise
from typing import Any

MAX_TERMS, MAX_DEPTH = 1000, 50
MAX_LENGTH = 300_000  # room for MAX_TERMS terms that name other teams' jobs at full length
NO_LIMIT, SAME_DATE = "9999", "date"
COMPARISONS: dict[str, Callable[[Any, Any], bool]] = {
    "=": operator.eq,
    "!=": operator.ne,
    "<": operator.lt,
    "<=": operator.le,
    ">": operator.gt,
    ">=": operator.ge,
}

_GRAMMAR = r"""
group: _part ((AND | OR) _part)*
_part: term | "(" group ")"
term: KIND "(" (NAME | QUOTED) ["," AGE] ")" [COMPARISON (WORD | QUOTED)]
KIND: /success|failure|terminated|done|notrunning|exitcode|value|[sftdnev]/i
AND: /&&?|and/i
OR: /\|\|?|or/i
NAME: /[^\s(),"&|]+( +[^\s(),"&|]+)*/
AGE: /[0-9]{1,4}([.:][0-9]{1,2})?|date/i
COMPARISON: /==?|!=|<=?|>=?/
WORD: /[^\s()"&|]+/
QUOTED: /"(\\.|[^"\\])*"/
%ignore /\s+/
"""


@dataclass(frozen=True)
class Term:
    kind: str  # s, f, t, d, n, e or v
    name: str
    age: str | None = None  # as typed; without it, "since this job last ran"
    comparison: str | None = None
    value: str | None = None

    @property
    def by_date(self) -> bool:
        return self.age == SAME_DATE

    @property
    def since_last_run(self) -> bool:
        return self.age not in (NO_LIMIT, SAME_DATE) and not self.max_age

    @property
    def has_age(self) -> bool:
        return not (self.by_date or self.since_last_run)

    @property
    def tests_a_result(self) -> bool:
        return self.kind not in "nv"

    @property
    def max_age(self) -> timedelta | None:
        if self.age in (None, NO_LIMIT, SAME_DATE):
            return None
        hours, _, minutes = str(self.age).replace(":", ".").partition(".")
        return timedelta(hours=int(hours), minutes=int(minutes or 0))

    def __str__(self) -> str:
        plain = re.fullmatch(r'[^\s(),"&|]+( [^\s(),"&|]+)*', self.name)
        text = f"{self.kind}({self.name if plain else _quoted(self.name)}{f', {self.age}' if self.age else ''})"
        value = _quoted(self.value or "") if self.kind == "v" else self.value
        return f"{text} {self.comparison} {value}" if self.comparison else text


@dataclass(frozen=True)
class Group:
    joiner: str  # & or |
    parts: tuple["Group | Term", ...]

    def __str__(self) -> str:
        return f" {self.joiner} ".join(
            f"({p})" if isinstance(p, Group) else str(p) for p in self.parts
        )


Condition = Group | Term


def _quoted(text: str) -> str:
    return '"' + text.replace("\\", "\\\\").replace('"', '\\"') + '"'


def _unquoted(text: str) -> str:
    return re.sub(r"\\(.)", r"\1", text[1:-1]) if text.startswith('"') else str(text)


@cache
def _parser() -> Any:
    from lark import Lark

    return Lark(_GRAMMAR, start="group", parser="lalr")


def parse(text: str, left_to_right: bool = False) -> Condition:
    """Reads a condition that a person gave.

    AutoSys gives & no precedence over |, so they mix without brackets only if `left_to_right`.
    """
    depths = accumulate((mark == "(") - (mark == ")") for mark in text[:MAX_LENGTH])
    # Counting the brackets refuses a huge text before the parser spends time on it.
    is_huge = len(text) > MAX_LENGTH or text.count("(") > 3 * MAX_TERMS
    if not is_huge and max(depths, default=0) <= MAX_DEPTH:
        condition = parse_accepted(text, left_to_right)
        if len(list(terms(condition))) <= MAX_TERMS:
            return condition
    raise ValueError(
        f"A condition holds at most {MAX_TERMS:,} terms and {MAX_LENGTH:,} characters, "
        f"{MAX_DEPTH} brackets deep."
    )


# A plan reads each of its jobs' conditions several times, with names and then with ids.
@lru_cache(maxsize=30_000)
def parse_accepted(text: str, left_to_right: bool = False) -> Condition:
    """Applies no limits, as a condition grows when its jobs' names are replaced by their ids."""
    from lark import UnexpectedInput

    try:
        return _group(_parser().parse(text), left_to_right)
    except UnexpectedInput as error:
        rest = text[max(0, error.pos_in_stream or 0) :][:20]
        ends_early = getattr(getattr(error, "token", None), "type", "") == "$END"
        where = "It ends too soon" if ends_early else f"Cannot read it from {rest!r}"
        raise ValueError(f"{where}. Write it like s(extract) & (s(rates) | f(feed)).") from None


def _group(tree: Any, left_to_right: bool) -> Condition:
    parts = [
        _term(*each.children) if each.data == "term" else _group(each, left_to_right)
        for each in tree.children[::2]
    ]
    joiners = ["&" if token.type == "AND" else "|" for token in tree.children[1::2]]
    changes = sum(a != b for a, b in pairwise(joiners))
    if changes and not left_to_right:
        raise ValueError("Where & and | meet, add brackets to say which comes first.")
    if changes > MAX_DEPTH // 5:
        raise ValueError("This changes between & and | too often. Add brackets.")
    result, last = parts[0], None
    for joiner, part in zip(joiners, parts[1:], strict=True):
        before = result.parts if joiner == last and isinstance(result, Group) else (result,)
        result, last = Group(joiner, (*before, part)), joiner
    return result


def _term(kind: str, name: str, age: str | None, comparison: str | None, value: str | None) -> Term:
    term = Term(
        kind[0].lower(),
        _unquoted(name),
        age and age.lower(),
        comparison and comparison.replace("==", "="),
        value and _unquoted(value),
    )
    if (term.kind in "ev") != bool(comparison):
        need = "needs a comparison, such as = 4" if term.kind in "ev" else "takes no comparison"
        raise ValueError(f"{term.kind}({term.name[:40]}) {need}.")
    if term.kind == "e" and not re.fullmatch("-?[0-9]{1,3}", term.value or ""):
        raise ValueError(f"An exit code is a number, not {str(value)[:20]}.")
    if term.by_date and not term.tests_a_result:
        raise ValueError(f"{term.kind}({term.name[:40]}) is about this moment, so takes no date.")
    if age and not term.by_date and not re.fullmatch("[0-9]+([.:](0|[0-5][0-9]))?", age):
        raise ValueError(f"Write an age as hours and minutes, such as 01.30, not {age}.")
    return term


def terms(condition: Condition) -> Iterator[Term]:
    if isinstance(condition, Term):
        yield condition
    else:
        for part in condition.parts:
            yield from terms(part)


def rewritten(condition: Condition, change: Callable[[Term], Term]) -> Condition:
    if isinstance(condition, Term):
        return change(condition)
    return replace(condition, parts=tuple(rewritten(part, change) for part in condition.parts))
