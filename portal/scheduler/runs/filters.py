"""The filters of a list of runs, and what they mean in SQL."""

import re
import uuid
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Annotated, Any

import sqlalchemy as sa
from pydantic import AfterValidator, BaseModel, BeforeValidator, Field, WithJsonSchema

from portal.accounts import access
from portal.accounts.models import Team, User
from portal.db import db, on_sqlite
from portal.errors import Invalid
from portal.fields import AnyCase, Line, Moment
from portal.runtime import heartbeats
from portal.scheduler.jobs.models import Job
from portal.scheduler.runs.business_dates import BusinessDate
from portal.scheduler.runs.models import Attempt, Run, RunState
from portal.timetable.words import listed

FEW_JOBS = 200
ANY_STATE = "any"


def _states(given: object) -> object:
    if not isinstance(given, str):
        return given
    words = {re.sub("[ -]", "_", word.strip()) for word in given.lower().split(",")} - {""}
    if words - {*RunState, ANY_STATE}:
        raise ValueError(f"Choose from {listed([*RunState, ANY_STATE])}.")
    return [state for state in RunState if state in words or ANY_STATE in words]


def _assignment(text: str) -> str:
    if text and not re.fullmatch(r"[A-Za-z_]\w* *=.*", text, re.ASCII):
        raise ValueError("Give a name and a value, such as CUSTOMER_ID=4711.")
    return text


_Text = Annotated[Line, Field(max_length=200)]
_States = Annotated[list[RunState], BeforeValidator(_states), WithJsonSchema({"type": "string"})]


class Filters(BaseModel):
    team: Annotated[_Text, AnyCase] = ""
    job: _Text = Field("", description="An id, a name, team/name, or else a part of a name.")
    state: _States = Field([], description="One or more states, with commas between, or `any`.")
    business_date: BusinessDate | None = None
    since: Moment | None = Field(None, description="Only runs that were due then or later.")
    until: Moment | None = Field(None, description="Only runs that were due then or earlier.")
    machine: Annotated[_Text, AnyCase] = Field(
        "", description="A machine, or a worker's host, that made an attempt or that a run is for."
    )
    parameter: Annotated[_Text, AfterValidator(_assignment)] = Field(
        "", description="NAME=value. This and `machine` find only your own teams' runs."
    )


@dataclass(frozen=True)
class Criteria:
    """What the filters select, in SQL."""

    where: Sequence[sa.ColumnElement[bool]]
    states: Sequence[RunState]
    few_jobs: Sequence[uuid.UUID] | None  # the only jobs whose runs can match, if they are few

    def narrowing(self) -> sa.Select[int] | None:
        """Selects these runs and perhaps more, by an index, if one helps."""
        if self.few_jobs is not None:
            return sa.select(Run.id).where(Run.job_id.in_(self.few_jobs))
        is_by_state = len(self.states) < len(RunState)
        return sa.select(Run.id).where(Run.state.in_(self.states)) if is_by_state else None


def select(user: User, given: Filters) -> Criteria:
    """Any run's job, state and times are open to every reader. Its machine and values are not."""
    if given.since and given.until and given.until < given.since:
        raise Invalid("The end of the range is before the start.", "until")
    of_jobs: list[sa.ColumnElement[bool]] = []
    if given.team:
        if (team_id := db.session.scalar(sa.select(Team.id).filter_by(name=given.team))) is None:
            raise Invalid(f"There is no team {given.team!r}.", "team")
        of_jobs.append(Job.team_id == team_id)
    if given.job:
        of_jobs.append(_jobs_named(given.job, of_jobs))
    if given.machine or given.parameter:
        of_jobs.append(Job.team_id.in_(access.readable_team_ids(user)))
    where: list[sa.ColumnElement[bool]] = []
    few_jobs = None
    if of_jobs:
        jobs = sa.select(Job.id).where(*of_jobs)
        some = db.session.scalars(jobs.limit(FEW_JOBS + 1)).all()
        few_jobs = some if len(some) <= FEW_JOBS else None
        where.append(Run.job_id.in_(jobs if few_jobs is None else few_jobs))
    where += [Run.state.in_(given.state)] if given.state else []
    where += [Run.business_date == given.business_date] if given.business_date else []
    where += [Run.due_at >= given.since] if given.since else []
    where += [Run.due_at <= given.until] if given.until else []
    where += [_ran_on(given.machine)] if given.machine else []
    where += [_has_parameter(given.parameter)] if given.parameter else []
    return Criteria(where, given.state or list(RunState), few_jobs)


def _jobs_named(text: str, within: Sequence[sa.ColumnElement[bool]]) -> sa.ColumnElement[bool]:
    """Deleted jobs count, as their history stays."""
    team, _, name = (part.strip() for part in text.casefold().rpartition("/"))
    of_team = Job.team_id.in_(sa.select(Team.id).filter_by(name=team)) if team else sa.true()
    readings = [Job.name_key == name, Job.name_key.contains(name, autoescape=True)]
    with suppress(ValueError):
        readings.insert(0, Job.id == uuid.UUID(text))
    for reading in readings:
        if db.session.scalar(sa.select(Job.id).where(reading, of_team, *within).limit(1)):
            return reading & of_team
    raise Invalid(f"No job{' of that team' if within else ''} has this in its name.", "job")


def _ran_on(machine: str) -> sa.ColumnElement[bool]:
    its = heartbeats.is_on_machine(Attempt.worker, machine)
    return (Run.machine == machine) | sa.exists().where(Attempt.run_id == Run.id, its)


def _has_parameter(assignment: str) -> sa.ColumnElement[bool]:
    typed, _, value = (part.strip() for part in assignment.partition("="))
    values = {value, value.lower()} if value.lower() in ("true", "false") else {value}
    found = []
    for name in {typed, typed.upper()}:
        text: sa.ColumnElement[Any] = sa.cast(Run.parameters[name].as_string(), sa.String)
        if on_sqlite():  # which would give true as 1
            kind = sa.func.json_type(Run.parameters, f"$.{name}")
            text = sa.case((kind.in_(["true", "false"]), kind), else_=text)
        found.append(text.in_(values))
    return Run.parameters.is_not(None) & sa.or_(*found)
