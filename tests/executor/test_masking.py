import base64
import html
import json
import shlex
from urllib.parse import quote, quote_plus

import pytest
from hypothesis import given
from hypothesis import strategies as st

from portal.executor.masking import Masker

SECRET = "s3/cr+et \\<é>&'x\"😀=%"
KEY = "-----BEGIN KEY-----\nMIIEvQIBADANBg/kqhki\nG9w0BAQEFAASC+BKcw\n-----END KEY-----"


def as_json(text, **options):
    return json.dumps(text, **options)[1:-1]


ENCODINGS = {
    "JSON": as_json,
    "JSON in UTF-8": lambda text: as_json(text, ensure_ascii=False),
    "JSON as PHP writes it": lambda text: as_json(text).replace("/", "\\/"),
    "JSON as .NET writes it": lambda text: (
        as_json(text).replace("+", "\\u002B").replace("<", "\\u003C")
    ),
    "JSON within JSON": lambda text: as_json(as_json(text).replace("/", "\\/")),
    "a URL": quote,
    "a form": quote_plus,
    "a URL within a URL": lambda text: quote(quote(text, safe=""), safe=""),
    "HTML": html.escape,
    "a shell's trace": lambda text: shlex.quote(text)[1:-1],
    "Python's bytes": lambda text: repr(text.encode())[2:-1],
    "base64": lambda text: base64.b64encode(text.encode()).decode(),
    "hex": lambda text: text.encode().hex(),
}


def byte_by_byte(secret, output):
    masker = Masker([secret])
    shown = b"".join(masker.feed(bytes([byte])) for byte in output.encode())
    return (shown + masker.flush()).decode()


@pytest.mark.parametrize("secret", [SECRET, KEY], ids=["one line", "several lines"])
@pytest.mark.parametrize("encoding", ENCODINGS)
def test_a_secret_is_masked_in_the_usual_encodings(secret, encoding):
    output = f"[{ENCODINGS[encoding](secret)}]"
    assert Masker([secret]).text(output) == byte_by_byte(secret, output) == "[***]"


@pytest.mark.parametrize("line_end", ["\n", "\r\n"])
def test_each_line_of_a_secret_is_masked_behind_a_prefix(line_end):
    output = "".join(f"INFO {line}{line_end}" for line in KEY.splitlines())
    assert byte_by_byte(KEY, output) == f"INFO ***{line_end}" * 4


@pytest.mark.parametrize("user", ["a", "ab", "abc"])
def test_a_password_is_masked_within_a_basic_login(user):
    header = base64.b64encode(f"{user}:{SECRET}\n".encode()).decode()
    before, after = Masker([SECRET]).text(header).split("***")
    assert len(before) <= 6 and len(after) <= 5


def test_base64_that_is_wrapped_is_masked_too():
    shown = Masker([KEY]).text(base64.encodebytes(f"{KEY}\n".encode()).decode())
    assert [line[:3] for line in shown.splitlines()] == ["***", "***"]
    assert len(shown) < 14


def test_ordinary_output_is_shown_at_once():
    masker = Masker(['{\n  "token": "abcd"\n}'])
    assert masker.feed(b"} done\n") == b"} done\n"


@given(
    st.lists(st.text("a%\\", min_size=1, max_size=4), min_size=1, max_size=2),
    st.lists(st.sampled_from(["a", "%", "25", "2", "5", "\\", "5C", " "]), max_size=12),
)
def test_masking_of_escapes_is_the_same_however_output_is_divided(secrets, reads):
    masker = Masker(secrets)
    shown = b"".join(masker.feed(read.encode()) for read in reads) + masker.flush()
    assert shown.decode() == Masker(secrets).text("".join(reads))


@given(
    st.lists(st.text("ab", min_size=1, max_size=5), min_size=1, max_size=3),
    st.lists(st.text("abc", max_size=6), max_size=8),
)
def test_masking_is_the_same_however_output_is_divided(secrets, reads):
    masker = Masker(secrets)
    shown = b"".join(masker.feed(read.encode()) for read in reads) + masker.flush()
    assert shown.decode() == Masker(secrets).text("".join(reads))
    assert not any(secret.encode() in shown for secret in secrets)


@given(st.lists(st.integers(1, 12), max_size=5), st.integers(1, 40))
def test_a_secret_with_colour_codes_inside_it_is_masked(places, size):
    coloured = b"hunter2secret"
    for place in sorted(places, reverse=True):
        coloured = coloured[:place] + b"\x1b[01;31m\x1b[K" + coloured[place:]
    output, masker = b"\x1b[1mhunt\x1b[m pw=%b\x1b[m." % coloured, Masker(["hunter2secret"])
    shown = b"".join(masker.feed(output[at : at + size]) for at in range(0, len(output), size))
    colours = b"\x1b[01;31m\x1b[K" * len(places)
    assert shown + masker.flush() == b"\x1b[1mhunt\x1b[m pw=***%b\x1b[m." % colours


@pytest.mark.parametrize("secret", ["mypassword", "pass\x1b[1mword"])
def test_looking_past_colour_codes_hides_no_secret_from_the_masker(secret):
    output = f"\x1b[0{secret} {as_json(secret)}"
    assert Masker([secret]).text(output) == byte_by_byte(secret, output) == "\x1b[0*** ***"
