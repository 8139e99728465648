"""Output as HTML, with its ANSI colours as classes: the pages allow no inline style."""

import re

from markupsafe import Markup, escape
from rich.ansi import AnsiDecoder
from rich.color import Color, ColorSystem
from rich.style import Style

from portal.text import TERMINAL_ESCAPE

_COLOUR = re.compile(r"\x1b\[[0-9;]{0,40}m")
_CONTROL = re.compile(r"[\x00-\x08\x0b\x0c\x0e-\x1a\x1c-\x1f\x7f]")
_SPAN = Markup('<span class="{}">{}</span>')


def _class(prefix: str, colour: Color | None) -> str:
    number = colour and colour.downgrade(ColorSystem.STANDARD).number
    return "" if number is None else f"{prefix}{number % 8}"


def _classes(style: Style) -> str:
    marks = [name for name in ("bold", "dim", "italic", "underline") if getattr(style, name)]
    names = [_class("fg", style.color), _class("bg", style.bgcolor), *marks]
    return " ".join(f"ansi-{name}" for name in names if name)


class Colours:
    """Converts one line after another, as a colour lasts beyond its line."""

    def __init__(self) -> None:
        self._decoder = AnsiDecoder()

    def to_html(self, line: str) -> Markup:
        line = TERMINAL_ESCAPE.sub(lambda found: found[0] * bool(_COLOUR.fullmatch(found[0])), line)
        text = self._decoder.decode_line(_CONTROL.sub("\ufffd", line.rstrip("\r")))
        plain, parts, position = text.plain, [], 0
        for start, end, style in text.spans:
            if isinstance(style, Style) and start >= position:
                coloured = _SPAN.format(_classes(style), plain[start:end])
                parts += [escape(plain[position:start]), coloured]
                position = end
        return Markup("").join([*parts, plain[position:]])


def to_html(data: bytes) -> Markup:
    lines = data.decode(errors="replace").split("\n")
    return Markup("\n").join(map(Colours().to_html, lines))
