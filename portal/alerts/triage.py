"""Decides what follows from a run's end: a repair, a dead letter, an alert, or news of a success."""

from datetime import datetime
from functools import partial

import sqlalchemy as sa

from portal.alerts import incidents, recipients, step_replays, successes
from portal.alerts.incidents import Alerts
from portal.alerts.models import DeadLetter, DeadLetterState, Incident, IncidentKind
from portal.db import db
from portal.errors import Refusal
from portal.isolation import isolated
from portal.outbox.models import Channel, DeliveryState, OutgoingMessage
from portal.scheduler.actions import manual_runs
from portal.scheduler.jobs import references
from portal.scheduler.jobs.models import Job, JobState, Version
from portal.scheduler.runs import parameter_values
from portal.scheduler.runs.creation import NewRun
from portal.scheduler.runs.failed_steps import FailedStep, Step, record_failed_step
from portal.scheduler.runs.job_status import JobStatus
from portal.scheduler.runs.models import FAILURES, ROTA, Run, RunState, Trigger, correlation_of
from portal.scheduler.runs.notices import RunNotice
from portal.scheduler.runs.reasons import ReasonCode
from portal.scheduler.runs.run_date import RunDate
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
        for letter in db.session.scalars(_REPAIRED).all():
            with isolated(partial(_leave_to_a_person, letter, raised)):
                _after_repair(letter, raised)
        for step in db.session.scalars(_STEPS).all():
            _on_failed_step(step, now)
        for incident in db.session.scalars(_RECOVERED).all():
            raised.close(
                incident, quietly=bool(incident.job and incident.job.state is JobState.DELETED)
            )
        for unsent in db.session.scalars(_UNSENT).all():
            unsent.noticed = True
            # Only a team's own alerts name their address, as other mail may be to a customer.
            is_alert = unsent.team_id or unsent.channel is not Channel.EMAIL
            what = f"An alert to {unsent.recipient}" if is_alert else "An email"
            cause = f"Could not be sent by {unsent.channel}: {unsent.problem}"
            db.session.add(
                DeadLetter(
                    letter_id=unsent.id,
                    team_id=unsent.team_id,
                    title=what,
                    cause=cause,
                    created_at=now,
                )
            )
        for task in db.session.scalars(_BROKEN).all():
            task.broken = False
            db.session.add(
                DeadLetter(
                    task_id=task.id,
                    title=f"A {task.kind} request",
                    cause=task.outcome or "",
                    created_at=now,
                )
            )
    return True


def _on_failed_step(step: FailedStep, now: datetime) -> None:
    step.noticed = True
    job = db.session.get(Job, step.job_id) if step.job_id else None
    what_happened = f"Rota failed to {step_replays.WORDS[step.step]}"
    about = {"team_id": job.team_id if job else step.team_id, "job_id": job and job.id}
    letter = DeadLetter(
        step_id=step.id, cause=f"{what_happened}. {step.cause}", created_at=now, **about
    )
    letter.title = job.full_name if job else "Rota"
    db.session.add(letter)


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
    for letter in db.session.scalars(earlier).all():
        if letter.run_id == run.id and run.state is RunState.LOST:
            return  # known already
        letter.state, letter.note = (
            DeadLetterState.SETTLED,
            f"Run {run.id}: {run.state.replace('_', ' ')}.",
        )
    if run.state is RunState.SUCCEEDED:
        successes.announce(run, raised)
        _settle_members_of_the_run_before(run)
    # A person who marks a run as failed needs no alert.
    could_not_start = run.reason_code is ReasonCode.COULD_NOT_START
    marked = run.requested_by and not run.started_at and not could_not_start
    has_members = run.job.is_box or run.item_count is not None  # which get the dead letters
    cannot_be_replayed = has_members or run.is_pinged
    if run.state is RunState.MISSED or (run.state in FAILURES and cannot_be_replayed):
        _alert(run, raised)
    elif run.state in FAILURES and not marked:
        letter = DeadLetter(
            run_id=run.id,
            team_id=run.team_id,
            job_id=run.job_id,
            title=run.job.full_name,
            cause=_cause(run),
            created_at=raised.now,
        )
        if run.state is RunState.LOST and not (run.job.live and run.job.live.spec.safe_to_repeat):
            letter.note = "It may have done its work, and is not marked safe to repeat. Check before a replay."
        db.session.add(letter)
        if not _repair(run, letter, raised.now):
            _alert(run, raised)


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
    for letter in db.session.scalars(stale):
        letter.state, letter.note = DeadLetterState.SETTLED, f"Run {run.id}: succeeded."


def _cause(run: Run) -> str:
    """Runs that went wrong for one reason share this text, whichever jobs they belong to."""
    spec = db.session.get_one(Version, (run.job_id, run.version)).spec
    if run.state is RunState.LOST or run.reason_code is ReasonCode.COULD_NOT_START:
        return run.reason or ""
    where = spec.payload.remote_host or run.job.full_name
    return f"{where}: {run.reason}"[:300]


def _alert(run: Run, raised: Alerts, more: str = "") -> None:
    kind = IncidentKind(run.state) if run.state is not RunState.TIMED_OUT else IncidentKind.FAILED
    what_happened = {
        IncidentKind.FAILED: "failed",
        IncidentKind.LOST: "was lost",
        IncidentKind.MISSED: "missed a run",
    }[kind]
    day = RunDate.of(run).day
    about = f"Business date: {day}{', and later' if run.slots > 1 else ''}."
    about += f" Item: {run.item[:200]}." if run.item is not None else ""
    incident = Incident(
        key=f"{kind} {run.job_id}",
        kind=kind,
        team_id=run.team_id,
        job_id=run.job_id,
        title=f"{run.job.full_name} {what_happened}",
        detail=" ".join(filter(None, (about, run.reason, more))),
        facts={"run_id": run.id, "business_date": day.isoformat(), "item": run.item},
        path=f"/runs/{run.id}",
        correlation=correlation_of(run),
    )
    raised.open(incident, run.finished_at)


def _repair(run: Run, letter: DeadLetter, now: datetime) -> bool:
    reference = run.job.live and run.job.live.spec.repair_job
    # A repair is tried once: not for a run that Rota asked for, nor while an alert is open.
    alerted = sa.select(Incident.id).where(
        Incident.job_id == run.job_id,
        Incident.closed_at.is_(None),
        Incident.kind.in_([IncidentKind.FAILED, IncidentKind.LOST]),
    )
    if not reference or run.requested_by == ROTA or db.session.scalar(alerted.limit(1)):
        return False
    fixer = db.session.get_one(Job, references.id_of(reference))
    under_way = sa.select(Run.id).filter_by(job_id=fixer.id, requested_by=ROTA, finished_at=None)
    under_way = under_way.filter_by(business_date=RunDate.of(run).day)
    try:
        manual_runs.lock_with_box(ROTA, fixer)
        if stopped := fixer.stopped_as:
            raise Refusal(f"It is {stopped}.")
        new = NewRun(
            fixer,
            Trigger.AD_HOC,
            now,
            date=RunDate.of(run).chosen()._replace(origin_slot=None, along_from=None),
            parameters=parameter_values.checked(fixer, {}),
            counts_for_dependants=False,
            correlation=correlation_of(run),
        )
        letter.repair_run_id = (
            db.session.scalar(under_way.limit(1)) or manual_runs.request(ROTA, new, now).id
        )
    except Refusal as refusal:
        letter.note = f"Its repair job did not run. {refusal.message}"
        return False
    letter.state = DeadLetterState.REPAIRING
    return True


def _after_repair(letter: DeadLetter, raised: Alerts) -> None:
    run, repair = (db.session.get_one(Run, each) for each in (letter.run_id, letter.repair_run_id))
    if run.state is RunState.SUCCEEDED:
        letter.state, letter.note = (
            DeadLetterState.SETTLED,
            "Its worker came back, and it had succeeded.",
        )
        return
    letter.state = DeadLetterState.OPEN
    if repair.state is not RunState.SUCCEEDED:
        letter.note = f"Its repair job did not succeed either (run {repair.id})."
    elif run.state is RunState.LOST and not (run.job.live and run.job.live.spec.safe_to_repeat):
        letter.note = "Its repair job ran, but the job is not safe to repeat unasked."
    elif stopped := run.job.stopped_as:
        letter.note = f"Its repair job ran, but the job is now {stopped}."
    else:
        letter.replay_run_id = manual_runs.rerun(ROTA, run, manual_runs.RunOptions(), raised.now).id
        letter.state, letter.note = DeadLetterState.REPLAYED, "Replayed after its repair job ran."
        return
    _alert(run, raised, letter.note)


def _leave_to_a_person(letter: DeadLetter, raised: Alerts, cause: str) -> None:
    letter.state, letter.note = (
        DeadLetterState.OPEN,
        f"It was not replayed after its repair. {cause}",
    )
    run = db.session.get_one(Run, letter.run_id)
    if run.state in FAILURES:
        _alert(run, raised, letter.note)
