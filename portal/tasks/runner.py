"""A worker's side of a task."""

import logging
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from datetime import datetime, timedelta
from typing import TypeVar

import sqlalchemy as sa

from portal.clock import utcnow
from portal.db import OUTAGES, cause_of, db, settings, transaction
from portal.errors import Refusal
from portal.outbox import mail
from portal.runtime.consumer import work_when_woken
from portal.runtime.loops import Loops
from portal.tasks.models import WAKE, Task, TaskState, queue

log = logging.getLogger(__name__)

T = TypeVar("T")

LEASE = timedelta(seconds=60)
MAX_TRIES = 3
# Its owner has probably left the page by then, so gets an email too.
EMAIL_AFTER = timedelta(minutes=1)


class TakenOver(Exception):
    """This worker stalled for longer than its lease, and another has the task now."""


class Progress:
    def __init__(self, task: Task, on_step: Callable[[int], object]) -> None:
        self.task, self._turn, self._on_step = task, task.tries, on_step
        self.always_mail = False

    @contextmanager
    def step(self, lease: timedelta = LEASE) -> Iterator[Task]:
        """A step and its progress commit together, so a task that is resumed repeats nothing."""
        with transaction():
            db.session.refresh(self.task, ["tries", "done"], with_for_update=True)
            if self.task.tries != self._turn:
                raise TakenOver
            self.task.next_try_at = utcnow() + lease
            yield self.task

    def each(self, items: Sequence[T], act: Callable[[T], object]) -> list[str]:
        """An item that is refused is undone, and the rest go on. Returns the refusals."""
        while self.task.done < len(items):
            with self.step() as task:
                # Short, as SQLite has one writer and runs must start meanwhile.
                done, deadline = task.done, time.monotonic() + 0.1
                while done < len(items) and time.monotonic() < deadline:
                    try:
                        with db.session.begin_nested():
                            act(items[done])
                    except Refusal as refusal:
                        task.refusals = [*task.refusals, refusal.message]
                    done += 1
                task.done = done
            self._on_step(done)
            time.sleep(0.01)
        return self.task.refusals


def summary(refusals: list[str]) -> str:
    return f"{len(refusals):,} refused: {' '.join(refusals[:5])}" if refusals else ""


# Does the work, and returns what to tell its owner.
Handlers = Mapping[str, Callable[[Progress], str]]


def start(loops: Loops, handlers: Handlers, slow: str) -> None:
    """Two threads. One never takes the `slow` kind, so that it cannot hold up all the rest."""
    quick = {kind: handler for kind, handler in handlers.items() if kind != slow}
    threads = {
        "tasks": lambda: work_on_next(handlers, utcnow()),
        "quick tasks": lambda: work_on_next(quick, utcnow()),
    }
    work_when_woken(loops, WAKE, threads)


def work_on_next(handlers: Handlers, now: datetime) -> bool:
    due = sa.select(Task).where(Task.next_try_at <= now, Task.kind.in_(handlers))
    due = due.order_by(Task.next_try_at).limit(1)
    if db.session.scalar(due) is None:
        return False
    with transaction():
        task = db.session.scalar(due.with_for_update(skip_locked=True))
        if task is None:
            return False
        task.next_try_at = now + LEASE
    carry_out(task, handlers[task.kind], now)
    return True


def carry_out(
    task: Task,
    handler: Callable[[Progress], str],
    now: datetime,
    on_step: Callable[[int], object] = int,
) -> None:
    with transaction():
        task.state, task.tries = TaskState.RUNNING, task.tries + 1
    progress = Progress(task, on_step)
    try:
        if not task.owner.active:
            raise Refusal("Its owner's account is deactivated.")
        if task.tries > 3 * MAX_TRIES:
            raise RuntimeError("Its workers keep dying")
        _finish(progress, TaskState.DONE, handler(progress))
    except TakenOver:
        pass
    except Refusal as refusal:
        _finish(progress, TaskState.FAILED, refusal.message)
    except OUTAGES:
        raise  # no fault of the task's: it is taken up again when its lease ends
    except Exception as error:
        log.exception("Task %s failed, on try %s", task.id, task.tries)
        db.session.rollback()
        if task.tries < MAX_TRIES:
            with progress.step():
                queue(task, now + timedelta(seconds=10 * task.tries))
        else:
            _finish(
                progress, TaskState.FAILED, f"It kept failing: {cause_of(error)[:300]}", broken=True
            )


def _finish(progress: Progress, state: TaskState, outcome: str, broken: bool = False) -> None:
    with progress.step() as task:
        now = utcnow()
        task.state, task.outcome, task.next_try_at, task.broken = state, outcome, None, broken
        if task.owner.active and (progress.always_mail or now - task.created_at > EMAIL_AFTER):
            body = f"{outcome}\n\n{settings().address()}/tasks/{task.id}\n"
            mail.queue(task.owner.email, f"{task.title}: {state}", body, now)
