"""The types of parameter, and how a value of each is read. These are pure rules.

A value may be of its own type, or be text as a form, a command line or a webhook gives it.
"""

import re
from decimal import Decimal
from enum import StrEnum

from portal.executor import exact_json
from portal.executor.attempt import Value
from portal.text import storable
from portal.timetable import dates

MAX_TEXT = 10_000
MAX_INTEGER = 2**63 - 1

_BOOLEANS = dict.fromkeys(("true", "yes", "on", "y", "1"), True)
_BOOLEANS |= dict.fromkeys(("false", "no", "off", "n", "0"), False)


class Type(StrEnum):
    TEXT = "text"
    INTEGER = "integer"
    NUMBER = "number"
    BOOLEAN = "boolean"
    DATE = "date"
    CHOICE = "choice"


ORDERED = (Type.INTEGER, Type.NUMBER, Type.DATE)


def text_of(given: object) -> str:
    if isinstance(given, list | dict):
        raise ValueError("Give one value, and not a list or an object.")
    return storable(given) if isinstance(given, str) else exact_json.dumps(given)


def _decimal(text: str, is_whole: bool) -> Decimal:
    """Takes either decimal mark, and thousands separators, unless that could be read two ways."""
    if is_whole and re.search("[0-9][, ]+[0-9]", text):  # which may be a list of ids
        raise ValueError("Give one whole number, with no commas or spaces, like 1250.")
    text = re.sub(
        r"(?<=[0-9])[ _'\u00a0\u202f](?=[0-9]{3}(?![0-9]))", "", text.replace("\u2212", "-")
    )
    if re.fullmatch(rf"[-+]?[1-9][0-9]{{0,2}}{'[.]' if is_whole else ','}[0-9]{{3}}", text):
        raise ValueError(f"{text} could be read in two ways. Write it like 1250, or like 1.25.")
    if re.fullmatch(r"[-+]?[1-9][0-9]{0,2}(,[0-9]{3})+(\.[0-9]+)?", text):
        text = text.replace(",", "")
    elif re.fullmatch(r"[-+]?[1-9][0-9]{0,2}(\.[0-9]{3})+(\.[0-9]{3}|,[0-9]+)", text):
        text = text.replace(".", "")
    text = text.replace(",", ".")
    if not re.fullmatch(
        r"[-+]?([0-9]{1,40}(\.[0-9]{0,40})?|\.[0-9]{1,40})([eE][-+]?[0-9]{1,2})?", text
    ):
        raise ValueError("Give a whole number." if is_whole else "Give a number.")
    return Decimal(text)


def _number(text: str, is_whole: bool) -> int | float:
    exact = _decimal(text, is_whole)
    if abs(exact) > MAX_INTEGER:
        raise ValueError("That number is too large.")
    if exact == int(exact):
        return int(exact)
    if is_whole:
        raise ValueError("Give a whole number.")
    if Decimal(repr(float(exact))) != exact:
        raise ValueError("Use at most 15 digits, or the number could not be kept exactly.")
    return float(exact)


def converted(kind: Type, given: object) -> Value:
    text = text_of(given)
    if len(text) > MAX_TEXT:
        raise ValueError(f"Use at most {MAX_TEXT:,} characters.")
    match kind:
        case Type.INTEGER | Type.NUMBER:
            return _number(text.strip(), kind is Type.INTEGER)
        case Type.BOOLEAN:
            if (found := _BOOLEANS.get(text.strip().lower())) is None:
                raise ValueError("Give true or false.")
            return found
        case Type.DATE:
            return dates.read_one(text).isoformat()
    return text
