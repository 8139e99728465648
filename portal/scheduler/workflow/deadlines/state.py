"""What the prediction is told. A job is named as a stored condition names it: "@" and its id."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from typing import NamedTuple

from portal.scheduler.jobs import conditions
from portal.scheduler.jobs.conditions import Condition, Group, Term
from portal.scheduler.jobs.models import JobState, Mode
from portal.scheduler.jobs.spec import JobSpec
from portal.scheduler.runs.models import RunState, WaitsFor, has_a_result
from portal.scheduler.runs.reasons import ReasonCode
from portal.scheduler.runs.run_date import RunDate
from portal.timetable.days import Days
from portal.timetable.schedule import Schedule


class Items(NamedTuple):
    """How far an open fan-out has got."""

    total: int
    succeeded: int
    failed: int


class KnownRun(NamedTuple):
    """A run that counts for dependants. It is never an item of a fan-out, nor in a backfill."""

    id: int
    state: RunState
    date: RunDate
    due_at: datetime
    ready_at: datetime | None = None
    started_at: datetime | None = None  # for an open run, when its latest attempt did
    finished_at: datetime | None = None
    waits_for: WaitsFor | None = None
    reason_code: ReasonCode | None = None
    exit_code: int | None = None
    box_run_id: int | None = None
    is_rerun: bool = False
    is_manual: bool = False
    is_forced: bool = False
    condition_met: bool = False
    is_being_repaired: bool = False  # it has failed, and Rota will replay it after its repair job
    lacks_units: bool = False  # it waits for units that only a person can free or add
    items: Items | None = None

    @property
    def has_a_result(self) -> bool:
        started = self.started_at is not None
        return self.finished_at is not None and has_a_result(self.state, started, self.reason_code)

    @property
    def passes(self) -> bool:
        """Whether its dependants go on from it as from a success."""
        was_iced = self.state is RunState.SKIPPED and self.reason_code is ReasonCode.ON_ICE
        return self.state is RunState.SUCCEEDED or was_iced


class ScheduleSpan(NamedTuple):
    """The schedule that a job had from one moment on."""

    since: datetime
    schedule: Schedule | None
    anchor_at: datetime
    date_offset: int = 0


@dataclass
class KnownJob:
    name: str
    team_id: int
    team: str
    spec: JobSpec
    span: ScheduleSpan  # since its last change of any kind
    state: JobState = JobState.ACTIVE  # PENDING_APPROVAL if it has no live version
    mode: Mode | None = None
    paused_until: datetime | None = None
    next_slot_at: datetime | None = None
    box: str | None = None
    members: list[str] = field(default_factory=list)
    usual: float | None = None  # seconds, or None with too little history
    runs: list[KnownRun] = field(default_factory=list)  # its last few, in the order of their ids
    results: int = 0  # how many current results it has had
    current: KnownRun | None = None  # the run that gave the last of them
    last_result_number: int = 0
    seen: dict[str, int] = field(default_factory=dict)  # see `Dependency.seen`
    has_news: bool = False  # its condition has not yet been read for a result or value that came

    @property
    def condition(self) -> Condition | None:
        return conditions.parse_accepted(self.spec.condition) if self.spec.condition else None

    @property
    def followed(self) -> list[str]:
        """The jobs whose results its condition tests."""
        return [term.name for term in self.spec.terms if term.tests_a_result]


class Maintenance(NamedTuple):
    pool: str | None
    starts_at: datetime
    ends_at: datetime
    after_restore: bool = False


@dataclass(frozen=True)
class State:
    now: datetime
    jobs: Mapping[str, KnownJob]
    values: Mapping[tuple[int, str], str] = field(default_factory=dict)  # by team and name
    maintenance: Sequence[Maintenance] = ()  # earliest first
    days_of: Callable[[str], Days] = lambda _: Days()
    # A job's schedules before its `span`, newest first. Few predictions need them.
    earlier_spans: Callable[[str], Sequence[ScheduleSpan]] = lambda _: ()

    def awaited(self, group: Group) -> Sequence[Condition]:
        """Leaves out the jobs on ice, if another job that the group needs starts the dependant."""

        def is_iced(part: Condition) -> bool:
            if not (isinstance(part, Term) and part.kind in "sd"):
                return False
            return self.jobs[part.name].mode is Mode.ICE

        others = [part for part in group.parts if not is_iced(part)]
        has_a_trigger = any(t.tests_a_result for part in others for t in conditions.terms(part))
        return others if group.joiner == "&" and has_a_trigger else group.parts
