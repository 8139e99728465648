import pytest

from portal.accounts.credentials import NewPassword
from portal.errors import Invalid
from portal.fields import parse


@pytest.mark.parametrize(
    ("password", "message"),
    [("short", "Use at least 8 characters."), ("x" * 1001, "Use at most 1,000 characters.")],
    ids=["short", "long"],
)
def test_a_limit_on_text_is_given_in_characters(password, message):
    with pytest.raises(Invalid) as raised:
        parse(NewPassword, {"password": password})
    assert raised.value.fields == {"password": message}
