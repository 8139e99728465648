from pathlib import Path

import pytest

from portal.errors import Invalid
from portal.settings import Settings, load


@pytest.mark.parametrize(
    "url",
    ["postgresql://rota:a?b@db:5432/rota", "postgresql://db:5432/rota?user=rota&password=a@b"],
)
def test_the_database_is_named_without_its_password(url):
    assert Settings(database_url=url).database() == "postgresql://db:5432/rota"


@pytest.mark.parametrize(
    ("variable", "text", "field", "value"),
    [
        ("PORT", " 9000 ", "port", 9000),
        ("PORT", "", "port", 8000),
        ("ROTA_TRUSTED_PROXIES", "0", "trusted_proxies", 0),
        ("ROTA_PROXY_RESOLVES", "True", "proxy_resolves", True),
        ("ROTA_PROXY_RESOLVES", "0", "proxy_resolves", False),
        ("ROTA_LOG", "JSON", "log", "json"),
        ("ROTA_DATA", "~/rota", "data", Path.home() / "rota"),
        ("DATABASE_URL", "postgres://db/rota", "database_url", "postgresql://db/rota"),
    ],
)
def test_a_variable_is_read(monkeypatch, variable, text, field, value):
    monkeypatch.setenv(variable, text)
    assert getattr(load(), field) == value


@pytest.mark.parametrize(
    ("variable", "text", "message"),
    [
        ("PORT", "70000", "PORT: must be a whole number from 1 to 65535."),
        ("ROTA_WEB_PROCESSES", "two", "ROTA_WEB_PROCESSES: must be a whole number of 1 or more."),
        ("ROTA_PROXY_RESOLVES", "maybe", "ROTA_PROXY_RESOLVES: must be true or false."),
        ("ROTA_LOG", "xml", "ROTA_LOG: must be json or text."),
    ],
)
def test_a_bad_variable_is_named(monkeypatch, variable, text, message):
    monkeypatch.setenv(variable, text)
    with pytest.raises(Invalid, match=message):
        load()
