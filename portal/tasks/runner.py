"""Carries out tasks in a worker: takes the next one, calls its handler, and retries a failure."""

import logging
import time
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from datetime import datetime, timedelta
from typing import TypeVar

from portal import failures
from portal.clock import utcnow
from portal.db import OUTAGES, db, settings, transaction
from portal.errors import Refusal
from portal.outbox import mail
from portal.runtime import leases
from portal.runtime.consumer import work_when_woken
from portal.runtime.loops import Loops
from portal.tasks.models import WAKE, Task, TaskState, queue

log = logging.getLogger(__name__)

T = TypeVar("T")

LEASE = timedelta(seconds=60)
FIRST_RETRY = timedelta(seconds=10)
MAX_TRIES = 3
# A worker that dies may have died of something else, so those tries have a higher limit.
MAX_TRIES_WITH_TAKEOVERS = 9
# The owner of a task that takes longer has probably left its page, and so is sent an email.
EMAIL_AFTER = timedelta(minutes=1)


class TakenOver(Exception):
    """This worker stalled for longer than its lease, and another worker has the task now."""


class Progress:
    """What a handler uses to do a task's work in steps."""

    def __init__(self, task: Task, lease: leases.Lease) -> None:
        self.task = task
        self.always_mail = False  # a handler sets this to email the owner however quick the task is
        self._lease = lease

    @contextmanager
    def step(self, lease: timedelta = LEASE) -> Iterator[Task]:
        """A transaction for one step, which also renews the lease.

        The step and its progress commit together, so a task that is resumed repeats nothing.
        """
        with transaction():
            if not self._lease.lock_if_held():
                raise TakenOver
            self.task.next_try_at = utcnow() + lease
            yield self.task

    def each(self, items: Sequence[T], act: Callable[[T], object]) -> list[str]:
        """Acts on each item that is not done yet, and returns the messages of all refusals.

        An item that is refused is rolled back, and the rest go on.
        """
        while self.task.done < len(items):
            with self.step() as task:
                # A step is short, because SQLite has one writer and runs must start meanwhile.
                done, deadline = task.done, time.monotonic() + 0.1
                while done < len(items) and time.monotonic() < deadline:
                    try:
                        with db.session.begin_nested():
                            act(items[done])
                    except Refusal as refusal:
                        task.refusals = [*task.refusals, refusal.message]
                    done += 1
                task.done = done
            time.sleep(0.01)
        return self.task.refusals


def describe_refusals(refusals: list[str]) -> str:
    """A sentence with the number of refusals and the first five, or "" if there are none."""
    return f"{len(refusals):,} refused: {' '.join(refusals[:5])}" if refusals else ""


# A handler does a task's work, and returns the outcome to show to its owner.
Handler = Callable[[Progress], str]
Handlers = Mapping[str, Handler]  # by the task's kind


def start(loops: Loops, handlers: Handlers, slow: Collection[str]) -> None:
    """Starts two threads. One never takes the `slow` kinds, so those cannot delay all others."""
    quick = {kind: handler for kind, handler in handlers.items() if kind not in slow}
    threads = {
        "tasks": lambda: work_on_next(handlers, utcnow()),
        "quick tasks": lambda: work_on_next(quick, utcnow()),
    }
    work_when_woken(loops, WAKE, leases.any_due(Task), threads)


def work_on_next(handlers: Handlers, now: datetime) -> bool:
    """Makes one try at the next task that has a handler. Returns whether there was one."""
    with leases.lock_next_due(Task, now, Task.kind.in_(handlers)) as task:
        if task is None:
            return False
        lease = _begin_try(task, now)
    with suppress(TakenOver):
        _run(Progress(task, lease), handlers[task.kind], now)
    return True


def carry_out(task: Task, handler: Handler, now: datetime) -> None:
    """Makes one try at this task, due or not."""
    with transaction():
        lease = _begin_try(task, now)
    with suppress(TakenOver):
        _run(Progress(task, lease), handler, now)


def _begin_try(task: Task, now: datetime) -> leases.Lease:
    task.state = TaskState.RUNNING
    return leases.take(task, now + LEASE)


def _run(progress: Progress, handler: Handler, now: datetime) -> None:
    task = progress.task
    try:
        if not task.owner.active:
            raise Refusal("The account that asked for this task is deactivated.")
        if task.tries > MAX_TRIES_WITH_TAKEOVERS:
            outcome = "Every worker that took this task died. It may need too much memory."
            _finish(progress, TaskState.FAILED, outcome, broken=True)
            return
        with task.owner.limited_as(task):
            _finish(progress, TaskState.DONE, handler(progress))
    except (TakenOver, *OUTAGES):
        # Neither is the task's fault. After an outage it is taken again when its lease ends.
        raise
    except Refusal as refusal:
        _finish(progress, TaskState.FAILED, refusal.message)
    except Exception as error:
        log.exception("Task %s failed on try %s", task.id, task.tries)
        db.session.rollback()
        if task.tries < MAX_TRIES:
            with progress.step():
                queue(task, now + leases.backoff(task.tries, FIRST_RETRY))
        else:
            outcome = f"It kept failing. {failures.internal(error)}"
            _finish(progress, TaskState.FAILED, outcome, broken=True)


def _finish(progress: Progress, state: TaskState, outcome: str, broken: bool = False) -> None:
    with progress.step() as task:
        now = utcnow()
        task.state = state
        task.outcome = outcome
        task.next_try_at = None
        task.broken = broken
        if task.owner.active and (progress.always_mail or now - task.created_at > EMAIL_AFTER):
            body = f"{outcome}\n\n{settings().address()}/tasks/{task.id}\n"
            mail.queue(task.owner.address, f"{task.title}: {state}", body, now)
