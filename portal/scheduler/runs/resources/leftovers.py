"""Frees the units that runs have kept after their end, once they have no more reason to.

A lost run keeps its units until it is settled, and a box's run until nothing within it holds any.
"""

from collections.abc import Collection

import sqlalchemy as sa

from portal.db import db, transaction
from portal.scheduler.jobs.resources import Resource
from portal.scheduler.runs.models import RunState, runs
from portal.scheduler.runs.resources.lines import lock_units
from portal.scheduler.runs.resources.models import allocations, changes, requests
from portal.scheduler.runs.resources.rules import TEAM

_run, _outer, _rerun = runs.alias("run"), runs.alias("outer_run"), runs.alias("rerun")
_borrowed = allocations.alias("borrowed")


def _is_of_a_run(*where: sa.ColumnElement[bool]) -> sa.ColumnElement[bool]:
    """Unlike a join, a scalar subquery makes the database start from the few allocations."""
    its = sa.select(sa.and_(*where)).where(_run.c.id == allocations.c.run_id)
    return its.correlate(allocations).scalar_subquery()


IS_LOST = _is_of_a_run(_run.c.state == RunState.LOST)

_first = (
    sa.select(
        allocations.c.run_id.label("lost_id"),
        sa.func.coalesce(allocations.c.lost_after_run_id, allocations.c.run_id).label("after_id"),
        allocations.c.run_id,
    )
    .where(IS_LOST)
    .cte("lost_and_around", recursive=True)
)
# Pairs each lost run that holds units with itself, and with each parent run around it.
LOST_AND_AROUND = _first.union(
    sa.select(_first.c.lost_id, _first.c.after_id, _outer.c.box_run_id).where(
        _outer.c.id == _first.c.run_id, _outer.c.box_run_id.is_not(None)
    )
)
_HAVE_BEEN_RERUN = sa.select(LOST_AND_AROUND.c.lost_id).where(
    sa.exists().where(
        _outer.c.id == LOST_AND_AROUND.c.run_id,
        _rerun.c.job_id == _outer.c.job_id,
        _rerun.c.due_at == _outer.c.due_at,
        _rerun.c.id > LOST_AND_AROUND.c.after_id,
        _rerun.c.replay_of == sa.func.coalesce(_outer.c.replay_of, _outer.c.id),
    )
)
CAN_BE_FREED = sa.select(allocations.c.team_id, allocations.c.run_id).where(
    _is_of_a_run(_run.c.finished_at.is_not(None)),
    ~IS_LOST | allocations.c.safe_to_repeat | allocations.c.run_id.in_(_HAVE_BEEN_RERUN),
    ~sa.exists().where(_borrowed.c.lender_id == allocations.c.run_id),
    ~sa.exists().where(requests.c.within_id == allocations.c.run_id),
)
_OF_A_TEAM = CAN_BE_FREED.where(allocations.c.team_id == sa.bindparam("team"))


def waiting_for_a_person(run_ids: Collection[int]) -> set[int]:
    """Returns those of these waiting runs that need more units than lost runs leave the team."""
    size = sa.select(Resource.units).filter_by(team_id=requests.c.team_id, name=requests.c.name)
    kept = sa.select(sa.func.sum(allocations.c.units)).where(
        *(allocations.c[key] == requests.c[key] for key in ("team_id", "name", "lender_id")),
        IS_LOST & ~allocations.c.safe_to_repeat,
    )
    units, lost = (
        sa.func.coalesce(it.correlate(requests).scalar_subquery(), 0) for it in (size, kept)
    )
    stuck = sa.select(requests.c.run_id).where(
        requests.c.run_id.in_(run_ids),
        requests.c.lender_id == TEAM,
        requests.c.units > units - lost,
    )
    return set(db.session.scalars(stuck)) if run_ids else set()


def _find(team_id: int) -> list[int]:
    return [row.run_id for row in db.session.connection().execute(_OF_A_TEAM, {"team": team_id})]


def free(team_id: int) -> None:
    if not _find(team_id):
        return
    with transaction():
        lock_units(team_id)  # or a member could start on the units of a box as they are freed
        while run_ids := _find(team_id):
            db.session.execute(allocations.delete().where(allocations.c.run_id.in_(run_ids)))
        db.session.execute(changes.insert().values(team_id=team_id))
