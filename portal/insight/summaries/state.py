"""The summaries' state, and the guarded write through which every step changes it."""

from contextlib import AbstractContextManager
from datetime import datetime
from typing import NamedTuple

import sqlalchemy as sa

from portal.db import db, insert, table, transaction
from portal.incremental import unless_overtaken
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


def current() -> State | None:
    row = db.session.execute(SELECT).first()
    return State._make(row) if row else None


@transaction()
def reset() -> None:
    """From this moment nothing reads the summaries, and a scheduler starts on them again."""
    first = insert(states).values(id=1, version=0, event_id=0)
    again = {"version": states.c.version + 1, "cutoff": None}
    db.session.execute(first.on_conflict_do_update(index_elements=["id"], set_=again))


def writing(seen: State, **changes: object) -> AbstractContextManager[None]:
    """A transaction that raises `Overtaken` if anything was written since `seen` was read."""
    unchanged = states.update().where(states.c.version == seen.version)
    return unless_overtaken(unchanged.values(version=seen.version + 1, **changes))
