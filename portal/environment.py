"""Reads settings from the environment. pydantic-settings would make an agent a third larger."""

import os
from collections.abc import Callable
from dataclasses import dataclass, field, fields
from pathlib import Path
from typing import Any, Self

from portal.errors import Invalid
from portal.failures import describe_value

_NAMED_BY_PLATFORMS = ("database_url", "redis_url", "port")

Check = Callable[[Any], object]


def _variable(name: str) -> str:
    return name.upper() if name in _NAMED_BY_PLATFORMS else f"ROTA_{name.upper()}"


def checked(check: Check, default: object = None) -> Any:
    """Declares a setting. `check` turns a value that is given into the one to use, or raises ValueError."""
    return field(default=default, metadata={"check": check})


@dataclass(kw_only=True, repr=False)
class FromEnvironment:
    """Each field is a variable, such as ROTA_CA_FILE for `ca_file`. An empty one counts as not set."""

    @classmethod
    def from_environment(cls) -> Self:
        given = {it.name: os.environ.get(_variable(it.name)) for it in fields(cls) if it.init}
        return cls(**{name: text for name, text in given.items() if text})

    def __post_init__(self) -> None:
        for each in fields(self):
            value, check = getattr(self, each.name), each.metadata.get("check")
            if check and value != each.default:
                try:
                    setattr(self, each.name, check(value))
                except ValueError as error:
                    advice = describe_value(error).removesuffix(".")
                    raise Invalid(f"{_variable(each.name)}: {advice}.") from None


def absolute_path(path: str | Path) -> Path:
    return Path(path).expanduser().absolute()


def number(least: int, most: int | None = None) -> Check:
    def check(given: str | int) -> int:
        text = str(given).strip()
        if not text.isdecimal() or int(text) < least or (most and int(text) > most):
            span = f"from {least} to {most}" if most else f"of {least} or more"
            raise ValueError(f"must be a whole number {span}")
        return int(text)

    return check


def one_of(**meanings: object) -> Check:
    def check(given: object) -> object:
        if (word := str(given).strip().lower()) not in meanings:
            raise ValueError(f"must be {' or '.join(list(meanings)[:2])}")
        return meanings[word]

    return check


switch = one_of(
    true=True, false=False, yes=True, no=False, on=True, off=False, **{"1": True, "0": False}
)
