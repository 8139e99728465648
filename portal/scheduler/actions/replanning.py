"""Changes a job and its runs together. Every edit, pause, resume and delete goes through here.

The change takes effect at one moment: the old definition governs the slots up to it, and the new
one those after it.
"""

import uuid
from collections.abc import Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, contextmanager
from datetime import datetime
from typing import Any

import sqlalchemy as sa
from sqlalchemy.orm import selectinload

from portal.db import behind_the_session, db, insert_all, update_all
from portal.scheduler.jobs import approvals, versions
from portal.scheduler.jobs.models import Dependency, Job, JobState, Period, Version
from portal.scheduler.jobs.spec import JobSpec
from portal.scheduler.runs import completion, parameter_values, planner, signals
from portal.scheduler.runs.job_status import JobStatus
from portal.scheduler.runs.models import (
    IS_PARENT_RUN,
    RunRow,
    RunState,
    Trigger,
    WaitsFor,
    run_rows,
    runs,
)
from portal.scheduler.runs.placement import machine_for, stands_for_a_machine
from portal.scheduler.runs.reasons import Reason, ReasonCode
from portal.scheduler.runs.signals import SignalKind
from portal.scheduler.runs.transitions import RunUpdate, Transitions
from portal.scheduler.workflow import dependants
from portal.scheduler.workflow.deadlines import judging
from portal.timetable.schedule import Schedule

# A run that waits for one of these goes through admission again, as its job may now allow it.
_DECIDED_BY_THE_JOB = (
    WaitsFor.PREVIOUS_RUN,
    WaitsFor.OPERATOR,
    WaitsFor.RUN_WINDOW,
    WaitsFor.CIRCUIT_BREAKER,
    WaitsFor.RESOURCE,
)
_DECIDED_BY_THE_EVALUATOR = (WaitsFor.CONDITION, WaitsFor.OPERATOR)


_ROW = sa.select(
    Job.id,
    Job.state,
    Job.live_version,
    Job.not_yet_resumed,
    JobStatus.anchor_at,
    JobStatus.next_slot_at,
    JobStatus.chained,
)


def changing(
    job: Job, now: datetime, note: str, as_of: datetime | None = None
) -> AbstractContextManager[None]:
    """Change the locked job's state inside this block."""
    return changing_all({job.id: note}, now, as_of)


@contextmanager
def changing_all(
    notes: Mapping[uuid.UUID, str],
    now: datetime,
    as_of: datetime | None = None,
    new_specs: Mapping[uuid.UUID, JobSpec] | None = None,
) -> Iterator[None]:
    """Change these locked jobs' states or live versions inside this block, by SQL or as objects.

    `notes` has a sentence for each job's history, and `new_specs` the specs that the block makes
    live. A job is loaded as an object only if it is about to be due or has an open run, since
    loading them all would make a change to thousands of jobs several times slower.
    """
    as_of, ids = as_of or now, list(notes)
    with behind_the_session():
        before = {row.id: row for row in db.session.execute(_ROW.where(Job.id.in_(ids)))}
        were_live = {key: row.live_version for key, row in before.items() if row.live_version}
        if were_live:
            _plan({key: row.next_slot_at for key, row in before.items()}, now, now)
            # A slot may have passed, and its run started, during the wait for the job's lock.
            unstarted = runs.c.finished_at.is_(None) & runs.c.started_at.is_(None)
            theirs = runs.c.job_id.in_(were_live)
            db.session.execute(runs.delete().where(theirs, unstarted, runs.c.slot > now))
            judging.judge_before_change(were_live, now)
        new_deadlines = _with_other_deadlines(new_specs) if new_specs else set()
        yield

    with behind_the_session():
        after = db.session.execute(_ROW.where(Job.id.in_(ids))).all()
        specs = new_specs or versions.live_specs(ids)
        cursors, periods, deadlines = {}, [], {}
        for row in after:
            live = specs.get(row.id) if row.state is not JobState.DELETED else None
            starts_afresh = before[row.id].state is not JobState.ACTIVE and _is_chained(live)
            anchor = as_of if starts_afresh else row.anchor_at
            cursors[row.id] = {"anchor_at": anchor, **cursor(live, row.state, anchor, as_of)}
            periods.append(
                _period(row.id, as_of, row.state, row.live_version, anchor, notes[row.id])
            )
            deadlines[row.id] = live.deadline if live and not row.not_yet_resumed else None
        moved = (row.id for row in after if not cursors[row.id].items() <= row._asdict().items())
        update_all(Job, {job_id: cursors[job_id] for job_id in moved})
        insert_all(Period, periods)
        judging.follow(deadlines, new_deadlines, now)
    if were_live:
        _revise(were_live, now, notes)
    _plan({key: each["next_slot_at"] for key, each in cursors.items()}, now, now + planner.HORIZON)


def _with_other_deadlines(new_specs: Mapping[uuid.UUID, JobSpec]) -> set[uuid.UUID]:
    new = {job_id: spec.deadline for job_id, spec in new_specs.items() if spec.deadline}
    old = versions.live_field("deadline", new)
    return {key for key, each in new.items() if each.model_dump(mode="json") != old.get(key)}


def begin(
    new: Sequence[tuple[uuid.UUID, JobSpec, dict[str, Any]]], now: datetime, note: str
) -> None:
    """Plans jobs that were just inserted with a live version. Each row has `cursor`'s columns."""
    insert_all(Period, [_period(job_id, now, row["state"], 1, now, note) for job_id, _, row in new])
    in_force = ((key, spec.deadline) for key, spec, row in new if not row["not_yet_resumed"])
    if deadlines := {job_id: deadline for job_id, deadline in in_force if deadline}:
        judging.follow(deadlines, (), now)
    _plan({job_id: row["next_slot_at"] for job_id, _, row in new}, now, now + planner.HORIZON)


def _own_schedule(live: JobSpec | None) -> Schedule | None:
    """A member's schedule says only how early it may start within its box's run."""
    return live.schedule if live and not live.in_box else None


def _is_chained(live: JobSpec | None) -> bool:
    return bool((schedule := _own_schedule(live)) and schedule.delay)


def cursor(
    live: JobSpec | None, state: JobState, anchor: datetime, after: datetime
) -> dict[str, Any]:
    """Returns the columns of `JobStatus` that say when the job is next due."""
    schedule = _own_schedule(live) if state is JobState.ACTIVE else None
    return {
        "chained": _is_chained(live),
        "next_slot_at": schedule.slots(anchor).next(after) if schedule else None,
    }


def _period(
    job_id: uuid.UUID,
    since: datetime,
    state: JobState,
    version: int | None,
    anchor_at: datetime,
    note: str,
) -> dict[str, Any]:
    return {
        "job_id": job_id,
        "since": since,
        "state": state,
        "version": version,
        "anchor_at": anchor_at,
        "note": note,
    }


def _plan(cursors: Mapping[uuid.UUID, datetime | None], now: datetime, until: datetime) -> None:
    ids = [job_id for job_id, at in cursors.items() if at and at <= until]
    query = sa.select(Job, JobStatus).where(Job.id.in_(ids)).options(selectinload(Job.live))
    due: Sequence[tuple[Job, JobStatus]] = (
        db.session.execute(query.execution_options(populate_existing=True)).all() if ids else ()
    )
    # The planner stops after half a second, and so may have to be asked again.
    while due := [(job, it) for job, it in due if it.next_slot_at and it.next_slot_at <= until]:
        planner.plan(due, now, until)


def revise_waiting(job: Job, now: datetime) -> None:
    """Brings a job's waiting runs up to date, after a change that leaves its schedule as it is."""
    _revise({job.id: None}, now, {job.id: ""})


def _revise(
    before: Mapping[uuid.UUID, int | None], now: datetime, notes: Mapping[uuid.UUID, str]
) -> None:
    """Updates the jobs' open runs and tells their dependants. `before` has the old live versions."""
    theirs = Job.id.in_(before)
    is_busy = sa.exists().where(runs.c.job_id == Job.id, runs.c.finished_at.is_(None))
    for job in db.session.scalars(sa.select(Job).where(theirs, is_busy).order_by(Job.id)).all():
        version = db.session.get(Version, (job.id, before[job.id])) if before[job.id] else None
        _revise_runs(job, now, notes[job.id], version)
    dependants.forget_pending(sa.select(Job.id).where(theirs, Job.state != JobState.ACTIVE))
    is_named = sa.exists().where(Dependency.upstream_id == Job.id)
    named = db.session.scalars(sa.select(Job.id).where(theirs, is_named))
    signals.send(*(signals.about_job(SignalKind.CHANGED, job_id) for job_id in named))


def _revise_runs(job: Job, now: datetime, note: str, before: Version | None) -> None:
    """Ends the job's waiting runs that are no longer wanted, and brings the rest up to date."""
    transitions = Transitions(now)
    is_open = (runs.c.job_id == job.id) & runs.c.finished_at.is_(None)
    for run in run_rows(is_open, runs.c.state != RunState.RUNNING):
        automatic = run.trigger in (Trigger.SCHEDULE, Trigger.CONDITION) and not run.box_run_id
        paused = job.state is JobState.PAUSED and automatic and not run.started_at
        if job.state is JobState.DELETED or paused:
            state = RunState.SKIPPED if automatic and not run.attempts else RunState.CANCELLED
            transitions.move(run, state, Reason(ReasonCode.JOB_CHANGED, note))
            if run.waits_for is WaitsFor.APPROVAL:
                approvals.supersede(now, team_id=job.team_id, run_id=run.id)
        elif job.live and not run.attempts and (values := _revised(run, job, before, now)):
            transitions.set(run, **values)
    if before and before.spec.box and not job.is_box:
        reason = Reason(ReasonCode.JOB_CHANGED, "The job is no longer a box.")
        for run in run_rows(is_open, IS_PARENT_RUN, runs.c.item_count.is_(None)):
            transitions.move(run, RunState.CANCELLED, reason)
            signals.send(signals.about_members(SignalKind.CLOSE, run))
    completion.apply(transitions)
    if run_rows(is_open, IS_PARENT_RUN | runs.c.waits_for.in_(_DECIDED_BY_THE_EVALUATOR)):
        signals.reevaluate(job.id)


def _revised(run: RunRow, job: Job, before: Version | None, now: datetime) -> RunUpdate:
    values = RunUpdate()
    if (live := job.live) and run.version != live.number:
        # Someone who fixes a command does not want the queue to go on running the old one.
        values = RunUpdate(version=live.number, pool=live.spec.pool, ready_at=run.ready_at)
        values["machine"] = machine_for(live.spec, run.item, stands_for_a_machine(run))
        if run.parameters:
            values["parameters"] = parameter_values.to_repeat(run, job)
        if run.requested_by and not (run.timeout or live.spec.timeout) and before:
            values["timeout"] = before.spec.timeout  # a manual run always has a time limit
    if run.waits_for in _DECIDED_BY_THE_JOB:
        values["waits_for"], values["ready_at"] = None, now
    return values
