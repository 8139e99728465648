"""Why a run has not started."""

from collections import Counter
from datetime import datetime
from functools import cached_property
from typing import Any

import sqlalchemy as sa

from portal.accounts.models import Team
from portal.db import db
from portal.engine import heartbeats
from portal.engine.heartbeats import Kind
from portal.runs import gates
from portal.runs.models import Attempt, Pool, Run, State
from portal.timetable.words import plural

# Attempts that take up a worker's room, and need its lease.
ON_A_WORKER = Attempt.finished_at.is_(None) & Attempt.answer_by.is_(None)


class Reasons:
    """Gives each run's reason as it stands now. The workers are looked up at most once."""

    def __init__(self, now: datetime) -> None:
        self.now = now

    @cached_property
    def room(self) -> Counter[str]:
        """Free places in each pool that has a worker."""
        load = (
            sa.select(Attempt.worker, sa.func.count()).where(ON_A_WORKER).group_by(Attempt.worker)
        )
        held = dict(db.session.execute(load).all())
        room: Counter[str] = Counter()
        for worker in heartbeats.alive(Kind.WORKER):
            if not worker.draining:
                free = max(0, worker.capacity - held.get(worker.id, 0))
                room.update(dict.fromkeys(worker.pools, free))
        return room

    @cached_property
    def _limits(self) -> dict[object, int | None]:
        teams, pools = sa.select(Team.id, Team.max_running), sa.select(Pool.name, Pool.max_running)
        return dict([*db.session.execute(teams).all(), *db.session.execute(pools).all()])

    @cached_property
    def _running(self) -> Counter[object]:
        return gates.running_by(Run.team_id) + gates.running_by(Run.pool)

    def __call__(self, run: Any) -> str | None:
        reason: str | None = run.reason
        if run.state not in (State.SCHEDULED, State.WAITING) or run.hold:
            return reason
        if run.ready_at > self.now:
            jittered = run.due_at <= self.now
            return reason or ("Waits for its jitter." if jittered else "Waits for its time.")
        if run.pool not in self.room:
            return f"No worker is running in the pool {run.pool}."
        if not self.room[run.pool]:
            return f"Every worker in the pool {run.pool} is full."
        if (limit := self._limits.get(run.team_id)) and self._running[run.team_id] >= limit:
            return f"The team is at its limit of {plural(limit, 'run')} at once."
        if (limit := self._limits.get(run.pool)) and self._running[run.pool] >= limit:
            return f"The pool {run.pool} is at its limit of {plural(limit, 'run')} at once."
        return f"Waits for a worker in the pool {run.pool} to reach it."
