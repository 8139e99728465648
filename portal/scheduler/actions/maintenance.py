"""Declaring and ending maintenance windows, and the one that follows a restore."""

from datetime import datetime
from typing import Annotated

import sqlalchemy as sa
from pydantic import Field

from portal.accounts import audit
from portal.accounts.models import User
from portal.db import db, transaction
from portal.errors import Conflict, Invalid
from portal.fields import Input, Line, Moment, Required, Slug, iso
from portal.scheduler.actions.pools import require_pool
from portal.scheduler.jobs.models import lock_jobs
from portal.scheduler.runs import completion
from portal.scheduler.runs.admission.maintenance_windows import in_force, readmit
from portal.scheduler.runs.models import ROTA, MaintenanceWindow, RunState, WaitsFor
from portal.scheduler.runs.transitions import Transitions, runs
from portal.timetable.slots import END_OF_TIME


class Maintenance(Input):
    pool: Slug | None = Field(None, description="Without it, the whole company.")
    starts_at: Moment | None = None
    ends_at: Moment
    reason: Annotated[Line, Field(max_length=300), Required]


@transaction()
def declare(actor: User, given: Maintenance, now: datetime) -> MaintenanceWindow:
    if given.pool:
        require_pool(given.pool, "pool")
    closure = MaintenanceWindow(**given.model_dump() | {"starts_at": given.starts_at or now})
    if closure.ends_at <= max(closure.starts_at, now):
        raise Invalid("It must end after it starts, and in the future.", "ends_at")
    db.session.add(closure)
    db.session.flush()
    detail = f"{iso(closure.starts_at)} to {iso(closure.ends_at)}: {closure.reason}"
    audit.record(actor, "system.maintenance_declared", closure.pool or "everything", now, detail)
    return closure


@transaction()
def end(actor: User | str, closure: MaintenanceWindow, now: datetime) -> str:
    """Returns what that comes to, in words."""
    if closure.ends_at <= now:
        raise Conflict("That is already over.")
    had_begun = closure.starts_at <= now
    closure.starts_at, closure.ends_at = min(closure.starts_at, now), now
    if closure.after_restore:
        _drop_what_may_have_run(closure, now)
    readmit(runs.c.hold == WaitsFor.CLOSURE, now)
    verb = "released" if closure.after_restore else "maintenance_ended"
    audit.record(actor, f"system.{verb}", closure.pool or "everything", now)
    if not had_begun:
        return "The maintenance window is called off. It had not begun."
    ended = "The hold is released." if closure.after_restore else "The maintenance window is over."
    still = [
        each for each in in_force(now) if not closure.pool or each.pool in (None, closure.pool)
    ]
    if not still:
        return f"{ended} Runs may start again."
    pools = {each.pool for each in still}
    where = "" if None in pools else f" in {', '.join(sorted(filter(None, pools)))}"
    return f"{ended} Runs are still held{where}, for another reason."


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


def _drop_what_may_have_run(closure: MaintenanceWindow, now: datetime) -> None:
    """The Rota that was backed up went on afterwards, and may have done any of these."""
    doubtful = runs.select().where(
        runs.c.state.in_([RunState.SCHEDULED, RunState.WAITING]),
        runs.c.due_at <= now,
        (runs.c.id <= closure.last_run_id) | (sa.func.coalesce(runs.c.requested_by, ROTA) == ROTA),
    )
    lock_jobs(doubtful.with_only_columns(runs.c.job_id))
    transitions = Transitions(now)
    for run in db.session.execute(doubtful).all():
        transitions.move(
            run,
            RunState.CANCELLED,
            "It fell due before the restored Rota was released, so may have run already.",
        )
    completion.apply(transitions)
