"""Makes a change to a job take effect at one moment: the old rules before it, the new after."""

from collections.abc import Iterator
from contextlib import contextmanager
from datetime import datetime
from typing import Any

from portal.db import db
from portal.scheduler.jobs import approvals
from portal.scheduler.jobs.models import Job, JobState, Period, Version
from portal.scheduler.runs import completion, planner, signals
from portal.scheduler.runs.models import IS_BOX_RUN, RunState, Trigger, WaitsFor
from portal.scheduler.runs.transitions import Transitions, runs


@contextmanager
def changing(job: Job, now: datetime, note: str, as_of: datetime | None = None) -> Iterator[None]:
    """Change the locked job's state or live version inside this block."""
    as_of, before = as_of or now, job.live if job.live_version else None
    if before:
        planner.plan([job], now, now)
        # A slot may have passed, and its run started, while the job's lock was waited for.
        unstarted = runs.c.finished_at.is_(None) & runs.c.started_at.is_(None)
        db.session.execute(
            runs.delete().where(runs.c.job_id == job.id, unstarted, runs.c.slot > now)
        )
    was_active = job.state is JobState.ACTIVE

    yield

    # A member's schedule says only how early it may start within its box's run.
    schedule = job.live.spec.schedule if job.live and not job.box_id else None
    job.chained = bool(schedule and schedule.delay)
    if job.chained and not was_active:
        job.anchor_at = as_of
    active = job.state is JobState.ACTIVE
    job.next_slot_at = schedule.slots(job.anchor_at).next(as_of) if schedule and active else None
    db.session.add(
        Period(
            job_id=job.id,
            since=as_of,
            state=job.state,
            version=job.live_version,
            anchor_at=job.anchor_at,
            note=note,
        )
    )
    db.session.flush()
    if before:
        revise_waiting(job, now, note, before)
    planner.plan([job], now, now + planner.HORIZON)


def revise_waiting(job: Job, now: datetime, note: str, before: Version | None = None) -> None:
    """Drop the runs that are no longer wanted, and have the rest looked at afresh."""
    transitions = Transitions(now)
    waiting = runs.c.finished_at.is_(None) & (runs.c.state != RunState.RUNNING)
    for run in db.session.execute(runs.select().where(runs.c.job_id == job.id, waiting)).all():
        automatic = run.trigger in (Trigger.SCHEDULE, Trigger.CONDITION) and not run.box_run_id
        paused = job.state is JobState.PAUSED and automatic and not run.started_at
        if job.state is JobState.DELETED or paused:
            transitions.move(
                run,
                RunState.SKIPPED if automatic and not run.attempts else RunState.CANCELLED,
                note,
            )
            if run.hold is WaitsFor.APPROVAL:
                approvals.supersede(now, run_id=run.id)
        elif job.live and not run.attempts and (values := _revised(run, job.live, before, now)):
            transitions.set(run, **values)
    if before and before.spec.box and not job.is_box:
        opened = IS_BOX_RUN & runs.c.finished_at.is_(None)
        for run in db.session.execute(runs.select().where(runs.c.job_id == job.id, opened)).all():
            transitions.move(run, RunState.CANCELLED, "The job is no longer a box.")
    completion.apply(transitions)
    if job.box_id or (job.live and job.live.spec.condition) or (before and before.spec.condition):
        signals.send(signals.SignalKind.LOOK, job_id=job.id)


def _revised(run: Any, live: Version, before: Version | None, now: datetime) -> dict[str, Any]:
    values: dict[str, Any] = {}
    if run.hold in (WaitsFor.PREVIOUS_RUN, WaitsFor.OPERATOR, WaitsFor.WINDOW, WaitsFor.BREAKER):
        values |= {"hold": None, "ready_at": now}
    if run.version != live.number:
        # Whoever mends a command does not want the queue to go on running the old one.
        values = {"version": live.number, "pool": live.spec.pool, "ready_at": run.ready_at} | values
        if run.requested_by and not (run.timeout or live.spec.timeout) and before:
            values["timeout"] = before.spec.timeout  # a run by hand always has a limit
    return values
