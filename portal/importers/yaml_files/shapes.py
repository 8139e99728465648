"""What each value in a file must look like, as the models' JSON Schema says."""

from dataclasses import dataclass, field
from functools import cache
from typing import Any

from portal.importers.yaml_files.layout import Definitions


@dataclass
class Shape:
    """A field that takes several forms, such as text or a list, has more than one of these set."""

    scalar: str | None = None  # string, integer, number or boolean
    items: "Shape | None" = None  # of a list
    values: "Shape | None" = None  # of a mapping with any keys
    fields: "dict[str, Shape]" = field(default_factory=dict)  # of a mapping with known keys
    nullable: bool = False
    has_default: bool = False

    @property
    def in_words(self) -> str:
        forms = [
            self.scalar and _SCALARS_IN_WORDS[self.scalar],
            self.items and "a list",
            self.values and "names with values",
            self.fields and f"keys such as {next(iter(self.fields))}",
        ]
        return " or ".join(form for form in forms if isinstance(form, str))


_SCALARS_IN_WORDS = {
    "string": "text",
    "integer": "a whole number, in decimal digits",
    "number": "a number, in decimal digits",
    "boolean": "true or false",
}


@cache
def of_a_file() -> Shape:
    schema = Definitions.model_json_schema()
    return _shape(schema, schema["$defs"])


def _resolved(schema: dict[str, Any], models: dict[str, Any]) -> dict[str, Any]:
    return models[schema["$ref"].rpartition("/")[2]] if "$ref" in schema else schema


def _shape(schema: dict[str, Any], models: dict[str, Any]) -> Shape:
    shape = Shape()
    for option in schema.get("anyOf", [schema]):
        form = _resolved(option, models)
        if form["type"] == "null":
            shape.nullable = True
        elif form["type"] == "array":
            shape.items = _shape(form["items"], models)
        elif form["type"] != "object":
            shape.scalar = form["type"]
        elif "properties" in form:
            for name, its_schema in form["properties"].items():
                shape.fields[name] = _shape(its_schema, models)
                shape.fields[name].has_default = name not in form.get("required", ())
        elif names := _resolved(form.get("propertyNames", {}), models).get("enum"):
            shape.fields = dict.fromkeys(names, _shape(form["additionalProperties"], models))
        else:
            shape.values = _shape(form["additionalProperties"], models)
    return shape
