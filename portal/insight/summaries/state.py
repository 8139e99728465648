"""The summaries' state, and the guarded write through which every step changes it."""

from collections.abc import Iterator
from contextlib import contextmanager
from datetime import datetime
from typing import NamedTuple

import sqlalchemy as sa

from portal.db import db, insert, table, transaction
from portal.insight.summaries.models import SummaryState

states = table(SummaryState)


class State(NamedTuple):
    version: int
    cutoff: datetime | None
    building_from: datetime | None
    event_id: int
    event_run_id: int | None
    events_read_at: datetime | None

    @property
    def is_built(self) -> bool:
        return self.cutoff is not None and self.building_from is None


SELECT = sa.select(*states.c[State._fields])


class Overtaken(Exception):
    """Another scheduler, or a rebuild, changed the summaries while this step was worked out."""


def current() -> State | None:
    row = db.session.execute(SELECT).first()
    return State._make(row) if row else None


@transaction()
def reset() -> None:
    """From this moment nothing reads the summaries, and a scheduler starts on them again."""
    first = insert(states).values(id=1, version=0, event_id=0)
    again = {"version": states.c.version + 1, "cutoff": None}
    db.session.execute(first.on_conflict_do_update(index_elements=["id"], set_=again))


@contextmanager
def writing(seen: State, **changes: object) -> Iterator[None]:
    """A transaction that is refused if anything was written since `seen` was read.

    So a step can do all of its reading and its sums first, with no lock.
    """
    with transaction():
        guarded = states.update().where(states.c.version == seen.version)
        if (
            not db.session.connection()
            .execute(guarded.values(version=seen.version + 1, **changes))
            .rowcount
        ):
            raise Overtaken
        yield
