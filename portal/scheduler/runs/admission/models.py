"""The limits of pools, and maintenance windows."""

from datetime import datetime

from sqlalchemy.orm import Mapped, mapped_column

from portal.db import Model


class Pool(Model):
    """A pool's limit on how many runs it has running at once. A pool with no limit has no row."""

    __tablename__ = "pools"

    name: Mapped[str] = mapped_column(primary_key=True)
    max_running: Mapped[int]


class MaintenanceWindow(Model):
    """A time in which no run starts in one pool or, if `pool` is None, in any."""

    __tablename__ = "closures"

    id: Mapped[int] = mapped_column(primary_key=True)
    pool: Mapped[str | None]
    starts_at: Mapped[datetime]
    ends_at: Mapped[datetime]
    reason: Mapped[str]
    after_restore: Mapped[bool] = mapped_column(default=False)
    last_run_id: Mapped[int | None]  # after a restore, the newest run that the backup had
