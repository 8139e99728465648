"""What the evaluator is told. A job is named as a stored condition names it: "@" and its id.

The mappings are only ever indexed, so a caller may fill them in as they are read.
"""

import uuid
from collections.abc import Callable, Container, Mapping
from dataclasses import dataclass, field
from datetime import date, datetime
from enum import Enum, auto
from typing import NamedTuple

from portal.scheduler.runs.models import RunState, Sources
from portal.scheduler.runs.run_date import RunDate


def name_of(job_id: uuid.UUID) -> str:
    return f"@{job_id}"


def name_of_global(team_id: int | None, name: str | None) -> str:
    return f"{team_id} {name}"


class Result(NamedTuple):
    state: RunState  # `skipped` means that its turn came while it was on ice
    exit_code: int | None
    at: datetime
    date: RunDate
    run_id: int | None = None
    number: int = 0
    backfill_id: int | None = None
    correlation: str | None = None


class Stage(Enum):
    # A run whose condition has been met counts as running even before it starts. Otherwise two
    # jobs that exclude each other with n() could both start.
    RUNNING = auto()
    HELD = auto()  # it is due, and its job is on hold
    IN_A_BOX = auto()  # it waits for its turn in a box's run


class OpenRun(NamedTuple):
    stage: Stage
    date: RunDate
    counts_for_dependants: bool


@dataclass(frozen=True)
class Upstream:
    """A job, as a condition outside its box sees it."""

    is_iced: bool = False
    current: Result | None = None
    results: int = 0  # how many current results it has had
    newest_date: date | None = None
    open_runs: list[OpenRun] = field(default_factory=list)
    is_on_hold: bool = False


class Member(NamedTuple):
    """A job, as a condition within the same run of a box sees it."""

    is_settled: bool  # nothing more will come of it, unless a person mends something
    result: Result | None = None
    is_running: bool = False
    run_id: int | None = None
    is_released: bool = False  # its condition has been met, so it runs unless it is on hold


class Value(NamedTuple):
    """A global."""

    text: str
    changes: int
    at: datetime


@dataclass(frozen=True)
class RunEnded:
    team_id: int
    result: Result | None
    count: int  # the job's `results` with this one, or 0 if this is not a current result
    date: RunDate | None  # None if the run never counted for dependants
    is_for_another_day: bool  # if so, only n() took any notice of it while it was open
    was_in_a_box: bool


class StartedBy(Enum):
    CONDITION = auto()
    SCHEDULE = auto()
    BOX = auto()


@dataclass(frozen=True)
class Dependant:
    """The job whose condition is read."""

    team_id: int
    started_by: StartedBy
    # For each job and global that it names, how many results or values it has run on.
    seen: Mapping[str, int]
    used: Mapping[date, Sources]  # the newest results that it has run on, for each date
    pending: Mapping[date, RunDate]
    newest_date: Callable[[], date | None]
    last_ran_at: Callable[[], datetime | None]  # when its condition last started it, or was forced


class Along(NamedTuple):
    """A request that takes a job's dependants along, for one date."""

    since: datetime
    jobs: Container[str]  # all that it may run again. Their results from before it are outdated.
    box_id: uuid.UUID | None  # of the job that was asked


@dataclass(frozen=True)
class State:
    now: datetime
    jobs: Mapping[str, Upstream]
    results_on: Mapping[date, Mapping[str, Result]]  # each job's newest result for a date
    values: Mapping[str, Value | None]
    # What has just happened. There is at most one result for each job, and one value for a global.
    ended: Mapping[str, list[RunEnded]] = field(default_factory=dict)
    new_values: Mapping[str, Value] = field(default_factory=dict)
    # What has been decided so far, so that each decision sees those before it.
    starting: dict[str, list[OpenRun]] = field(default_factory=dict)
    released_run_ids: set[int] = field(default_factory=set)

    def open_runs(self, name: str) -> list[OpenRun]:
        return [*self.jobs[name].open_runs, *self.starting.get(name, ())]

    def new_result(self, name: str) -> tuple[Result, int] | None:
        """Returns the result that the job has just had, and its count."""
        events = self.ended.get(name, ())
        return next(((each.result, each.count) for each in events if each.result), None)

    def note_start(
        self, name: str, day: RunDate, is_on_hold: bool, run_id: int | None = None
    ) -> None:
        stage = Stage.HELD if is_on_hold else Stage.RUNNING
        self.starting.setdefault(name, []).append(OpenRun(stage, day, True))
        if run_id:
            self.released_run_ids.add(run_id)
