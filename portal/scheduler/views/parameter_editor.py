"""The rows of the job form in which a developer declares parameters."""

import re
from collections.abc import Sequence
from typing import Any

from portal.executor.attempt import as_text
from portal.scheduler.jobs.parameter_types import ORDERED, Type
from portal.scheduler.jobs.parameters import Parameter
from portal.scheduler.views import typed_lists
from portal.web.forms import Form

_FIELD = re.compile(r"parameters\.([0-9]{1,4})\.(\w+)")
_TEXTS = ("name", "label", "help", "min", "max", "pattern", "default")
_ONLY_FOR = {"min": ORDERED, "max": ORDERED, "pattern": (Type.TEXT,)}

Row = dict[str, str]


def is_field(name: str) -> bool:
    return bool(_FIELD.fullmatch(name))


def _fields(rows: Sequence[Row]) -> dict[str, str]:
    return {
        f"parameters.{index}.{name}": text
        for index, row in enumerate(rows)
        for name, text in row.items()
    }


def to_text(parameters: Sequence[Parameter]) -> dict[str, str]:
    return _fields(
        [
            {name: as_text(getattr(each, name)) for name in _TEXTS}
            | {"type": each.type, "required": "on" if each.required else ""}
            | {"choices": typed_lists.choices_text(each.choices)}
            for each in parameters
        ]
    )


def rows_of(form: Form) -> list[Row]:
    """Leaves out the rows that are blank, or that are marked to be removed."""
    rows: dict[int, Row] = {}
    for key in form.values:
        if (found := _FIELD.fullmatch(key)) and (text := form.text(key).strip()):
            rows.setdefault(int(found[1]), {})[found[2]] = typed_lists.unix_lines(text)
    kept = (rows[index] for index in sorted(rows) if "remove" not in rows[index])
    return [row for row in kept if row.keys() - {"type", "required"}]


def set_rows(form: Form, rows: Sequence[Row]) -> None:
    for key in [key for key in form.values if is_field(key)]:
        del form.values[key]
    blank = dict.fromkeys((*_TEXTS, "choices"), "")
    form.values.update(_fields([blank | row for row in rows]))


def from_text(form: Form) -> list[dict[str, Any]]:
    """This numbers the form's rows afresh, so that each error is shown in the row that has it."""
    set_rows(form, rows := rows_of(form))
    found = []
    for index, row in enumerate(rows):
        kind = row.get("type", Type.TEXT)
        # The form hides the fields of the other types, so what is left in them is dropped.
        hidden = [name for name, kinds in _ONLY_FOR.items() if kind not in kinds]
        fields: dict[str, Any] = {"type": kind, "required": "required" in row}
        fields |= {name: row[name] for name in _TEXTS if name in row and name not in hidden}
        if kind == Type.CHOICE:
            fields["choices"] = form.read(f"parameters.{index}.choices", typed_lists.choices) or []
        found.append(fields)
    return found
