"""A job's parameters, and the rules for the values that a run may be given. These are pure rules."""

import re
from collections.abc import Collection, Iterable, Mapping, Sequence
from difflib import get_close_matches
from functools import lru_cache
from typing import Annotated, Any

from pydantic import (
    AfterValidator,
    BeforeValidator,
    Field,
    ValidationInfo,
    field_validator,
)
from pydantic_core import SchemaError, SchemaValidator, core_schema

from portal.errors import Invalid
from portal.executor import exact_json
from portal.executor.attempt import Value, as_text
from portal.executor.field_types import MAX_ENV, VariableName
from portal.fields import AnyCase, Input, Line, Required
from portal.scheduler.jobs.parameter_types import ORDERED, Type, converted, text_of
from portal.timetable.words import listed

MAX_PARAMETERS = 50

Values = dict[str, Value]
GivenValues = Annotated[
    dict[str, Any], Field(max_length=1000, description="Values for the job's parameters, by name.")
]


def _is_blank(given: object) -> bool:
    return given is None or (isinstance(given, str) and not given.strip())


_ASCII_CLASSES = {
    r"\w": "[[:word:]]",
    r"\W": "[[:^word:]]",
    r"\d": "[[:digit:]]",
    r"\D": "[[:^digit:]]",
}


@lru_cache(maxsize=32)  # one can take 10 MB
def _matcher(pattern: str) -> SchemaValidator:
    """Anyone may supply the text, so this uses Pydantic's engine, whose time is linear."""
    # With all of Unicode's letters, an ordinary \w{1,255} would be too large for that engine.
    pattern = re.sub(r"\\.", lambda found: _ASCII_CLASSES.get(found[0], found[0]), pattern)
    # It is compiled alone first, as "a)|(b" would be valid within the brackets, and match too much.
    SchemaValidator(core_schema.str_schema(pattern=pattern))
    return SchemaValidator(core_schema.str_schema(pattern=rf"\A(?:{pattern})\z"))


def _is_a_pattern(pattern: str) -> str:
    try:
        _matcher(pattern)
    except SchemaError as error:
        if "size limit" in str(error):
            raise ValueError("This pattern repeats too much. Write + for a large count.") from None
        raise ValueError(
            "Give a regular expression, such as [A-Z]{2}[0-9]+. "
            "It cannot look ahead or behind, or refer back to a group."
        ) from None
    return pattern


def _nearest(word: str, known: Iterable[str]) -> str | None:
    by_key = {each.casefold(): each for each in known}
    near = get_close_matches(word[:200].strip().casefold(), by_key, 1)
    return by_key[near[0]] if near else None


Pattern = Annotated[Line, Field(max_length=500), Required, AfterValidator(_is_a_pattern)]
Choice = Annotated[Line, BeforeValidator(text_of), Field(max_length=200), Required]
# Text comes last, since a YAML file's scalar is read as the last type that its field takes.
Scalar = bool | int | float | str | None


class Parameter(Input):
    name: VariableName
    type: Annotated[Type, AnyCase] = Type.TEXT
    label: Annotated[Line, Field(max_length=100)] = ""
    help: Annotated[Line, Field(max_length=500)] = ""
    required: bool = False
    choices: list[Choice] = Field(
        [], max_length=500, validate_default=True, description="For the type choice."
    )
    min: Scalar = Field(None, description="For an integer, a number or a date.")
    max: Scalar = None
    pattern: Pattern | None = Field(None, description="All of a text must match it.")
    default: Scalar = None

    @field_validator("min", "max", "default", mode="before")
    @classmethod
    def _of_its_type(cls, given: object, info: ValidationInfo) -> Value:
        kind = info.data.get("type")
        if kind is None or _is_blank(given):
            return None
        if info.field_name != "default" and kind not in ORDERED:
            raise ValueError("Only an integer, a number or a date has a range.")
        if isinstance(given, str) and "\n" in given.strip():
            raise ValueError("Keep this to one line.")
        return converted(kind, given.strip() if isinstance(given, str) else given)

    @field_validator("choices")
    @classmethod
    def _only_for_a_choice(cls, choices: list[str], info: ValidationInfo) -> list[str]:
        if "type" in info.data and (info.data["type"] is Type.CHOICE) != bool(choices):
            raise ValueError("A parameter has choices if its type is choice, and only then.")
        if len(set(choices)) < len(choices):
            raise ValueError("One of its choices is given twice.")
        return choices

    @field_validator("pattern")
    @classmethod
    def _only_for_text(cls, pattern: str | None, info: ValidationInfo) -> str | None:
        if pattern and info.data.get("type", Type.TEXT) is not Type.TEXT:
            raise ValueError("Only text has a pattern.")
        return pattern

    @field_validator("max")
    @classmethod
    def _after_min(cls, high: Value, info: ValidationInfo) -> Value:
        if None not in (high, low := info.data.get("min")) and _is_less(high, low):
            raise ValueError("Its min is more than its max.")
        return high

    @field_validator("default")
    @classmethod
    def _within_the_rules(cls, default: Value, info: ValidationInfo) -> Value:
        others_are_valid = info.data.keys() == cls.model_fields.keys() - {"default"}
        if default is None or not others_are_valid:
            return default
        return cls.model_construct(**info.data).checked(default)

    @property
    def must_be_given(self) -> bool:
        return self.required and self.default is None

    def checked(self, given: object) -> Value:
        """Returns the value that a run gets. `given` is None if it was left out."""
        if _is_blank(given):
            return self._when_blank(given)
        value = converted(self.type, given)
        if self.type is Type.CHOICE:
            return self._chosen(str(value))
        if self.pattern and not _matcher(self.pattern).isinstance_python(value):
            raise ValueError(f"This must match the pattern {self.pattern}")
        early, late = ("later", "earlier") if self.type is Type.DATE else ("more", "less")
        if self.min is not None and _is_less(value, self.min):
            raise ValueError(f"Use {as_text(self.min)} or {early}.")
        if self.max is not None and _is_less(self.max, value):
            raise ValueError(f"Use {as_text(self.max)} or {late}.")
        return value

    def _when_blank(self, given: object) -> Value:
        """An empty value is never swapped for the default, as it may be a script's unset variable."""
        if given is None and self.default is not None:
            return self.default
        if self.required:
            raise ValueError("Fill this in.")
        if self.default is not None and self.type is not Type.TEXT:
            raise ValueError(f"Fill this in. Its default is {as_text(self.default)}.")
        if self.default is not None:
            return ""
        return False if self.type is Type.BOOLEAN else None

    def _chosen(self, text: str) -> str:
        if text in self.choices:
            return text
        alike = [each for each in self.choices if each.casefold() == text.strip().casefold()]
        if len(alike) == 1:
            return alike[0]
        more = [f"one of {len(self.choices) - 20} more"] if self.choices[20:] else []
        raise ValueError(f"Choose {listed([*self.choices[:20], *more], 'or')}.")

    def describe(self) -> str:
        """Describes the parameter in full, since an approver reads this."""
        rules = [self.type, *(["required"] if self.required else [])]
        for name in ("choices", "min", "max", "pattern", "default", "label", "help"):
            if (value := getattr(self, name)) not in (None, "", []):
                rules.append(f"{name} {exact_json.dumps(value)}")
        return f"{self.name}: {', '.join(rules)}"


def _is_less(one: Any, other: Any) -> bool:
    """Both are numbers, or both are dates as text, which sorts as they do."""
    return bool(one < other)


def inherited(outwards: Sequence[Mapping[str, Parameter]]) -> dict[str, Parameter]:
    """Joins the parameters of a job and its boxes. An inner one replaces an outer one of its name."""
    return {name: it for declared in reversed(outwards) for name, it in declared.items()}


def unknown(name: str, known: Collection[str]) -> str:
    if near := _nearest(name, known):
        return f"There is no such parameter. Did you mean {near}?"
    has = f"only {listed(list(known))}" if known else "none"
    return f"There is no such parameter. This job has {has}."


def check(declared: Mapping[str, Parameter], given: Mapping[str, object]) -> Values:
    """Returns a value for each parameter. Raises Invalid, with a message for each that is wrong."""
    undeclared = [name for name in given if name not in declared][:10]
    problems = {ascii(name[:100])[1:-1]: unknown(name, declared) for name in undeclared}
    misspelt = {_nearest(name, declared) for name in undeclared}
    values: Values = {}
    for name, parameter in declared.items():
        try:
            values[name] = parameter.checked(given.get(name))
        except ValueError as error:
            if name in given or name not in misspelt:
                problems[name] = str(error)
    if problems:
        refusal = Invalid(" ".join(f"{name}: {text}" for name, text in problems.items()))
        refusal.fields = {f"parameters.{name}": text for name, text in problems.items()}
        raise refusal
    if (size := sum(len(as_text(value).encode()) for value in values.values())) > MAX_ENV:
        raise Invalid(f"The values come to {size:,} bytes, and the limit is {MAX_ENV:,}.")
    return values


def describe_values(values: Mapping[str, Value]) -> str:
    """Returns one line for the audit trail and lists of runs, with long values cut short."""
    given = {name: as_text(value) for name, value in values.items() if value is not None}
    texts = {name: " ".join(text.split()) for name, text in given.items()}
    short = {name: f"{text[:60]}…" if text[60:] else text for name, text in texts.items()}
    return ", ".join(f"{name}={text}" for name, text in short.items())
