"""Field types for what people type, shared by pages, the API and the command line."""

import re
from contextlib import suppress
from datetime import UTC, datetime
from typing import Annotated, TypeVar, get_args

from pydantic import (
    AfterValidator,
    AwareDatetime,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    PlainSerializer,
    ValidationError,
    model_validator,
)
from pydantic_core import ErrorDetails

from portal.errors import Invalid
from portal.text import iso, storable

M = TypeVar("M", bound=BaseModel)


class Input(BaseModel):
    # A misspelt field must not be dropped silently. A model's validator is built when it is first
    # used, as each process needs few of them and together they take much memory.
    model_config = ConfigDict(extra="forbid", allow_inf_nan=False, defer_build=True)

    @model_validator(mode="before")
    @classmethod
    def _true_is_not_one(cls, data: object) -> object:
        for name, value in data.items() if isinstance(data, dict) else ():
            field = cls.model_fields.get(name) if isinstance(value, bool) else None
            if field and bool not in (field.annotation, *get_args(field.annotation)):
                raise ValueError(f"{name} cannot be true or false.")
        return data


def _unix_lines(value: object) -> object:
    return storable(value).replace("\r\n", "\n") if isinstance(value, str) else value


def _one_line(value: object) -> object:
    if not isinstance(value, str):
        return value
    if re.search(r"[\x01-\x08\x0a-\x1f\x7f\x85\u2028\u2029]", value.strip()):
        raise ValueError("Keep this to one line, with no control characters.")
    return storable(value).strip()


def _not_blank(text: str) -> str:
    if not text.strip():
        raise ValueError("Fill this in.")
    return text


def _email(text: str) -> str:
    from email_validator import SPECIAL_USE_DOMAIN_NAMES, EmailNotValidError, validate_email

    # The library refuses .local, but a company's own mail domain may end in that.
    with suppress(ValueError):
        SPECIAL_USE_DOMAIN_NAMES.remove("local")
    if "=?" in text:  # a mail header would decode what follows into another address
        raise ValueError("An address cannot hold “=?”.")
    try:
        return validate_email(
            text, check_deliverability=False, test_environment=True
        ).normalized.lower()
    except EmailNotValidError as error:
        raise ValueError(str(error)) from None


def _lower(value: object) -> object:
    return value.strip().lower() if isinstance(value, str) else value


def _slug(text: str) -> str:
    if not re.fullmatch(r"[a-z0-9][a-z0-9._-]*", text):
        raise ValueError("Use letters, digits, dots, dashes and underscores.")
    return text


def _in_range(moment: datetime) -> datetime:
    if not 1971 <= moment.year <= 2199:
        raise ValueError("Give a year from 1971 to 2199.")
    return moment.astimezone(UTC)


Required = AfterValidator(_not_blank)
AnyCase = BeforeValidator(_lower)
Text = Annotated[str, BeforeValidator(_unix_lines)]
Line = Annotated[str, BeforeValidator(_one_line)]
Name = Annotated[Line, Field(max_length=100), Required]
Email = Annotated[Line, Field(max_length=254), Required, AfterValidator(_email)]
Slug = Annotated[str, AnyCase, Field(max_length=50), AfterValidator(_slug)]
RowId = Annotated[int, Field(ge=1, le=2**62)]
Moment = Annotated[AwareDatetime, AfterValidator(_in_range), PlainSerializer(iso, when_used="json")]


class Address(Input):
    email: Email


_MESSAGES = {
    "missing": "Fill this in.",
    "extra_forbidden": "There is no such field.",
    "string_too_long": "Use at most {max_length:,} characters.",
    "string_too_short": "Use at least {min_length} characters.",
    "too_short": "Give {min_length} or more items.",
    "string_pattern_mismatch": "Give a time of day, such as 09:30.",
    "too_long": "Give {max_length:,} or fewer items.",
    "greater_than_equal": "Use {ge} or more.",
    "less_than_equal": "Use {le} or less.",
    "int_parsing": "Give a whole number.",
    "float_parsing": "Give a number.",
    "timezone_aware": "Give the time's offset too, such as Z or +01:00.",
    "model_type": "Give a JSON object.",
    "value_error": "{error}",
}


def _message(problem: ErrorDetails) -> str:
    # Pydantic reports a string's length as a list's, if a validator comes before the limit.
    if problem["type"] in ("too_short", "too_long") and isinstance(problem["input"], str):
        return _MESSAGES[f"string_{problem['type']}"].format(**problem["ctx"])
    template = _MESSAGES.get(problem["type"])
    limits = problem.get("ctx", {})
    limits |= {k: f"{v:,.15g}" for k in ("ge", "le") if isinstance(v := limits.get(k), int | float)}
    return template.format(**limits) if template else f"{problem['msg']}."


def explain(error: ValidationError) -> Invalid:
    """Turns Pydantic's errors into one refusal, with a message under each field's dotted path."""
    fields = {".".join(map(str, p["loc"])): _message(p) for p in reversed(error.errors()[:20])}
    summary = [f"{path}: {text}" if path else text for path, text in reversed(fields.items())]
    refusal = Invalid(" ".join(summary))
    refusal.fields = fields
    return refusal


def parse(model: type[M], data: object) -> M:
    try:
        return model.model_validate(data)
    except ValidationError as error:
        raise explain(error) from None


def decode(data: bytes) -> str:
    """Decodes a text file in any of the encodings that editors and spreadsheets usually save."""
    from charset_normalizer import from_bytes

    found = from_bytes(data, threshold=1, cp_isolation=["utf_8", "utf_16", "cp1252"]).best()
    if found is None:
        raise Invalid("This is not a text file. Save it as UTF-8.", "file")
    return str(found)
