"""Maintenance windows, pools' limits, and the hold that follows a restore."""

from collections.abc import Sequence
from datetime import datetime
from typing import Annotated, Any

import sqlalchemy as sa
from pydantic import Field

from portal.accounts import audit
from portal.accounts.models import DEFAULT_POOL, Grant, User
from portal.db import db, transaction
from portal.errors import Conflict, Invalid
from portal.fields import Input, Line, Moment, Required, Slug, iso
from portal.runtime.heartbeats import Process
from portal.scheduler.jobs.models import Job, lock_jobs
from portal.scheduler.runs import completion
from portal.scheduler.runs.models import ROTA, MaintenanceWindow, Pool, RunState, WaitsFor
from portal.scheduler.runs.transitions import Transitions, runs
from portal.timetable.slots import END_OF_TIME


class Maintenance(Input):
    pool: Slug | None = Field(None, description="Without it, the whole company.")
    starts_at: Moment | None = None
    ends_at: Moment
    reason: Annotated[Line, Field(max_length=300), Required]


class PoolLimit(Input):
    name: Slug
    max_running: int | None = Field(None, ge=1, le=1_000_000)


def coming(now: datetime) -> Sequence[MaintenanceWindow]:
    return db.session.scalars(
        sa.select(MaintenanceWindow)
        .where(MaintenanceWindow.ends_at > now)
        .order_by(MaintenanceWindow.starts_at)
    ).all()


def in_force(now: datetime) -> Sequence[MaintenanceWindow]:
    """The one that ends last comes first."""
    found = sa.select(MaintenanceWindow).where(
        MaintenanceWindow.starts_at <= now, MaintenanceWindow.ends_at > now
    )
    return db.session.scalars(found.order_by(MaintenanceWindow.ends_at.desc())).all()


def known_pools() -> list[str]:
    """A pool exists once a worker serves it, or a grant, a job or a limit names it."""
    named: sa.CompoundSelect[str | None] = sa.union(
        sa.select(Grant.pool), sa.select(Job.pool), sa.select(Pool.name)
    )
    served = (pool for pools in db.session.scalars(sa.select(Process.pools)) for pool in pools)
    return sorted({DEFAULT_POOL, *served, *filter(None, db.session.scalars(named))})


def _require_pool(name: str, field: str) -> None:
    if name not in (known := known_pools()):
        raise Invalid(f"There is no pool {name!r}. The pools are: {', '.join(known)}.", field)


def held_after_restore(now: datetime) -> bool:
    held = sa.exists().where(MaintenanceWindow.after_restore, MaintenanceWindow.ends_at > now)
    return bool(db.session.scalar(sa.select(held)))


@transaction()
def declare(actor: User, given: Maintenance, now: datetime) -> MaintenanceWindow:
    if given.pool:
        _require_pool(given.pool, "pool")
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


def readmit(which: Any, now: datetime) -> None:
    """Held runs keep their order, as those that are ready together start by id."""
    held = runs.select().where(runs.c.state == RunState.WAITING, which)
    lock_jobs(held.with_only_columns(runs.c.job_id))
    transitions = Transitions(now)
    for run in db.session.execute(held).all():
        transitions.set(run, hold=None, ready_at=now)
    transitions.write()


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


@transaction()
def limit_pool(actor: User, given: PoolLimit, now: datetime) -> bool:
    """Says whether that is a change."""
    _require_pool(given.name, "name")
    if (
        db.session.scalar(sa.select(Pool.max_running).filter_by(name=given.name))
        == given.max_running
    ):
        return False
    db.session.execute(sa.delete(Pool).filter_by(name=given.name))
    if given.max_running:
        db.session.add(Pool(name=given.name, max_running=given.max_running))
    audit.record(
        actor, "system.pool_limited", given.name, now, str(given.max_running or "no limit")
    )
    return True
