"""Recognises the words of libraries and of Python itself, which no message may show."""

import re

_PATTERNS = (
    # Pydantic, in its messages and in its paths
    r"\b(Input|String|List|Value|Tuple|Dictionary|Date|Data|UUID input|Keys) should\b",
    r"Field required|Extra inputs|Value error,|Assertion failed|validation errors? for",
    r"Unable to (parse|extract)|\.\[key\]|function-(after|before|wrap)|constrained-|\b(list|dict)\[",
    r"\w\.(str|int|float|bool): ",
    # Python's exceptions and reprs. The API's reference has two schemas with such names.
    r"\b(?!(HTTP|Validation)Error detail)[A-Z]\w+(Error|Exception)\b|\[Errno |\bb['\"].*['\"]\)|<class |Traceback \(",
    r"invalid literal|could not convert|Invalid isoformat|codec can't|object has no attribute",
    r"is out of range|must be in \d|not supported between|Exceeds the limit|embedded null",
    r"Invalid IPv6 URL|Port could not|Port out of range|does not appear to be|Failed to parse",
    # JSON, msgspec, YAML, regular expressions, time zones and email addresses
    r"Expecting (value|property|')|\(char \d+\)|JSON is malformed|Expected `|at `\$",
    r"did not find expected|could not find expected|while (parsing|scanning)|not allowed in this context",
    r"at position \d|regex parse error|No time zone found|ZoneInfo keys",
    r"The email address (is|contains|has)|An email address (must|cannot)|The part after the @-sign",
    # Werkzeug and Click
    r"browser \(or proxy\)|the requested URL|valid integer",
)
_ANY = re.compile("|".join(_PATTERNS))


def found_in(text):
    """Returns the first such words with the text around them, or None."""
    found = _ANY.search(text)
    return found and text[max(0, found.start() - 60) : found.end() + 60]
