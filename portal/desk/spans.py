"""Arithmetic on spans of time. A span is a start and an end, usually in seconds since 1970."""

from collections.abc import Iterable, Iterator, Sequence

Span = tuple[float, float]


def merge_spans(spans: Iterable[Span]) -> list[Span]:
    merged: list[Span] = []
    for start, end in sorted(spans):
        if merged and start <= merged[-1][1]:
            merged[-1] = (merged[-1][0], max(end, merged[-1][1]))
        elif start < end:
            merged.append((start, end))
    return merged


def subtract(spans: Iterable[Span], holes: Sequence[Span]) -> Iterator[Span]:
    holes = merge_spans(holes)
    for start, end in spans:
        for first, last in holes:
            if first < end and last > start:
                if first > start:
                    yield start, first
                start = last
        if start < end:
            yield start, end


def clip(spans: Iterable[Span], start: float, end: float) -> list[Span]:
    """Returns the parts of the spans that lie between two times."""
    return [(max(a, start), min(b, end)) for a, b in spans if a < end and b > start]


def total(spans: Iterable[Span]) -> float:
    return sum(end - start for start, end in spans)
