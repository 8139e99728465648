from collections.abc import Iterable
from dataclasses import replace
from datetime import datetime
from enum import StrEnum
from typing import Any

import sqlalchemy as sa
from sqlalchemy.orm import Mapped, mapped_column, relationship

from portal.accounts.models import AskedWithToken, User, token_columns
from portal.db import Model, db, partial_index, transaction
from portal.runtime import broker
from portal.runtime.leases import Leasable
from portal.runtime.state_machine import enforce_moves

WAKE = broker.Message("tasks", "tasks.work")
# A request for up to this many items is carried out at once, with no task.
MAX_INLINE_ITEMS = 50


class TaskState(StrEnum):
    QUEUED = "queued"
    RUNNING = "running"
    DONE = "done"
    FAILED = "failed"


MOVES: dict[TaskState, set[TaskState]] = {
    TaskState.QUEUED: {TaskState.RUNNING, TaskState.FAILED},
    TaskState.RUNNING: {TaskState.DONE, TaskState.FAILED, TaskState.QUEUED},
    TaskState.DONE: set(),
    TaskState.FAILED: {TaskState.QUEUED},  # when its dead letter is replayed
}
FINISHED = (TaskState.DONE, TaskState.FAILED)


class TaskArguments(Model):
    """A task's input, which may be megabytes.

    It has a table of its own, because SQLite rewrites the whole of the task's row at each step.
    """

    __tablename__ = "task_args"

    task_id: Mapped[int] = mapped_column(
        sa.ForeignKey("tasks.id", ondelete="CASCADE"), primary_key=True
    )
    args: Mapped[dict[str, Any]]


class Task(AskedWithToken, Leasable):
    __tablename__ = "tasks"
    __table_args__ = (
        partial_index("ix_tasks_due", "next_try_at", where="next_try_at IS NOT NULL"),
        sa.Index(None, "owner_id", "seen"),
        {"sqlite_autoincrement": True},
    )

    kind: Mapped[str]
    owner_id: Mapped[int] = mapped_column(sa.ForeignKey("users.id"))
    title: Mapped[str]
    created_at: Mapped[datetime]

    state: Mapped[TaskState] = mapped_column(default=TaskState.QUEUED, index=True)
    done: Mapped[int] = mapped_column(default=0)
    # How many of the items that are done needed no change.
    unchanged: Mapped[int] = mapped_column(default=0, server_default="0")
    total: Mapped[int | None]
    refusals: Mapped[list[str]] = mapped_column(sa.JSON, default=list, deferred=True)
    outcome: Mapped[str | None]
    link: Mapped[str | None]  # the page that shows its result
    seen: Mapped[bool] = mapped_column(default=False)  # its owner has seen that it finished
    # It has used up its tries, and has no dead letter yet.
    broken: Mapped[bool] = mapped_column(default=False)

    owner: Mapped[User] = relationship()
    arguments: Mapped[TaskArguments] = relationship()

    @property
    def args(self) -> dict[str, Any]:
        return self.arguments.args

    @classmethod
    def is_own(cls, user: User) -> sa.ColumnElement[bool]:
        """A token that is limited to a team sees only the tasks begun with a token for that team."""
        own = cls.owner_id == user.id
        return own & (cls.token_team_id == user.token_team_id) if user.token_team_id else own


enforce_moves(Task.state, MOVES, "task")


@transaction()
def submit(
    owner: User,
    kind: str,
    title: str,
    args: dict[str, Any],
    now: datetime,
    *,
    total: int | None = None,
    link: str | None = None,
    next_try_at: datetime | None = None,
) -> Task:
    """Creates a task, which is due at `next_try_at` or else at once."""
    task = Task(
        kind=kind,
        owner_id=owner.id,
        title=title,
        arguments=TaskArguments(args=args),
        created_at=now,
        total=total,
        link=link,
        **token_columns(owner),
    )
    queue(task, next_try_at or now)
    db.session.add(task)
    db.session.flush()
    return task


def queue(task: Task, at: datetime) -> None:
    task.state = TaskState.QUEUED
    task.next_try_at = at
    task.seen = False
    task.outcome = None
    broker.wake(replace(WAKE, at=at))


def mark_seen(viewer: User, tasks: Iterable[Task]) -> None:
    """Stops pages from announcing those of these tasks that are the viewer's and have finished."""
    own = (task for task in tasks if task.owner_id == viewer.id)
    if unseen := [task for task in own if task.state in FINISHED and not task.seen]:
        with transaction():
            for task in unseen:
                task.seen = True


def abandon_all(reason: str) -> None:
    """Fails every task that is queued or running."""
    ended = {"state": TaskState.FAILED, "outcome": reason, "next_try_at": None}
    db.session.execute(sa.update(Task).where(Task.next_try_at.is_not(None)).values(ended))
