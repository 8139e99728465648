"""The fields in which a run's form takes the values of the job's parameters."""

from collections.abc import Mapping
from contextlib import suppress

from flask import Blueprint, request

from portal.errors import Invalid
from portal.executor.attempt import Value, as_text
from portal.scheduler.jobs import parameters
from portal.scheduler.jobs.parameter_types import Type
from portal.scheduler.jobs.parameters import Parameter, Values
from portal.timetable.words import listed
from portal.web.forms import Form

blueprint = Blueprint("parameter_fields", __name__)
blueprint.add_app_template_filter(as_text, "parameter_value")
blueprint.add_app_template_filter(parameters.describe_values, "parameter_values")

_PREFIX = "parameters."
# Names each tick box that the form showed, since a browser does not send one that is not ticked.
_SHOWN_BOXES = "boolean_parameters"


def to_text(
    declared: Mapping[str, Parameter], values: Mapping[str, Value] | None = None
) -> dict[str, str]:
    shown = {name: (values or {}).get(name, it.default) for name, it in declared.items()}
    return {_PREFIX + name: "" if it is False else as_text(it) for name, it in shown.items()}


def from_query(declared: Mapping[str, Parameter]) -> dict[str, str]:
    """Returns the fields that a link fills in. Booleans are parsed, or "false" would be ticked."""
    asked = request.args.to_dict()
    for name, parameter in declared.items():
        if parameter.type is Type.BOOLEAN and (text := asked.pop(_PREFIX + name, None)):
            with suppress(ValueError):
                asked |= to_text({name: parameter}, {name: parameter.checked(text)})
    return to_text(declared) | asked


def from_text(form: Form, declared: Mapping[str, Parameter]) -> Values:
    """Refuses a value for a parameter that has been removed since the form was drawn."""
    typed = {
        key.removeprefix(_PREFIX): form.text(key).strip()
        for key in form.values
        if key.startswith(_PREFIX)
    }
    values: Values = {name: it for name, it in typed.items() if it or name in declared}
    shown = (name for name in form.values.getlist(_SHOWN_BOXES) if name in declared)
    values |= {name: name in typed for name in shown if declared[name].type is Type.BOOLEAN}
    # A parameter that has been added meanwhile gets a field, beside which its error can be shown.
    for name, text in to_text({k: it for k, it in declared.items() if k not in values}).items():
        form.values[name] = text
    # One that has been removed has no field any more, so its error goes above the form.
    if gone := [f"{name} (“{typed[name][:100]}”)" for name in values if name not in declared]:
        raise Invalid(
            f"The job has changed, and no longer takes {listed(gone[:10])}. "
            "Check the values below, and send them again."
        )
    return values
