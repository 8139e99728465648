import pytest
from hypothesis import given
from hypothesis import strategies as st

from portal.scheduler.views.typed_lists import environment, environment_text


@pytest.mark.parametrize(
    ("typed", "value"),
    [
        ("A=x y", "x y"),
        ("export A = 'x y' ", "x y"),
        ('A="one\r\ntwo"', "one\ntwo"),
        ('A="build #42"  # a comment', "build #42"),
        (r"A='C:\Users\tom'", r"C:\Users\tom"),
        (r'A="C:\\tom\n"', "C:\\tom\n"),
        ("A=pass#word", "pass#word"),
        ("A=${HOME}/a=b", "${HOME}/a=b"),
        (r"A=\\server\new", r"\\server\new"),
        ('A={"a": 1}', '{"a": 1}'),
        ("\n# note\n\nA=\n\n", ""),
    ],
)
def test_values_are_read_as_in_a_dotenv_file(typed, value):
    assert environment(typed) == {"A": value}


@pytest.mark.parametrize(
    ("typed", "message"),
    [
        ("A=1\n\n\nB", "Line 4 has no '='"),
        ("A=1\nno equals", "Line 2 is not NAME=value"),
        ('A="open', "Line 1 is not NAME=value"),
        ("A=1\n# note\nA=2", "Line 3 gives A a second time"),
        (r'A="C:\Users\tom"', "a backslash in quotes may be an escape"),
        (r"A='\\server\share'", "single quotes hold a line break or an escape"),
        ("A='tis\nB=the dogs'", "single quotes hold a line break or an escape"),
        ("A=build #42", "In line 1, the # may be a comment"),
    ],
)
def test_a_mistake_names_its_line(typed, message):
    with pytest.raises(ValueError, match=message):
        environment(typed)


@given(st.dictionaries(st.sampled_from("ABC"), st.text("ab \t\n\r\\\"'#$=\x1bé\u2028", max_size=8)))
def test_what_is_shown_reads_back_the_same(env):
    assert environment(environment_text(env).replace("\n", "\r\n")) == env
