"""Runs that a person asks for or cancels. None of this touches the job's schedule."""

from dataclasses import dataclass
from datetime import datetime, timedelta
from itertools import islice
from typing import Any

import sqlalchemy as sa
from pydantic import Field

from portal.accounts.models import User
from portal.db import db, transaction
from portal.errors import Conflict, Invalid
from portal.fields import Input, Moment, iso
from portal.jobs import approvals, editing
from portal.jobs.models import Job, JobState
from portal.jobs.spec import Environment, JobSpec, TimeLimit
from portal.runs import claims, endings, hand_over
from portal.runs.changes import Changes
from portal.runs.models import OPEN, Hold, Run, State, Trigger
from portal.timetable.slots import TICK

MAX_BACKFILL = 1000


class Limited(Input):
    timeout: TimeLimit | None = Field(None, description="Needed if the job has no time limit.")


class AdHoc(Limited):
    at: Moment | None = None
    env: Environment = Field({})


class Backfill(Limited):
    start: Moment
    end: Moment
    repeat_succeeded: bool = False


@dataclass(frozen=True)
class BackfillPreview:
    slots: list[datetime]
    left_out: int  # slots that have a run which succeeded, or is still open


def _runnable(job: Job) -> JobSpec:
    if job.state is JobState.DELETED:
        raise Conflict("This job is deleted.")
    if job.live is None:
        raise Conflict("This job has no approved version yet, so it cannot run.")
    return job.live.spec


def _request(
    actor: User, job: Job, given: Limited, due: list[datetime], now: datetime, **values: Any
) -> list[Run]:
    spec = _runnable(job)
    timeout = given.timeout or spec.timeout
    if timeout is None:
        raise Invalid("This job has no time limit. Give one for this run.", "timeout")
    # One-off values change what a command does, so they are guarded as an edit is.
    needed = values.get("env") and approvals.need(actor, job.team, approvals.concerns(spec, now))
    made = [
        Run(
            job_id=job.id,
            team_id=job.team_id,
            pool=spec.pool,
            version=job.live_version,
            state=State.SCHEDULED if due_at > now and not needed else State.WAITING,
            due_at=due_at,
            ready_at=None if needed else max(due_at, now),
            hold=Hold.APPROVAL if needed else None,
            reason="Waits for approval of its one-off values." if needed else None,
            requested_by=actor.email,
            timeout=timeout,
            **values,
        )
        for due_at in due
    ]
    db.session.add_all(made)
    db.session.flush()
    if needed:
        approvals.ask(actor, job.team, needed, now, job_id=job.id, run_id=made[0].id)
    hand_over.announce(
        hand_over.Ready(run.id, run.pool, run.team_id, run.ready_at) for run in made if run.ready_at
    )
    return made


@transaction()
def run_ad_hoc(actor: User, job: Job, given: AdHoc, now: datetime) -> Run:
    editing.hold(actor, job)
    if given.at and given.at < now - timedelta(minutes=1):
        raise Invalid("That time has passed. Leave it empty to run now.", "at")
    if given.env and _runnable(job).http:
        raise Invalid("An HTTP call has no environment.", "env")
    due_at = max(given.at or now, now)
    [run] = _request(actor, job, given, [due_at], now, trigger=Trigger.AD_HOC, env=given.env)
    with_env = f", with {', '.join(given.env)}" if given.env else ""
    editing.record(actor, "run", job, now, f"run {run.id}, for {iso(due_at)}{with_env}")
    return run


@transaction()
def rerun(actor: User, past: Run, given: Limited, now: datetime) -> Run:
    """The job's live version, in place of a past run and with its due time."""
    editing.hold(actor, past.job)
    db.session.refresh(past)
    if past.is_open:
        raise Conflict("This run is not over yet.")
    if past.slots > 1:
        raise Conflict(f"This entry stands for {past.slots:,} slots. Backfill them instead.")
    original = past.replay_of or past.id
    same = sa.select(Run.id).filter_by(job_id=past.job_id, replay_of=original, finished_at=None)
    if other := db.session.scalar(same):
        raise Conflict(f"It is already being rerun, as run {other}.")
    if not given.timeout and not _runnable(past.job).timeout:
        given = Limited(timeout=past.timeout)
    values = {"trigger": Trigger.REPLAY, "env": past.env, "replay_of": original}
    [run] = _request(actor, past.job, given, [past.due_at], now, **values)
    editing.record(actor, "rerun", past.job, now, f"run {run.id}, in place of {past.id}")
    return run


def preview_backfill(job: Job, given: Backfill, now: datetime) -> BackfillPreview:
    schedule = _runnable(job).schedule
    if not schedule or not (schedule.cron or schedule.every):
        raise Invalid("Only a cron or fixed-rate schedule has slots to backfill.")
    if given.end < given.start:
        raise Invalid("The end is before the start.", "end")
    anchor = job.anchor_at
    if schedule.every and given.start <= anchor:
        step = timedelta(seconds=schedule.every)
        anchor -= step * ((anchor - given.start) // step + 2)
    slots, span = schedule.slots(anchor), (given.start - TICK, min(given.end, now))
    wanted = list(islice(slots.between(*span), MAX_BACKFILL + 1))
    if len(wanted) > MAX_BACKFILL:
        raise Invalid(
            f"That range holds more than {MAX_BACKFILL:,} slots, the most for one backfill. "
            f"End it by {iso(wanted[-2])}.",
            "end",
        )
    covering = OPEN if given.repeat_succeeded else {*OPEN, State.SUCCEEDED}
    taken = sa.select(Run.due_at).where(Run.job_id == job.id, Run.due_at.in_(wanted))
    covered = set(
        db.session.scalars(taken.where(Run.state.in_(covering), Run.trigger != Trigger.AD_HOC))
    )
    return BackfillPreview([slot for slot in wanted if slot not in covered], len(covered))


@transaction()
def backfill(actor: User, job: Job, given: Backfill, now: datetime) -> list[Run]:
    editing.hold(actor, job)
    slots = preview_backfill(job, given, now).slots
    made = _request(actor, job, given, slots, now, trigger=Trigger.BACKFILL)
    detail = f"{len(made)} slots from {iso(given.start)} to {iso(given.end)}"
    editing.record(actor, "backfilled", job, now, detail)
    return made


@transaction()
def cancel(actor: User, run: Run, now: datetime) -> None:
    editing.hold(actor, run.job)
    db.session.refresh(run)
    if not run.is_open:
        raise Conflict(f"This run is already over: {run.state.replace('_', ' ')}.")
    approvals.supersede(now, run_id=run.id)
    refuse(run.id, f"Cancelled by {actor.email}.", now)
    editing.record(actor, "run_cancelled", run.job, now, f"run {run.id}")
    db.session.refresh(run)


def refuse(run_id: int, reason: str, now: datetime) -> None:
    changes = Changes(now)
    claims.stop(changes, db.session.get_one(Run, run_id), reason)
    endings.conclude(changes)


def release(run_id: int, approver: User, now: datetime) -> None:
    run, changes = db.session.get_one(Run, run_id), Changes(now)
    note = f"Approved by {approver.email}."
    changes.move(run, State.WAITING, None, note, ready_at=max(run.due_at, now))
    changes.write()
