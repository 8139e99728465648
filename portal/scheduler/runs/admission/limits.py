"""Limits on how many runs a team or a pool has running at once."""

from collections import Counter
from collections.abc import Collection, Sequence
from typing import Protocol, TypeVar

import sqlalchemy as sa
from sqlalchemy.orm import InstrumentedAttribute

from portal.db import db, lock
from portal.scheduler.runs.backfills import in_a_backfill, is_in_a_backfill
from portal.scheduler.runs.models import IS_PARENT_RUN, Run, RunRow, RunState

Key = TypeVar("Key")
TeamOrPool = int | str  # a team's id, or a pool's name


class LimitedRun(RunRow, Protocol):
    team_limit: int | None
    pool_limit: int | None


def running_by(column: InstrumentedAttribute[Key], *where: sa.ColumnElement[bool]) -> Counter[Key]:
    """Counts the running runs for each value of a column. Boxes and pings take no room here."""
    query = sa.select(column, sa.func.count()).where(
        Run.state == RunState.RUNNING,
        ~IS_PARENT_RUN,
        Run.ping_key.is_(None),
        *where,
    )
    return Counter(dict(db.session.execute(query.group_by(column)).all()))


def _running(
    teams: Collection[int], pools: Collection[str], *where: sa.ColumnElement[bool]
) -> Counter[TeamOrPool]:
    counts: Counter[TeamOrPool] = Counter()
    if teams:
        counts.update(running_by(Run.team_id, Run.team_id.in_(teams), *where))
    if pools:
        counts.update(running_by(Run.pool, Run.pool.in_(pools), *where))
    return counts


def backfills_share(places: int) -> int:
    """How much of a capacity or a limit backfills may use. The rest is for runs that fall due."""
    return max(1, places // 2)


class Limits:
    """The room that is left under the limits of these runs' teams and pools.

    Each limit is locked until the transaction ends, or two workers could both take the last place.
    """

    def __init__(self, runs: Sequence[LimitedRun]) -> None:
        teams = {run.team_id: run.team_limit for run in runs if run.team_limit}
        pools = {run.pool: run.pool_limit for run in runs if run.pool_limit}
        limits: list[tuple[TeamOrPool, int]] = [*sorted(teams.items()), *sorted(pools.items())]
        for key, _ in limits:
            lock(f"limit {key!r}")
        running = _running(teams, pools)
        self._room = {key: limit - running[key] for key, limit in limits}
        self._room_for_backfills: dict[TeamOrPool, int] = {}
        if any(map(is_in_a_backfill, runs)):
            running = _running(teams, pools, in_a_backfill())
            self._room_for_backfills = {
                key: backfills_share(limit) - running[key] for key, limit in limits
            }

    def _rooms(self, run: RunRow) -> list[dict[TeamOrPool, int]]:
        return [self._room, self._room_for_backfills] if is_in_a_backfill(run) else [self._room]

    def allow(self, run: RunRow) -> bool:
        return all(
            room.get(key, 1) > 0 for room in self._rooms(run) for key in (run.team_id, run.pool)
        )

    def take(self, run: RunRow) -> None:
        for room in self._rooms(run):
            for key in room.keys() & {run.team_id, run.pool}:
                room[key] -= 1
