"""A job's flat body, as the API and the job form give it and as each version stores it.

The body has the fields of every kind of payload side by side. Those of the other kinds keep their
values, so a job that changes kind and changes back loses no option. `JobBody.spec` leaves them out.
"""

import inspect
import json
from collections.abc import Iterable
from copy import copy
from functools import lru_cache
from typing import TYPE_CHECKING, Annotated, Any, Self, get_args

from pydantic import Field, ValidationError, create_model, model_validator

from portal.fields import Input
from portal.scheduler.jobs.spec import (
    JobSpec,
    Labels,
    Payload,
    RunSettings,
    UnreadablePayload,
    ValidPayload,
)
from portal.timetable.schedule import STORED

# Each kind's class, by the name of the field that chooses it.
KINDS: dict[str, type[ValidPayload]] = {
    kind.model_fields["kind"].default: kind for kind in get_args(ValidPayload)
}


def fields_of(kind: type[ValidPayload]) -> list[str]:
    """Returns the body's fields that belong to this kind, with inherited ones last."""
    declared = (name for cls in kind.__mro__ for name in inspect.get_annotations(cls))
    return [name for name in dict.fromkeys(declared) if name in kind.model_fields.keys() - {"kind"}]


_FIELDS = {name: fields_of(kind) for name, kind in KINDS.items()}
_SETTINGS = [*Labels.model_fields, *RunSettings.model_fields]


def _as_optional(kind: type[ValidPayload], name: str) -> Any:
    field = kind.model_fields[name]
    if not field.is_required():
        return field.annotation, copy(field)
    checked: Any = (
        Annotated[field.annotation, *field.metadata] if field.metadata else field.annotation
    )
    return checked | None, Field(None, description=field.description)


def payload_fields(kinds: Iterable[type[ValidPayload]]) -> dict[str, Any]:
    """Returns the definitions of the fields that these kinds add to the body."""
    fields: dict[str, Any] = {}
    owners: dict[str, type] = dict.fromkeys(_SETTINGS, JobSpec)
    for kind in kinds:
        for name in fields_of(kind):
            owner = next(cls for cls in kind.__mro__ if name in inspect.get_annotations(cls))
            if owners.setdefault(name, owner) is not owner:
                raise TypeError(f"{owner.__name__} and {owners[name].__name__} both have {name}.")
            fields[name] = _as_optional(kind, name)
    return fields


if TYPE_CHECKING:
    # So mypy refuses code that reads `body.http` or the like, instead of `spec.payload`.
    class _PayloadFields(Input): ...
else:
    _PayloadFields = create_model("PayloadFields", __base__=Input, **payload_fields(KINDS.values()))


class JobBody(RunSettings, _PayloadFields, Labels):
    @model_validator(mode="after")
    def _is_consistent(self) -> Self:
        if sum(bool(getattr(self, kind)) for kind in KINDS) != 1:
            *others, last = KINDS
            raise ValueError(f"Give exactly one of {', '.join(others)} and {last}.")
        if self.kind == "placeholder" and (self.schedule or self.condition):
            raise ValueError("A placeholder runs elsewhere, so it has no schedule or condition.")
        if self.in_box and self.schedule and not self.schedule.cron:
            raise ValueError("Within a box, a schedule must be cron. It sets the earliest start.")
        if self.kind in ("box", "placeholder") and (self.inputs or self.for_each is not None):
            raise ValueError(f"A {self.kind} runs nothing itself, so it has no inputs or for_each.")
        if self.kind in ("box", "placeholder") and (self.machine or self.on_every_machine):
            raise ValueError(f"A {self.kind} runs nothing itself, so it is not for any machine.")
        if self.on_every_machine and (self.machine or self.for_each is not None):
            raise ValueError("A job that runs on every machine has no machine or for_each.")
        if self.deadline and (self.deadline.delay or self.deadline.jitter):
            raise ValueError("A deadline is at fixed times, so it has no delay or jitter.")
        if self.kind == "placeholder" and self.resources:
            raise ValueError("A placeholder runs elsewhere, so it takes no resources.")
        if self.kind == "placeholder" and self.parameters:
            raise ValueError("A placeholder runs elsewhere, so it has no parameters.")
        return self

    @classmethod
    def stored(cls, data: dict[str, Any]) -> Self:
        """Reads a stored body. A command that was saved without `stop_on_error` has it off."""
        if isinstance(data, dict) and data.get("command"):
            data = {"stop_on_error": False} | data
        return cls.model_validate(data, context=STORED)

    @property
    def kind(self) -> str | None:
        """This is None for a blank form, and for a stored version that cannot be read."""
        return next((kind for kind in KINDS if getattr(self, kind)), None)

    def spec(self) -> JobSpec:
        payload: Payload
        if kind := self.kind:
            payload = KINDS[kind].model_construct(
                **{name: getattr(self, name) for name in _FIELDS[kind]}
            )
        else:
            payload = UnreadablePayload()
        return JobSpec.model_construct(
            payload=payload, **{name: getattr(self, name) for name in _SETTINGS}
        )

    def changed(self, changes: dict[str, Any]) -> dict[str, Any]:
        """Returns its fields with some replaced. Giving one kind of payload removes the other."""
        fields = self.model_dump()
        if any(changes.get(kind) not in (None, False) for kind in KINDS):
            fields |= {kind: JobBody.model_fields[kind].default for kind in KINDS}
        return fields | changes


def read_stored(data: dict[str, Any]) -> JobBody:
    """A row that is not valid reads as a body of no kind, whose payload is `UnreadablePayload`."""
    try:
        return JobBody.stored(data)
    except ValidationError:
        return JobBody.model_construct(name="")


def shared_spec(stored: str) -> JobSpec:
    """Returns the spec of a body in JSON. Others may get the same object, so it must not be changed.

    Reading a body is a third of the work of planning or claiming a run, so small ones are remembered.
    """
    return (_remembered_spec if len(stored) < 4000 else _read_spec)(stored)


def _read_spec(stored: str) -> JobSpec:
    return read_stored(json.loads(stored)).spec()


_remembered_spec = lru_cache(maxsize=1200)(_read_spec)


def in_full(data: dict[str, Any]) -> dict[str, Any]:
    """Returns a stored body with the fields that were added after it was stored."""
    return read_stored(data).model_dump(mode="json")
