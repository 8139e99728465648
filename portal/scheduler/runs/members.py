"""Finds the runs that belong to a parent run: a box's members, or a fan-out's items."""

import uuid
from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from typing import NamedTuple

import sqlalchemy as sa

from portal.db import db, list_parameter
from portal.scheduler.jobs.models import Job, JobState
from portal.scheduler.runs.models import RunRow, RunState, runs
from portal.scheduler.runs.reasons import ReasonCode

_newer = runs.alias("newer")
# A member's rerun takes the place of its run before.
IS_LATEST = ~sa.exists().where(
    _newer.c.box_run_id == runs.c.box_run_id,
    _newer.c.job_id == runs.c.job_id,
    _newer.c.item_index == runs.c.item_index,
    _newer.c.id > runs.c.id,
)
# It was skipped because its parent run had ended.
CUT_SHORT = (runs.c.state == RunState.SKIPPED) & (runs.c.reason_code == ReasonCode.BOX_ENDED)
_BY_ID = runs.select().where(runs.c.id == sa.bindparam("id"))
_OF_JOBS = (
    runs.select()
    .where(runs.c.box_run_id == sa.bindparam("parent"))
    .where(runs.c.job_id.in_(list_parameter("ids")))
    .order_by(runs.c.id)
)


def latest(parent_id: int, *where: sa.ColumnElement[bool]) -> Sequence[RunRow]:
    found = runs.select().where(runs.c.box_run_id == parent_id, IS_LATEST, *where)
    return db.session.execute(found.order_by(runs.c.item_index, runs.c.id)).all()


def is_latest(run: RunRow) -> bool:
    return bool(db.session.scalar(sa.select(runs.c.id).where(runs.c.id == run.id, IS_LATEST)))


def outwards(run_id: int | None) -> Iterator[RunRow]:
    """Yields this run, its parent run, and so on outwards."""
    while run_id and (run := db.session.connection().execute(_BY_ID, {"id": run_id}).first()):
        yield run
        run_id = run.box_run_id


class Place(NamedTuple):
    """Where a job stands within one run of the outermost box."""

    run: RunRow | None
    box_run: RunRow  # the run of its box or, if that has none, of the nearest box that has one
    is_deleted: bool = False


def find(box_run_id: int, job_ids: Collection[uuid.UUID]) -> dict[uuid.UUID, Place]:
    """Finds these jobs among this run's members, and among those of the boxes around and in it.

    A job that is outside the outermost box is left out.
    """
    chain = list(outwards(box_run_id)) if job_ids else []
    if not chain:
        return {}
    # A job that has since been moved out of the box is still found by its run.
    found = {key: Place(run, chain[0]) for key, run in _runs_in(chain[0], job_ids).items()}
    return found | _find({run.job_id: run for run in chain}, set(job_ids) - found.keys())


def _runs_in(box_run: RunRow, job_ids: Collection[uuid.UUID]) -> dict[uuid.UUID, RunRow]:
    values = {"parent": box_run.id, "ids": list(job_ids)}
    return {run.job_id: run for run in db.session.connection().execute(_OF_JOBS, values)}


def _find(around: dict[uuid.UUID, RunRow], job_ids: set[uuid.UUID]) -> dict[uuid.UUID, Place]:
    if not job_ids:
        return {}
    by_box: dict[uuid.UUID, dict[uuid.UUID, bool]] = defaultdict(dict)
    query = sa.select(Job.id, Job.box_id, Job.state).where(Job.id.in_(job_ids))
    for job_id, box_id, state in db.session.execute(query):
        if box_id:
            by_box[box_id][job_id] = state is JobState.DELETED
    others = _find(around, by_box.keys() - around.keys())
    found: dict[uuid.UUID, Place] = {}
    for box_id, jobs in by_box.items():
        if box_run := around.get(box_id) or (box_id in others and others[box_id].run):
            its = _runs_in(box_run, jobs)
            found |= {key: Place(its.get(key), box_run, gone) for key, gone in jobs.items()}
        elif box_id in others:
            found |= dict.fromkeys(jobs, others[box_id])
    return found
