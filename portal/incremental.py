"""Helps to build derived data a step at a time, while others write to the same database."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager

import sqlalchemy as sa

from portal.db import db, transaction


class Overtaken(Exception):
    """Another process wrote to the derived data while this step was being worked out."""


@contextmanager
def unless_overtaken(next_version: sa.Update) -> Iterator[None]:
    """A transaction that begins with this update, and raises `Overtaken` if it changes no row.

    The update must match only the version that the step read, and move that version on. The step
    can then do all of its reading and its sums first, with no lock.
    """
    with transaction():
        if not db.session.connection().execute(next_version).rowcount:
            raise Overtaken
        yield


def skipped_ids(cursor: int, found: Sequence[int], most: int) -> list[int]:
    """Returns the ids with no row that a cursor passes as it reads `found`, which is in order.

    Such a row may still come, as PostgreSQL can commit an id after a later one. Only the last
    `most` ids are looked at, because a longer gap is left by deleting.
    """
    if not found:
        return []
    return sorted(set(range(max(cursor, found[-1] - most) + 1, found[-1])).difference(found))
