"""Decides what follows from a run's end: a repair, a dead letter, an alert, or news of a success."""

from datetime import datetime
from functools import partial

import sqlalchemy as sa

from portal.alerts import incidents, recipients, repairs, run_alerts, step_replays, successes
from portal.alerts.incidents import Alerts
from portal.alerts.models import DeadLetter, DeadLetterState, Incident
from portal.db import db
from portal.isolation import isolated
from portal.outbox.models import Channel, DeliveryState, OutgoingMessage
from portal.scheduler.jobs.models import Job, JobState
from portal.scheduler.runs.failed_steps import FailedStep, Step, record_failed_step
from portal.scheduler.runs.job_status import JobStatus
from portal.scheduler.runs.models import FAILURES, Run, RunState, spec_of
from portal.scheduler.runs.notices import RunNotice
from portal.scheduler.runs.reasons import ReasonCode
from portal.tasks.models import Task, TaskState

BATCH = 100

_NOTICES = sa.select(RunNotice).order_by(RunNotice.id).limit(BATCH)
_REPAIRED = (
    sa.select(DeadLetter)
    .join(Run, Run.id == DeadLetter.repair_run_id)
    .where(DeadLetter.state == DeadLetterState.REPAIRING, Run.finished_at.is_not(None))
    .limit(BATCH)
)
_RECOVERED = (
    sa.select(Incident)
    .join(Job)
    .where(Incident.closed_at.is_(None), Incident.kind.in_(recipients.RUN_FAILURES))
    .where(
        (Job.state == JobState.DELETED)
        | ((JobStatus.succeeded_at >= Incident.last_at) & JobStatus.failed_run_id.is_(None))
    )
    .limit(BATCH)
)
_UNSENT = (
    sa.select(OutgoingMessage)
    .where(OutgoingMessage.state == DeliveryState.FAILED, OutgoingMessage.noticed.is_(False))
    .limit(BATCH)
)
_BROKEN = sa.select(Task).where(Task.state == TaskState.FAILED, Task.broken).limit(BATCH)
_STEPS = sa.select(FailedStep).filter_by(noticed=False).order_by(FailedStep.id).limit(BATCH)
HAS_WORK = sa.or_(
    *(each.exists() for each in (_NOTICES, _REPAIRED, _RECOVERED, _UNSENT, _BROKEN, _STEPS))
)
_ANYTHING = sa.select(HAS_WORK)


def triage_pending(now: datetime) -> bool:
    """Deals with one batch of each kind of failure. Returns whether there were any."""
    if not db.session.scalar(_ANYTHING):
        return False
    with incidents.changing_incidents(now) as raised:
        for notice in db.session.scalars(_NOTICES).all():
            if run := db.session.get(Run, notice.run_id):
                with isolated(
                    partial(record_failed_step, Step.TRIAGE, job_id=run.job_id, run_id=run.id)
                ):
                    _on_end(run, raised)
            db.session.delete(notice)
        for dead_letter in db.session.scalars(_REPAIRED).all():
            with isolated(partial(repairs.leave_to_a_person, dead_letter, raised)):
                repairs.follow_up(dead_letter, raised)
        for step in db.session.scalars(_STEPS).all():
            _on_failed_step(step, now)
        for incident in db.session.scalars(_RECOVERED).all():
            raised.close(
                incident, quietly=bool(incident.job and incident.job.state is JobState.DELETED)
            )
        for unsent in db.session.scalars(_UNSENT).all():
            _on_unsent_message(unsent, now)
        for task in db.session.scalars(_BROKEN).all():
            _on_broken_task(task, now)
    return True


def _on_unsent_message(message: OutgoingMessage, now: datetime) -> None:
    message.noticed = True
    # Only a team's own alerts name their address, as other mail may be to a customer.
    is_alert = message.team_id or message.channel is not Channel.EMAIL
    db.session.add(
        DeadLetter(
            message_id=message.id,
            team_id=message.team_id,
            title=f"An alert to {message.recipient}" if is_alert else "An email",
            cause=f"Could not be sent by {message.channel}: {message.problem}",
            created_at=now,
        )
    )


def _on_broken_task(task: Task, now: datetime) -> None:
    task.broken = False
    title, cause = f"A {task.kind} request", task.outcome or ""
    db.session.add(DeadLetter(task_id=task.id, title=title, cause=cause, created_at=now))


def _on_failed_step(step: FailedStep, now: datetime) -> None:
    step.noticed = True
    job = db.session.get(Job, step.job_id) if step.job_id else None
    what_happened = f"Rota failed to {step_replays.WORDS[step.step]}"
    about = {"team_id": job.team_id if job else step.team_id, "job_id": job and job.id}
    dead_letter = DeadLetter(
        step_id=step.id, cause=f"{what_happened}. {step.cause}", created_at=now, **about
    )
    dead_letter.title = job.full_name if job else "Rota"
    db.session.add(dead_letter)


def _on_end(run: Run, raised: Alerts) -> None:
    if run.is_open or run.state in (RunState.CANCELLED, RunState.SKIPPED):
        return
    earlier = (
        sa.select(DeadLetter)
        .join(Run, Run.id == DeadLetter.run_id)
        .where(
            DeadLetter.state.in_([DeadLetterState.OPEN, DeadLetterState.REPAIRING]),
            Run.job_id == run.job_id,
            sa.func.coalesce(Run.replay_of, Run.id) == (run.replay_of or run.id),
        )
    )
    for dead_letter in db.session.scalars(earlier).all():
        if dead_letter.run_id == run.id and run.state is RunState.LOST:
            return  # this loss already has its dead letter
        dead_letter.state = DeadLetterState.SETTLED
        dead_letter.note = f"Run {run.id}: {run.state.replace('_', ' ')}."
    if run.state is RunState.SUCCEEDED:
        successes.announce(run, raised)
        _settle_members_of_the_run_before(run)
    # A person who marks a run as failed needs no alert.
    could_not_start = run.reason_code is ReasonCode.COULD_NOT_START
    marked = run.requested_by and not run.started_at and not could_not_start
    has_members = run.job.is_box or run.item_count is not None  # they get the dead letters
    cannot_be_replayed = has_members or run.is_pinged
    if run.state is RunState.MISSED or (run.state in FAILURES and cannot_be_replayed):
        run_alerts.raise_for(run, raised)
    elif run.state in FAILURES and not marked:
        dead_letter = DeadLetter(
            run_id=run.id,
            team_id=run.team_id,
            job_id=run.job_id,
            title=run.job.full_name,
            cause=_cause(run),
            created_at=raised.now,
        )
        if repairs.is_unsafe_to_replay(run):
            dead_letter.note = "It may have done its work, and is not marked safe to repeat. Check before a replay."
        db.session.add(dead_letter)
        if not repairs.start(run, dead_letter, raised.now):
            run_alerts.raise_for(run, raised)


def _settle_members_of_the_run_before(run: Run) -> None:
    """A box or a fan-out that has been rerun or marked leaves its old members nothing to replay."""
    if not run.replay_of or run.attempts:
        return
    same_work = sa.func.coalesce(Run.replay_of, Run.id) == run.replay_of
    earlier = sa.select(Run.id).where(
        Run.job_id == run.job_id,
        Run.business_date == run.business_date,
        Run.id != run.id,
        same_work,
    )
    within = earlier.cte(recursive=True)
    within = within.union(sa.select(Run.id).join(within, Run.box_run_id == within.c.id))
    stale = sa.select(DeadLetter).where(
        DeadLetter.state == DeadLetterState.OPEN, DeadLetter.run_id.in_(sa.select(within.c.id))
    )
    for dead_letter in db.session.scalars(stale):
        dead_letter.state, dead_letter.note = DeadLetterState.SETTLED, f"Run {run.id}: succeeded."


def _cause(run: Run) -> str:
    """Runs that went wrong for one reason share this text, whichever jobs they belong to."""
    spec = spec_of(run)
    if run.state is RunState.LOST or run.reason_code is ReasonCode.COULD_NOT_START:
        return run.reason or ""
    where = spec.payload.remote_host or run.job.full_name
    return f"{where}: {run.reason}"[:300]
