"""Spells one value in YAML, so that a reader of version 1.1 or 1.2 gets that value back."""

import re
from datetime import datetime
from decimal import Decimal

from portal.text import iso

# These are invisible, end a line in YAML 1.1, or change the direction in which a line is shown.
_UNPRINTABLE = "\0-\x08\x0b-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff\ufeff\ufffe\uffff"
_UNFIT_FOR_A_BLOCK = re.compile(f"[{_UNPRINTABLE}]")
_UNFIT_FOR_A_LINE = re.compile(f"[{_UNPRINTABLE}\t\n]")
_ESCAPED = re.compile(f'[{_UNPRINTABLE}\t\n"\\\\]')
_SHORT_ESCAPES = {"\t": r"\t", "\n": r"\n", "\r": r"\r", '"': r"\"", "\\": r"\\"}

_KEYWORD = re.compile(r"y|n|yes|no|on|off|true|false|null|~|<<|=|\.inf|\.nan|", re.IGNORECASE)
# Every number, date and time that any reader knows begins in one of these ways.
_MAY_BE_A_NUMBER = re.compile(r"[0-9+]|\.(?![A-Za-z/]|\./)")
_HAS_SYNTAX = re.compile(r"""^[-?:,\[\]{}#&*!|>'"%@`\s]|: | #|[:\s]$""")
_HAS_SYNTAX_IN_BRACKETS = re.compile(r"[,\[\]{}:?]")


def fits_a_block(text: str) -> bool:
    return "\n" in text and bool(text.strip()) and not _UNFIT_FOR_A_BLOCK.search(text)


def block(text: str, indent: str) -> list[str]:
    """Returns a block's header and lines. `indent` is two spaces more than that of its key."""
    states_its_indent = "2" if text[0] in " \t\n" else ""
    ending = "+" if text.endswith("\n\n") else "" if text.endswith("\n") else "-"
    lines = text.removesuffix("\n").split("\n")
    return [f"|{states_its_indent}{ending}", *(line and indent + line for line in lines)]


def inline(value: object, in_brackets: bool = False) -> str:
    if value is None:
        return "null"
    if isinstance(value, bool):
        return "true" if value else "false"
    if isinstance(value, int):
        return str(value)
    if isinstance(value, float):  # YAML 1.1 would take 1e-05 for text
        return str(int(value)) if value.is_integer() else f"{Decimal(repr(value)):f}"
    if isinstance(value, datetime):
        return _text(iso(value).replace(".000Z", "Z"), in_brackets)
    return _text(str(value), in_brackets)


def _text(text: str, in_brackets: bool) -> str:
    if _UNFIT_FOR_A_LINE.search(text):
        return _in_double_quotes(text)
    has_another_type = _KEYWORD.fullmatch(text) or _MAY_BE_A_NUMBER.match(text)
    has_syntax = _HAS_SYNTAX.search(text) or (in_brackets and _HAS_SYNTAX_IN_BRACKETS.search(text))
    if not (has_another_type or has_syntax):
        return text
    if '"' in text or "\\" in text:
        return "'" + text.replace("'", "''") + "'"
    return _in_double_quotes(text)


def _in_double_quotes(text: str) -> str:
    def escape(found: re.Match[str]) -> str:
        return _SHORT_ESCAPES.get(found[0], f"\\u{ord(found[0]):04X}")

    return f'"{_ESCAPED.sub(escape, text)}"'
