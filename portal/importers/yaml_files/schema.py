"""The JSON Schema of a file, with which an editor completes its keys and marks mistakes."""

from typing import Any

from pydantic.json_schema import GenerateJsonSchema, JsonSchemaValue
from pydantic_core import core_schema

from portal.importers.yaml_files.layout import EXTENSION_PREFIX, Definitions

_NULL = {"type": "null"}


class _AsAnEditorSeesIt(GenerateJsonSchema):
    """An editor gives each scalar a type by its looks, where Rota reads it by its field."""

    def str_schema(self, schema: core_schema.StringSchema) -> JsonSchemaValue:
        return super().str_schema(schema) | {"type": ["string", "number", "boolean", "null"]}

    def default_schema(self, schema: core_schema.WithDefaultSchema) -> JsonSchemaValue:
        """A key with no value has its default."""
        field = super().default_schema(schema)
        default = {"default": field.pop("default")} if "default" in field else {}
        forms = field.pop("anyOf") if list(field) == ["anyOf"] else [field]
        return {"anyOf": forms if _NULL in forms else [*forms, _NULL], **default}

    def field_title_should_be_set(self, schema: object) -> bool:
        return False


def schema() -> dict[str, Any]:
    generated = Definitions.model_json_schema(schema_generator=_AsAnEditorSeesIt)
    models = generated["$defs"]
    del models["Schedule"]["properties"]["after"]
    for form in models["JobEntry"]["properties"]["for_each"]["anyOf"]:
        form.pop("items", None)  # an item may be any JSON
    return {
        "$schema": _AsAnEditorSeesIt.schema_dialect,
        **generated,
        "title": "Rota definitions",
        "type": ["object", "null"],
        "patternProperties": {f"^{EXTENSION_PREFIX}": {}},
    }
