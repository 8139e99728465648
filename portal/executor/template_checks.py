"""Refuses a template that would not do what it seems to, and says what to write instead.

These checks are for a job that is being saved. A stored version may be older than they are.
"""

import re
from collections.abc import Collection
from typing import NamedTuple

from portal.errors import Invalid
from portal.executor.templates import BRACES, Kind, Place, found_in, parse
from portal.timetable.words import listed


class Known(NamedTuple):
    """What a job has for its templates to name."""

    inputs: Collection[str] = ()
    fans_out: bool = False
    parameters: Collection[str] | None = ()  # None while its box, which may give some, is not known


NOTHING = Known()


def _with_typos(word: str) -> set[str]:
    """Returns the word, and the word with one letter left out, doubled or swapped with the next."""
    cuts = [(word[:at], word[at], word[at + 1 :]) for at in range(len(word))]
    return {
        typo
        for before, letter, after in cuts
        for typo in (
            before + after,
            before + letter * 2 + after,
            before + after[:1] + letter + after[1:],
        )
    }


_LIKE_SECRETS = _with_typos("secrets") | _with_typos("secret")
_LIKE_INPUTS = _with_typos("inputs") | _with_typos("input")
_LIKE_PARAMETERS = _with_typos("parameters") | _with_typos("parameter") | {"param", "params"}
_LIKE_CALLBACK = _with_typos("callbackurl")
_LIKE_DATE = {"date", "dtae", "daet", "businessdate", "rotadate"}
_UNCLOSED = re.compile(
    r"\{\{ *(date(?::[^{}]{1,100})?|item|callback_url|(?:secrets|inputs|parameters)\.\w+) *\}(?!\})"
)


def _suggestion(inside: str, known: Known) -> str | None:
    """Says what to write instead, if this is nearly one of Rota's templates."""
    if not (parts := re.fullmatch(r"\$?([A-Za-z][\w-]*+)\s*+(.*)", inside.strip(), re.DOTALL)):
        return None
    word, rest = re.sub("[_-]", "", parts[1]).lower(), parts[2]
    if named := re.match(r"[.:\[][\s'\"]*([\w-]{0,100})", rest):
        name = named[1].replace("-", "_") or "NAME"
        if word in _LIKE_SECRETS:
            return f"Write {{{{secrets.{name}}}}}."
        if word in _LIKE_INPUTS:
            return f"Write {{{{inputs.{name}}}}}."
        # Other programs' templates often begin with "params", so a job with none may keep those.
        if word in _LIKE_PARAMETERS and known.parameters:
            return f"Write {{{{parameters.{name}}}}}."
    if parts[1] in (known.parameters or ()) and not rest:
        return f"Write {{{{parameters.{parts[1]}}}}}."
    if word in _LIKE_CALLBACK and not rest:
        return "Write {{callback_url}}."
    if word in ("item", "rotaitem") and (known.fans_out or not rest):
        return "Write {{item}}, which is the whole item."
    if re.fullmatch(r"date\s*[+-]\s*\d+\w*", inside.strip(), re.IGNORECASE):
        return "Write {{date}}, and set date_offset to move the business date."
    if word in _LIKE_DATE and not rest:
        return "Write {{date}}."
    if (word in _LIKE_DATE and rest[0] in ":|+%") or re.match(r":\s*%[Yymd]", rest):
        return (
            "Write a date like {{date:%Y%m%d}}: %Y is the year, %m the month and %d the day. "
            "It has no time of day."
        )
    return None


def _is_like_a_secret(inside: str) -> bool:
    word, dot, name = inside.strip().partition(".")
    return bool(dot) and word.lower() in _LIKE_SECRETS and name.isidentifier()


_INSTEAD = {
    Kind.ITEM: " A command gets its item as $ROTA_ITEM.",
    Kind.INPUT: " A command gets each input as a variable.",
    Kind.PARAMETER: " A command gets each parameter as a variable.",
    Kind.SECRET: " A command gets the secrets that its job lists as variables.",
}


def _mistake(inside: str, place: Place, known: Known) -> str | None:
    if (template := parse(inside)) is None:
        if Kind.SECRET not in place.kinds and _is_like_a_secret(inside):
            return f"is not a template that Rota knows.{_INSTEAD[Kind.SECRET]}"
        if suggestion := _suggestion(inside, known):
            return f"is not a template that Rota knows. {suggestion}"
        if place.allows_unknown:
            return None
        allowed = listed([kind.value for kind in place.kinds], "or")
        return f"is not a template that Rota knows. In {place.words}, write {allowed}."
    if template.kind not in (*place.kinds, Kind.RAW):
        return f"is not filled in within {place.words}.{_INSTEAD.get(template.kind, '')}"
    if template.kind is Kind.ITEM and not known.fans_out:
        return "needs for_each, and this job has none."
    names = {Kind.INPUT: known.inputs, Kind.PARAMETER: known.parameters}.get(template.kind)
    if names is not None and template.argument not in names:
        has = f"only {listed(sorted(names))}" if names else "none"
        return f"names no {template.kind.name.lower()} of this job. It has {has}."
    return None


def check(text: str, place: Place, field: str, known: Known = NOTHING) -> None:
    """Raises Invalid, for this field, at the first template that would not do what it seems to."""
    for inside in dict.fromkeys(BRACES.findall(text)):
        if mistake := _mistake(inside, place, known):
            shown = inside.strip()[:60]
            as_text = f" To keep it as text, write {{{{raw:{shown}}}}}." * place.allows_unknown
            raise Invalid(f"{{{{{shown}}}}} {mistake}{as_text}", field)
    if unclosed := _UNCLOSED.search(text):
        raise Invalid(f"{unclosed[0]} lacks a brace. Write {unclosed[0]}}}.", field)
    if not place.allows_unknown and "{{" in BRACES.sub("", text):
        raise Invalid("A {{ is not closed. Write a template like {{date}}.", field)


def check_command(command: str, known: Known) -> None:
    """A command is never filled in, and may hold other programs' templates, so little is refused."""
    for _, (kind, name) in found_in(command):
        if kind is Kind.PARAMETER and name in (known.parameters or ()):
            raise Invalid(
                f"{{{{parameters.{name}}}}} is not filled in within a command. "
                f'Write "${name}", as a command gets each parameter as a variable.',
                "command",
            )
    for inside in BRACES.findall(command):
        if _is_like_a_secret(inside) and not parse(inside):
            raise Invalid(
                f"{{{{{inside.strip()[:60]}}}}} is not a template that Rota knows."
                f"{_INSTEAD[Kind.SECRET]} To keep it as text, quote its first brace apart.",
                "command",
            )
