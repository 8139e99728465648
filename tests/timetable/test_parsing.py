import pytest

from portal.timetable import parsing, words


@pytest.mark.parametrize(
    ("text", "seconds"),
    [("90 s", 90), ("1h30m", 5400), ("1,5 Hours", 5400), ("1 day, 2 hours", 93600), ("0", 0)],
)
def test_lengths(text, seconds):
    assert parsing.seconds(text) == seconds
    assert parsing.seconds(words.duration(seconds)) == seconds


@pytest.mark.parametrize("text", ["90", "1:30", "1,500 s", "-5 min", "5 months", "soon"])
def test_an_unclear_length_is_refused(text):
    with pytest.raises(ValueError, match="number and its unit"):
        parsing.seconds(text)
