from datetime import date
from ipaddress import ip_address
from typing import Annotated, Literal
from uuid import UUID

import pytest
from pydantic import AfterValidator, Field
from pydantic_core._pydantic_core import list_all_errors

from portal import failures, field_errors
from portal.accounts.credentials import NewPassword
from portal.accounts.models import Role
from portal.errors import Invalid
from portal.fields import Address, Input, Moment, Slug, parse
from tests.support import library_words


@pytest.mark.parametrize(
    ("password", "message"),
    [("short", "Use at least 8 characters."), ("x" * 1001, "Use at most 1,000 characters.")],
    ids=["short", "long"],
)
def test_a_limit_on_text_is_given_in_characters(password, message):
    with pytest.raises(Invalid) as raised:
        parse(NewPassword, {"password": password})
    assert raised.value.fields == {"password": message}


@pytest.mark.parametrize("error", list_all_errors(), ids=lambda error: error["type"])
def test_every_error_of_pydantics_has_a_sentence_of_rotas(error):
    problem = {"type": error["type"], "input": None, "ctx": error["example_context"] or {}}
    if error["type"] == "value_error":
        problem["ctx"] = {"error": ValueError("invalid literal")}
    message = field_errors.message(problem | {"msg": error["example_message_python"]})
    assert message[0].isupper()
    assert message.endswith(".")
    assert error["example_message_python"] not in message
    assert not library_words.found_in(message)


@pytest.mark.parametrize("check", [int, ip_address])
def test_a_librarys_error_that_escapes_from_a_validator_is_not_shown(check):
    class Model(Input):
        value: Annotated[str, AfterValidator(lambda text: check(text))]

    with pytest.raises(Invalid, match=failures.UNUSABLE):
        parse(Model, {"value": "x"})


class Everything(Input):
    role: Role | None = None
    size: Literal["small", "large"] = "small"
    count: int = Field(1, gt=0, le=10_000)
    flag: bool = False
    day: date | None = Field(None, ge=date(2000, 1, 1))
    at: Moment | None = None
    id: UUID | None = None
    one_or_more: str | list[str] = ""
    units: dict[Slug, int] = Field({})


@pytest.mark.parametrize(
    ("given", "path", "message"),
    [
        ({"role": "king"}, "role", "Choose admin, "),
        ({"size": 1}, "size", "Choose small or large."),
        ({"count": 1.5}, "count", "Give a whole number."),
        ({"count": []}, "count", "Give a whole number."),
        ({"count": 0}, "count", "Use more than 0."),
        ({"count": 10_001}, "count", "Use 10,000 or less."),
        ({"flag": "perhaps"}, "flag", "Give true or false."),
        ({"day": "2027-02-30"}, "day", "Give a date, such as"),
        ({"day": "1999-01-01"}, "day", "Use 2000-01-01 or later."),
        ({"at": "soon"}, "at", "Give a date and time, such as"),
        ({"id": "7"}, "id", "Give an id, such as"),
        ({"one_or_more": 1}, "one_or_more", "Give text, or a list."),
        ({"one_or_more": ["a", 1]}, "one_or_more.1", "Give text."),
        ({"units": {"a b": 1}}, "units.a b", "Use letters, digits"),
        ({"units": {"str": "x"}}, "units.str", "Give a whole number."),
    ],
)
def test_a_mistake_is_reported_once_under_its_own_field(given, path, message):
    with pytest.raises(Invalid) as raised:
        parse(Everything, given)
    assert list(raised.value.fields) == [path]
    assert raised.value.fields[path].startswith(message)


@pytest.mark.parametrize(
    ("address", "advice"),
    [
        ("nobody", "with an @-sign"),
        ("A <a@example.com>", "the address alone"),
        ("a@example.com, b@example.com", "Give one address"),
        ("a b@example.com", "Remove the spaces"),
        ("@example.com", "the part before"),
        ("a@example", "the whole domain"),
        ("a@example..com", "stray dot"),
        ("a@exa_mple.com", "Check its spelling"),
    ],
)
def test_a_wrong_email_address_is_told_its_mistake(address, advice):
    with pytest.raises(Invalid, match=advice):
        parse(Address, {"email": address})
