"""Says who holds a team's resources and who waits for them, for people to read."""

from collections import defaultdict
from collections.abc import Collection, Sequence
from functools import cached_property
from typing import Any, NamedTuple

import sqlalchemy as sa

from portal.db import db
from portal.scheduler.jobs.models import Job
from portal.scheduler.jobs.resources import Resource
from portal.scheduler.runs.models import OPEN, RunRow, RunState, runs
from portal.scheduler.runs.resources.lines import NEEDS_TOO_MANY
from portal.scheduler.runs.resources.models import allocations, requests
from portal.scheduler.runs.resources.rules import TEAM, Source
from portal.timetable.words import plural

NAMED = 5


class Use(NamedTuple):
    """Units of one resource that a run holds, or waits for."""

    team_id: int
    name: str
    lender_id: int
    units: int
    run_id: int
    job_name: str
    state: RunState
    for_box_id: int | None = None
    is_passed_over: bool = False

    @property
    def source(self) -> Source:
        return Source(self.name, self.lender_id)


def _uses(rows: sa.Table, *where: sa.ColumnElement[bool]) -> sa.Select[*tuple[Any, ...]]:
    columns = rows.c["team_id", "name", "lender_id", "units", "run_id"]
    found = sa.select(*columns, Job.name, runs.c.state).join_from(rows, runs).join(Job)
    return found.where(*where)


def holders(*where: sa.ColumnElement[bool]) -> list[Use]:
    """This leaves out members that only keep their box's units taken, unless they are lost."""
    matters = (allocations.c.units > 0) | (runs.c.state == RunState.LOST)
    query = _uses(allocations, matters, *where).order_by(allocations.c.run_id, allocations.c.name)
    return [Use(*row) for row in db.session.execute(query)]


def waiters(*where: sa.ColumnElement[bool]) -> list[Use]:
    """In the order of the line."""
    query = _uses(requests, *where).add_columns(
        requests.c.for_box_id, requests.c.is_passed_over | NEEDS_TOO_MANY
    )
    order = (requests.c.within_id == TEAM, *requests.c["is_backfill", "due_at", "run_id", "name"])
    return [Use(*row) for row in db.session.execute(query.order_by(*order))]


def by_resource(uses: Sequence[Use]) -> dict[tuple[int, str], list[Use]]:
    found = defaultdict(list)
    for use in uses:
        found[use.team_id, use.name].append(use)
    return found


class TeamUsage:
    """Explains the waits of one team's runs. What they share is read once."""

    def __init__(self, team_id: int) -> None:
        self._team_id = team_id

    @cached_property
    def _sizes(self) -> dict[Source, int]:
        query = sa.select(Resource.name, Resource.units).filter_by(team_id=self._team_id)
        lent = {Source(each.name, each.run_id): each.units for each in self._holders}
        return {Source(name): units for name, units in db.session.execute(query)} | lent

    @cached_property
    def _holders(self) -> list[Use]:
        return holders(allocations.c.team_id == self._team_id)

    @cached_property
    def _waiters(self) -> list[Use]:
        return waiters(requests.c.team_id == self._team_id)

    def why_waiting(self, run: RunRow) -> str | None:
        wanted = [each for each in self._waiters if each.run_id == run.id]
        if too_many := [each for each in wanted if each.units > self._sizes.get(each.source, 0)]:
            return " ".join(map(self._too_few, too_many))
        said = [text for each in wanted if (text := self._obstacle(each))]
        if said and wanted[0].for_box_id:
            said.insert(0, "Its box was reopened, and must take its resources again.")
        return " ".join(said) or None

    def _too_few(self, use: Use) -> str:
        size = self._sizes.get(use.source)
        has = f"only {size:,}" if size else "no such resource"
        return (
            f"It needs {plural(use.units, 'unit')} of {use.name}, and the team has {has}. "
            "Change that under Resources, or edit the job."
        )

    def _obstacle(self, use: Use) -> str | None:
        held = [each for each in self._holders if each.source == use.source and each.units]
        free = self._sizes[use.source] - sum(each.units for each in held)
        ahead = self._ahead_of(use) if free >= use.units else []
        if free - sum(each.units for each in ahead) >= use.units:
            return None
        whose = "its box’s " if use.lender_id != TEAM else ""
        text = f"Waits for {plural(use.units, 'unit')} of {whose}{use.name}"
        text += f", held by {self._in_words(held)}" if held else ""
        return text + (f", in line behind {self._in_words(ahead)}." if ahead else ".")

    def _ahead_of(self, use: Use) -> list[Use]:
        line = [each for each in self._waiters if each.source == use.source]
        return [each for each in line[: line.index(use)] if not each.is_passed_over]

    def _in_words(self, uses: Sequence[Use]) -> str:
        said = [
            f"{each.job_name} (run {each.run_id}{self._why_kept(each)})" for each in uses[:NAMED]
        ]
        return ", ".join(said) + (f" and {len(uses) - NAMED:,} more" if uses[NAMED:] else "")

    def _why_kept(self, use: Use) -> str:
        if use.state in OPEN:
            return ""
        if use.state is RunState.LOST:
            return ", which is lost and not yet settled"
        if lost := self._lost_within({use.run_id}):
            return f", until the lost run {lost} is settled"
        return ", until its last member ends"

    def _lost_within(self, box_ids: Collection[int]) -> int | None:
        inside = [each for each in self._holders if each.lender_id in box_ids]
        lost = next((each.run_id for each in inside if each.state is RunState.LOST), None)
        return lost or (self._lost_within({each.run_id for each in inside}) if inside else None)
