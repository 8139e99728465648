"""Lets an extra run that has succeeded start its job's dependants after all."""

from datetime import datetime

from portal.accounts.models import Right, User
from portal.db import db, transaction
from portal.errors import Conflict
from portal.scheduler.jobs import job_access
from portal.scheduler.jobs.models import JobState
from portal.scheduler.runs import completion
from portal.scheduler.runs.backfills import is_in_a_backfill
from portal.scheduler.runs.job_status import status_of
from portal.scheduler.runs.models import Run, RunState
from portal.scheduler.runs.transitions import Ending


def why_not(run: Run) -> str | None:
    if run.counts_for_dependants:
        return "This run counts for its dependants already."
    if run.state is not RunState.SUCCEEDED:
        return "Only a run that has succeeded can release dependants afterwards."
    if run.box_run_id or is_in_a_backfill(run):
        return "This run is part of a box's run, a fan-out or a backfill."
    if run.job.state is JobState.DELETED:
        return "This job is deleted."
    result_at = status_of(run.job).result_at
    if result_at and run.finished_at and result_at > run.finished_at:
        return "The job has had a newer result since."
    return None


@transaction()
def release(actor: User, run: Run, now: datetime) -> None:
    job_access.authorize_and_lock(actor, run.job, Right.OPERATE)
    db.session.refresh(run)
    if problem := why_not(run):
        raise Conflict(problem)
    run.counts_for_dependants = True
    db.session.flush()
    ending = Ending(run, run.state, run.finished_at or now, run.exit_code)
    completion.after_runs_end([ending], now)
    job_access.record_audit(actor, "dependants_released", run.job, now, f"run {run.id}")
    db.session.refresh(run)
