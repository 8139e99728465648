"""What counts as a word, when a text has one, and the terms under which a text is indexed.

A text that matches a search has all of that search's terms. A change to these rules needs a
migration that empties `search_indexes`, so that the indexes are built again.
"""

import re
import unicodedata
from collections.abc import Iterator
from typing import Annotated

from pydantic import AfterValidator, Field

from portal.fields import Line

MAX_LENGTH, MAX_WORDS = 500, 50
SHORTEST_PREFIX, _LONGEST_PREFIX = 3, 20

# Thai and Lao, Myanmar, Khmer, Chinese and Japanese put no spaces between words, and Korean joins
# particles to them. Each of their characters is a token.
_UNSPACED = (
    "\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u3005-\u3007\u3041-\u30fa\u30fc-\u30ff\u3400-\u9fff"
    "\uac00-\ud7af\U00020000-\U0003ffff"
)
# A letter or a digit. Python's \w leaves out the vowel signs of the Indic scripts.
_LETTER = rf"(?:[^\W_{_UNSPACED}]|[\u0900-\u0963\u0966-\u0dff])"
_TOKEN = re.compile(rf"([a-z0-9]++(?![^\0-\x7f])|{_LETTER}++|[{_UNSPACED}])")
_WITHIN_A_TOKEN = re.compile(rf"(?<={_LETTER}){_LETTER}")
# Accents, the vowel points of Hebrew and Arabic, and the soft hyphen.
_IGNORED = re.compile("[\u0300-\u036f\u0591-\u05bd\u05bf\u05c1\u05c2\u05c7\u064b-\u065f\xad]+")
# Unicode does not split these into a letter and an accent. An apostrophe has several spellings.
_PLAIN = {"ø": "o", "ł": "l", "đ": "d", "\u0131": "i"} | dict.fromkeys("\u2018\u2019\u02bc", "'")
_NOT_PLAIN = re.compile(f"[{''.join(_PLAIN)}]")


def _few_words(text: str) -> str:
    if len(text.split()) > MAX_WORDS:
        raise ValueError(f"Search for at most {MAX_WORDS} words.")
    return text


SearchText = Annotated[Line, Field(max_length=MAX_LENGTH), AfterValidator(_few_words)]


def fold(text: str) -> str:
    """Removes differences of case, accents and width. Line breaks stay as they are."""
    if text.isascii():
        return text.lower()
    bare = _IGNORED.sub("", unicodedata.normalize("NFKD", text).casefold())
    return unicodedata.normalize("NFC", _NOT_PLAIN.sub(lambda found: _PLAIN[found[0]], bare))


def of_search(text: str) -> list[str]:
    """Returns a search's folded words, without the punctuation around them.

    Punctuation inside a word stays, and so does a word that is nothing else.
    """
    found = []
    for word in fold(text).split():
        parts = _TOKEN.split(word)
        found.append("".join(parts[1:-1]) or word)
    return list(dict.fromkeys(found))


def position(word: str, folded: str, by_prefix: bool, after: int = -1) -> int | None:
    """Returns where the text next has this word, if it does."""
    may_go_on = by_prefix and len("".join(_TOKEN.findall(word)[-1:])) >= SHORTEST_PREFIX
    start = after
    while (start := folded.find(word, start + 1)) >= 0:
        if not _WITHIN_A_TOKEN.match(folded, start) and (
            may_go_on or not _WITHIN_A_TOKEN.match(folded, start + len(word))
        ):
            return start
    return None


def terms_to_find(word: str, by_prefix: bool) -> Iterator[str]:
    """Yields each token of a folded word, and each pair of tokens with the punctuation between.

    Without the pairs, an IP address would be four very common terms.
    """
    parts = _TOKEN.split(word)
    longest, of_second = (_LONGEST_PREFIX, SHORTEST_PREFIX) if by_prefix else (None, None)
    for at in range(1, len(parts), 2):
        yield parts[at][:longest]
        if at > 1:
            yield parts[at - 2] + parts[at - 1] + parts[at][:of_second]


def terms_to_index(word: str, by_prefix: bool) -> Iterator[str]:
    yield from terms_to_find(word, by_prefix)
    for token in _TOKEN.findall(word) if by_prefix else ():
        for length in range(SHORTEST_PREFIX, min(len(token), _LONGEST_PREFIX)):
            yield token[:length]
