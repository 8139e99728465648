"""Lays out when each member of a box's run, or each item of a fan-out, ran."""

from collections.abc import Iterator
from dataclasses import dataclass
from datetime import datetime

import sqlalchemy as sa
from sqlalchemy.orm import joinedload

from portal.db import db
from portal.scheduler.runs import members
from portal.scheduler.runs.models import UNSUCCESSFUL, Run, RunState, is_parent_run
from portal.timetable.slots import END_OF_TIME

MAX_BARS = 500


@dataclass(frozen=True)
class Bar:
    run: Run
    depth: int
    start: float  # both in hundredths of the box's run
    width: float


def _members(parent: Run, depth: int, room: list[int]) -> Iterator[tuple[Run, int]]:
    """Of too many to show, those that failed or are running are kept. `room` counts down."""
    found = sa.select(Run).where(Run.box_run_id == parent.id, members.IS_LATEST)
    urgency = sa.case((Run.state.in_(UNSUCCESSFUL), 0), (Run.state == RunState.RUNNING, 1), else_=2)
    found = found.options(joinedload(Run.job)).order_by(urgency, Run.id).limit(max(room[0], 0))
    shown = db.session.scalars(found).all()
    room[0] -= len(shown)
    for run in sorted(
        shown, key=lambda run: (run.started_at or END_OF_TIME, run.item_index, run.id)
    ):
        yield run, depth
        if is_parent_run(run) and room[0] > 0:
            yield from _members(run, depth + 1, room)


def bars(box_run: Run, now: datetime) -> list[Bar]:
    shown, opened = list(_members(box_run, 0, [MAX_BARS])), box_run.started_at or now
    last = max([box_run.finished_at or now, *(run.finished_at or now for run, _ in shown)])
    hundredth = (last - opened) / 100
    found = []
    for run, depth in shown:
        start = width = 0.0
        if run.started_at and hundredth:
            start, width = (
                (run.started_at - opened) / hundredth,
                ((run.finished_at or now) - run.started_at) / hundredth,
            )
        found.append(
            Bar(
                run,
                depth,
                round(min(start, 99), 1),
                round(max(width, 1), 1) if run.started_at else 0,
            )
        )
    return found
