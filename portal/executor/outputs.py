"""Reads a run's outputs, from the file that a command wrote or from a call's JSON."""

import codecs
import re
from collections.abc import Mapping
from typing import NamedTuple

from portal.executor import exact_json
from portal.executor.masking import Masker
from portal.text import storable
from portal.timetable.words import listed

MAX_OUTPUTS = 100
MAX_BYTES = 200_000  # of all names and values, since they are stored in the run's own row
MAX_FILE = 1_000_000  # which leaves room for names that are given many times
MAX_ANSWER = 2_000_000

NAME = re.compile(r"[A-Za-z_][A-Za-z0-9_]{0,99}")
_LINE = re.compile(rf"(?:export +)?({NAME.pattern})([ \t]*)=(.*)")
_MISSING = object()


class Outputs(NamedTuple):
    values: dict[str, str]  # those that can be stored
    problems: list[str]  # a sentence for each; any of them fails the attempt


def from_file(data: bytes, masker: Masker) -> Outputs:
    """Reads NAME=value lines. No error quotes a line, as that might be a part of a secret."""
    if len(data) > MAX_FILE:
        return Outputs({}, [f"$ROTA_OUTPUT is over the limit of {MAX_FILE:,} bytes."])
    lines: dict[str, tuple[int, str, str]] = {}
    problems: list[str] = []
    text = _decoded(data)
    for number, line in enumerate(text.split("\n" if "\n" in text else "\r"), 1):
        line = line.lstrip("\ufeff \t").rstrip("\r")
        if not line.strip() or line.startswith("#"):
            continue
        if (found := _LINE.fullmatch(line)) and _is_storable(line):
            name, space, value = found.groups()
            lines[name] = number, line, value.strip() if space else value
        elif not problems:
            problems.append(f"Line {number:,} of $ROTA_OUTPUT {_fault(line)}")
    if len(lines) > MAX_OUTPUTS:
        return Outputs({}, [f"It gave {len(lines):,} outputs, and the limit is {MAX_OUTPUTS}."])
    values = {}
    for name, (number, line, value) in lines.items():
        if masker.finds_any(line) and not masker.finds_any(value):  # so the name is a part of it
            problems.append(f"Line {number:,} of $ROTA_OUTPUT holds a secret, so it is not kept.")
        else:
            values[name] = value
    return _checked(values, problems, masker)


def _decoded(data: bytes) -> str:
    if data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        try:
            return data.decode("utf-16")
        except UnicodeError:
            pass
    return data.decode(errors="surrogateescape")


def _is_storable(text: str) -> bool:
    try:
        storable(text)
    except ValueError:
        return False
    return True


def _fault(line: str) -> str:
    if not _is_storable(line):
        return "is not UTF-8 text."
    if "=" not in line:
        return "is not NAME=value. A value must be on one line."
    return "has no valid name. Use up to 100 letters, digits and underscores, and no digit first."


def from_answer(data: bytearray, paths: Mapping[str, str], masker: Masker) -> Outputs:
    """`paths` has the dotted path of each output's field."""
    cannot = f"so it cannot give {listed(list(paths))}."
    if len(data) > MAX_ANSWER:
        return Outputs({}, [f"The answer is over the limit of {MAX_ANSWER:,} bytes, {cannot}"])
    try:
        document = exact_json.loads(data)
    except (ValueError, RecursionError):
        return Outputs({}, [f"The answer is not JSON, {cannot}"])
    return from_json(document, paths, masker, "answer")


def from_json(document: object, paths: Mapping[str, str], masker: Masker, what: str) -> Outputs:
    values, problems, size = {}, [], 0
    for name, path in paths.items():
        if (found := _field(document, path)) is _MISSING:
            problems.append(f"The {what} has no field {path}, for the output {name}.")
            continue
        try:
            text = found if isinstance(found, str) else exact_json.dumps(found)
        except RecursionError:
            problems.append(f"The output {name} is nested too deeply.")
            continue
        if _is_storable(text):
            values[name] = text
        else:
            problems.append(f"The output {name} holds a NUL or a broken character.")
        if (size := size + len(text)) > MAX_BYTES:
            break
    return _checked(values, problems, masker)


def _field(document: object, path: str) -> object:
    if isinstance(document, dict) and path in document:  # a field's own name may hold dots
        return document[path]
    step, dot, rest = path.partition(".")
    if isinstance(document, list) and re.fullmatch("[0-9]{1,9}", step):
        found = document[int(step)] if int(step) < len(document) else _MISSING
    else:
        found = document.get(step, _MISSING) if isinstance(document, dict) else _MISSING
    return _field(found, rest) if dot else found


def _checked(values: dict[str, str], problems: list[str], masker: Masker) -> Outputs:
    sizes = {name: len(name) + len(value.encode()) for name, value in values.items()}
    if sum(sizes.values()) > MAX_BYTES:
        largest = max(sizes, key=sizes.__getitem__)
        too_much = (
            f"Its outputs are over the limit of {MAX_BYTES:,} bytes. The largest is {largest}."
        )
        return Outputs({}, [too_much, *problems])
    secret = [name for name, value in values.items() if masker.finds_any(value)]
    leaks = [f"The output {name} holds a secret, so it is not kept." for name in secret]
    return Outputs({name: values[name] for name in values if name not in secret}, leaks + problems)
