"""Hides secrets in output, in their usual encodings, however the reads happen to divide it."""

import base64
import re
from collections.abc import Callable, Iterable, Iterator
from functools import cache, cached_property
from html.entities import codepoint2name
from urllib.parse import quote

MASK = b"***"
# Masking anything shorter would hide ordinary output, and so give the secret away.
SHORTEST = 4
# No encoder escapes these characters. Any other is a part by itself, with its repeats.
_PARTS = re.compile(r"([A-Za-z0-9._-]+)|(.)\2*", re.DOTALL)
# A colour code, or the start of one that the read has cut off. `grep --color` puts these inside a
# secret, where neither a terminal nor the log page shows them.
_COLOUR = re.compile(rb"\x1b(?:\[[0-9;:]{0,40}[mK]|(?:\[[0-9;:]{0,40})?\Z)")
_MAX_COLOURS_HELD = 10_000  # bytes
_OTHER_SPELLINGS = {
    " ": ["+"],
    "\n": ["\\n", "\r\n"],
    "\r": ["\\r"],
    "\t": ["\\t"],
    "'": ["&apos;", "'\\''", "'\"'\"'", "''"],
    '"': ['""'],
}


@cache
def _spellings(character: str) -> tuple[bytes, ...]:
    """Returns the character and its JSON, URL, HTML, CSV, SQL and shell escapes, longest first."""
    code, units = ord(character), character.encode("utf-16-be").hex(" ", 2).split()
    found = {character, f"\\{character}", f"&#{code};", f"&#{code:03};"}
    found.update(_OTHER_SPELLINGS.get(character, ()))
    if code in codepoint2name:
        found.add(f"&{codepoint2name[code]};")
    for case in (str.lower, str.upper):
        in_a_url = case(quote(character, safe="").replace("~", "%7E"))
        found |= {in_a_url, in_a_url.replace("%", "%25"), in_a_url.replace("%", "\\x")}
        found |= {"".join(f"\\u{case(unit)}" for unit in units), f"&#x{case(f'{code:x}')};"}
    # JSON that is quoted inside other JSON.
    found |= {each.replace("\\", "\\\\").replace('"', '\\"') for each in found}
    found.add(f"\\\\\\{character}")
    return tuple(sorted((each.encode() for each in found), key=lambda each: (-len(each), each)))


def _in_base64(data: bytes) -> Iterator[str]:
    """Yields the data's base64, alone and at each offset in longer text such as "name:password"."""
    yield base64.b64encode(data).decode()
    for before in range(3):
        # The characters at each end depend on the neighbouring bytes too, so they are left out.
        whole = base64.b64encode(bytes(before) + data).decode()
        own = whole[(0, 2, 3)[before] : (before + len(data)) * 4 // 3]
        yield from (own, own.replace("+", "-").replace("/", "_"))
        for width in (64, 76) if not before else ():  # as openssl and base64 wrap it
            yield from (own[start : start + width] for start in range(0, len(own), width))


def _forms(secret: str) -> set[str]:
    """Returns the secret whole, as `echo $NAME` folds it, line by line, and in base64 and hex."""
    data = secret.encode(errors="replace")
    text = data.decode()
    lines = (line.strip() for line in text.splitlines())
    encoded = (*_in_base64(data), data.hex(), data.hex().upper())
    return (
        {text, text.strip(), " ".join(text.split())}
        | {line for line in lines if len(line) >= SHORTEST}
        | {each for each in encoded if len(each) > SHORTEST}
    ) - {""}


class _Needle:
    """One form of a secret, as a row of parts that can each be spelt in several ways."""

    def __init__(self, text: str) -> None:
        self.parts = [
            (part[1].encode(),) if part[1] else tuple(s * len(part[0]) for s in _spellings(part[2]))
            for part in _PARTS.finditer(text)
        ]
        plain = (part[0] for part in self.parts if len(part) == 1)
        self.anchor = max(plain, key=len, default=b"")  # any spelling of the whole holds this
        self._longest = sum(len(part[0]) for part in self.parts)
        self._bytes = {byte for part in self.parts for spelling in part for byte in spelling}
        self._first_bytes = {spelling[:1] for spelling in self.parts[0]}

    @cached_property
    def pattern(self) -> bytes:
        return b"".join(b"(?:%b)" % b"|".join(map(re.escape, part)) for part in self.parts)

    def unfinished_from(self, data: bytes, start: int, before: int) -> int:
        """Returns the first offset at which a match may be cut off by the end of `data`, or `before`."""
        if data[-1] not in self._bytes:  # as when a read ends with its line, and most do
            return before
        for byte in self._first_bytes:
            index = data.find(byte, max(start, len(data) - self._longest + 1), before)
            while index >= 0 and not self._is_cut_off(data, index):
                index = data.find(byte, index + 1, before)
            before = index if index >= 0 else before
        return before

    def _is_cut_off(self, data: bytes, start: int) -> bool:
        places = {start}
        for part in self.parts:
            steps = [(at, spelling) for at in places for spelling in part]
            if any(len(data) - at < len(s) and s.startswith(data[at:]) for at, s in steps):
                return True
            if not (places := {at + len(s) for at, s in steps if data.startswith(s, at)}):
                break
        return False


def _offsets_in(raw: bytes) -> Callable[[int], int]:
    """Returns a function that finds a byte of the text without its colours in the raw text.

    It must be asked for them in order.
    """
    colours = _COLOUR.finditer(raw)
    passed, coming = 0, next(colours, None)

    def in_raw(offset: int) -> int:
        nonlocal passed, coming
        while coming and coming.start() <= offset + passed:
            passed, coming = passed + len(coming[0]), next(colours, None)
        return offset + passed

    return in_raw


class Masker:
    def __init__(self, secrets: Iterable[str], keys: Iterable[str] = ()) -> None:
        """`keys` are Rota's own short-lived ones, which are masked only as they are."""
        self._secrets, self._keys = list(secrets), set(keys) - {""}
        self._held = self._held_coloured = b""
        self.count = 0  # how many it has masked

    @cached_property
    def _needles(self) -> list[_Needle]:
        forms = self._keys.union(*map(_forms, self._secrets))
        return [_Needle(form) for form in sorted(forms, key=lambda form: (-len(form), form))]

    def _matches(self, data: bytes) -> Iterable[re.Match[bytes]]:
        # A pattern is slow to compile and to run, and most output holds no part of any secret.
        possible = [needle.pattern for needle in self._needles if needle.anchor in data]
        return re.finditer(b"|".join(possible), data) if possible else ()

    def finds_any(self, text: str) -> bool:
        return any(self._matches(text.encode(errors="replace")))

    def text(self, text: str) -> str:
        shown = self._mask(text.encode(errors="replace"), final=True)[0]
        return self._mask_coloured(shown, final=True)[0].decode(errors="replace")

    def feed(self, data: bytes) -> bytes:
        """Returns what is safe to show so far. Bytes that may begin a secret are held back."""
        return self._advance(data, final=False)

    def flush(self) -> bytes:
        return self._advance(b"", final=True)

    def _advance(self, data: bytes, final: bool) -> bytes:
        shown, self._held = self._mask(self._held + data, final)
        shown, self._held_coloured = self._mask_coloured(self._held_coloured + shown, final)
        return shown

    def _mask(self, data: bytes, final: bool) -> tuple[bytes, bytes]:
        """Returns the bytes that can be shown, and those that are held back."""
        spans, cut = self._find(data, final)
        edges = [0, *(edge for span in spans for edge in span), cut]
        between = zip(edges[::2], edges[1::2], strict=True)
        return MASK.join(data[start:end] for start, end in between), data[cut:]

    def _mask_coloured(self, raw: bytes, final: bool) -> tuple[bytes, bytes]:
        """As `_mask`, for the secrets that have colour codes inside them. The codes are kept."""
        if b"\x1b" not in raw:
            return raw, b""
        data, in_raw = _COLOUR.sub(b"", raw), _offsets_in(raw)
        (spans, cut), shown, position = self._find(data, final), [], 0
        for first, after in spans:
            start, end = in_raw(first), in_raw(after - 1) + 1
            shown += [raw[position:start], MASK, *_COLOUR.findall(raw[start:end])]
            position = end
        held = raw[in_raw(cut) :] if cut < len(data) else b""
        shown.append(raw[position : len(raw) - len(held)])
        if len(held) - len(data[cut:]) > _MAX_COLOURS_HELD:
            held = data[cut:] + b"\x1b[m"
        return b"".join(shown), held

    def _find(self, data: bytes, final: bool) -> tuple[list[tuple[int, int]], int]:
        """Returns the spans to mask, and the offset from which the data must be held back."""
        if not data:
            return [], 0
        spans, cut = [], len(data) if final else self._unsettled_from(data, 0)
        for match in self._matches(data):
            if match.start() >= cut:
                break
            spans.append(match.span())
            if match.end() > cut:
                cut = self._unsettled_from(data, match.end())
        self.count += len(spans)
        return spans, cut

    def _unsettled_from(self, data: bytes, start: int) -> int:
        cut = len(data)
        for needle in self._needles:
            cut = needle.unfinished_from(data, start, cut)
        return cut
