"""What differs between two versions, field by field and line by line."""

import json
from dataclasses import dataclass
from difflib import SequenceMatcher
from typing import Any

from portal.scheduler.jobs.spec import LENGTHS, JobSpec
from portal.timetable.words import duration


@dataclass(frozen=True)
class Difference:
    field: str
    lines: list[tuple[str, str]]  # "-", "+" or " ", and the line


def _flat(spec: JobSpec | None) -> dict[str, Any]:
    if spec is None:
        return {}
    fields = spec.model_dump(mode="json")
    call = {
        f"{kind} {name}": value
        for kind in ("http", "file", "box")
        for name, value in (fields.pop(kind) or {}).items()
    }
    fields["window"] = spec.window and spec.window.describe()
    schedule = [spec.when_words, *(spec.schedule.expressions if spec.schedule else ())]
    lengths = {
        name: "no limit" if fields[name] is None else duration(fields[name]) for name in LENGTHS
    }
    return fields | call | lengths | {"schedule": "\n".join(schedule)}


def _lines(value: Any) -> list[str]:
    if isinstance(value, dict):
        return [f"{name}={text}" for name, text in value.items()]
    if isinstance(value, str):
        return value.split("\n") if value else []
    if isinstance(value, list):
        return [", ".join(map(str, value))] if value else []
    if isinstance(value, bool):
        return ["yes" if value else "no"]
    return [] if value is None else [json.dumps(value)]


def between(old: JobSpec | None, new: JobSpec) -> list[Difference]:
    """With no `old`, all of `new` that is not a default."""
    before, after = _flat(old), _flat(new)
    if old is None:
        given = new.model_dump(exclude_defaults=True)
        after = {field: value for field, value in after.items() if field.split()[0] in given}
        if after.get("http asynchronous") is False:
            del after["http asynchronous"]
    found = []
    for field in {**after, **before}:
        was, now = (_lines(side[field]) if field in side else [] for side in (before, after))
        if was != now:
            found.append(Difference(field.replace("_", " "), _compare(was, now)))
    return found


def _compare(was: list[str], now: list[str]) -> list[tuple[str, str]]:
    lines = []
    for kind, a, b, c, d in SequenceMatcher(None, was, now).get_opcodes():
        lines += [(" " if kind == "equal" else "-", line) for line in was[a:b]]
        lines += [("+", line) for line in now[c:d] if kind != "equal"]
    return lines
