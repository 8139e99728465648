"""The `Catalogue` of a team as it is now. Each question is one query."""

import uuid
from collections.abc import Collection, Iterable, Sequence

import sqlalchemy as sa
from sqlalchemy.orm import joinedload

from portal.accounts.models import Team
from portal.calendars import editing as calendars
from portal.db import db, lock
from portal.machines import models as machines
from portal.scheduler.jobs import team_values
from portal.scheduler.jobs.catalogue import KnownJob
from portal.scheduler.jobs.models import Dependency, DependencyKind, Job, JobState, tree_of
from portal.scheduler.jobs.resources import Resource
from portal.scheduler.jobs.team_values import TeamValue


def lock_dependencies() -> None:
    """Serialises the checks for cycles, or two edits could each add half of one."""
    lock("dependencies")


def _undeleted(*where: sa.ColumnElement[bool]) -> Sequence[Job]:
    query = sa.select(Job).where(Job.state != JobState.DELETED, *where)
    return db.session.scalars(query.options(joinedload(Job.live))).all()


class StoredCatalogue:
    def __init__(self, team: Team, job: Job | None = None) -> None:
        """`job` is the one that is being saved, which may have no row yet."""
        self._team, self._job = team, job

    @property
    def team_name(self) -> str:
        return self._team.name

    def has_grant(self, pool: str) -> bool:
        return self._team.grant_for(pool) is not None

    def pools_by_machine(self) -> dict[str, str]:
        return machines.pools_by_machine()

    def require_calendar(self, name: str, field: str) -> None:
        calendars.require(name, field)

    def missing(self, kind: type[TeamValue], names: Collection[str]) -> list[str]:
        return team_values.missing(kind, self._team.id, names, lock=True)

    def resource_sizes(self, names: Collection[str]) -> dict[str, int]:
        named = sa.select(Resource.name, Resource.units).where(
            Resource.team_id == self._team.id, Resource.name.in_(names)
        )
        # The lock keeps them from being deleted before this job is seen to use them.
        return dict(db.session.execute(named.with_for_update(read=True, key_share=True)).all())

    def resource_names(self) -> Sequence[str]:
        return db.session.scalars(sa.select(Resource.name).filter_by(team_id=self._team.id)).all()

    def job(self, job_id: uuid.UUID) -> Job:
        if self._job and self._job.id == job_id:
            return self._job
        return db.session.get_one(Job, job_id)

    def jobs(self, job_ids: Collection[uuid.UUID]) -> Sequence[Job]:
        return _undeleted(Job.id.in_(job_ids))

    def members(self, box_id: uuid.UUID) -> Sequence[Job]:
        return _undeleted(Job.box_id == box_id)

    def tree(self, job_id: uuid.UUID) -> set[uuid.UUID]:
        return {job_id, *db.session.scalars(tree_of([job_id]))}

    def resource_users_within(self, box_id: uuid.UUID) -> Sequence[Job]:
        users = sa.select(Dependency.job_id).filter_by(use=DependencyKind.RESOURCE)
        return _undeleted(Job.id.in_(tree_of([box_id])), Job.id.in_(users), Job.id != box_id)

    def awaited_by(self, job_ids: Collection[uuid.UUID]) -> Iterable[tuple[uuid.UUID, uuid.UUID]]:
        follows = sa.select(Dependency.upstream_id, Dependency.job_id).where(
            Dependency.job_id.in_(job_ids), Dependency.follows, Dependency.upstream_id.is_not(None)
        )
        holds = sa.select(Job.id, Job.box_id).where(Job.box_id.in_(job_ids))
        return [(other, own) for other, own in db.session.execute(follows.union(holds)) if other]

    def may_wait_for_itself(self, job: KnownJob, with_boxes: Collection[uuid.UUID]) -> bool:
        followed = sa.exists().where(Dependency.upstream_id.in_(with_boxes), Dependency.follows)
        return job.is_box or bool(db.session.scalar(sa.select(followed)))
