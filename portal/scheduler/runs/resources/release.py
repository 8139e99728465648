"""Takes back a run's units, and its place in line. `leftovers.py` frees those that outlast a run."""

from collections.abc import Sequence
from datetime import datetime

import sqlalchemy as sa

from portal.db import db, list_parameter
from portal.scheduler.runs.models import RunRow, RunState, is_parent_run, runs
from portal.scheduler.runs.reasons import ReasonCode
from portal.scheduler.runs.resources import dispatch
from portal.scheduler.runs.resources.leftovers import IS_LOST, LOST_AND_AROUND
from portal.scheduler.runs.resources.models import allocations, requests
from portal.scheduler.runs.transitions import Ending

_IDS: sa.BindParameter[Sequence[int]] = list_parameter("ids")
_RELEASE = allocations.delete().where(allocations.c.run_id.in_(_IDS))
_LEAVE = requests.delete().where(requests.c.run_id.in_(_IDS))
_NOTE_LOSS = (
    allocations.update()
    .where(allocations.c.run_id.in_(_IDS))
    .values(lost_after_run_id=sa.select(sa.func.max(runs.c.id)).scalar_subquery())
)


def _execute(statement: sa.Executable, some: Sequence[RunRow]) -> None:
    if some:
        db.session.connection().execute(statement, {"ids": [run.id for run in some]})


def after_runs_end(endings: Sequence[Ending], now: datetime) -> None:
    ended = [each for each in endings if each.run.uses_resources]
    attempted = [each for each in ended if each.run.started_at and not is_parent_run(each.run)]
    _execute(_RELEASE, [each.run for each in attempted if each.state is not RunState.LOST])
    _execute(_NOTE_LOSS, [each.run for each in attempted if each.state is RunState.LOST])
    leave_lines([each.run for each in ended if not each.run.started_at])
    dispatch.note_change({each.run.team_id for each in ended}, now)
    for each in endings:
        if each.reason_code is ReasonCode.MARKED:
            _settle_marked(each.run, now)


def leave_lines(some: Sequence[RunRow]) -> None:
    _execute(_LEAVE, some)


def give_back(unstarted: Sequence[RunRow], now: datetime) -> None:
    """Takes back the units of runs whose first attempt was claimed, but never began."""
    holders = [run for run in unstarted if run.uses_resources]
    _execute(_RELEASE, holders)
    dispatch.note_change({run.team_id for run in holders}, now)


def _settle_marked(mark: RunRow, now: datetime) -> None:
    """A mark settles the job's lost runs for that date, and their members and items."""
    marked = sa.select(LOST_AND_AROUND.c.lost_id).where(
        runs.c.id == LOST_AND_AROUND.c.run_id,
        runs.c.job_id == mark.job_id,
        runs.c.business_date == mark.business_date,
    )
    if lost := db.session.scalars(marked).all():
        settle(lost, now)


def settle(run_ids: Sequence[int], now: datetime) -> bool:
    """Takes back the units of those of these runs that are lost. Returns whether they had any."""
    kept = allocations.delete().where(allocations.c.run_id.in_(run_ids), IS_LOST)
    team_ids = set(db.session.scalars(kept.returning(allocations.c.team_id)))
    dispatch.note_change(team_ids, now)
    return bool(team_ids)
