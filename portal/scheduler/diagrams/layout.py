"""Places a workflow's jobs in columns from left to right, with each box drawn around its members.

Within a box, everything stands on a grid of rows. A long edge runs in the gap between two rows,
so that no job hides it. This is pure, and its units are pixels.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import groupby
from math import ceil, sqrt
from statistics import median_low
from typing import NamedTuple

from portal.scheduler.diagrams.graph import Edge, Graph, Id

HEIGHT, ROW, GAP = 44, 58, 40  # of a job; from one row to the next; between two columns
NARROWEST, WIDEST, PER_LETTER, TEXT_MARGINS = 116, 250, 7, 22
HEADER, PADDING = 38, 12  # of a box
TALLEST_UNWRAPPED = 10  # rows


class Rectangle(NamedTuple):
    x: int
    y: int
    width: int
    height: int


@dataclass(frozen=True)
class Layout:
    places: dict[Id, Rectangle]  # a box comes before its members
    paths: dict[Edge, str]  # as SVG
    width: int
    height: int


def lay_out(graph: Graph, label_lengths: dict[Id, int]) -> Layout:
    places, width, height = _level(graph, None, label_lengths)
    places = _moved(places, PADDING, PADDING)
    # A member's start follows from its box's, which the drawing shows already.
    drawn = (edge for edge in graph.edges if graph.on_one_level(edge))
    paths = {(first, then): _path(places[first], places[then]) for first, then in drawn}
    return Layout(places, paths, width + 2 * PADDING, height + 2 * PADDING)


def _moved(places: dict[Id, Rectangle], x: int, y: int) -> dict[Id, Rectangle]:
    return {job: it._replace(x=it.x + x, y=it.y + y) for job, it in places.items()}


def _drawing(graph: Graph, job: Id, label_lengths: dict[Id, int]) -> dict[Id, Rectangle]:
    """Returns the job at the origin, with any members inside it."""
    width = min(max(NARROWEST, label_lengths[job] * PER_LETTER + TEXT_MARGINS), WIDEST)
    if job not in graph.levels:
        return {job: Rectangle(0, 0, width, HEIGHT)}
    inside, inner_width, inner_height = _level(graph, job, label_lengths)
    width = max(width + NARROWEST, inner_width + 2 * PADDING)  # its state stands beside its name
    frame = Rectangle(0, 0, width, inner_height + HEADER + PADDING)
    return {job: frame} | _moved(inside, PADDING, HEADER)


def _level(
    graph: Graph, box: Id | None, label_lengths: dict[Id, int]
) -> tuple[dict[Id, Rectangle], int, int]:
    drawings = {job: _drawing(graph, job, label_lengths) for job in graph.levels[box]}
    spans = {job: ceil((its[job].height + ROW - HEIGHT) / ROW) for job, its in drawings.items()}
    # A very tall column is wrapped into several, which keeps a large box about as wide as a screen.
    tallest = max(TALLEST_UNWRAPPED, ceil(sqrt(2 * sum(spans.values()))), *spans.values())
    places: dict[Id, Rectangle] = {}
    rows: dict[Id, int] = {}
    awaited, x = {first for job in drawings for first in graph.before[job]}, 0
    for _, same_column in groupby(drawings, graph.column.__getitem__):
        level_with = {
            job: median_low([rows[first] for first in graph.before[job]] or [0])
            for job in same_column
        }
        # A job stands level with those that it waits for, as far as its column has room.
        column = sorted(level_with, key=lambda job: (level_with[job], job not in awaited))
        if sum(spans[job] for job in column) > tallest:
            column.sort(key=awaited.__contains__)
            level_with = dict.fromkeys(column, 0)
        for part in _wrapped(column, spans, tallest):
            free = 0
            for job in part:
                rows[job] = max(free, level_with[job])
                free = rows[job] + spans[job]
                places |= _moved(drawings[job], x, rows[job] * ROW)
            widest = max(places[job].width for job in part)
            places |= {job: places[job]._replace(width=widest) for job in part}
            x += widest + GAP
    return places, x - GAP, max(it.y + it.height for it in places.values())


def _wrapped(column: Sequence[Id], spans: dict[Id, int], tallest: int) -> list[list[Id]]:
    parts: list[list[Id]] = []
    room = 0
    for job in column:
        if spans[job] > room:
            parts.append([])
            room = tallest
        parts[-1].append(job)
        room -= spans[job]
    return parts


def _path(first: Rectangle, then: Rectangle) -> str:
    """An edge leaves and enters near the top, which for a box is beside its name."""
    x1, y1, x2, y2 = first.x + first.width, first.y + HEIGHT // 2, then.x, then.y + HEIGHT // 2
    half = GAP // 2
    if 0 < x2 - x1 <= GAP + 2 * PADDING:
        return f"M{x1} {y1}C{x1 + half} {y1} {x2 - half} {y2} {x2} {y2}"
    below = first.y + HEIGHT + (ROW - HEIGHT) // 2
    leave = f"M{x1} {y1}C{x1 + half} {y1} {x1 + half} {below} {x1 + GAP} {below}"
    return f"{leave}H{x2 - GAP}C{x2 - half} {below} {x2 - half} {y2} {x2} {y2}"
