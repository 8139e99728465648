"""Parses an email's structure, within limits. Anyone can send one, so nothing in it is trusted."""

import re
from collections.abc import Iterator
from email.errors import HeaderParseError
from email.header import decode_header
from email.message import Message
from email.parser import BytesParser
from email.policy import Compat32
from encodings import search_function
from itertools import count
from typing import Any

from portal.errors import Invalid

MAX_PARTS = 500
MAX_DEPTH = 20
# The email package takes time in the square of a header's length.
_MAX_HEADER = 2000

# Mail programs often label text with one character set, and use characters of this larger one.
_SUPERSETS = {
    "iso-8859-1": "cp1252",
    "iso-8859-8-i": "iso-8859-8",
    "gb2312": "gb18030",
    "gbk": "gb18030",
    "ks_c_5601-1987": "cp949",
    "euc-kr": "cp949",
    "shift_jis": "cp932",
    "iso-2022-jp": "iso2022_jp_ext",
    "windows-874": "cp874",
}
# Python has codecs that are no character set, and some of those take hours on a long text.
_CHARSET = re.compile(r"(utf|iso|windows|cp|koi8|euc|gb|big5|tis|mac|ibm|latin|hz|sjis)[\w-]{0,20}")
_ENCODED_WORD = r"=\?[^?\s]+\?[bq]\?[^?]*\?="
# One character may be split between two words, so those that adjoin are decoded together.
_ENCODED_WORDS = re.compile(rf"{_ENCODED_WORD}(\s*{_ENCODED_WORD})*", re.IGNORECASE)


def decode(data: bytes, label: str | None) -> str:
    """Returns text that can be stored. With no usable label, it is UTF-8 or Western European."""
    charset = _SUPERSETS.get(label or "", label or "")
    if not (_CHARSET.fullmatch(charset) and search_function(charset)):
        from charset_normalizer import from_bytes

        likely = ["utf_8", "cp1252", "latin_1"]
        found = (
            None if data.isascii() else from_bytes(data, threshold=9, cp_isolation=likely).best()
        )
        charset = found.encoding if found else "utf-8"
    text = re.sub("[\0\ufeff\ud800-\udfff]", "", data.decode(charset, errors="replace"))
    return text.replace("\r\n", "\n").replace("\r", "\n")


class _Policy(Compat32):
    """The newer policies raise errors on many real addresses, and are slow on long headers."""

    def header_fetch_parse(self, name: str, value: str) -> str:
        if len(value) > _MAX_HEADER:  # the newest of the references come last
            value = value[-_MAX_HEADER:] if name.lower() == "references" else value[:_MAX_HEADER]
        unfolded = re.sub(r"\r?\n", "", value).strip()
        return decode(unfolded.encode(errors="surrogateescape"), None)


class _Part(Message):
    depth = 0

    def get_payload(self, i: Any = None, decode: Any = False) -> Any:
        """The email package would run whatever codec the sender names, to no purpose here."""
        if decode or self.is_multipart():
            return super().get_payload(i, decode)
        return vars(self)["_payload"]

    def attach(self, payload: Any) -> None:
        payload.depth = self.depth + 1
        if payload.depth > MAX_DEPTH:
            raise Invalid(f"Its parts are nested more than {MAX_DEPTH} deep.")
        super().attach(payload)


def parse(raw: bytes, headers_only: bool = False) -> Message:
    made = count()

    def new_part(**options: Any) -> Message:
        if next(made) > MAX_PARTS:
            raise Invalid(f"It has more than {MAX_PARTS} parts.")
        return _Part(**options)

    return BytesParser(new_part, policy=_Policy(max_line_length=0)).parsebytes(raw, headers_only)


def words(header: str | None) -> str:
    """Decodes a header's encoded words, such as =?utf-8?q?caf=C3=A9?=, and returns one line."""

    def decoded(match: re.Match[str]) -> str:
        try:
            return "".join(decode(data, label) for data, label in decode_header(match[0]))
        except (HeaderParseError, AttributeError):  # it only looks like an encoded word
            return match[0]

    text = _ENCODED_WORDS.sub(decoded, header or "")
    return " ".join(re.sub("[\0-\x1f\x7f-\x9f\ud800-\udfff]", " ", text).split())


def payload_of(part: Message) -> bytes:
    data = part.get_payload(decode=True)
    return data if isinstance(data, bytes) else b""


def children_of(part: Message) -> list[Message]:
    payload = part.get_payload()
    return [each for each in payload if isinstance(each, Message)] if part.is_multipart() else []


def own_parts(part: Message) -> Iterator[Message]:
    """Yields the part and those within it, but not the parts of an email that it encloses."""
    yield part
    if part.get_content_maintype() == "multipart":
        for child in children_of(part):
            yield from own_parts(child)
