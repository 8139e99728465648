"""A plan: all that applying some files would change, and all that stands in the way."""

import uuid
from dataclasses import dataclass, field
from enum import StrEnum
from typing import Any

from portal.importers.drafts import Finding, Findings, Place, Reading
from portal.importers.planner.state import Fields, Kind, Origin, Request, TeamState
from portal.scheduler.actions.saving import NewVersion
from portal.scheduler.jobs.approvals import Requirement
from portal.scheduler.jobs.models import Incomplete, Mode

# Each field that differs, with its two values.
Differences = dict[str, tuple[Any, Any]]


class Action(StrEnum):
    CREATE = "create"
    UPDATE = "update"
    DELETE = "delete"
    KEEP = "keep"


@dataclass(kw_only=True)
class Step:
    kind: Kind
    name: str
    action: Action = Action.KEEP
    place: Place = field(default_factory=Place)
    after: Fields = field(default_factory=dict)  # the whole definition, as it will be
    changes: Differences = field(default_factory=dict)  # from Rota's value to the new one
    drift: Differences = field(default_factory=dict)  # from the file's value to Rota's
    is_drift: bool = False  # it was edited or deleted in Rota, since its file was last applied
    note: str = ""
    origin: Origin | None = None  # to be recorded

    @property
    def label(self) -> str:
        """A job's name cannot hold a slash, so this is unlike any job's."""
        return self.name if self.kind is Kind.JOB else f"{self.kind}/{self.name}"


@dataclass(kw_only=True)
class JobStep(Step):
    kind: Kind = Kind.JOB
    job_id: uuid.UUID
    body: Fields = field(default_factory=dict)  # what a crontab or JIL says, as the API takes it
    version: NewVersion | None = None
    undeletes: bool = False
    pauses: bool = False  # it replaces a placeholder, which is active, and must arrive paused
    mode: Mode | None = None  # for a job that had a stand-in
    unmapped: str | None = None
    incomplete: Incomplete | None = None
    named_jobs: dict[uuid.UUID, str] = field(default_factory=dict)  # by id, the field naming it

    @property
    def is_stand_in(self) -> bool:
        return bool(self.origin and self.origin.stand_in)


@dataclass(kw_only=True)
class AlertStep(Step):
    kind: Kind = Kind.ALERT
    job_id: uuid.UUID | None
    rule_id: int | None = None  # the stored rule that is deleted or replaced


@dataclass
class EarlierMapping:
    """The choices with which these jobs were imported before, for the form to offer again."""

    timezone: str | None = None
    machines: dict[str, str] = field(default_factory=dict)  # a crontab's is ""
    owners: set[str] = field(default_factory=set)


@dataclass
class Plan(Findings):
    request: Request
    reading: Reading
    team: TeamState

    jobs: list[JobStep] = field(default_factory=list)
    value_steps: list[Step] = field(default_factory=list)  # calendars, resources and globals
    alerts: list[AlertStep] = field(default_factory=list)
    forgotten: list[Origin] = field(default_factory=list)

    # In an import, what is refused is left out. In YAML, any refusal is an error in the file.
    findings: list[Finding] = field(default_factory=list)
    # These stop an apply of files that are right, until something is done in Rota.
    obstacles: list[str] = field(default_factory=list)
    missing_secrets: set[str] = field(default_factory=set)
    missing_addresses: set[str] = field(default_factory=set)

    approval: Requirement | None = None  # what the plan, or some of an import's jobs, needs
    held_back: set[uuid.UUID] = field(default_factory=set)  # boxes that lack a member
    overwritable: bool = False  # whether it keeps something that `overwrite` would replace
    earlier: EarlierMapping = field(default_factory=EarlierMapping)

    @property
    def steps(self) -> list[Step]:
        return [*self.value_steps, *self.jobs, *self.alerts]

    @property
    def changes(self) -> list[Step]:
        return [step for step in self.steps if step.action is not Action.KEEP]

    def obstruct(self, place: Place, message: str) -> None:
        """For a clash with what Rota has. It stops an apply, and an import goes on without it."""
        if self.request.is_import:
            self.refuse(place, message)
        else:
            self.obstacles.append(f"{place}: {message}" if str(place) else message)
