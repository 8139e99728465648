"""Tells workers of runs shortly before they are due, so that nothing slow is left for then."""

from collections import defaultdict
from collections.abc import Iterable
from datetime import datetime, timedelta
from typing import Any, NamedTuple, Self

from portal.runtime import broker
from portal.scheduler.runs.models import is_in_a_backfill

TASK, BACKFILL_TASK = "runs.take", "runs.take_backfills"
LEAD = timedelta(seconds=2)
# RQ spends some 60 Redis commands on a message, so runs that are due together share one.
RUNS_A_MESSAGE = 50


class ReadyRun(NamedTuple):
    id: int
    pool: str
    team_id: int
    at: datetime
    is_backfill: bool

    @classmethod
    def of(cls, run: Any) -> Self:
        return cls(run.id, run.pool, run.team_id, run.ready_at, is_in_a_backfill(run))

    @property
    def entry(self) -> tuple[int, str, int, float]:
        """As a message carries it."""
        return self.id, self.pool, self.team_id, self.at.timestamp()


def queue_of(pool: str) -> str:
    return f"runs.{pool}"


def send(runs: Iterable[ReadyRun]) -> None:
    groups = defaultdict(list)
    for run in runs:
        groups[
            run.pool, BACKFILL_TASK if run.is_backfill else TASK, run.at.replace(microsecond=0)
        ].append(run)
    for (pool, task, _), group in groups.items():
        for index in range(0, len(group), RUNS_A_MESSAGE):
            batch = group[index : index + RUNS_A_MESSAGE]
            entries = tuple(run.entry for run in batch)
            first = min(run.at for run in batch)
            broker.wake(broker.Message(queue_of(pool), task, entries, first - LEAD))
