"""Rota's own sentence for each of Pydantic's errors, under the path of the field that it is about."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence

from pydantic_core import ErrorDetails

from portal.failures import UNUSABLE, describe_value

Path = tuple[str | int, ...]

# What the field takes, for each error which says that a value is of the wrong kind.
_KINDS = {
    "text": "string_type string_sub_type bytes_type",
    "true or false": "bool_type bool_parsing",
    "a whole number": "int_type int_parsing int_from_float",
    "a number": "float_type float_parsing decimal_type decimal_parsing",
    "a list": "list_type tuple_type set_type frozen_set_type iterable_type",
    "a JSON object": "model_type model_attributes_type dataclass_type dict_type mapping_type",
    "a date, such as 2027-03-01": "date_type date_parsing date_from_datetime_parsing",
    "a time of day, such as 09:30": "time_type time_parsing",
    "a date and time, such as 2027-03-01T09:30Z": (
        "datetime_type datetime_parsing datetime_from_date_parsing datetime_object_invalid"
    ),
    "a length of time in seconds": "time_delta_type time_delta_parsing",
    "an id, such as 3f2b8c1e-7a4d-4e69-9b05-6c1d2e8f4a70": "uuid_type uuid_parsing uuid_version",
    "an address, such as https://example.com": "url_type url_parsing url_syntax_violation",
}
_KIND_OF = {error: kind for kind, errors in _KINDS.items() for error in errors.split()}

_MESSAGES = {error: f"Give {kind}." for error, kind in _KIND_OF.items()} | {
    "missing": "Fill this in.",
    "none_required": "Leave this empty.",
    "extra_forbidden": "There is no such field.",
    "unexpected_keyword_argument": "There is no such field.",
    "invalid_key": "Use text for each name.",
    "enum": "Choose {expected}.",
    "literal_error": "Choose {expected}.",
    "union_tag_invalid": "For {discriminator}, choose one of {expected_tags}.",
    "union_tag_not_found": "Fill in {discriminator}.",
    "greater_than": "Use more than {gt}.",
    "greater_than_equal": "Use {ge} or more.",
    "less_than": "Use less than {lt}.",
    "less_than_equal": "Use {le} or less.",
    "multiple_of": "Use a multiple of {multiple_of}.",
    "finite_number": "Give a finite number.",
    "int_parsing_size": "Use a number with fewer digits.",
    "too_short": "Give {min_length} or more items.",
    "too_long": "Give {max_length} or fewer items.",
    "set_item_not_hashable": "Give a single value here, not a list or an object.",
    "string_too_short": "Use at least {min_length} characters.",
    "string_too_long": "Use at most {max_length} characters.",
    "string_unicode": "Remove the broken character: it cannot be stored.",
    "string_not_ascii": "Use only the letters A to Z, digits and punctuation.",
    "string_pattern_mismatch": "Give a time of day, such as 09:30.",  # no other field has a pattern
    "bytes_too_short": "Give at least {min_length} bytes.",
    "bytes_too_long": "Give at most {max_length} bytes.",
    "bytes_invalid_encoding": "Encode this in {encoding}.",
    "date_from_datetime_inexact": "Give a date with no time of day, such as 2027-03-01.",
    "date_past": "Give a date in the past.",
    "date_future": "Give a date in the future.",
    "datetime_past": "Give a time in the past.",
    "datetime_future": "Give a time in the future.",
    "timezone_aware": "Give the time's offset too, such as Z or +01:00.",
    "timezone_naive": "Leave out the time's offset.",
    "json_invalid": "Give valid JSON.",
    "json_type": "Give valid JSON.",
    "recursion_loop": "This is nested too deeply.",
    "recursion_depth_exceeded": "This is nested too deeply.",
}
_FOR_DATES = {
    "greater_than": "Use a later date than {gt}.",
    "greater_than_equal": "Use {ge} or later.",
    "less_than": "Use an earlier date than {lt}.",
    "less_than_equal": "Use {le} or earlier.",
}

# How Pydantic names one of a union's types in a path, such as "str" or "list[str]".
_BRANCH = re.compile(r"str|int|float|bool|constrained-\w+|[\w-]+\[.*\]")


def by_field(problems: Sequence[ErrorDetails]) -> Iterator[tuple[str, str]]:
    """Yields each field's dotted path with a message, in the order of the errors."""
    unions = _unions(problems)
    alternatives = defaultdict(list)
    for problem in problems:
        path = problem["loc"]
        union = next((path[:end] for end in range(len(path)) if path[:end] in unions), None)
        alternatives[union is not None, path if union is None else union].append(problem)
    for (is_union, path), found in alternatives.items():
        if is_union:
            yield from _of_a_union(path, found)
        else:
            yield _dotted(path), message(found[0])


def _unions(problems: Sequence[ErrorDetails]) -> set[Path]:
    """The fields that take several types. Pydantic reports an error for each of the types."""
    branches = defaultdict(set)
    for problem in problems:
        path = problem["loc"] if problem["type"] != "extra_forbidden" else problem["loc"][:-1]
        for depth, part in enumerate(path):
            if depth and _BRANCH.fullmatch(str(part)):
                branches[path[:depth]].add(part)
    return {path for path, names in branches.items() if len(names) > 1}


def _of_a_union(path: Path, problems: Sequence[ErrorDetails]) -> Iterator[tuple[str, str]]:
    """Reports on the type that the value has. If it has none of them, lists the types."""
    depth = len(path) + 1
    within = [it for it in problems if len(it["loc"]) > depth or it["type"] not in _KIND_OF]
    for problem in within:
        yield _dotted((*path, *problem["loc"][depth:])), message(problem)
    if not within:
        kinds = dict.fromkeys(_KIND_OF[problem["type"]] for problem in problems)
        yield _dotted(path), f"Give {', or '.join(kinds)}."


def _dotted(path: Path) -> str:
    """An error in a mapping's key is reported under that key."""
    return ".".join(str(part) for part in path if part != "[key]")


def message(problem: ErrorDetails) -> str:
    kind, details = problem["type"], problem.get("ctx", {})
    # Pydantic reports a string's length as a list's, if a validator comes before the limit.
    if kind in ("too_short", "too_long") and isinstance(problem["input"], str):
        kind = f"string_{kind}"
    if kind == "value_error":
        return describe_value(details["error"])
    shown = {name: _shown(name, value) for name, value in details.items()}
    is_a_date = kind in _FOR_DATES and not isinstance(next(iter(details.values())), int | float)
    return (_FOR_DATES if is_a_date else _MESSAGES).get(kind, UNUSABLE).format(**shown)


def _shown(name: str, value: object) -> str:
    if isinstance(value, int | float):
        return f"{value:,}" if isinstance(value, int) else f"{value:,.15g}"
    if name in ("expected", "expected_tags", "discriminator"):  # these are written as in Python
        text = re.sub(r"\b(True|False)\b", lambda found: found[0].lower(), str(value))
        return re.sub(r"'([^']*)'", lambda found: found[1] or "nothing", text)
    return str(value)
