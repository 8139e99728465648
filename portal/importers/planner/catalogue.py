"""The `Catalogue` of a team as it would be once a plan is carried out."""

import uuid
from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence
from copy import copy
from dataclasses import dataclass, field
from functools import cached_property
from typing import Self

from portal.calendars import editing as calendars
from portal.importers.planner.graphs import on_cycles
from portal.importers.planner.plan import Action, Plan, Step
from portal.importers.planner.state import Kind, StoredJob
from portal.scheduler.jobs import cycles
from portal.scheduler.jobs.catalogue import KnownJob
from portal.scheduler.jobs.references import id_of
from portal.scheduler.jobs.spec import JobSpec
from portal.scheduler.jobs.team_values import Secret, TeamValue
from portal.timetable.days import Days


@dataclass
class PlannedJob:
    """A `KnownJob` with the version that the plan gives it."""

    id: uuid.UUID
    team_id: int
    full_name: str
    spec: JobSpec
    is_box: bool  # before or after, so that one which stops being a box is checked for members
    is_live: bool = True
    follows: list[uuid.UUID] = field(init=False)
    box_id: uuid.UUID | None = field(init=False)

    def __post_init__(self) -> None:
        self.follows = cycles.starters(self.spec)
        self.box_id = id_of(self.spec.in_box) if self.spec.in_box else None

    @property
    def name(self) -> str:
        return self.spec.name

    @property
    def current_spec(self) -> JobSpec:
        return self.spec


class PlannedValues:
    """The calendars, resources and values. A calendar that is missing reads as having no days."""

    def __init__(self, plan: Plan) -> None:
        team = self._team = plan.team
        self.calendars = {name: calendar.days for name, calendar in team.calendars.items()}
        self.resources, self.globals = dict(team.resources), set(team.globals)
        self.secrets = set(team.secrets)
        for step in plan.value_steps:
            if step.action in (Action.CREATE, Action.UPDATE):
                if step.kind is Kind.CALENDAR:
                    self.calendars[step.name] = Days.from_json(step.after)
                elif step.kind is Kind.RESOURCE:
                    self.resources[step.name] = step.after["units"]
                else:
                    self.globals.add(step.name)

    def any_days(self, name: str) -> Days:
        return self.calendars.get(name) or Days()

    def missing_calendars(self, spec: JobSpec) -> list[str]:
        return [name for name in spec.calendars if name not in self.calendars]

    def including(self, stand_ins: Sequence[Step], secrets: Iterable[str] = ()) -> Self:
        more = copy(self)
        more.globals = self.globals | {it.name for it in stand_ins if it.kind is Kind.GLOBAL}
        sizes = {it.name: it.after["units"] for it in stand_ins if it.kind is Kind.RESOURCE}
        more.resources, more.secrets = self.resources | sizes, self.secrets.union(secrets)
        return more


class PlannedCatalogue:
    def __init__(
        self,
        plan: Plan,
        values: PlannedValues,
        planned: Mapping[uuid.UUID, PlannedJob],
        deleted: Collection[uuid.UUID],
    ) -> None:
        self._team, self._values = plan.team, values
        self._jobs: dict[uuid.UUID, StoredJob | PlannedJob] = {**plan.team.jobs}
        for job in plan.team.own_jobs.values():
            if not job.is_live and job.id not in planned:  # it counts as it will be once approved
                spec = job.current_spec
                self._jobs[job.id] = PlannedJob(job.id, job.team_id, job.full_name, spec, False)
        self._jobs |= planned
        self._deleted = deleted
        self._members: dict[uuid.UUID, list[uuid.UUID]] = defaultdict(list)
        for each in self._jobs.values():
            if each.box_id and each.id not in deleted:
                self._members[each.box_id].append(each.id)

    @property
    def team_name(self) -> str:
        return self._team.name

    def has_grant(self, pool: str) -> bool:
        return self._team.has_grant(pool)

    def pools_by_machine(self) -> dict[str, str]:
        return self._team.pools_by_machine

    def require_calendar(self, name: str, field: str) -> None:
        if name not in self._values.calendars:
            raise calendars.not_found(name, field)

    def missing(self, kind: type[TeamValue], names: Collection[str]) -> list[str]:
        return sorted(
            set(names) - (self._values.secrets if kind is Secret else self._values.globals)
        )

    def resource_sizes(self, names: Collection[str]) -> dict[str, int]:
        sizes = self._values.resources
        return {name: sizes[name] for name in names if name in sizes}

    def resource_names(self) -> Sequence[str]:
        return list(self._values.resources)

    def job(self, job_id: uuid.UUID) -> KnownJob:
        return self._jobs[job_id]

    def jobs(self, job_ids: Collection[uuid.UUID]) -> Sequence[KnownJob]:
        return [self._jobs[each] for each in job_ids if each not in self._deleted]

    def members(self, box_id: uuid.UUID) -> Sequence[KnownJob]:
        return self.jobs(self._members.get(box_id, ()))

    def tree(self, job_id: uuid.UUID) -> set[uuid.UUID]:
        found, to_open = {job_id}, [job_id]
        while to_open:
            new = set(self._members.get(to_open.pop(), ())) - found
            found |= new
            to_open += new
        return found

    def resource_users_within(self, box_id: uuid.UUID) -> Sequence[KnownJob]:
        return [job for job in self.jobs(self.tree(box_id) - {box_id}) if job.spec.resources]

    def awaited_by(self, job_ids: Collection[uuid.UUID]) -> Iterable[tuple[uuid.UUID, uuid.UUID]]:
        for job_id in job_ids:
            for other in (*self._jobs[job_id].follows, *self._members.get(job_id, ())):
                yield other, job_id

    def may_wait_for_itself(self, job: KnownJob, with_boxes: Collection[uuid.UUID]) -> bool:
        """The plan's jobs are all in the graph already, so their boxes need no look of their own."""
        return job.id in self._in_a_cycle

    @cached_property
    def _in_a_cycle(self) -> set[uuid.UUID]:
        """Looks at all the jobs' starts and ends at once, in time that grows only with their number."""
        start, end = False, True
        needs: dict[tuple[uuid.UUID, bool], list[tuple[uuid.UUID, bool]]] = {}
        for job in self._jobs.values():
            needs[job.id, start] = [(other, end) for other in job.follows]
            needs[job.id, start] += [(job.box_id, start)] if job.box_id else []
            needs[job.id, end] = [(job.id, start)]
            needs[job.id, end] += [(member, end) for member in self._members.get(job.id, ())]
        return {job_id for job_id, _ in on_cycles(needs)}
