from dataclasses import replace
from datetime import datetime
from enum import StrEnum
from typing import Any

import sqlalchemy as sa
from sqlalchemy.orm import Mapped, mapped_column, relationship

from portal.accounts.models import User
from portal.db import Model, db, partial_index, transaction
from portal.runtime import broker

WAKE = broker.Message("tasks", "tasks.work")
# Up to this many things are done within the request itself.
INLINE = 50


class TaskState(StrEnum):
    QUEUED = "queued"
    RUNNING = "running"
    DONE = "done"
    FAILED = "failed"


class TaskArguments(Model):
    """Apart from its task's row, which SQLite writes out whole at each step. It may be megabytes."""

    __tablename__ = "task_args"

    task_id: Mapped[int] = mapped_column(
        sa.ForeignKey("tasks.id", ondelete="CASCADE"), primary_key=True
    )
    args: Mapped[dict[str, Any]]


class Task(Model):
    __tablename__ = "tasks"
    __table_args__ = (
        partial_index("ix_tasks_due", "next_try_at", where="next_try_at IS NOT NULL"),
        sa.Index(None, "owner_id", "seen"),
        {"sqlite_autoincrement": True},
    )

    id: Mapped[int] = mapped_column(primary_key=True)
    kind: Mapped[str]
    owner_id: Mapped[int] = mapped_column(sa.ForeignKey("users.id"))
    title: Mapped[str]
    created_at: Mapped[datetime]

    state: Mapped[TaskState] = mapped_column(default=TaskState.QUEUED, index=True)
    done: Mapped[int] = mapped_column(default=0)
    # Of the things done, how many needed no change.
    unchanged: Mapped[int] = mapped_column(default=0, server_default="0")
    total: Mapped[int | None]
    refusals: Mapped[list[str]] = mapped_column(sa.JSON, default=list, deferred=True)
    outcome: Mapped[str | None]
    link: Mapped[str | None]  # where its result is to be seen
    seen: Mapped[bool] = mapped_column(default=False)

    tries: Mapped[int] = mapped_column(default=0)
    next_try_at: Mapped[datetime | None]  # while it runs, the end of its worker's lease
    broken: Mapped[bool] = mapped_column(default=False)  # and not yet a dead letter

    owner: Mapped[User] = relationship()
    arguments: Mapped[TaskArguments] = relationship()

    @property
    def args(self) -> dict[str, Any]:
        return self.arguments.args


@transaction()
def submit(
    owner: User, kind: str, title: str, args: dict[str, Any], now: datetime, **more: Any
) -> Task:
    task = Task(
        kind=kind,
        owner_id=owner.id,
        title=title,
        arguments=TaskArguments(args=args),
        created_at=now,
        **more,
    )
    queue(task, task.next_try_at or now)
    db.session.add(task)
    db.session.flush()
    return task


def queue(task: Task, at: datetime) -> None:
    task.state, task.next_try_at, task.seen, task.outcome = TaskState.QUEUED, at, False, None
    broker.wake(replace(WAKE, at=at))


def abandon_all(reason: str) -> None:
    ended = {"state": TaskState.FAILED, "outcome": reason, "next_try_at": None}
    db.session.execute(sa.update(Task).where(Task.next_try_at.is_not(None)).values(ended))
