"""A page of a search's results, for pages and for the API."""

import re
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import cache
from typing import Any, TypeVar

import sqlalchemy as sa
from markupsafe import Markup
from pydantic import BaseModel, Field, create_model

from portal.db import db
from portal.search import indexing, lookup
from portal.web.paging import Page, Paging, cursor_after, last_shown

T = TypeVar("T")


@dataclass
class Results(Page[T]):
    excerpts: dict[int, list[lookup.Excerpt]]
    incomplete: bool
    index_progress: float | None = None  # set if it is incomplete because the index is being built

    def json(self, show: Callable[[T], object] = lambda row: row) -> dict[str, Any]:
        return super().json(show) | {"incomplete": self.incomplete}


@cache
def results_of(item: type[BaseModel]) -> type[BaseModel]:
    """As `list_of`, for a list that can be searched."""
    incomplete = Field(
        False,
        description="True if a search ran out of time before it filled this page. It goes on at "
        "`next`, even if this page is empty.",
    )
    return create_model(
        f"{item.__name__}Results",
        items=(list[item], ...),  # type: ignore[valid-type]
        next=(str | None, None),
        incomplete=(bool, incomplete),
    )


def searched(search: lookup.Search, paging: Paging, rows: sa.Select[T]) -> Results[T]:
    """One page of the matches, newest first. `rows` says how they are loaded."""
    key = search.source.key
    [before] = last_shown(paging, key) or [None]
    found = lookup.find(search, before, paging.limit)
    matches = rows.where(key.in_(found.excerpts)).order_by(key.desc())
    return Results(
        db.session.scalars(matches).all() if found.excerpts else [],
        cursor_after([found.go_on_before], key) if found.go_on_before else None,
        found.excerpts,
        found.out_of_time,
        indexing.progress(search.source) if found.out_of_time else None,
    )


def with_marks(text: str, words: Iterable[str]) -> Markup:
    """Escapes the text, and highlights these words in it, in any letter case."""
    pattern = "|".join(map(re.escape, sorted(filter(None, words), key=len, reverse=True)))
    parts = re.split(f"({pattern})", text, flags=re.IGNORECASE) if pattern else [text]
    parts[1::2] = map(Markup("<mark>{}</mark>").format, parts[1::2])
    return Markup("").join(parts)
