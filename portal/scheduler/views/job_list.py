"""The job list. Unless a filter picks out jobs, a box's members are folded under it."""

import uuid
from collections.abc import Iterator, Sequence
from contextlib import suppress
from typing import NamedTuple

import sqlalchemy as sa
from flask import Response
from sqlalchemy.orm import aliased

from portal.accounts import access
from portal.accounts.models import Right, Team
from portal.clock import utcnow
from portal.db import db
from portal.scheduler.jobs import job_search
from portal.scheduler.jobs.models import Job, JobState, Tag
from portal.scheduler.runs import history
from portal.scheduler.runs.job_status import JobStatus, next_runs, statuses_of
from portal.scheduler.views.job_schemas import JobQuery, matching
from portal.web.access import actor
from portal.web.forms import Form
from portal.web.pages import page
from portal.web.paging import paged

SHOWN_MEMBERS, MAX_UNFOLDED = 50, 10


class Row(NamedTuple):
    job: Job
    depth: int


class Members(NamedTuple):
    direct: int
    failing: int
    stopped: int


def list_page(filters: Form, choice: Form | None = None) -> Response:
    """`choice` is the form under the list, if it has been refused."""
    found, rows, unfolded, is_folded, now = None, [], _unfolded(filters), False, utcnow()
    with filters.attempt():
        asked = filters.parse(JobQuery)
        is_folded = not (asked.q or asked.tag or asked.state or asked.box or asked.failing)
        query = matching(asked)
        query = query.where(~_is_in_a_listed_box()) if is_folded else query
        found = paged(query, asked, Job.name_key, Job.id, rising=True)
        rows = list(_with_members(found.rows, unfolded if is_folded else []))
    jobs = [row.job for row in rows]
    statuses = statuses_of(job.id for job in jobs)
    boxes = sa.select(Job.id, Job.name).where(Job.id.in_({job.box_id for job in jobs}))
    response = page(
        "jobs/index.html",
        form=filters,
        choice=choice or Form.blank(),
        found=found,
        rows=rows,
        is_folded=is_folded,
        unfolded=unfolded,
        members=_count_members([job.id for job in jobs if job.is_box]),
        shown_members=SHOWN_MEMBERS,
        box_names=dict(db.session.execute(boxes).all()),
        next_runs={job.id: next_runs(job, statuses[job.id], now, 1) for job in jobs},
        may_pause=bool(access.teams_of(actor(), Right.OPERATE)),
        strips=history.strips([job.id for job in jobs], now),
        teams=db.session.scalars(sa.select(Team.name).order_by(Team.name)).all(),
        tags=db.session.scalars(sa.select(Tag.tag).distinct().order_by(Tag.tag).limit(200)).all(),
    )
    response.status_code = (choice or filters).status or response.status_code
    return response


def _is_in_a_listed_box() -> sa.ColumnElement[bool]:
    """A member can be undeleted without its box."""
    box = aliased(Job)
    return sa.exists().where(box.id == Job.box_id, box.state != JobState.DELETED)


def _unfolded(filters: Form) -> list[uuid.UUID]:
    with suppress(ValueError):
        return [uuid.UUID(each) for each in filters.text("open").split(",")[-MAX_UNFOLDED:]]
    return []


def _with_members(jobs: Sequence[Job], unfolded: list[uuid.UUID], depth: int = 0) -> Iterator[Row]:
    for job in jobs:
        yield Row(job, depth)
        if job.id in unfolded:
            members = job_search.search(job_search.Filter(box=job.id)).order_by(Job.name_key)
            shown = db.session.scalars(members.limit(SHOWN_MEMBERS)).all()
            yield from _with_members(shown, unfolded, depth + 1)


def _count_members(box_ids: Sequence[uuid.UUID]) -> dict[uuid.UUID, Members]:
    """A folded box must not hide a member that is failing or stopped, however deep it is."""
    is_listed, inner = Job.state != JobState.DELETED, aliased(Job)
    tree = sa.select(Job.box_id.label("top"), Job.id).where(Job.box_id.in_(box_ids), is_listed)
    within = tree.cte(recursive=True)
    within = within.union_all(
        sa.select(within.c.top, inner.id).where(
            inner.box_id == within.c.id, inner.state != JobState.DELETED
        )
    )
    query = sa.select(
        within.c.top,
        sa.func.count().filter(Job.box_id == within.c.top),
        sa.func.count(JobStatus.failed_run_id),
        sa.func.count().filter(Job.mode.is_not(None) | (Job.state == JobState.PAUSED)),
    ).where(Job.id == within.c.id)
    return {
        top: Members(*counts) for top, *counts in db.session.execute(query.group_by(within.c.top))
    }
