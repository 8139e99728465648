"""Declaring and ending maintenance windows, and the one that follows a restore."""

from datetime import datetime
from typing import Annotated, NamedTuple

import sqlalchemy as sa
from pydantic import Field

from portal.accounts import audit
from portal.accounts.models import User
from portal.db import db, transaction
from portal.errors import Conflict, Invalid
from portal.fields import Input, Line, Moment, Required, Slug
from portal.scheduler.actions.pools import require_pool
from portal.scheduler.jobs.models import lock_jobs
from portal.scheduler.runs import completion
from portal.scheduler.runs.admission.maintenance_windows import MAY_HAVE_RUN, in_force
from portal.scheduler.runs.admission.models import MaintenanceWindow
from portal.scheduler.runs.admission.wait import readmit
from portal.scheduler.runs.models import ROTA, RunState, WaitsFor, run_rows, runs
from portal.scheduler.runs.transitions import Transitions
from portal.text import iso
from portal.timetable.slots import END_OF_TIME


class Maintenance(Input):
    pool: Slug | None = Field(None, description="Without it, the whole company.")
    starts_at: Moment | None = None
    ends_at: Moment
    reason: Annotated[Line, Field(max_length=300), Required]


class Ended(NamedTuple):
    had_begun: bool
    still_held: set[str | None]  # the pools that other windows cover, where None means all of them


@transaction()
def declare(actor: User, given: Maintenance, now: datetime) -> MaintenanceWindow:
    if given.pool:
        require_pool(given.pool, "pool")
    window = MaintenanceWindow(**given.model_dump() | {"starts_at": given.starts_at or now})
    if window.ends_at <= max(window.starts_at, now):
        raise Invalid("It must end after it starts, and in the future.", "ends_at")
    db.session.add(window)
    db.session.flush()
    detail = f"{iso(window.starts_at)} to {iso(window.ends_at)}: {window.reason}"
    audit.record(actor, "system.maintenance_declared", window.pool or "everything", now, detail)
    return window


@transaction()
def end(actor: User | str, window: MaintenanceWindow, now: datetime) -> Ended:
    if window.ends_at <= now:
        raise Conflict("That maintenance window is already over.")
    had_begun = window.starts_at <= now
    window.starts_at, window.ends_at = min(window.starts_at, now), now
    if window.after_restore:
        _cancel_what_may_have_run(window, now)
    readmit(runs.c.waits_for == WaitsFor.MAINTENANCE, now)
    verb = "released" if window.after_restore else "maintenance_ended"
    audit.record(actor, f"system.{verb}", window.pool or "everything", now)
    others = (each for each in in_force(now) if not window.pool or each.pool in (None, window.pool))
    return Ended(had_begun, {each.pool for each in others})


def hold_after_restore(now: datetime) -> None:
    last_run = db.session.scalar(sa.select(sa.func.max(runs.c.id)))
    db.session.execute(
        sa.delete(MaintenanceWindow).where(
            MaintenanceWindow.after_restore, MaintenanceWindow.ends_at > now
        )
    )
    db.session.add(
        MaintenanceWindow(
            starts_at=now,
            ends_at=END_OF_TIME,
            reason="Restored",
            after_restore=True,
            last_run_id=last_run or 0,
        )
    )


def _cancel_what_may_have_run(window: MaintenanceWindow, now: datetime) -> None:
    """The original Rota went on after its backup, so it may have run any of these runs already."""
    requested_by_rota = sa.func.coalesce(runs.c.requested_by, ROTA) == ROTA
    doubtful = sa.and_(
        runs.c.state.in_([RunState.SCHEDULED, RunState.WAITING]),
        runs.c.due_at <= now,
        (runs.c.id <= window.last_run_id) | requested_by_rota,
    )
    lock_jobs(sa.select(runs.c.job_id).where(doubtful))
    transitions = Transitions(now)
    for run in run_rows(doubtful):
        transitions.move(run, RunState.CANCELLED, MAY_HAVE_RUN)
    completion.apply(transitions)
