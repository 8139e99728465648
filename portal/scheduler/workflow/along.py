"""Which jobs a run takes along, when a person asks for a date's dependants to be run too."""

import uuid
from collections import defaultdict
from collections.abc import Container
from datetime import date
from functools import cached_property

import sqlalchemy as sa
from sqlalchemy.orm import joinedload

from portal.db import db
from portal.scheduler.jobs.models import Dependency, Job, JobState, tree_of
from portal.scheduler.runs.models import runs
from portal.scheduler.workflow.evaluator.state import Along, name_of


def may_be_started(job: Job, team_id: int, origin_box_id: uuid.UUID | None) -> bool:
    """A member runs with its box, unless the job that was asked is in that same box."""
    is_ready = job.state is JobState.ACTIVE and job.live and not job.not_ready
    return bool(is_ready and job.team_id == team_id and job.box_id in (None, origin_box_id))


def taken_by(origin: Job) -> list[Job]:
    """Returns the jobs that it may start, nearest first. A box's members go with their box."""
    return _walk(origin)[0]


def _walk(origin: Job) -> tuple[list[Job], set[str]]:
    started: list[Job] = []
    reached: set[uuid.UUID] = set()
    step = [origin]
    while step:
        frontier = set(db.session.scalars(tree_of([job.id for job in step]))) - reached
        reached |= frontier
        follow = sa.select(Dependency.job_id).where(
            Dependency.upstream_id.in_(frontier), Dependency.follows
        )
        query = sa.select(Job).where(Job.id.in_(follow)).options(joinedload(Job.live))
        names = set(map(name_of, frontier))
        step = [
            job
            for job in db.session.scalars(query.order_by(Job.name_key))
            if job.id not in reached
            and may_be_started(job, origin.team_id, origin.box_id)
            and _follows_by_date(job, names)
        ]
        started += step
    return started, set(map(name_of, reached))


def _follows_by_date(job: Job, names: set[str]) -> bool:
    return any(
        term.name in names and term.tests_a_result and not term.has_age for term in job.spec.terms
    )


class _Reached(Container[str]):
    """The jobs that a request reaches. Few decisions need them, so they are found on first use."""

    def __init__(self, origin: Job) -> None:
        self._origin = origin

    @cached_property
    def _names(self) -> set[str]:
        return _walk(self._origin)[1]

    def __contains__(self, name: object) -> bool:
        return name in self._names


class Requests:
    """Looks up the requests that runs name in `along_from`, once each."""

    def __init__(self) -> None:
        self._found: dict[uuid.UUID, dict[date, Along | None]] = defaultdict(dict)

    def get(self, origin_id: uuid.UUID, day: date) -> Along | None:
        found = self._found[origin_id]
        if day not in found:
            origin = db.session.get_one(Job, origin_id)
            began = sa.func.max(sa.func.coalesce(runs.c.started_at, runs.c.finished_at))
            since = db.session.scalar(
                sa.select(began).where(
                    runs.c.job_id == origin_id,
                    runs.c.business_date == day,
                    runs.c.along_from == origin_id,
                    runs.c.item.is_(None),
                )
            )
            found[day] = since and Along(since, _Reached(origin), origin.box_id)
        return found[day]
