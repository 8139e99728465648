"""Limits on how many runs a team or a pool has running at once."""

from collections import Counter
from collections.abc import Sequence
from typing import Any

import sqlalchemy as sa

from portal.db import db, lock
from portal.scheduler.runs.models import IS_BOX_RUN, Run, RunState, in_a_backfill, is_in_a_backfill


def running_by(
    column: Any, values: Sequence[object] | None = None, *only: sa.ColumnElement[bool]
) -> Counter[Any]:
    """Boxes take no room."""
    query = sa.select(column, sa.func.count()).where(
        Run.state == RunState.RUNNING, ~IS_BOX_RUN, *only
    )
    query = query.where(column.in_(values)) if values else query
    return Counter(dict(db.session.execute(query.group_by(column)).all()))


def backfills_share(places: int) -> int:
    """Of a worker's capacity, or of a limit. The rest stays free for runs that fall due."""
    return max(1, places // 2)


class Limits:
    """The room that teams' and pools' limits leave. A count alone would race, so each is locked."""

    def __init__(self, runs: Sequence[Any]) -> None:
        teams = {run.team_id: run.team_limit for run in runs if run.team_limit}
        pools = {run.pool: run.pool_limit for run in runs if run.pool_limit}
        self._room = teams | pools
        backfills = any(map(is_in_a_backfill, runs))
        self._for_backfills = {key: backfills_share(limit) for key, limit in self._room.items()}
        for key in (*sorted(teams), *sorted(pools)):
            lock(f"limit {key!r}")
        for column, keys in ((Run.team_id, list(teams)), (Run.pool, list(pools))):
            for key, count in running_by(column, keys).items() if keys else ():
                self._room[key] -= count
            if keys and backfills:
                for key, count in running_by(column, keys, in_a_backfill(Run)).items():
                    self._for_backfills[key] -= count

    def _rooms(self, run: Any) -> list[dict[Any, int]]:
        return [self._room, self._for_backfills] if is_in_a_backfill(run) else [self._room]

    def allow(self, run: Any) -> bool:
        return all(
            room.get(key, 1) > 0 for room in self._rooms(run) for key in (run.team_id, run.pool)
        )

    def take(self, run: Any) -> None:
        for room in self._rooms(run):
            for key in room.keys() & {run.team_id, run.pool}:
                room[key] -= 1
