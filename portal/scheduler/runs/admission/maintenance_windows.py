"""No run starts during a maintenance window. A restore opens one, which an admin must end."""

from collections.abc import Sequence
from datetime import datetime

import sqlalchemy as sa

from portal.db import db
from portal.runtime.sweeps import TimeInSql
from portal.scheduler.runs.admission.models import MaintenanceWindow
from portal.scheduler.runs.admission.wait import Wait
from portal.scheduler.runs.models import WaitsFor, runs
from portal.scheduler.runs.reasons import Reason, ReasonCode
from portal.text import iso

HELD_AFTER_RESTORE = "Scheduling is held after a restore, until an admin releases it."
MAY_HAVE_RUN = Reason(
    ReasonCode.RESTORED,
    "It fell due before the restored Rota was released, so may have run already.",
)


def coming(now: datetime) -> Sequence[MaintenanceWindow]:
    """Returns the windows that are in force or still to come, earliest first."""
    found = sa.select(MaintenanceWindow).where(MaintenanceWindow.ends_at > now)
    return db.session.scalars(found.order_by(MaintenanceWindow.starts_at)).all()


def _in_force(now: TimeInSql) -> sa.Select[MaintenanceWindow]:
    found = sa.select(MaintenanceWindow).where(
        MaintenanceWindow.starts_at <= now, MaintenanceWindow.ends_at > now
    )
    return found.order_by(MaintenanceWindow.ends_at.desc())


def in_force(now: datetime) -> Sequence[MaintenanceWindow]:
    """The window that ends last comes first."""
    return db.session.scalars(_in_force(now)).all()


def covering_the_run(now: sa.BindParameter[datetime]) -> sa.ScalarSelect[int]:
    """For a query of runs: the id of the last window to end of those that cover each run's pool."""
    covers = MaintenanceWindow.pool.is_(None) | (MaintenanceWindow.pool == runs.c.pool)
    found = _in_force(now).with_only_columns(MaintenanceWindow.id).where(covers)
    return found.limit(1).scalar_subquery()


def check(window_id: int | None) -> Wait | None:
    """`window_id` is what `covering_the_run` found."""
    if window_id is None:
        return None
    window = db.session.get_one(MaintenanceWindow, window_id)
    return Wait(WaitsFor.MAINTENANCE, reason_for(window), window.ends_at)


def reason_for(window: MaintenanceWindow) -> Reason:
    if window.after_restore:
        return Reason(ReasonCode.RESTORED, HELD_AFTER_RESTORE)
    text = f"Held for maintenance until {iso(window.ends_at)}: {window.reason}"
    return Reason(ReasonCode.MAINTENANCE, text)


def restore_window_is_open(now: TimeInSql) -> sa.Exists:
    return sa.exists().where(MaintenanceWindow.after_restore, MaintenanceWindow.ends_at > now)


def held_after_restore(now: datetime) -> bool:
    return bool(db.session.scalar(sa.select(restore_window_is_open(now))))
