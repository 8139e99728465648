"""Gives a run all the units that it needs, or else a place in line."""

from collections.abc import Mapping, Sequence
from datetime import datetime
from typing import NamedTuple

import sqlalchemy as sa

from portal.db import db
from portal.scheduler.jobs.models import Job
from portal.scheduler.jobs.spec import JobSpec
from portal.scheduler.runs import members
from portal.scheduler.runs.admission.candidates import Candidate
from portal.scheduler.runs.admission.wait import Wait
from portal.scheduler.runs.backfills import is_in_a_backfill
from portal.scheduler.runs.models import RunRow, WaitsFor, runs, spec_of
from portal.scheduler.runs.reasons import Reason, ReasonCode
from portal.scheduler.runs.resources import dispatch, release, rules
from portal.scheduler.runs.resources.lines import Lines, lane_of, lock_units
from portal.scheduler.runs.resources.models import allocations, requests
from portal.scheduler.runs.resources.rules import TEAM, Demand, Place, Source, Waiter
from portal.timetable.words import plural

_ALLOCATE, _JOIN_LINES = allocations.insert(), requests.insert()


class Impossible(NamedTuple):
    """No amount of waiting would give the run its units."""

    why: str


def concerns(run: Candidate, spec: JobSpec) -> bool:
    """Whether the run must take units before it starts.

    A retry need not, as it has kept its own.
    """
    return bool(spec.resources or run.parent_uses_resources) and not run.attempts


class Resources:
    """The resources of one batch of runs, whose jobs are locked.

    Each team's are locked until the transaction ends, or two workers could take the same unit.
    """

    def __init__(self, batch: Sequence[tuple[Candidate, JobSpec]], now: datetime) -> None:
        team_ids = sorted({run.team_id for run, spec in batch if concerns(run, spec)})
        for team_id in team_ids:
            lock_units(team_id)
        self._now = now
        self._lines = {team_id: Lines(team_id) for team_id in team_ids}
        self._chains: dict[int | None, list[tuple[int, Mapping[str, int]]]] = {}
        self._changed: set[int] = set()

    def check(self, run: Candidate, named: Mapping[str, int]) -> Demand | Wait | Impossible:
        """Returns what to `take` if the run may start. A reopened box takes its units here first."""
        lines = self._lines[run.team_id]
        *boxes, own = rules.demands([*self._boxes_around(run), (run.id, named)])
        for box in boxes:
            if box.units and box.run_id not in lines.parents:
                if obstacle := self._obstacle(run, box):
                    return obstacle
                self.take(run, box, is_parent=True)
                self._changed.add(run.team_id)  # its other members may be waiting for the same
        return self._obstacle(run, own) or own

    def take(
        self, run: RunRow, demand: Demand, is_parent: bool, safe_to_repeat: bool = False
    ) -> None:
        if not demand.units:
            return
        self._lines[run.team_id].note_taken(demand, is_parent)
        shared = {"run_id": demand.run_id, "team_id": run.team_id, "safe_to_repeat": safe_to_repeat}
        rows = [shared | each._asdict() | {"units": units} for each, units in demand.units.items()]
        db.session.connection().execute(_ALLOCATE, rows)

    def leave_lines(self, run: RunRow) -> None:
        """Takes the run out of its lines.

        If it waits again, its due time gives it the same place.
        """
        if run.uses_resources and not run.attempts:
            release.leave_lines([run])
            self._changed.add(run.team_id)

    def finish(self) -> None:
        dispatch.note_change(self._changed, self._now)

    def parents_waiting_for_box_of(self, run: Candidate) -> set[int]:
        """Returns the parent runs within which a run waits for what this member's boxes hold."""
        held = [
            tuple(each) for box in rules.demands(self._boxes_around(run)) for each in box.needed
        ]
        waiting = sa.select(runs.c.box_run_id).join_from(requests, runs).distinct()
        is_held = sa.tuple_(requests.c.name, requests.c.lender_id).in_(held)
        waiting = waiting.where(requests.c.team_id == run.team_id, is_held)
        parent_ids = db.session.scalars(waiting).all()
        return {each.id for parent_id in parent_ids for each in members.outwards(parent_id)}

    def _boxes_around(self, run: Candidate) -> list[tuple[int, Mapping[str, int]]]:
        parent_id = run.box_run_id if run.parent_uses_resources else None
        if parent_id not in self._chains:
            outwards = [(each.id, _named_by(each)) for each in members.outwards(parent_id)]
            self._chains[parent_id] = outwards[::-1]
        return self._chains[parent_id]

    def _obstacle(self, run: RunRow, demand: Demand) -> Wait | Impossible | None:
        lines = self._lines[run.team_id]
        if all(self._is_served(run, demand, source) for source in demand.needed):
            return None
        too_many = [
            each for each, units in demand.needed.items() if units > lines.sizes.get(each, 0)
        ]
        if source := next((each for each in too_many if each.lender_id != TEAM), None):
            needs = f"{plural(demand.units[source], 'unit')} of {source.name}"
            return Impossible(f"It needs {needs}, and its box has only {lines.sizes[source]:,}.")
        if not too_many and (others := _deadlocked_with(demand, lines)):
            return Impossible(_describe_deadlock(demand, others[0], lines))
        self._join_lines(run, demand)
        wanted = (
            f"{plural(units, 'unit')} of {each.name}" for each, units in demand.needed.items()
        )
        whose = "Waits" if demand.run_id == run.id else "Its box waits"
        reason = Reason(ReasonCode.RESOURCE, f"{whose} for {' and '.join(wanted)}.")
        return Wait(WaitsFor.RESOURCE, reason)

    def _is_served(self, run: RunRow, demand: Demand, source: Source) -> bool:
        lines, is_backfill = self._lines[run.team_id], is_in_a_backfill(run)
        place = Place(demand.within_id == TEAM, is_backfill, run.due_at, run.id)
        front = lines.front(source, demand.within_id, lane_of(run))
        line = [*front, Waiter(place, demand.units[source])]
        return run.id in rules.served(line, lines.free(source))

    def _join_lines(self, run: RunRow, demand: Demand) -> None:
        shared = {
            "run_id": run.id,
            "team_id": run.team_id,
            "within_id": demand.within_id,
            "for_box_id": None if demand.run_id == run.id else demand.run_id,
            "is_backfill": is_in_a_backfill(run),
            "due_at": run.due_at,
        }
        rows = [shared | each._asdict() | {"units": units} for each, units in demand.needed.items()]
        db.session.connection().execute(_JOIN_LINES, rows)
        # Units may be coming back in a transaction that cannot yet see this run in line.
        self._changed.add(run.team_id)


def _named_by(parent: RunRow) -> Mapping[str, int]:
    if parent.item_count is not None:
        return {}
    return spec_of(parent).resources


def _deadlocked_with(demand: Demand, lines: Lines) -> Sequence[int]:
    by_a_box = (held.get(source) for held in lines.parents.values() for source in demand.needed)
    if demand.within_id == TEAM or not any(by_a_box):
        return []
    return rules.deadlocked_with(demand, lines.members_waiting(), lines.parents, lines.sizes)


def _describe_deadlock(demand: Demand, box_run_id: int, lines: Lines) -> str:
    box = db.session.scalar(sa.select(Job.name).join(runs).where(runs.c.id == box_run_id))
    name = next(each.name for each in demand.needed if lines.parents[box_run_id].get(each))
    return (
        f"It needs {name} from the box {box} (run {box_run_id}), which cannot end before this "
        f"run's own box does. Name {name} on its own box too, so that the boxes take turns."
    )
