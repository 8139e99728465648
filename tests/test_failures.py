import json
from dataclasses import dataclass

import msgspec
import pytest

from portal import failures
from portal.cli.commands import main


@pytest.mark.parametrize(
    ("text", "says"),
    [
        ('{"a": 1\n "b": 2}', "Look at line 2, column 2. A comma or a closing bracket is missing"),
        ("{'a': 1}", "Put each name in double quotes"),
        ('{"a": hunter2}', "is text with no double quotes"),
        ('{"a": "C:\\dir"}', "write a backslash as"),
        (b'"\xff"', "text in UTF-8"),
        pytest.param("9" * 5000, "too many digits", id="long"),
    ],
)
def test_a_mistake_in_json_is_placed_and_named(text, says):
    with pytest.raises(ValueError) as raised:
        json.loads(text)
    assert says in failures.describe_json(raised.value)


@dataclass
class Message:
    url: str


@pytest.mark.parametrize(
    ("text", "says"),
    [("{}", "lacks the field url."), ('{"url": 1}', "The field url has"), ("{", "cut short")],
)
def test_a_mistake_in_an_agents_message_names_its_field(text, says):
    with pytest.raises(ValueError) as raised:
        msgspec.json.decode(text, type=Message)
    assert says in failures.describe_json(raised.value)


def test_a_file_that_cannot_be_used_is_named(tmp_path):
    with pytest.raises(OSError) as raised:
        (tmp_path / "a").read_text()
    assert failures.describe(raised.value) == f"Cannot use {tmp_path}/a: no such file or directory."


def test_an_unexpected_errors_text_is_only_logged(caplog):
    assert "hunter2" not in failures.describe(KeyError("hunter2"))
    assert "hunter2" in caplog.text


@pytest.mark.parametrize(
    ("message", "says"),
    [
        ("file is not a database", "Its file is damaged"),
        ('connection to server at "db", port 1 failed: Connection refused', "Its server refused"),
        ('connection failed: FATAL:  role "x" does not exist', 'It answered: role "x" does not'),
    ],
)
def test_a_database_that_cannot_be_used(message, says):
    assert failures.describe_database(message).startswith(says)


def test_a_commands_option_says_which_numbers_it_takes(capsys, monkeypatch):
    monkeypatch.setattr("portal.cli.startup.begin", lambda: None)
    with pytest.raises(SystemExit):
        main(["next", "* * * * *", "--count", "many"])
    assert capsys.readouterr().err.startswith("rota: --count: Give a whole number from 1 to ")
