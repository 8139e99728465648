import pytest

from portal.settings import Settings


@pytest.mark.parametrize(
    "url",
    ["postgresql://rota:a?b@db:5432/rota", "postgresql://db:5432/rota?user=rota&password=a@b"],
)
def test_the_database_is_named_without_its_password(url):
    assert Settings(database_url=url).database() == "postgresql://db:5432/rota"
