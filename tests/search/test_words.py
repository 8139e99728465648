import pytest
from hypothesis import given
from hypothesis import strategies as st

from portal.search import words

TEXT = (
    "Zoë O’Brien <zoe.obrien@example.com>: ORA-00942 at /srv/app/load_day.py:17, from 10.0.1.15\n"
    'STRASSE Łódź "near" 100% -> Ошибка 数据库连接失败 किताब ＡＢＣ İstanbul'  # noqa: RUF001
)


def matches(search, text, by_prefix):
    folded = words.fold(text)
    return all(
        words.position(each, folded, by_prefix) is not None for each in words.of_search(search)
    )


@pytest.mark.parametrize(
    "search",
    [
        *("ZOE", "o'brien", "brien", "zoe.obrien@example.com", "example.com", "ora-00942", "00942"),
        *("/srv/app/load_day.py", "load_day", "10.0.1.15", "straße lodz", '"NEAR"', "near*", "->"),
        *("100%", "ОШИБКА", "连接", "किताब", "abc", "istanbul", "from zoë"),
    ],
)
def test_a_word_is_found_however_it_is_typed(search):
    assert matches(search, TEXT, by_prefix=False)


@pytest.mark.parametrize(
    "search",
    ["rien", "zoe absent", "zoe OR absent", "10.0.1.1", "10.1.0.15", "接连", "कातिब", "zo", "_ _%"],
)
def test_what_the_text_lacks_is_not_found(search):
    assert not matches(search, TEXT, by_prefix=True)


@pytest.mark.parametrize("search", ["obri", "zoe.obrien@exam", "ошиб"])
def test_the_start_of_a_word_matches_only_by_prefix(search):
    assert (matches(search, TEXT, by_prefix=True), matches(search, TEXT, False)) == (True, False)


@given(st.text("aaaab1é._' 数据कि\u0301ß", max_size=60), st.integers(0, 30), st.integers(1, 30))
def test_a_text_that_matches_has_every_term_of_the_search(text, start, length):
    search = text[start : start + length]
    for by_prefix in (False, True):
        indexed = {
            term
            for word in words.fold(text).split()
            for term in words.terms_to_index(word, by_prefix)
        }
        wanted = {
            term
            for word in words.of_search(search)
            for term in words.terms_to_find(word, by_prefix)
        }
        assert wanted <= indexed or not matches(search, text, by_prefix)
