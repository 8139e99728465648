"""Templates such as {{date}}: which may stand where, and how each value is escaped there.

One pass fills the templates in, so a value that looks like a template stays text. Whatever is
not known is left alone, since a stored version may be older than `template_checks.py`.
"""

import html
import json
import re
import shlex
from collections.abc import Iterator
from enum import Enum
from typing import NamedTuple
from urllib.parse import quote, quote_plus

from portal.errors import Refusal
from portal.executor.attempt import AttemptContext
from portal.executor.attempt import as_text as value_as_text

# Characters, once it is filled in. A short template can repeat a long input many times.
MAX_FILLED = 5_000_000
MAX_PATH = 4000


class Kind(Enum):
    """Each value is how the kind is written."""

    DATE = "{{date}}"
    ITEM = "{{item}}"
    INPUT = "{{inputs.NAME}}"
    PARAMETER = "{{parameters.NAME}}"
    SECRET = "{{secrets.NAME}}"
    CALLBACK_URL = "{{callback_url}}"
    RAW = "{{raw:TEXT}}"  # gives {{TEXT}}


# Other runs, or whoever asks for this one, supply these. So nobody has approved their values.
_DATA = (Kind.ITEM, Kind.INPUT, Kind.PARAMETER)
_PRIVATE = (Kind.SECRET, Kind.CALLBACK_URL)


class Place(NamedTuple):
    words: str
    kinds: tuple[Kind, ...]
    allows_unknown: bool  # as it may hold another program's templates


ENV = Place("a variable's value", (Kind.DATE,), True)
FOLDER = Place("a working folder", (Kind.DATE,), False)
PATH = Place("a path", (Kind.DATE, *_DATA), False)
URL = Place("a URL", (Kind.DATE, *_DATA, *_PRIVATE), False)
MESSAGE = Place("a header or a body", URL.kinds, True)

BRACES = re.compile(r"\{\{([^{}]*)\}\}")
_DIRECTIVE = re.compile(r"%(?:[YymdejbBaAGVuwUWF]|-[dmj])")
_SYNTAX = {
    Kind.DATE: re.compile(r"date(?:\s*+:\s*+(.{1,100}))?"),
    Kind.ITEM: re.compile(r"item()"),
    Kind.INPUT: re.compile(r"inputs\.(\w+)"),
    Kind.PARAMETER: re.compile(r"parameters\.(\w+)"),
    Kind.SECRET: re.compile(r"secrets\.(\w+)"),
    Kind.CALLBACK_URL: re.compile(r"callback_url()"),
    Kind.RAW: re.compile(r"raw:(.*)"),
}


class Template(NamedTuple):
    kind: Kind
    argument: str  # a name, a date's format or raw text


def parse(inside: str) -> Template | None:
    for kind, syntax in _SYNTAX.items():
        if found := syntax.fullmatch(inside.strip()):
            argument = found[1] or ""
            is_bad = kind is Kind.DATE and argument and not _is_date_format(argument)
            return None if is_bad else Template(kind, argument)
    return None


def _is_date_format(text: str) -> bool:
    rest, count = _DIRECTIVE.subn("", text.replace("%%", ""))
    return count > 0 and "%" not in rest


def found_in(text: str) -> Iterator[tuple[re.Match[str], Template]]:
    return ((match, its) for match in BRACES.finditer(text) if (its := parse(match[1])))


def secret_names(text: str) -> set[str]:
    return {each.argument for _, each in found_in(text) if each.kind is Kind.SECRET}


def holds_private(text: str) -> bool:
    return any(each.kind in _PRIVATE for _, each in found_in(text))


def holds_date(text: str) -> bool:
    return any(each.kind is Kind.DATE for _, each in found_in(text))


def holds_run_data(text: str) -> bool:
    return any(each.kind in _DATA for _, each in found_in(text))


def begins_with_private(text: str) -> bool:
    return bool((first := BRACES.match(text)) and holds_private(first[0]))


def with_stand_ins(text: str, stand_in: str) -> str:
    """Replaces each template, so that the syntax of the text around them can be checked."""
    return BRACES.sub(lambda match: stand_in if parse(match[1]) else match[0], text)


def has_data_in_host(url: str) -> bool:
    marked = BRACES.sub(lambda match: "\0" if holds_run_data(match[0]) else "x", url)
    return bool(re.match(r"(?:[^/?#]*:/+)?[^/?#]*\0", marked))


class _Piece(NamedTuple):
    text: str
    kind: Kind | None = None  # None for the text between templates
    source: str = ""  # the template, as it was written


def _value(template: Template, attempt: AttemptContext) -> str | None:
    match template.kind:
        case Kind.DATE:
            return attempt.business_date.strftime(template.argument or "%Y-%m-%d")
        case Kind.ITEM:
            return attempt.item
        case Kind.INPUT:
            return attempt.inputs.get(template.argument)
        case Kind.PARAMETER:
            name = template.argument
            return value_as_text(attempt.parameters[name]) if name in attempt.parameters else None
        case Kind.SECRET:
            return attempt.secrets[template.argument]
        case Kind.CALLBACK_URL:
            return attempt.callback_url or ""
        case Kind.RAW:
            return f"{{{{{template.argument}}}}}"


def _pieces(text: str, place: Place, attempt: AttemptContext) -> list[_Piece]:
    """The first piece and the last are text between templates, even if they are empty."""
    pieces, position = [], 0
    for match, template in found_in(text):
        is_allowed = template.kind in (*place.kinds, Kind.RAW)
        if is_allowed and (value := _value(template, attempt)) is not None:
            kind = None if template.kind is Kind.RAW else template.kind
            pieces += [_Piece(text[position : match.start()]), _Piece(value, kind, match[0])]
            position = match.end()
    pieces.append(_Piece(text[position:]))
    if place is PATH:
        _refuse_steps_up(pieces)
    limit = MAX_PATH if place is PATH else MAX_FILLED
    if (size := sum(len(piece.text) for piece in pieces)) > limit:
        raise Refusal(
            f"Filled in, {place.words} has {size:,} characters, and the limit is {limit:,}."
        )
    return pieces


def _refuse_steps_up(pieces: list[_Piece]) -> None:
    """A parameter may not make a step `..`, whether alone or with the text beside it."""
    path, end = "".join(piece.text for piece in pieces), 0
    steps = [found.span() for found in re.finditer(r"(?<![^/])\.\.(?![^/])", path)]
    for piece in pieces:
        start, end = end, end + len(piece.text)
        if piece.kind is Kind.PARAMETER and any(start <= to and at <= end for at, to in steps):
            raise Refusal(f"{piece.source} gives “..”, which would lead to another folder.")


def as_text(text: str, place: Place, attempt: AttemptContext) -> str:
    """Fills it in with nothing escaped."""
    return "".join(piece.text for piece in _pieces(text, place, attempt)) if "{{" in text else text


# A wildcard with a backslash before it, or characters that the shell might take for its syntax.
_NOT_A_PATTERN = re.compile(r"\\([*?\[\]])|([^A-Za-z0-9*?\[\]!^:._/\\-]+|\\)")


def as_shell_pattern(path: str, attempt: AttemptContext) -> str:
    """Returns one word of sh, in which only the path's own wildcards and leading ~ are special."""
    home = found[0] if (found := re.match(r"~[\w.-]*/", path, re.ASCII)) else ""
    return home + "".join(
        _quoted(piece.text)
        if piece.kind
        else _NOT_A_PATTERN.sub(lambda match: _quoted(match[1] or match[2]), piece.text)
        for piece in _pieces(path.removeprefix(home), PATH, attempt)
    )


def _quoted(text: str) -> str:
    quoted = shlex.quote(text)
    return quoted if quoted.startswith("'") else f"'{quoted}'"


def as_url(url: str, attempt: AttemptContext) -> str:
    filled = ""
    for text, kind, source in _pieces(url, URL, attempt):
        if kind in _DATA and text in (".", "..") and "?" not in filled:
            # Escaping would not help, as servers read %2E%2E as a step up too.
            raise Refusal(f"{source} is “{text}”, which would lead to another path.")
        if kind is Kind.PARAMETER and not text and "?" not in filled:
            raise Refusal(f"{source} is empty, which would lead to another path.")
        if kind in _PRIVATE and not filled:
            filled = text.strip()  # a webhook's whole address is often the secret
        else:
            filled += quote(text, safe="/" if kind is Kind.DATE else "") if kind else text
    return filled


def as_header(name: str, value: str, attempt: AttemptContext) -> str:
    filled = ""
    for text, kind, source in _pieces(value, MESSAGE, attempt):
        if kind in _PRIVATE and re.search("[\r\n]", text := text.strip()):
            raise Refusal(f"The secret in the header {name} has more than one line.")
        if kind in _DATA and re.search(r"[\x00-\x08\x0a-\x1f\x7f]", text):
            raise Refusal(f"{source} holds a control character, so the header {name} cannot.")
        filled += text
    return filled


def is_json(body: str) -> bool:
    """Whether a body with no Content-Type is a JSON object or list, or is one secret."""
    shape = with_stand_ins(body, "0").lstrip()
    has_the_shape = shape.startswith(("{", "[")) or begins_with_private(body.lstrip())
    return has_the_shape and _is_json_value(shape)


def _is_json_value(text: str) -> bool:
    try:
        json.loads(text, parse_constant=int)  # which refuses NaN and Infinity
    except (ValueError, RecursionError):
        return False
    return True


def as_body(body: str, content_type: str, attempt: AttemptContext) -> str:
    pieces, content_type = _pieces(body, MESSAGE, attempt), content_type.lower()
    if "json" in content_type:
        return "".join(_in_json(pieces, attempt))
    if "x-www-form-urlencoded" in content_type:
        return "".join(quote_plus(text) if kind else text for text, kind, _ in pieces)
    if re.search(r"[/+](xml|html)\b", content_type):
        return "".join(html.escape(text) if kind in _DATA else text for text, kind, _ in pieces)
    return "".join(piece.text for piece in pieces)


def _in_json(pieces: list[_Piece], attempt: AttemptContext) -> Iterator[str]:
    """Outside quotes, a value becomes exactly one JSON value.

    A parameter keeps its type. Any other value is itself if it is JSON, and otherwise a string.
    """
    in_quotes = False
    for text, kind, source in pieces:
        if kind is None:
            in_quotes ^= re.sub(r"\\.", "", text).count('"') % 2 == 1
            yield text
        elif in_quotes or kind in _PRIVATE:
            yield json.dumps(text)[1:-1]
        elif kind is Kind.PARAMETER:
            [(_, template)] = found_in(source)
            yield json.dumps(attempt.parameters[template.argument])
        else:
            yield text if _is_json_value(text) else json.dumps(text)
