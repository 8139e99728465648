"""Calls the waiting runs whose turn has come: it makes them ready, and admission gives them units.

This has a transaction of its own, after the change that allows it, because it locks the jobs of
other runs. The process that made the change does it at once, and the sweep does it if that one dies.
"""

import logging
from collections import Counter
from collections.abc import Collection
from datetime import datetime, timedelta
from functools import partial

import sqlalchemy as sa

from portal.db import OUTAGES, after_commit, cause_of, db, list_parameter, transaction
from portal.isolation import catch_failure
from portal.scheduler.runs.models import WaitsFor, lock_jobs_of, run_rows, runs
from portal.scheduler.runs.resources import leftovers, rules
from portal.scheduler.runs.resources.lines import Lines
from portal.scheduler.runs.resources.models import allocations, changes, requests
from portal.scheduler.runs.transitions import Transitions

log = logging.getLogger(__name__)

# If no worker comes for a run this long after its turn has come, runs for elsewhere go ahead.
PATIENCE = timedelta(seconds=5)
# The most runs to call in one transaction. Admitting any of them leads to another dispatch.
BATCH = 500

_ADD_CHANGE = changes.insert()
_CHANGES = sa.select(changes.c.id).where(changes.c.team_id == sa.bindparam("team")).limit(5000)
_NOT_CALLED = requests.c.called_at.is_(None)
_LINES_OF_RUNS = (
    sa.select(requests.c.run_id, sa.func.count())
    .where(requests.c.run_id.in_(list_parameter("ids")), _NOT_CALLED)
    .group_by(requests.c.run_id)
)
_BOX_HAS_ITS_UNITS = sa.select(requests.c.run_id).where(
    requests.c.team_id == sa.bindparam("team"),
    requests.c.for_box_id.is_not(None),
    _NOT_CALLED,
    sa.exists().where(allocations.c.run_id == requests.c.for_box_id),
)
_IS_UNANSWERED = sa.and_(
    requests.c.called_at.is_not(None),
    requests.c.called_at <= sa.bindparam("edge"),
    ~requests.c.is_passed_over,
)
_TEAMS_TO_SWEEP = sa.union_all(
    sa.select(changes.c.team_id),
    sa.select(requests.c.team_id).where(_IS_UNANSWERED),
    leftovers.CAN_BE_FREED.with_only_columns(allocations.c.team_id),
)
HAS_WORK = sa.or_(
    sa.select(changes.c.id).exists(),
    sa.exists().where(requests.c.called_at.is_not(None), ~requests.c.is_passed_over),
    leftovers.CAN_BE_FREED.exists(),
)


def note_change(team_ids: Collection[int], now: datetime) -> None:
    """Call this in any transaction that may let these teams' lines move."""
    for team_id in team_ids:
        db.session.connection().execute(_ADD_CHANGE, {"team_id": team_id})
        after_commit(("resources", team_id), partial(_after_change, team_id, now))


def _after_change(team_id: int, now: datetime) -> None:
    """The change has committed, so a failure here must not look like its own."""
    try:
        with catch_failure():
            dispatch(team_id, now)
    except OUTAGES as outage:
        db.session.rollback()
        log.warning("Runs that wait for resources are left to the sweep: %s", cause_of(outage))


def sweep(now: datetime) -> None:
    """While nothing changes this is one statement, which reads no waiting run."""
    edge = {"edge": now - PATIENCE}
    for team_id in set(db.session.connection().scalars(_TEAMS_TO_SWEEP, edge)):
        with catch_failure():
            _pass_over_unanswered(team_id, edge)
            dispatch(team_id, now)


def _pass_over_unanswered(team_id: int, edge: dict[str, datetime]) -> None:
    unanswered = (requests.c.team_id == team_id, _IS_UNANSWERED)
    if run_ids := db.session.scalars(sa.select(requests.c.run_id).where(*unanswered), edge).all():
        with transaction():
            lock_jobs_of(run_ids)
            update = requests.update().where(*unanswered, requests.c.run_id.in_(run_ids))
            db.session.execute(update.values(is_passed_over=True), edge)
            db.session.execute(_ADD_CHANGE, {"team_id": team_id})


def dispatch(team_id: int, now: datetime) -> None:
    leftovers.free(team_id)
    with transaction():
        # The changes are read first, so that one which commits during this is not deleted.
        seen = db.session.connection().scalars(_CHANGES, {"team": team_id}).all()
        if run_ids := _next_in_line(team_id):
            _call(run_ids[:BATCH], now)
        db.session.execute(changes.delete().where(changes.c.id.in_(seen)))


def _next_in_line(team_id: int) -> list[int]:
    lines, served_in = Lines(team_id), Counter[int]()
    every_line = list(lines.all())
    if not every_line:
        return []
    for source, within_id in every_line:
        front = lines.front(source, within_id)
        own = {each.place.run_id for each in front if within_id or each.place.is_outside}
        served_in.update(each for each in rules.served(front, lines.free(source)) if each in own)
    connection = db.session.connection()
    found = list(connection.scalars(_BOX_HAS_ITS_UNITS, {"team": team_id}))
    if served_in:
        waits_in = dict(connection.execute(_LINES_OF_RUNS, {"ids": list(served_in)}).all())
        found += [run_id for run_id, count in served_in.items() if waits_in.get(run_id) == count]
    return found


def _call(run_ids: list[int], now: datetime) -> None:
    lock_jobs_of(run_ids)
    transitions = Transitions(now)
    for run in run_rows(runs.c.id.in_(run_ids)):
        if run.waits_for is WaitsFor.RESOURCE:
            transitions.set(run, waits_for=None, ready_at=now)
    transitions.write()
    called = requests.update().where(requests.c.run_id.in_(run_ids), _NOT_CALLED)
    db.session.execute(called.values(called_at=now))
