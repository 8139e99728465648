"""Field types that several kinds of payload share."""

import re
from enum import Enum, auto
from typing import Annotated

from pydantic import AfterValidator, Field

from portal.fields import storable

MAX_ENV = 100_000
MAX_INPUT = 500_000  # of a command's standard input, or a call's body


class Unit(Enum):
    """Annotates a field, so that the job form can show and read it in words such as "1 hour"."""

    SECONDS = auto()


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


VariableName = Annotated[str, AfterValidator(_variable_name)]
Environment = Annotated[dict[str, str], Field(max_length=200), AfterValidator(_environment)]
