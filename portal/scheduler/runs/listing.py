"""Lists runs from the whole history, by any mix of filters, latest due first.

The runs table has no index for most filters, as each would slow every start. So a list reads the
history backwards, in stretches that an index can bound, until its page is full or its time is up.
"""

import time
from datetime import date, datetime
from typing import Any, NamedTuple

import sqlalchemy as sa
from sqlalchemy.orm import aliased

from portal.db import db
from portal.scheduler.jobs.models import Job
from portal.scheduler.runs.filters import Criteria, Filters
from portal.scheduler.runs.models import Run
from portal.timetable.slots import END_OF_TIME

TIME_LIMIT = 2.0  # seconds
# About how many runs each stretch holds. The last size is repeated.
STRETCHES = (2_000, 20_000, 200_000)

Position = tuple[datetime, int]  # a run's due time and id


class Listed(NamedTuple):
    ids: list[int]
    go_on_before: Position | None = None  # None if no earlier run matches
    out_of_time: bool = False


def find(criteria: Criteria, given: Filters, before: Position | None, limit: int) -> Listed:
    deadline, sizes = time.monotonic() + TIME_LIMIT, list(STRETCHES)
    before = before or (given.until or END_OF_TIME, 2**62)
    found: list[Any] = []
    while True:
        size = sizes.pop(0) if sizes[1:] else sizes[0]
        if given.business_date:  # which has an index, so all of its runs are one stretch
            start, stretch = None, _of_one_date(criteria, given.business_date)
        else:
            start = _start_of_stretch(criteria, before, size)
            stretch = _stretch(criteria, start, before)
        query = sa.select(Run.due_at, Run.id).where(*criteria.where)
        query = query.where(Run.id.in_(stretch), _is_before(Run, before))
        query = query.order_by(Run.due_at.desc(), Run.id.desc()).limit(limit + 1 - len(found))
        found += db.session.execute(query)
        ids = [row.id for row in found[:limit]]
        if len(found) > limit:
            return Listed(ids, tuple(found[limit - 1]))
        if start is None or (given.since and start <= given.since):
            return Listed(ids)
        before = (start, 0)
        if time.monotonic() > deadline:
            return Listed(ids, before, out_of_time=True)


def _is_before(run: Any, position: Position) -> sa.ColumnElement[bool]:
    return sa.tuple_(run.due_at, run.id) < position


def _start_of_stretch(criteria: Criteria, end: Position, size: int) -> datetime | None:
    """Returns a time since which no state, or no job, has more than its share of `size` runs.

    It returns None if none has that many at all.
    """

    def share_back(its: sa.ColumnElement[bool], parts: int) -> sa.ScalarSelect[datetime]:
        due = sa.select(Run.due_at).where(its, _is_before(Run, end)).order_by(Run.due_at.desc())
        return due.offset(size // max(parts, 1)).limit(1).scalar_subquery()

    if (jobs := criteria.few_jobs) is not None:
        each_job = sa.select(share_back(Run.job_id == Job.id, len(jobs))).where(Job.id.in_(jobs))
        times = db.session.scalars(each_job).all()
    else:  # nearly all runs are in one or two states, so each state gets half
        each_state = (share_back(Run.state == state, 2) for state in criteria.states)
        times = db.session.execute(sa.select(*each_state)).one()
    return max(filter(None, times), default=None)


def _stretch(criteria: Criteria, start: datetime | None, end: Position) -> sa.Select[int]:
    run, jobs = aliased(Run), criteria.few_jobs
    indexed = run.state.in_(criteria.states) if jobs is None else run.job_id.in_(jobs)
    ids = sa.select(run.id).where(indexed, _is_before(run, end))
    return ids.where(run.due_at >= start) if start else ids


def _of_one_date(criteria: Criteria, day: date) -> sa.Select[int]:
    """The index of dates begins with the job, so the jobs are named even if all of them count."""
    run, jobs = aliased(Run), sa.select(Job.id) if criteria.few_jobs is None else criteria.few_jobs
    return sa.select(run.id).where(run.job_id.in_(jobs), run.business_date == day)
