"""Keeps one bad row from stopping the others.

A step of Rota's own that fails for one row is undone and stored as a failed step, with all that
it takes to try it again. Triage turns that into a dead letter and an alert. An outage of the
database is no fault of any row, so it is passed on, and the caller's loop tries again.
"""

import logging
import uuid
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from enum import StrEnum
from functools import partial
from typing import Any, TypeVar

from pydantic_core import to_jsonable_python
from sqlalchemy.orm import Mapped, mapped_column

from portal.db import OUTAGES, Model, db, transaction
from portal.errors import Refusal

log = logging.getLogger(__name__)
T = TypeVar("T")
R = TypeVar("R")


class Step(StrEnum):
    RECORD_OUTCOME = "record_outcome"
    ACT_ON_SIGNAL = "act_on_signal"
    END_PAUSE = "end_pause"
    FOLLOW_CALENDAR = "follow_calendar"
    TRIAGE = "triage"
    NOTIFY = "notify"


class FailedStep(Model):
    __tablename__ = "failed_steps"
    __table_args__ = ({"sqlite_autoincrement": True},)

    id: Mapped[int] = mapped_column(primary_key=True)
    step: Mapped[Step]
    args: Mapped[dict[str, Any]]
    job_id: Mapped[uuid.UUID | None]
    team_id: Mapped[int | None]  # for a step that concerns a team but no one job
    cause: Mapped[str]
    noticed: Mapped[bool] = mapped_column(default=False, index=True)  # it has its dead letter


def set_aside(
    step: Step, cause: str, job_id: uuid.UUID | None, team_id: int | None = None, **args: Any
) -> None:
    stored = to_jsonable_python(args)
    db.session.add(FailedStep(step=step, args=stored, job_id=job_id, team_id=team_id, cause=cause))


@contextmanager
def isolated(on_failure: Callable[[str], object]) -> Iterator[None]:
    """If the block fails, only its own writes are undone, and `on_failure` gets the cause."""
    with transaction():
        try:
            with db.session.begin_nested():
                yield
        except OUTAGES:
            raise
        except Refusal as refusal:
            on_failure(refusal.message)
        except Exception as error:
            # Its text may hold another team's data, so that stays in the log.
            log.exception("A step failed for one row. The others go on")
            on_failure(f"An internal error ({type(error).__name__}), which Rota's log describes.")


def in_one_batch(
    items: Sequence[T], act: Callable[[Sequence[T]], R], on_failure: Callable[[T, str], object]
) -> list[R]:
    """Act on all in one transaction. If that fails, act on each alone. Returns each call's result."""
    try:
        with transaction():
            return [act(items)]
    except OUTAGES:
        raise
    except Exception:
        results = []
        for item in items:
            with isolated(partial(on_failure, item)):
                results.append(act([item]))
        return results
