"""How far each index has got. The indexes' own tables have no model: see `storage.py`."""

import sqlalchemy as sa
from sqlalchemy.orm import Mapped, mapped_column

from portal.db import Model


class IndexState(Model):
    """With no row, a source's index is emptied and built again."""

    __tablename__ = "search_indexes"

    source: Mapped[str] = mapped_column(primary_key=True)
    # Every write to the index changes this, so a writer can tell that what it read is out of date.
    revision: Mapped[int] = mapped_column(default=0)
    # Existing documents are indexed from the newest down. `unbuilt_below` is None while the index
    # is being emptied, then starts at `build_from`, and ends at 0.
    build_from: Mapped[int] = mapped_column(default=0)
    unbuilt_below: Mapped[int | None]
    # How many erasures there have been since it was emptied, and how many of those are purged.
    erasures: Mapped[int] = mapped_column(default=0)
    purged: Mapped[int] = mapped_column(default=0)


class Change(Model):
    """Says that the index is out of date for a document.

    Triggers on `queries` and `query_messages` insert the desk's, so each commits with its change.
    A migration that recreates one of those tables on SQLite must create its triggers again.
    """

    __tablename__ = "search_changes"
    __table_args__ = (sa.Index(None, "source", "document"),)

    id: Mapped[int] = mapped_column(primary_key=True)
    source: Mapped[str]
    document: Mapped[int]
    # It has too many terms for one short transaction. The row stays, so every search reads it.
    too_large: Mapped[bool] = mapped_column(server_default=sa.false())
