"""Runs a failed job's repair job, and replays the failed run once that has succeeded."""

from datetime import datetime

import sqlalchemy as sa

from portal.alerts import run_alerts
from portal.alerts.incidents import Alerts
from portal.alerts.models import DeadLetter, DeadLetterState, Incident, IncidentKind
from portal.db import db
from portal.errors import Refusal
from portal.scheduler.actions import manual_runs
from portal.scheduler.jobs import references
from portal.scheduler.jobs.models import Job
from portal.scheduler.runs import parameter_values
from portal.scheduler.runs.creation import NewRun
from portal.scheduler.runs.models import FAILURES, ROTA, Run, RunState, Trigger, correlation_of
from portal.scheduler.runs.run_date import RunDate


def is_unsafe_to_replay(run: Run) -> bool:
    """A lost run may have done its work, so only a job that is safe to repeat is replayed unasked."""
    return run.state is RunState.LOST and not (run.job.live and run.job.live.spec.safe_to_repeat)


def start(run: Run, dead_letter: DeadLetter, now: datetime) -> bool:
    """Returns whether a repair is now under way. If none is, the caller raises the alert."""
    reference = run.job.live and run.job.live.spec.repair_job
    # A repair is tried once: not for a run that Rota asked for, nor while an alert is open.
    alerted = sa.select(Incident.id).where(
        Incident.job_id == run.job_id,
        Incident.closed_at.is_(None),
        Incident.kind.in_([IncidentKind.FAILED, IncidentKind.LOST]),
    )
    if not reference or run.requested_by == ROTA or db.session.scalar(alerted.limit(1)):
        return False
    repair_job = db.session.get_one(Job, references.id_of(reference))
    under_way = sa.select(Run.id).filter_by(
        job_id=repair_job.id, requested_by=ROTA, finished_at=None
    )
    under_way = under_way.filter_by(business_date=RunDate.of(run).day)
    try:
        manual_runs.lock_with_box(ROTA, repair_job)
        if stopped := repair_job.stopped_as:
            raise Refusal(f"It is {stopped}.")
        new = NewRun(
            repair_job,
            Trigger.AD_HOC,
            now,
            date=RunDate.of(run).chosen()._replace(origin_slot=None, along_from=None),
            parameters=parameter_values.checked(repair_job, {}),
            counts_for_dependants=False,
            correlation=correlation_of(run),
        )
        dead_letter.repair_run_id = (
            db.session.scalar(under_way.limit(1)) or manual_runs.request(ROTA, new, now).id
        )
    except Refusal as refusal:
        dead_letter.note = f"Its repair job did not run. {refusal.message}"
        return False
    dead_letter.state = DeadLetterState.REPAIRING
    return True


def follow_up(dead_letter: DeadLetter, raised: Alerts) -> None:
    run, repair = (
        db.session.get_one(Run, each) for each in (dead_letter.run_id, dead_letter.repair_run_id)
    )
    if run.state is RunState.SUCCEEDED:
        dead_letter.state = DeadLetterState.SETTLED
        dead_letter.note = "Its worker came back, and it had succeeded."
        return
    dead_letter.state = DeadLetterState.OPEN
    if repair.state is not RunState.SUCCEEDED:
        dead_letter.note = f"Its repair job did not succeed either (run {repair.id})."
    elif is_unsafe_to_replay(run):
        dead_letter.note = "Its repair job ran, but the job is not safe to repeat unasked."
    elif stopped := run.job.stopped_as:
        dead_letter.note = f"Its repair job ran, but the job is now {stopped}."
    else:
        dead_letter.replay_run_id = manual_runs.rerun(
            ROTA, run, manual_runs.RunOptions(), raised.now
        ).id
        dead_letter.state = DeadLetterState.REPLAYED
        dead_letter.note = "Replayed after its repair job ran."
        return
    run_alerts.raise_for(run, raised, dead_letter.note)


def leave_to_a_person(dead_letter: DeadLetter, raised: Alerts, cause: str) -> None:
    dead_letter.state = DeadLetterState.OPEN
    dead_letter.note = f"It was not replayed after its repair. {cause}"
    run = db.session.get_one(Run, dead_letter.run_id)
    if run.state in FAILURES:
        run_alerts.raise_for(run, raised, dead_letter.note)
