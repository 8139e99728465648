"""Reads one team's resources, and the front of the line for each. No long line is read whole."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from functools import cached_property

import sqlalchemy as sa

from portal.db import db, list_parameter, lock
from portal.scheduler.jobs.resources import Resource
from portal.scheduler.runs.backfills import is_in_a_backfill
from portal.scheduler.runs.models import IS_PARENT_RUN, RunRow, runs
from portal.scheduler.runs.resources.models import allocations, requests
from portal.scheduler.runs.resources.rules import TEAM, Demand, Place, Source, Waiter

# A pool or one of its machines, and whether the runs are backfills, which a worker may have no room
# for while it takes others.
Lane = tuple[str, bool]

_TEAM: sa.BindParameter[int] = sa.bindparam("team")
_SIZES = sa.select(Resource.name, Resource.units).where(Resource.team_id == _TEAM)
_HELD = (
    sa.select(allocations.c.name, allocations.c.lender_id, sa.func.sum(allocations.c.units))
    .where(allocations.c.team_id == _TEAM)
    .group_by(allocations.c.name, allocations.c.lender_id)
)
_OF_PARENTS = (
    sa.select(*allocations.c["run_id", "name", "lender_id", "units"])
    .where(allocations.c.team_id == _TEAM)
    .where(sa.exists().where(runs.c.id == allocations.c.run_id, IS_PARENT_RUN))
)
_WHERE_IT_RUNS = (
    sa.select(runs.c.pool + " " + sa.func.coalesce(runs.c.machine, ""))
    .where(runs.c.id == requests.c.run_id)
    .scalar_subquery()
)
_STALLED = sa.select(_WHERE_IT_RUNS, requests.c.is_backfill).where(
    requests.c.team_id == _TEAM, requests.c.called_at.is_not(None), requests.c.is_passed_over
)

_its = requests.alias("its")
_SIZE = sa.select(Resource.units).filter_by(team_id=_its.c.team_id, name=_its.c.name)
# A run that needs more of any resource than the team has keeps no other run waiting.
NEEDS_TOO_MANY = sa.exists().where(
    _its.c.run_id == requests.c.run_id,
    _its.c.lender_id == TEAM,
    _its.c.units > sa.func.coalesce(_SIZE.correlate(_its).scalar_subquery(), 0),
)
_IS_IN_A_STALLED_LANE = sa.case(
    (requests.c.is_backfill, _WHERE_IT_RUNS.in_(list_parameter("for_backfills"))),
    else_=_WHERE_IT_RUNS.in_(list_parameter("for_others")),
)
_FRONT = (
    sa.select(*requests.c["within_id", "is_backfill", "due_at", "run_id", "units"])
    .where(requests.c.team_id == _TEAM, requests.c.name == sa.bindparam("name"))
    .where(requests.c.lender_id == sa.bindparam("lender"), ~NEEDS_TOO_MANY, ~_IS_IN_A_STALLED_LANE)
    .order_by(*requests.c["within_id", "is_backfill", "due_at", "run_id"])
    .limit(sa.bindparam("limit"))
)
_FRONT_WITHIN = _FRONT.where(requests.c.within_id == sa.bindparam("within"))
_FRONT_OF_MEMBERS = _FRONT.where(requests.c.within_id > TEAM)

_LINE = requests.c["name", "lender_id", "within_id"]
_NEXT_LINE = (
    sa.select(*_LINE)
    .where(requests.c.team_id == _TEAM)
    .where(sa.tuple_(*_LINE) >= sa.tuple_(*(sa.bindparam(c.key, type_=c.type) for c in _LINE)))
    .order_by(*_LINE)
    .limit(1)
)
_MOST_WANTED = (
    sa.select(*_LINE, sa.func.max(requests.c.units).label("most"))
    .where(requests.c.team_id == _TEAM, requests.c.within_id > TEAM, ~NEEDS_TOO_MANY)
    .where(~sa.exists().where(allocations.c.run_id == requests.c.for_box_id))
    .group_by(*_LINE)
)


def lane_of(run: RunRow) -> Lane:
    """Each machine has its own, as one that is down says nothing of the rest of its pool."""
    return f"{run.pool} {run.machine or ''}", is_in_a_backfill(run)


def lock_units(team_id: int) -> None:
    """Take this before giving a run units, or freeing a box's. No job may be locked after it."""
    lock(f"resources {team_id}")


class Lines:
    """What it has read is kept, so make a new one in each transaction."""

    def __init__(self, team_id: int) -> None:
        self._team, self._execute = {"team": team_id}, db.session.connection().execute

    @cached_property
    def parents(self) -> dict[int, dict[Source, int]]:
        """What the runs of boxes and fan-outs hold."""
        found: dict[int, dict[Source, int]] = defaultdict(dict)
        for run_id, name, lender_id, units in self._execute(_OF_PARENTS, self._team):
            found[run_id][Source(name, lender_id)] = units
        return dict(found)

    @cached_property
    def sizes(self) -> dict[Source, int]:
        found = {Source(name): units for name, units in self._execute(_SIZES, self._team)}
        for run_id, held in self.parents.items():
            found |= _lent_by(run_id, held)
        return found

    @cached_property
    def _held(self) -> Counter[Source]:
        rows = self._execute(_HELD, self._team)
        return Counter({Source(name, lender_id): int(units) for name, lender_id, units in rows})

    @cached_property
    def _stalled(self) -> set[Lane]:
        """The lanes in which a run's turn has come, and no worker has come for it."""
        found = {(where, is_backfill) for where, is_backfill in self._execute(_STALLED, self._team)}
        return found | {(where, True) for where, _ in found}

    def free(self, source: Source) -> int:
        return self.sizes.get(source, 0) - self._held[source]

    def note_taken(self, demand: Demand, is_parent: bool) -> None:
        """Call this before the rows are written, or they may be counted twice."""
        self._held.update(demand.units)
        if is_parent:
            self.sizes.update(_lent_by(demand.run_id, demand.units))
            self.parents[demand.run_id] = demand.units

    def all(self) -> Iterator[tuple[Source, int]]:
        """Yields each line that has a run in it, as its source and the box that its runs are within."""
        first = {"name": "", "lender_id": TEAM, "within_id": TEAM}
        while row := self._execute(_NEXT_LINE, self._team | first).first():
            yield Source(row.name, row.lender_id), row.within_id
            first = row._asdict() | {"within_id": row.within_id + 1}

    def front(
        self, source: Source, within_id: int, served_lane: Lane | None = None
    ) -> list[Waiter]:
        """Returns as many waiting runs as the free units could serve, for a run within this box.

        Members of different boxes do not queue behind each other, as one may be waiting for the
        other's box to end. `served_lane` is one that a worker is known to be taking runs from.
        """
        if (free := self.free(source)) <= 0:
            return []
        stalled = self._stalled - ({served_lane, (served_lane[0], False)} if served_lane else set())
        values = self._team | {
            "name": source.name,
            "lender": source.lender_id,
            "within": within_id,
            "for_backfills": [where for where, is_backfill in stalled if is_backfill],
            "for_others": [where for where, is_backfill in stalled if not is_backfill],
            "limit": free + 1,  # the run that asks may be among them
        }
        queries = [_FRONT_WITHIN, _FRONT_OF_MEMBERS] if within_id == TEAM else [_FRONT_WITHIN]
        return [
            Waiter(Place(row.within_id == TEAM, row.is_backfill, row.due_at, row.run_id), row.units)
            for query in queries
            for row in self._execute(query, values)
        ]

    def members_waiting(self) -> list[Demand]:
        """Returns the most that any waiting member of each box needs, of each resource."""
        return [
            Demand(row.within_id, {Source(row.name, row.lender_id): row.most}, row.within_id)
            for row in self._execute(_MOST_WANTED, self._team)
        ]


def _lent_by(run_id: int, held: dict[Source, int]) -> dict[Source, int]:
    return {Source(source.name, run_id): units for source, units in held.items() if units}
