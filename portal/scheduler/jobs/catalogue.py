"""What the rules for saving a job can ask about its team and the other jobs.

A form checks one job against the database (`stored_catalogue.py`). A plan checks many against the
team as it would be afterwards. The rules are the same, so a preview cannot differ from the result.
"""

import uuid
from collections.abc import Collection, Iterable, Mapping, Sequence
from typing import Protocol

from portal.scheduler.jobs.spec import JobSpec
from portal.scheduler.jobs.team_values import TeamValue


class KnownJob(Protocol):
    """A `Job` is one of these."""

    @property
    def id(self) -> uuid.UUID: ...
    @property
    def team_id(self) -> int: ...
    @property
    def name(self) -> str: ...
    @property
    def full_name(self) -> str: ...
    @property
    def box_id(self) -> uuid.UUID | None: ...
    @property
    def is_box(self) -> bool: ...
    @property
    def is_live(self) -> bool: ...
    @property
    def spec(self) -> JobSpec: ...
    @property
    def current_spec(self) -> JobSpec: ...


class Catalogue(Protocol):
    @property
    def team_name(self) -> str: ...

    def has_grant(self, pool: str) -> bool: ...

    def pools_by_machine(self) -> Mapping[str, str]: ...

    def require_calendar(self, name: str, field: str) -> None:
        """Raises Invalid against `field` if there is no such calendar."""

    def missing(self, kind: type[TeamValue], names: Collection[str]) -> list[str]: ...

    def resource_sizes(self, names: Collection[str]) -> dict[str, int]: ...

    def resource_names(self) -> Sequence[str]: ...

    def job(self, job_id: uuid.UUID) -> KnownJob:
        """Returns the job, which may be deleted or another team's."""

    def jobs(self, job_ids: Collection[uuid.UUID]) -> Sequence[KnownJob]:
        """Leaves out those that are deleted."""

    def members(self, box_id: uuid.UUID) -> Sequence[KnownJob]: ...

    def tree(self, job_id: uuid.UUID) -> set[uuid.UUID]:
        """Returns the job and all the jobs within it, at any depth."""

    def resource_users_within(self, box_id: uuid.UUID) -> Sequence[KnownJob]: ...

    def awaited_by(self, job_ids: Collection[uuid.UUID]) -> Iterable[tuple[uuid.UUID, uuid.UUID]]:
        """Yields each job that one of these follows or holds, together with that one."""

    def may_wait_for_itself(self, job: KnownJob, with_boxes: Collection[uuid.UUID]) -> bool:
        """False if no cycle can lead back to the job or to one of these boxes around it.

        That spares most jobs the search for one. True says only that the search is needed.
        """
