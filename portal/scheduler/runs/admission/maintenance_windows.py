"""Maintenance windows, pools' limits, and the hold that follows a restore."""

from collections.abc import Sequence
from datetime import datetime
from typing import Any

import sqlalchemy as sa

from portal.db import db
from portal.fields import iso
from portal.scheduler.jobs.models import lock_jobs
from portal.scheduler.runs.models import MaintenanceWindow, RunState
from portal.scheduler.runs.transitions import Transitions, runs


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


def held_after_restore(now: datetime) -> bool:
    held = sa.exists().where(MaintenanceWindow.after_restore, MaintenanceWindow.ends_at > now)
    return bool(db.session.scalar(sa.select(held)))


def readmit(which: Any, now: datetime) -> None:
    """Held runs keep their order, as those that are ready together start by id."""
    held = runs.select().where(runs.c.state == RunState.WAITING, which)
    lock_jobs(held.with_only_columns(runs.c.job_id))
    transitions = Transitions(now)
    for run in db.session.execute(held).all():
        transitions.set(run, hold=None, ready_at=now)
    transitions.write()


HELD_AFTER_RESTORE = "Scheduling is held after a restore, until an admin releases it."


def held_by(closure: MaintenanceWindow) -> str:
    if closure.after_restore:
        return HELD_AFTER_RESTORE
    return f"Held for maintenance until {iso(closure.ends_at)}: {closure.reason}"
