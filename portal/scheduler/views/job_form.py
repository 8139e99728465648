"""Converts between the job form's text and a job's body.

Each field is shown and read according to its type, and an empty one takes the model's default.
So a new kind of payload needs code here only for a field with a format of its own, such as
`NAME=value` lines. `JobBody` alone says what is valid.
"""

from collections.abc import Callable, Iterable
from types import NoneType, UnionType
from typing import Annotated, Any, NamedTuple, Union, get_args, get_origin

from pydantic import BaseModel
from pydantic.fields import FieldInfo

from portal.executor import sizes
from portal.executor.field_types import Unit
from portal.executor.payloads.base import Executable
from portal.scheduler.jobs.body import KINDS, JobBody, fields_of
from portal.scheduler.jobs.output_references import OutputReference
from portal.scheduler.jobs.spec import Labels, RunSettings
from portal.scheduler.views import parameter_editor, schedule_form, typed_lists
from portal.timetable import parsing
from portal.timetable.words import duration
from portal.web.forms import Form

_FIRST_KIND = next(iter(KINDS))
_SETTINGS = Labels.model_fields | RunSettings.model_fields
_HAVE_THEIR_OWN_FORMS = ("schedule", "window", "deadline", "for_each", "parameters")
# If one of these is left empty, a job that is being edited keeps the value that it has.
_KEPT_IF_EMPTY = ("pool", "overlap", "missed", "retries")
# These keep text that is all white space. Any other field treats such text as empty.
_SPACE_COUNTS = ("stdin", "http.body")


class _Format(NamedTuple):
    show: Callable[[Any], str]
    read: Callable[[str], object]


_TEXT = _Format(str, typed_lists.unix_lines)
_SWITCH = _Format(lambda on: "on" if on else "", bool)
_SECONDS = _Format(duration, parsing.seconds)
_SIZE = _Format(sizes.words, sizes.parse)
_NUMBERS = _Format(typed_lists.with_commas, typed_lists.numbers)
_WORDS = _Format(typed_lists.with_commas, typed_lists.words)
_BY_NAME = {
    "tags": _Format(typed_lists.with_commas, typed_lists.tags),
    "env": _Format(typed_lists.environment_text, typed_lists.environment),
    "inputs": _Format(typed_lists.assignments_text, typed_lists.assignments),
    "resources": _Format(typed_lists.amounts_text, typed_lists.amounts),
    "artifacts": _Format("\n".join, typed_lists.lines),
    "http.outputs": _Format(typed_lists.fields_text, typed_lists.fields),
    "http.headers": _Format(typed_lists.headers_text, typed_lists.headers),
}


def _bare(annotation: Any) -> Any:
    """Returns the type without its annotations, and without None."""
    if get_origin(annotation) in (Annotated, Union, UnionType):
        return _bare(get_args(annotation)[0])
    return annotation


def _model_of(field: FieldInfo) -> type[BaseModel] | None:
    kind = _bare(field.annotation)
    return kind if isinstance(kind, type) and issubclass(kind, BaseModel) else None


def _format_of(path: str, field: FieldInfo) -> _Format:
    kind = _bare(field.annotation)
    if path in _BY_NAME:
        return _BY_NAME[path]
    if Unit.SECONDS in field.metadata:
        return _SECONDS
    if Unit.BYTES in field.metadata:
        return _SIZE
    if get_origin(kind) is list:
        return _NUMBERS if _bare(get_args(kind)[0]) is int else _WORDS
    return _SWITCH if kind is bool else _TEXT


def _shown(model: BaseModel, names: Iterable[str], prefix: str = "") -> dict[str, str]:
    shown: dict[str, str] = {}
    for name in names:
        field, value = type(model).model_fields[name], getattr(model, name, None)
        if inner := _model_of(field):
            shown |= _shown(value or inner.model_construct(), inner.model_fields, f"{name}.")
        else:
            path = prefix + name
            shown[path] = "" if value is None else _format_of(path, field).show(value)
    return shown


def to_text(body: JobBody, zone: str) -> dict[str, Any]:
    names = [name for name in JobBody.model_fields if name not in _HAVE_THEIR_OWN_FORMS]
    return {
        **_shown(body, names),
        **schedule_form.to_text(body.schedule, zone),
        **schedule_form.to_text(
            body.deadline, body.schedule.timezone if body.schedule else zone, "deadline"
        ),
        "for_each": typed_lists.items_text(body.for_each)
        if isinstance(body.for_each, list)
        else "",
        "for_each_output": body.for_each if isinstance(body.for_each, str) else "",
        **schedule_form.window_to_text(body.window, zone),
        **parameter_editor.to_text(body.parameters),
        "kind": body.kind or _FIRST_KIND,
    }


def _read(form: Form, fields: dict[str, FieldInfo], prefix: str = "") -> dict[str, Any]:
    values: dict[str, Any] = {}
    for name, field in fields.items():
        path = prefix + name
        if inner := _model_of(field):
            values[name] = _read(form, inner.model_fields, f"{name}.")
        elif path in _SPACE_COUNTS and form.text(path):
            values[name] = typed_lists.unix_lines(form.text(path))
        elif (value := form.read(path, _format_of(path, field).read)) is not None:
            values[name] = value
        elif path not in _KEPT_IF_EMPTY:
            values[name] = _when_empty(path, field)
    return values


def _when_empty(path: str, field: FieldInfo) -> object:
    if _bare(field.annotation) is bool:
        return False  # a browser does not send a box that is not ticked
    if NoneType in get_args(field.annotation):
        return None
    if path == "retry_delay":
        return 0  # an empty wait is no wait
    return "" if field.is_required() else field.get_default()


def from_text(form: Form) -> dict[str, Any]:
    """Returns the job's settings, and the fields of the kind of payload that was chosen."""
    kind = form.text("kind") if form.text("kind") in KINDS else _FIRST_KIND
    fields = {name: _SETTINGS[name] for name in _SETTINGS if name not in _HAVE_THEIR_OWN_FORMS}
    fields |= {name: KINDS[kind].model_fields[name] for name in fields_of(KINDS[kind])}
    values = _read(form, fields)
    if values[kind] is False:  # a kind that has nothing to fill in, such as a placeholder
        values[kind] = True
    values["schedule"] = schedule_form.from_text(form)
    values["deadline"] = schedule_form.from_text(form, "deadline")
    values["window"] = schedule_form.window_from_text(form)
    # The form hides the fields that this kind cannot have, so what is left in them is dropped.
    is_executable = issubclass(KINDS[kind], Executable)
    values["for_each"] = _for_each(form) if is_executable else None
    values |= {} if is_executable else {"inputs": {}, "machine": None, "on_every_machine": False}
    values["parameters"] = parameter_editor.from_text(form)
    values |= {"resources": {}, "parameters": []} if kind == "placeholder" else {}
    return values


def _for_each(form: Form) -> list[object] | str | None:
    listed, output = form.read("for_each", typed_lists.items), form.text("for_each_output").strip()
    if listed is not None and output:
        form.fail(
            "for_each_output", "Give either the items or an output that lists them, not both."
        )
    form.read("for_each_output", OutputReference.parse)
    return output or listed
