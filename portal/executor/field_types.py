"""Field types that several kinds of payload share."""

import re
from enum import Enum, auto
from typing import Annotated

from pydantic import AfterValidator, BeforeValidator, Field

from portal.errors import Invalid
from portal.executor import sizes, template_checks, templates
from portal.fields import Line, Required
from portal.text import storable

MAX_ENV = 100_000
MAX_INPUT = 500_000  # of a command's standard input, or a call's body
MIN_MEMORY, MAX_MEMORY = 10**7, 10**14


class Unit(Enum):
    """Annotates a field, so that the job form can show and read it in words such as "1 hour"."""

    SECONDS = auto()
    BYTES = auto()


def _within(limit: int, text: str) -> str:
    if (size := len(storable(text).encode())) > limit:
        raise ValueError(f"This is {size:,} bytes, and the limit is {limit:,}.")
    return text


def size_limit(limit: int) -> AfterValidator:
    return AfterValidator(lambda text: _within(limit, text))


def _variable_name(name: str) -> str:
    if not re.fullmatch(r"[A-Za-z_][A-Za-z0-9_]{0,99}", name):
        raise ValueError(
            f"{name[:40]!r} cannot name a variable: use letters, digits and underscores, "
            "and no digit first."
        )
    if name.startswith("ROTA_"):
        raise ValueError("Names that begin with ROTA_ are Rota's own.")
    return name


def _environment(env: dict[str, str]) -> dict[str, str]:
    _within(MAX_ENV, "".join([*map(_variable_name, env), *env.values()]))
    return env


def _templates_are_known(env: dict[str, str]) -> dict[str, str]:
    try:
        for value in env.values():
            template_checks.check(value, templates.ENV, "env")
    except Invalid as refusal:
        raise ValueError(refusal.message) from None
    return env


def _as_bytes(size: object) -> object:
    return sizes.parse(size) if isinstance(size, str) else size


def _enough_for_a_shell(size: int) -> int:
    if not MIN_MEMORY <= size <= MAX_MEMORY:
        least, most = sizes.words(MIN_MEMORY), sizes.words(MAX_MEMORY)
        raise ValueError(f"Give a size from {least} to {most}. A number with no unit is bytes.")
    return size


def _one_folder_deep(pattern: str) -> str:
    if "**" in pattern:
        raise ValueError("** does not search folders. Write each level, as in out/*/*.csv.")
    return pattern


VariableName = Annotated[str, AfterValidator(_variable_name)]
# A job's own. Its templates are checked only as it is saved, so that older versions can be read.
Variables = Annotated[dict[str, str], Field(max_length=200), AfterValidator(_environment)]
Environment = Annotated[Variables, AfterValidator(_templates_are_known)]  # for one run
MemorySize = Annotated[
    int,
    BeforeValidator(_as_bytes, json_schema_input_type=int | str),
    AfterValidator(_enough_for_a_shell),
]
ArtifactPattern = Annotated[
    Line, Field(max_length=1000), Required, AfterValidator(_one_folder_deep)
]
