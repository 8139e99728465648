"""Which pools exist, and setting a pool's limit."""

from datetime import datetime

import sqlalchemy as sa
from pydantic import Field

from portal.accounts import audit
from portal.accounts.models import DEFAULT_POOL, Grant, User
from portal.db import db, transaction
from portal.errors import Invalid
from portal.fields import Input, Slug
from portal.machines.models import IS_ENROLLED, EnrolmentToken, Machine
from portal.runtime.heartbeats import Process
from portal.scheduler.jobs.models import Job
from portal.scheduler.runs.admission.models import Pool


class PoolLimit(Input):
    name: Slug
    max_running: int | None = Field(None, ge=1, le=1_000_000)


def known_pools() -> list[str]:
    """A pool exists once a worker serves it, or a machine, a grant, a job or a limit names it."""
    named: sa.CompoundSelect[str | None] = sa.union(
        sa.select(Grant.pool),
        sa.select(Job.pool),
        sa.select(Pool.name),
        sa.select(Machine.pool).where(IS_ENROLLED),
        sa.select(EnrolmentToken.pool),
    )
    served = (pool for pools in db.session.scalars(sa.select(Process.pools)) for pool in pools)
    return sorted({DEFAULT_POOL, *served, *filter(None, db.session.scalars(named))})


def require_pool(name: str, field: str) -> None:
    if name not in (known := known_pools()):
        raise Invalid(f"There is no pool {name!r}. The pools are: {', '.join(known)}.", field)


@transaction()
def limit_pool(actor: User, given: PoolLimit, now: datetime) -> bool:
    """Returns whether the limit changed."""
    require_pool(given.name, "name")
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
