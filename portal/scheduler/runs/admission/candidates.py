"""Reads runs that are ready, with all that the admission checks need, in one query."""

from collections.abc import Sequence
from datetime import datetime
from typing import Any, Protocol

import sqlalchemy as sa

from portal.accounts.models import Grant, Team
from portal.db import db, list_parameter, table
from portal.scheduler.jobs.models import Mode, Version
from portal.scheduler.jobs.parameters import Values
from portal.scheduler.runs.admission import maintenance_windows
from portal.scheduler.runs.admission.limits import LimitedRun
from portal.scheduler.runs.admission.models import Pool
from portal.scheduler.runs.backfills import in_a_backfill, is_in_a_backfill
from portal.scheduler.runs.job_status import jobs
from portal.scheduler.runs.models import OUT_OF_THE_QUEUE, begun, begun_ids, runs


class Candidate(LimitedRun, Protocol):
    """A row of `QUERY`."""

    body: str  # of the run's version, as JSON
    mode: Mode | None
    busy_until: datetime | None
    job_has_begun: bool  # one of the job's runs has started and not ended
    behind_another: bool  # another of the job's runs is ahead of it in the job's queue
    parent_is_over: bool  # the run of its box or fan-out has ended, or is being stopped
    parent_uses_resources: bool
    parent_parameters: Values | None
    maintenance_window_id: int | None
    granted: bool
    account: str | None
    folders: list[dict[str, Any]] | None
    home: str | None


_versions, _grants, _other = table(Version), table(Grant), runs.alias("other")
BODY = sa.cast(_versions.c.body, sa.Text).label("body")
_NOW = sa.bindparam("now", type_=runs.c.due_at.type)
_BEHIND_ANOTHER = sa.exists().where(
    _other.c.job_id == runs.c.job_id,
    _other.c.finished_at.is_(None),
    _other.c.waits_for.is_(None)
    | sa.and_(*(_other.c.waits_for != each for each in OUT_OF_THE_QUEUE)),
    # The rule below implies this. It keeps the first of a long queue from reading all the rest.
    _other.c.due_at
    <= sa.case((in_a_backfill(runs) & (runs.c.due_at < _NOW), _NOW), else_=runs.c.due_at),
    # A job's runs go in due order, except that a backfill gives way to any other run that is due.
    sa.case(
        (
            in_a_backfill(_other) == in_a_backfill(runs),
            sa.tuple_(_other.c.due_at, _other.c.id) < sa.tuple_(runs.c.due_at, runs.c.id),
        ),
        else_=in_a_backfill(runs) & (_other.c.due_at <= _NOW),
    ),
)
_JOB_HAS_BEGUN = sa.exists(begun_ids(begun.c.job_id == runs.c.job_id).scalar_subquery())
_PARENT_IS_OVER = sa.exists().where(
    _other.c.id == runs.c.box_run_id,
    _other.c.finished_at.is_not(None) | _other.c.stop_reason.is_not(None),
)
_PARENT_USES_RESOURCES = sa.exists().where(
    _other.c.id == runs.c.box_run_id, _other.c.uses_resources
)
QUERY = (
    sa.select(
        runs,
        jobs.c.busy_until,
        jobs.c.mode,
        BODY,
        _grants.c.account,
        _grants.c.folders,
        _grants.c.pool.is_not(None).label("granted"),
        _JOB_HAS_BEGUN.label("job_has_begun"),
        sa.case((runs.c.item.is_(None), _BEHIND_ANOTHER), else_=False).label("behind_another"),
        _PARENT_IS_OVER.label("parent_is_over"),
        _PARENT_USES_RESOURCES.label("parent_uses_resources"),
        sa.select(_other.c.parameters)
        .where(_other.c.id == runs.c.box_run_id)
        .label("parent_parameters"),
        maintenance_windows.covering_the_run(_NOW).label("maintenance_window_id"),
        sa.select(Team.home).where(Team.id == runs.c.team_id).label("home"),
        sa.select(Team.max_running).where(Team.id == runs.c.team_id).label("team_limit"),
        sa.select(Pool.max_running).where(Pool.name == runs.c.pool).label("pool_limit"),
    )
    .join_from(runs, jobs)
    .join(_versions, (_versions.c.job_id == runs.c.job_id) & (_versions.c.number == runs.c.version))
    .outerjoin(_grants, (_grants.c.team_id == runs.c.team_id) & (_grants.c.pool == runs.c.pool))
    .where(runs.c.id.in_(list_parameter("ids")))
)


def ready(run_ids: Sequence[int], now: datetime) -> list[Candidate]:
    """Returns those of these runs that are still ready, in the order to try them."""
    found: Sequence[Candidate] = (
        db.session.connection().execute(QUERY, {"ids": run_ids, "now": now}).all()
    )
    due = [run for run in found if run.ready_at and run.ready_at <= now]
    return sorted(due, key=_order)


def _order(run: Candidate) -> tuple[bool, bool, datetime, int]:
    """Backfills come last.

    Other runs' retries come first, since a later slot can only replace a run that is running.
    """
    is_backfill = is_in_a_backfill(run)
    return is_backfill, is_backfill or not run.attempts, run.due_at, run.id
