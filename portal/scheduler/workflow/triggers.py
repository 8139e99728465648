"""Acts on signals: starts the jobs whose conditions now hold, and moves boxes on."""

import uuid
from datetime import datetime
from functools import partial

import sqlalchemy as sa

from portal.db import db, lock, table, transaction
from portal.isolation import isolated
from portal.scheduler.jobs import references
from portal.scheduler.jobs.models import DependencyKind, Job, JobState, lock_jobs, users_of
from portal.scheduler.jobs.spec import Overlap
from portal.scheduler.runs import completion, creation
from portal.scheduler.runs.creation import NewRun
from portal.scheduler.runs.failed_steps import Step, record_failed_step
from portal.scheduler.runs.models import Run, RunState, Trigger, WaitsFor
from portal.scheduler.runs.reasons import Reason, ReasonCode
from portal.scheduler.runs.signals import Signal, SignalKind
from portal.scheduler.runs.transitions import Transitions
from portal.scheduler.workflow import boxes
from portal.scheduler.workflow.condition_evaluator import ConditionEvaluator

_NEXT = sa.select(Signal).order_by(Signal.id).limit(1)


def act_on_next(now: datetime) -> bool:
    """Acts on the oldest signal. Returns whether there was one.

    Only one is acted on at a time in the whole installation, so two results cannot both start a job.
    """
    if db.session.scalar(_NEXT) is None:
        return False
    with transaction():
        lock("conditions")
        if signal := db.session.scalar(_NEXT):
            with isolated(partial(_set_aside, signal)):
                _act(signal, now)
            db.session.delete(signal)
    return True


def _set_aside(signal: Signal, cause: str) -> None:
    fields = {
        each.name: getattr(signal, each.name) for each in table(Signal).c if each.name != "id"
    }
    record_failed_step(Step.ACT_ON_SIGNAL, cause, signal.job_id, signal.team_id, signal=fields)


def _act(signal: Signal, now: datetime) -> None:
    subject = db.session.get_one(Job, signal.job_id) if signal.job_id else None
    if signal.kind is SignalKind.VALUE:
        dependants = db.session.scalars(
            users_of(DependencyKind.VARIABLE, signal.name or "", signal.team_id)
        ).all()
    else:
        dependants = (
            references.dependants(subject)
            if subject and signal.kind is not SignalKind.REEVALUATE
            else []
        )
    concerned = [*dependants, subject] if subject else list(dependants)
    trees = {top.id: top for top in map(boxes.outermost, concerned) if top.is_box}
    ids: set[uuid.UUID] = {job.id for job in concerned}
    lock_jobs(ids.union(*(boxes.tree_of(top) for top in trees.values())))
    db.session.expire_all()

    for job in dependants:
        if not job.box_id and job.live and job.live.spec.condition and job.state is JobState.ACTIVE:
            evaluate = _evaluate_waiting if job.live.spec.schedule else _start_if_it_holds
            with isolated(partial(_fail, job, now)):
                evaluate(job, now, signal)
    if subject and signal.kind is SignalKind.REEVALUATE and not subject.box_id:
        _evaluate_waiting(subject, now, None)
    for top in trees.values():
        with isolated(partial(_fail, top, now)):
            boxes.advance(top, now)


def _fail(job: Job, now: datetime, cause: str) -> None:
    """A fault in evaluating one job stops no other, and shows as a failed run of that job."""
    text = f"It could not start: Rota failed to judge its condition. {cause}"
    reason = Reason(ReasonCode.COULD_NOT_START, text)
    creation.create(
        NewRun(job, Trigger.CONDITION, now, RunState.FAILED, reason, counts_for_dependants=False),
        now,
    )


def _start_if_it_holds(job: Job, now: datetime, signal: Signal) -> None:
    assert job.live
    spec, evaluator = job.live.spec, ConditionEvaluator(job, now, signal)
    if not evaluator.has_news() or evaluator.unmet(spec.condition):
        return
    evaluator.mark_results_used()
    run = NewRun(
        job,
        Trigger.CONDITION,
        now,
        ready_at=now,
        condition_met=True,
        correlation=signal.correlation,
    )
    unstarted = sa.select(Run.id).filter_by(
        job_id=job.id, trigger=Trigger.CONDITION, finished_at=None, started_at=None
    )
    if spec.overlap in (Overlap.SKIP, Overlap.REPLACE) and (
        other := db.session.scalar(unstarted.limit(1))
    ):
        text = f"Its condition held again before run {other} had started."
        run.skip(Reason(ReasonCode.OVERLAP, text))
    creation.create_all([run], now)


def _evaluate_waiting(job: Job, now: datetime, signal: Signal | None) -> None:
    """Of the runs that wait for a condition or an operator, only the newest goes on waiting."""
    waiting = sa.select(Run).where(
        Run.job_id == job.id, Run.waits_for.in_([WaitsFor.CONDITION, WaitsFor.OPERATOR])
    )
    found = db.session.scalars(waiting.order_by(Run.due_at, Run.id)).all()
    if not found or not job.live:
        return
    *older, run = found
    transitions, evaluator = Transitions(now), ConditionEvaluator(job, now, signal)
    unmet = evaluator.unmet(job.live.spec.condition)
    for each in older:
        if each.waits_for is WaitsFor.OPERATOR:
            transitions.move(
                each, RunState.SKIPPED, Reason(ReasonCode.ON_HOLD, "The job was on hold.")
            )
        else:
            still = f" Still false: {evaluator.in_words(unmet)}." if unmet else ""
            transitions.move(
                each,
                RunState.MISSED,
                Reason(
                    ReasonCode.CONDITION, f"Its next slot came before its condition held.{still}"
                ),
            )
    if run.waits_for is WaitsFor.CONDITION:
        boxes.settle_wait(transitions, run, evaluator, unmet)
    completion.apply(transitions)
