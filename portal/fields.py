"""Field types for what people type, shared by pages, the API and the command line."""

import re
from contextlib import suppress
from datetime import UTC, datetime
from itertools import islice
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

from portal import field_errors
from portal.errors import Invalid
from portal.text import iso, storable

MOST_ERRORS = 20

M = TypeVar("M", bound=BaseModel)


class Input(BaseModel):
    # A misspelt field must not be dropped silently. A model's validator is built when it is first
    # used, as each process needs few of them and together they take much memory.
    model_config = ConfigDict(extra="forbid", allow_inf_nan=False, defer_build=True)

    @model_validator(mode="before")
    @classmethod
    def _refuse_stray_booleans(cls, data: object) -> object:
        """Pydantic would read true as the number 1."""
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
    except EmailNotValidError:
        raise ValueError(_email_advice(text)) from None


def _email_advice(text: str) -> str:
    """Names the likeliest mistake in an address that has been refused."""
    mailbox, _, domain = text.rpartition("@")
    if "@" not in text:
        return "Give an email address with an @-sign, such as name@example.com."
    if "<" in text or ">" in text:
        return "Give the address alone, with no name or angle brackets."
    if "@" in mailbox:
        return "Give one address, with one @-sign."
    if re.search(r"[\s,;]", text):
        return "Remove the spaces, commas and semicolons from the address."
    if not mailbox:
        return "Add the part before the @-sign, as in name@example.com."
    if "." not in domain:
        return "Give the whole domain after the @-sign, as in name@example.com."
    if re.search(r"^\.|\.\.|\.@|@\.|\.$", text):
        return "Remove the stray dot from the address."
    return "Email cannot be sent to this address. Check its spelling on both sides of the @-sign."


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


def explain(error: ValidationError) -> Invalid:
    """Turns Pydantic's errors into one refusal, with a message under each field's dotted path."""
    fields: dict[str, str] = {}
    for path, text in islice(
        field_errors.by_field(error.errors(include_url=False)[:200]), MOST_ERRORS
    ):
        fields.setdefault(path, text)
    refusal = Invalid(
        " ".join(f"{path}: {text}" if path else text for path, text in fields.items())
    )
    refusal.fields = dict(reversed(fields.items()))  # callers expect the first error last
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
