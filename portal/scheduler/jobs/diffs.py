"""What differs between two versions, field by field and line by line."""

import json
from dataclasses import dataclass
from difflib import SequenceMatcher
from typing import Any

from pydantic import BaseModel

from portal.executor import sizes
from portal.executor.field_types import Unit
from portal.scheduler.jobs.body import KINDS, JobBody
from portal.timetable.words import duration


@dataclass(frozen=True)
class Difference:
    field: str
    lines: list[tuple[str, str]]  # "-", "+" or " ", and the line


def _flat(body: JobBody | None) -> dict[str, Any]:
    """Returns the fields as they are shown. Each field of a payload's object stands by itself."""
    if body is None:
        return {}
    fields = body.model_dump(mode="json")
    if body.window:
        fields["window"] = body.window.describe()
    schedule = [body.spec().when_words, *(body.schedule.expressions if body.schedule else ())]
    fields["schedule"] = "\n".join(schedule)
    if body.deadline:
        fields["deadline"] = "\n".join([body.deadline.describe(), *body.deadline.expressions])
    if isinstance(body.for_each, list):
        fields["for_each"] = "\n".join(body.for_each) or "an empty list"
    fields["parameters"] = "\n".join(each.describe() for each in body.parameters)
    fields["artifacts"] = "\n".join(fields["artifacts"])
    fields |= _durations(body) | sizes_in_words(body)
    for kind in KINDS:
        if isinstance(payload := getattr(body, kind), BaseModel):
            own = fields.pop(kind) | _durations(payload)
            fields |= {f"{kind} {name}": value for name, value in own.items()}
    return fields


def _durations(model: BaseModel) -> dict[str, str]:
    fields = type(model).model_fields
    seconds = {name: value for name, value in model if Unit.SECONDS in fields[name].metadata}
    return {
        name: "no limit" if value is None else duration(value) for name, value in seconds.items()
    }


def sizes_in_words(body: JobBody) -> dict[str, str]:
    """Returns each of its amounts of memory that is set, as people write it."""
    sized = (name for name, field in JobBody.model_fields.items() if Unit.BYTES in field.metadata)
    return {name: sizes.words(size) for name in sized if (size := getattr(body, name))}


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


def between(old: JobBody | None, new: JobBody) -> list[Difference]:
    """With no `old`, this lists the fields of `new` that do not have their default values."""
    before, after = _flat(old), _flat(new)
    if old is None:
        given = new.model_dump(exclude_defaults=True)
        after = {
            field: value
            for field, value in after.items()
            # Within a payload's object, a switch that is off is not worth a line.
            if field.split()[0] in given and not (" " in field and value is False)
        }
    found = []
    for field in {**after, **before}:
        was, now = (_lines(side[field]) if field in side else [] for side in (before, after))
        if was != now:
            found.append(Difference(field.replace("_", " "), _compare(was, now)))
    return found


def of_values(field: str, old: Any, new: Any) -> Difference:
    """For a field's two values as JSON, which is how a plan has them."""
    return Difference(field, _compare([] if old is None else _json_lines(old), _json_lines(new)))


def _json_lines(value: Any) -> list[str]:
    """A plan is in the words of its file, so seconds stay seconds, and no value is `null`."""
    if isinstance(value, dict) and value:
        return [f"{name}: {json.dumps(it, ensure_ascii=False)}" for name, it in value.items()]
    if isinstance(value, str) and value:
        return value.removesuffix("\n").split("\n")
    return [json.dumps(value, ensure_ascii=False)]


def _compare(was: list[str], now: list[str]) -> list[tuple[str, str]]:
    lines = []
    for kind, a, b, c, d in SequenceMatcher(None, was, now).get_opcodes():
        lines += [(" " if kind == "equal" else "-", line) for line in was[a:b]]
        lines += [("+", line) for line in now[c:d] if kind != "equal"]
    return lines
