"""What the planner is given: a request, and the team as it is now."""

import uuid
from dataclasses import dataclass, field
from datetime import datetime
from enum import StrEnum
from functools import cached_property
from typing import Any, NamedTuple

from portal.executor.grants import Grant
from portal.importers.drafts import Format
from portal.scheduler.jobs.body import JobBody, read_stored
from portal.scheduler.jobs.models import Incomplete
from portal.scheduler.jobs.spec import JobSpec
from portal.timetable.days import Days

Fields = dict[str, Any]  # a definition, as JSON


class Kind(StrEnum):
    JOB = "job"
    CALENDAR = "calendar"
    RESOURCE = "resource"
    GLOBAL = "global"
    ALERT = "alert"


@dataclass(frozen=True)
class Request:
    now: datetime
    email: str = ""  # of the person who asks
    is_admin: bool = False
    overwrite: bool = False  # whether the files replace what has been changed in Rota

    # For YAML. With no source, the files are crontabs or JIL.
    source: str | None = None
    prune: bool = False

    # For crontabs and JIL.
    pool: str | None = None
    machines: dict[str, str] = field(default_factory=dict)
    owners: frozenset[str] = frozenset()

    @property
    def is_import(self) -> bool:
        return self.source is None


@dataclass(frozen=True)
class Origin:
    """Where something came from, and what its file last said of it."""

    kind: Kind
    key: str  # a job's id in hex, a rule's `key`, or the name of anything else
    format: Format
    source: str
    name: str  # in the file. In Rota it may have another.
    definition: Fields = field(default_factory=dict)  # any difference from this is drift
    file: str = ""
    stand_in: bool = False  # a file named it, and none has defined it yet
    pruned: bool = False
    renamed_from: str | None = None

    # A crontab is known by its source and its pool. One with no name is given a made-up source.
    pool: str | None = None
    is_pasted: bool = False
    is_update: bool = False  # its JIL had only an update_job
    # What else an import said of a job. These are None for one that release 0.1.0 imported.
    owner: str | None = None
    alerts: list[Fields] | None = None
    # The version that 0.1.0 imported is gone, so `definition` may hold edits that were made later.
    is_a_guess: bool = False
    # While an imported version waits for approval: `definition` as it is to be after a rejection.
    approved: Fields | None = field(default=None, compare=False)


@dataclass
class StoredJob:
    """A job as it is now, which the checks can read as a `KnownJob`. Other teams' have no bodies."""

    id: uuid.UUID
    team_id: int
    team_name: str
    name: str
    is_deleted: bool = False
    box_id: uuid.UUID | None = None
    is_box: bool = False
    body: Fields = field(default_factory=dict)  # of its current version
    live_body: Fields | None = None
    is_pending: bool = False  # its current version waits for approval
    rejected: bool = False
    author_id: int | None = None  # of its current version
    unmapped: str | None = None
    incomplete: Incomplete | None = None
    follows: list[uuid.UUID] = field(default_factory=list)
    # The jobs in `follows`, and every other job that it depends on.
    upstream: list[uuid.UUID] = field(default_factory=list)

    @property
    def full_name(self) -> str:
        return f"{self.team_name}/{self.name}"

    @property
    def is_live(self) -> bool:
        return self.live_body is not None

    @cached_property
    def parsed(self) -> JobBody:
        return read_stored(self.body)

    @cached_property
    def current_spec(self) -> JobSpec:
        return self.parsed.spec()

    @cached_property
    def spec(self) -> JobSpec:
        if self.live_body is None or self.live_body is self.body:
            return self.current_spec
        return read_stored(self.live_body).spec()


class StoredCalendar(NamedTuple):
    team_id: int | None
    days: Days
    used_elsewhere: bool = False  # by another team's job, or by the desk


class StoredRule(NamedTuple):
    id: int
    job_id: uuid.UUID | None
    channel: str
    target: str  # as a file has it
    events: list[str]
    limits: dict[str, float]
    imported: bool


@dataclass(kw_only=True)
class TeamState:
    """With its defaults, this is a team that has nothing."""

    id: int = 0
    name: str = ""
    second_approval: bool = False
    admins: set[int] = field(default_factory=set)  # their ids
    # By pool. A dry run has None, and takes every grant as given.
    grants: dict[str, Grant] | None

    pools_by_machine: dict[str, str] = field(default_factory=dict)

    # The team's jobs, deleted ones included, and other teams' jobs that they or the files name.
    jobs: dict[uuid.UUID, StoredJob] = field(default_factory=dict)
    origins: dict[tuple[Kind, str], Origin] = field(default_factory=dict)
    calendars: dict[str, StoredCalendar] = field(default_factory=dict)  # the whole company's
    resources: dict[str, int] = field(default_factory=dict)
    busy_resources: set[str] = field(default_factory=set)  # that a run holds or waits for
    globals: dict[str, str] = field(default_factory=dict)
    secrets: set[str] = field(default_factory=set)
    rules: list[StoredRule] = field(default_factory=list)
    addresses: set[str] = field(default_factory=set)
    topics: list[str] = field(default_factory=list)

    # AutoSys's names are company-wide. These are other teams' imports, by that name in lower case.
    imported_elsewhere: dict[str, list[uuid.UUID]] = field(default_factory=dict)
    placeholders_elsewhere: dict[str, list[str]] = field(default_factory=dict)  # teams' names

    def has_grant(self, pool: str) -> bool:
        return self.grants is None or pool in self.grants

    @cached_property
    def own_jobs(self) -> dict[str, StoredJob]:
        """The team's jobs that are not deleted, by their case-folded names."""
        own = (job for job in self.jobs.values() if job.team_id == self.id and not job.is_deleted)
        return {job.name.casefold(): job for job in own}

    def origin_of(self, job: StoredJob) -> Origin | None:
        return self.origins.get((Kind.JOB, job.id.hex))

    def jobs_from(self, format: Format) -> list[tuple[StoredJob, Origin]]:
        """Returns the jobs that came from files of this format, with their origins.

        Deleted and renamed jobs come first, so that the others win in a mapping by name.
        """
        found = [
            (self.jobs[uuid.UUID(origin.key)], origin)
            for origin in self.origins.values()
            if origin.kind is Kind.JOB and origin.format is format
        ]
        return sorted(found, key=lambda it: (not it[0].is_deleted, it[0].name == it[1].name))
