"""Finds the later runs that are doing, or have done, the work of earlier ones."""

from collections.abc import Collection
from operator import attrgetter

import sqlalchemy as sa

from portal.db import db
from portal.scheduler.runs.models import HAS_SUCCEEDED, Run, RunState, Trigger


def under_way(runs: Collection[Run]) -> dict[int, int]:
    """Returns the id of the open rerun of each of these runs that has one."""
    query = sa.select(Run.replay_of, Run.id).where(
        Run.job_id.in_({run.job_id for run in runs}),
        Run.finished_at.is_(None),
        Run.replay_of.in_({run.replay_of or run.id for run in runs}),
    )
    found = dict(db.session.execute(query).all())
    return {run.id: other for run in runs if (other := found.get(run.replay_of or run.id))}


def mended_by(runs: Collection[Run]) -> dict[int, int]:
    """Returns, for each of these runs that did not succeed, a later success that did its work.

    That is a rerun of it or of its box, a mark, a force start, or a run that was asked for its date.
    """
    undone = [run for run in runs if not run.is_open and run.state is not RunState.SUCCEEDED]
    later = sa.select(Run).where(
        Run.job_id.in_({run.job_id for run in undone}),
        Run.business_date.in_({run.business_date for run in undone}),
        Run.id > min((run.id for run in undone), default=0),
        HAS_SUCCEEDED,
        Run.replay_of.is_not(None) | Run.forced | Run.date_is_chosen,
    )
    successes = db.session.scalars(later).all() if undone else []
    return {run.id: it.id for run in undone for it in successes if _did_the_work_of(it, run)}


def _did_the_work_of(success: Run, run: Run) -> bool:
    if success.id < run.id:
        return False
    if success.replay_of:
        if success.replay_of == (run.replay_of or run.id):
            return True
        # It may repeat a force start, or a run for the date, which would have done the work.
        original = db.session.get(Run, success.replay_of)
        if original is None or not (original.forced or original.date_is_chosen):
            return False
        return _did_the_work_of(original, run)
    work = attrgetter("job_id", "business_date", "item", "parameters")
    is_another_slot = success.trigger is Trigger.BACKFILL and success.due_at != run.due_at
    return work(success) == work(run) and not is_another_slot


def why_none_is_needed(past: Run) -> str | None:
    if past.state is RunState.SUCCEEDED:
        return "It has succeeded."
    other = mended_by([past]).get(past.id)
    return f"Run {other} has done its work since." if other else None
