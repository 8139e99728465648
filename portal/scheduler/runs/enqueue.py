"""Tells workers of runs shortly before they are due, through rq-scheduler's timers and RQ."""

from collections import defaultdict
from collections.abc import Iterable
from datetime import UTC, datetime, timedelta
from typing import NamedTuple, Self

from portal.runtime import broker
from portal.runtime.queues import MessageQueue
from portal.scheduler.runs.backfills import is_in_a_backfill
from portal.scheduler.runs.models import RunRow

TASK, BACKFILL_TASK, MEMBERS_TASK = "runs.take", "runs.take_backfills", "runs.take_members"
# The message is sent this long before the run is due, so that a worker can prepare for it.
LEAD = timedelta(seconds=2)
# A message and its timer take some 25 Redis commands, so runs that are due together share one.
RUNS_PER_MESSAGE = 50

# How a message carries a run: its id, pool, team and the timestamp at which it is ready.
MessageItem = tuple[int, str, int, float]


class ReadyRun(NamedTuple):
    id: int
    pool: str
    team_id: int
    at: datetime
    is_backfill: bool
    box_run_id: int | None

    @classmethod
    def of(cls, run: RunRow, at: datetime, pool: str | None = None) -> Self:
        return cls(run.id, pool or run.pool, run.team_id, at, is_in_a_backfill(run), run.box_run_id)

    @classmethod
    def from_item(cls, item: MessageItem, is_backfill: bool, box_run_id: int | None) -> Self:
        run_id, pool, team_id, at = item
        return cls(run_id, pool, team_id, datetime.fromtimestamp(at, UTC), is_backfill, box_run_id)

    @property
    def item(self) -> MessageItem:
        return self.id, self.pool, self.team_id, self.at.timestamp()


def queue_of(pool: str) -> str:
    return f"runs.{pool}"


def send(ready: Iterable[ReadyRun]) -> None:
    """The messages go once the current transaction has committed."""
    groups = defaultdict(list)
    for run in ready:
        groups[run.pool, run.is_backfill, run.box_run_id, run.at.replace(microsecond=0)].append(run)
    for (pool, is_backfill, box_run_id, _), group in groups.items():
        task = MEMBERS_TASK if box_run_id else BACKFILL_TASK if is_backfill else TASK
        shared = (is_backfill, box_run_id) if box_run_id else ()
        for index in range(0, len(group), RUNS_PER_MESSAGE):
            batch = group[index : index + RUNS_PER_MESSAGE]
            items = (*shared, *(run.item for run in batch))
            first = min(run.at for run in batch)
            broker.wake(broker.Message(queue_of(pool), task, items, first - LEAD))


def discard_messages(pool: str) -> None:
    """For a pool that has only agents. Nothing reads its messages, which would look like a backlog."""
    MessageQueue(queue_of(pool), broker.current().connection).empty()  # type: ignore[no-untyped-call]
