"""An attempt's output as numbered lines: its end, the part around one line, or a search's matches."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from io import BytesIO
from itertools import islice
from typing import Annotated, NamedTuple

from markupsafe import Markup
from pydantic import BaseModel, Field

from portal.executor.spool import HEAD
from portal.fields import Line
from portal.scheduler.views.ansi_colours import Colours
from portal.search.words import MAX_LENGTH, fold
from portal.text import TERMINAL_ESCAPE
from portal.web.searching import with_marks

PAGE = 1000  # lines
SHORT_LINE = 400  # characters, which are always shown
ROOM_FOR_LONG_LINES = 300_000  # characters, which a page's longer lines share equally

LineNumber = Annotated[int, Field(ge=1, le=10**9)]


class LogQuery(BaseModel):
    find: Annotated[Line, Field(max_length=MAX_LENGTH)] = ""
    line: LineNumber | None = None  # which is marked, with the lines around it
    start: LineNumber | None = None


class LogLine(NamedTuple):
    number: int
    html: Markup
    left_out: int  # characters of a very long line
    end: Markup  # what comes after those


@dataclass(frozen=True)
class Log:
    lines: Sequence[LogLine]
    total: int
    settled: int  # the last line whose number cannot change
    matches: int | None = None  # of a search, in the whole output
    earlier: int | None = None  # the line at which the page before begins
    later: int | None = None


def read(data: bytes, asked: LogQuery, is_growing: bool = False) -> Log:
    total = data.count(b"\n") + (bool(data) and not data.endswith(b"\n"))
    # If it grows further, lines after the head are dropped, and those that follow move up.
    settled = data.count(b"\n", 0, HEAD) + 1 if is_growing else total
    if asked.find:
        return _search(data, asked.find, asked.start or 1, total, settled)
    wanted = asked.start or (max(1, asked.line - PAGE // 2) if asked.line else total)
    first = max(1, min(wanted, total - PAGE + 1))
    lines = enumerate(islice(BytesIO(data), first - 1, first - 1 + PAGE), first)
    return Log(
        _drawn([(number, line.decode(errors="replace")) for number, line in lines]),
        total,
        settled,
        earlier=max(1, first - PAGE) if first > 1 else None,
        later=first + PAGE if first + PAGE <= total else None,
    )


def has_text(data: bytes, text: str) -> bool:
    return fold(text) in fold(_plain(data))


def _plain(data: bytes) -> str:
    return TERMINAL_ESCAPE.sub("", data.decode(errors="replace"))


def _numbers_of_lines_with(text: str, folded: str) -> Iterator[int]:
    number, start = 1, 0
    while text and (at := folded.find(text, start)) >= 0:
        number += folded.count("\n", start, at)
        yield number
        if not (start := folded.find("\n", at) + 1):
            return
        number += 1


def _search(data: bytes, text: str, start: int, total: int, settled: int) -> Log:
    """Case and accents do not count, as in the search of all output."""
    matches, numbers = 0, list[int]()
    for number in _numbers_of_lines_with(fold(text), fold(_plain(data))):
        matches += 1
        if number >= start and len(numbers) <= PAGE:
            numbers.append(number)
    stream, lines, position = BytesIO(data), [], 0
    for number in numbers[:PAGE]:
        lines.append((number, _plain(next(islice(stream, number - position - 1, None)))))
        position = number
    later = numbers[PAGE] if numbers[PAGE:] else None
    return Log(_drawn(lines, text), total, settled, matches, 1 if start > 1 else None, later)


def _drawn(lines: Sequence[tuple[int, str]], marked: str = "") -> list[LogLine]:
    long_lines = sum(len(text) > SHORT_LINE for _, text in lines)
    longest = max(SHORT_LINE, ROOM_FOR_LONG_LINES // max(long_lines, 1))
    colours, drawn = Colours(), []
    for number, text in lines:
        text = text.rstrip("\r\n")
        if not marked:  # a progress bar writes over its own line
            text = text.rpartition("\r")[2]
        parts = [text, ""]
        if (spare := len(text) - longest) > 0 and marked:
            # Folding changes the length of some letters, so the place is an estimate.
            at = (folded := fold(text)).find(fold(marked)) * len(text) // len(folded)
            parts[0] = text[max(0, min(at - longest // 2, spare)) :][:longest]
        elif spare > 0:
            parts = [text[: longest // 2], text[spare + longest // 2 :]]
        start, end = (with_marks(it, [marked]) if marked else colours.to_html(it) for it in parts)
        drawn.append(LogLine(number, start, max(spare, 0), end))
    return drawn
