"""Finds ready runs in SQL that no message has brought, so that they start even with no Redis."""

from collections.abc import Collection
from datetime import datetime, timedelta

import sqlalchemy as sa

from portal.accounts.models import Team
from portal.db import db
from portal.runtime.sweeps import WorkCheck, now_in_sql
from portal.scheduler.runs.backfills import in_a_backfill
from portal.scheduler.runs.enqueue import ReadyRun
from portal.scheduler.runs.models import Run
from portal.scheduler.runs.placement import EVERY_MACHINE

# The worker that got a run's message has this long to claim it before other workers look for it.
HEAD_START = timedelta(milliseconds=250)
BATCH = 200

_READY = sa.select(Run.id, Run.pool, Run.team_id, Run.ready_at, in_a_backfill(), Run.box_run_id)


def any_overdue(pools: Collection[str]) -> WorkCheck:
    overdue = (Run.ready_at <= now_in_sql(-HEAD_START)) & (Run.team_id == Team.id)
    return sa.select(Team.id).where(sa.exists().where(Run.pool.in_(pools), overdue)).exists()


def overdue(pools: Collection[str], now: datetime) -> list[ReadyRun]:
    return [run for pool in pools for run in of_pool(pool, now - HEAD_START)]


def of_pool(pool: str, until: datetime) -> list[ReadyRun]:
    """Returns runs that are ready by then, and that anything in the pool may claim."""
    unbound = sa.func.coalesce(Run.machine, EVERY_MACHINE) == EVERY_MACHINE
    return _oldest((Run.pool == pool) & (Run.ready_at <= until) & unbound)


def of_machine(pool: str, machine: str, until: datetime) -> list[ReadyRun]:
    return _oldest((Run.pool == pool) & (Run.ready_at <= until) & (Run.machine == machine))


def _oldest(ready: sa.ColumnElement[bool]) -> list[ReadyRun]:
    """Returns each team's oldest ready runs. A long backfill or a large box hides no others."""
    found: list[ReadyRun] = []
    teams = sa.select(Team.id).where(sa.exists().where(ready, Run.team_id == Team.id))
    for team_id in db.session.scalars(teams).all():
        query = _READY.where(ready, Run.team_id == team_id).order_by(Run.ready_at).limit(BATCH)
        oldest = list(map(ReadyRun._make, db.session.execute(query)))
        if len(oldest) == BATCH and any(run.is_backfill for run in oldest):
            oldest += map(ReadyRun._make, db.session.execute(query.where(~in_a_backfill())))
        if len(oldest) >= BATCH and any(run.box_run_id for run in oldest):
            large = {run.box_run_id for run in oldest if run.box_run_id}
            others = query.where(sa.func.coalesce(Run.box_run_id, 0).not_in(large))
            oldest += map(ReadyRun._make, db.session.execute(others))
        found += oldest
    return found
