"""Keyset pagination. A page starts after a row, not at an offset, so late pages are not slower."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, Generic, TypeVar
from urllib.parse import urlencode

import sqlalchemy as sa
from flask import current_app, request
from itsdangerous import BadData, URLSafeSerializer
from pydantic import BaseModel, Field, TypeAdapter
from pydantic_core import to_jsonable_python
from sqlalchemy.orm import InstrumentedAttribute

from portal.db import db, settings
from portal.errors import Invalid

T = TypeVar("T")


class Paging(BaseModel):
    limit: int = Field(50, ge=1, le=500)
    cursor: str | None = Field(None, description="As given in the `next` of the page before.")


@dataclass
class Page(Generic[T]):
    rows: Sequence[T]
    cursor: str | None

    def json(self, show: Callable[[T], object] = lambda row: row) -> dict[str, Any]:
        query = urlencode({**request.args.to_dict(), "cursor": self.cursor})
        following = self.cursor and f"{settings().address()}{request.path}?{query}"
        return {"items": [show(row) for row in self.rows], "next": following}


def _signer(keys: Sequence[InstrumentedAttribute[Any]]) -> URLSafeSerializer:
    return URLSafeSerializer(current_app.config["SECRET_KEY"], salt=",".join(map(str, keys)))


def cursor_after(values: Sequence[object], *keys: InstrumentedAttribute[Any]) -> str:
    return _signer(keys).dumps(to_jsonable_python(values))


def last_shown(paging: Paging, *keys: InstrumentedAttribute[Any]) -> tuple[Any, ...] | None:
    """Returns the keys of the row after which this page starts, or None for the first page."""
    if not paging.cursor:
        return None
    try:
        sent = _signer(keys).loads(paging.cursor)
    except BadData:
        raise Invalid("This cursor does not belong to this list.", "cursor") from None
    types = [TypeAdapter(key.type.python_type) for key in keys]
    return tuple(kind.validate_python(value) for kind, value in zip(types, sent, strict=True))


def paged(
    query: sa.Select[T], paging: Paging, *keys: InstrumentedAttribute[Any], rising: bool = False
) -> Page[T]:
    """One page of a query's rows, in the order of `keys`, which together must be unique."""
    if last := last_shown(paging, *keys):
        query = query.where(sa.tuple_(*keys) > last if rising else sa.tuple_(*keys) < last)
    order = [key.asc() if rising else key.desc() for key in keys]
    rows = db.session.scalars(query.order_by(*order).limit(paging.limit + 1)).all()
    if len(rows) <= paging.limit:
        return Page(rows, None)
    return Page(rows[:-1], cursor_after([getattr(rows[-2], key.key) for key in keys], *keys))
