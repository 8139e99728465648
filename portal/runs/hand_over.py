"""Tells workers of runs shortly before they are due, so that nothing slow is left for then."""

from collections import defaultdict
from collections.abc import Iterable
from datetime import datetime, timedelta
from typing import NamedTuple

from portal.engine import broker

TASK = "runs.take"
LEAD = timedelta(seconds=2)
# RQ spends some 60 Redis commands on a message, so runs that are due together share one.
RUNS_A_MESSAGE = 50


class Ready(NamedTuple):
    id: int
    pool: str
    team_id: int
    at: datetime


def queue_of(pool: str) -> str:
    return f"runs.{pool}"


def announce(runs: Iterable[Ready]) -> None:
    groups = defaultdict(list)
    for run in runs:
        groups[run.pool, run.at.replace(microsecond=0)].append(run)
    for (pool, _), group in groups.items():
        for index in range(0, len(group), RUNS_A_MESSAGE):
            batch = group[index : index + RUNS_A_MESSAGE]
            entries = tuple((run.id, pool, run.team_id, run.at.timestamp()) for run in batch)
            first = min(run.at for run in batch)
            broker.wake(broker.Message(queue_of(pool), TASK, entries, first - LEAD))
