"""Acts on signals: starts the jobs whose conditions now hold, and moves boxes and fan-outs on."""

import uuid
from collections import defaultdict
from collections.abc import Collection, Sequence
from datetime import date, datetime
from functools import partial
from typing import Protocol

import sqlalchemy as sa

from portal.db import db, list_parameter, transaction
from portal.isolation import isolated
from portal.scheduler.jobs.models import (
    Dependency,
    Job,
    JobLock,
    Mode,
    tree_of,
    with_their_boxes,
)
from portal.scheduler.runs import business_dates, creation, failed_steps, members, signals
from portal.scheduler.runs.creation import NewRun
from portal.scheduler.runs.job_status import jobs as job_rows
from portal.scheduler.runs.models import (
    IS_PARENT_RUN,
    UNSUCCESSFUL,
    Run,
    RunRow,
    RunState,
    Trigger,
    run_rows,
    runs,
)
from portal.scheduler.runs.reasons import Reason, ReasonCode
from portal.scheduler.runs.run_date import RunDate
from portal.scheduler.runs.signals import Signal, SignalKind
from portal.scheduler.workflow import dependants, inbox, mending, parents
from portal.scheduler.workflow.evaluator.state import RunEnded, Value, name_of, name_of_global
from portal.scheduler.workflow.inbox import Step
from portal.scheduler.workflow.snapshot import Events, jobs_by_id, result_of

_ENDS = (SignalKind.RESULT, SignalKind.IDLE)
_CONCERNED = list_parameter("jobs")
_TO_LOCK = sa.union(
    with_their_boxes(_CONCERNED),
    # Two jobs that keep out of each other's way with n() must not be decided at the same time.
    sa.select(Dependency.upstream_id).where(Dependency.job_id.in_(_CONCERNED), ~Dependency.follows),
    sa.select(runs.c.job_id).where(runs.c.id.in_(list_parameter("boxes"))),
    tree_of(list_parameter("opening")),
).subquery()
_LOCK = JobLock(sa.select(_TO_LOCK.c[0]))
_SUBJECTS = (
    sa.select(runs, job_rows.c.newest_date, job_rows.c.mode)
    .join_from(runs, job_rows)
    .where(runs.c.id.in_(list_parameter("ids")))
)


def act_on_next(now: datetime) -> bool:
    """Acts on one batch of signals. Returns whether there were any that no other worker had."""
    if not inbox.has_any():
        return False
    with transaction():
        steps = inbox.take()
        if steps:
            _lock(steps)
            if not _succeeds(steps, now):
                for step in steps:
                    _act_alone(step, now)
    return bool(steps)


def _lock(steps: Sequence[Step]) -> None:
    """All the locks are taken in one statement, in order, so that no two transactions deadlock."""
    concerned = {job_id for step in steps for job_id in step.job_ids}
    concerned |= {step.signal.job_id for step in steps if step.signal.job_id}
    _LOCK.take(
        jobs=list(concerned),
        boxes=[step.signal.box_run_id for step in steps if step.signal.box_run_id],
        opening=[step.signal.job_id for step in steps if _resets_members(step)],
    )


def _resets_members(step: Step) -> bool:
    return step.signal.kind is SignalKind.OPEN and step.is_first


def _succeeds(steps: Sequence[Step], now: datetime) -> bool:
    causes: list[str] = []
    with isolated(causes.append):
        _Round(steps, now).act(steps)
    return not causes


def _act_alone(step: Step, now: datetime) -> None:
    """Finds what is at fault, so that it stops nothing else: one job, or the signal itself."""
    if _succeeds([step], now):
        return
    with isolated(partial(_set_aside, step)):
        _Round([step._replace(job_ids=[], is_last=False)], now).act([])
        for job_id in step.job_ids:
            with isolated(partial(_fail, job_id, step.signal, now)):
                _Round([step._replace(job_ids=[job_id], is_first=False, is_last=False)], now).act(
                    []
                )
        _Round([step._replace(job_ids=[], is_first=False)], now).act([step])


def _set_aside(step: Step, cause: str) -> None:
    signal = step.signal
    failed_steps.record_failed_step(
        failed_steps.Step.ACT_ON_SIGNAL, cause, signal.job_id, signal.team_id, signal=vars(signal)
    )
    inbox.mark_done([step._replace(is_last=True)])


def _fail(job_id: uuid.UUID, signal: Signal, now: datetime, cause: str) -> None:
    """A fault in evaluating one job shows as a failed run of that job."""
    job = db.session.get_one(Job, job_id)
    text = f"It could not start: Rota failed to judge its condition. {cause}"
    box_run = next(
        members.outwards(signal.run_id if signal.kind is SignalKind.OPEN else None), None
    )
    run = NewRun(
        job,
        Trigger.CONDITION,
        now,
        RunState.FAILED,
        Reason(ReasonCode.COULD_NOT_START, text),
        date=RunDate.of(box_run) if box_run else business_dates.at(job, now),
        box_run_id=box_run.id if box_run else None,
        counts_for_dependants=False,
    )
    creation.create(run, now)


class _Round:
    """One batch of signals, whose jobs are locked."""

    def __init__(self, steps: Sequence[Step], now: datetime) -> None:
        self._steps, self._now = steps, now
        self._events = Events()
        ids = {job_id for step in steps for job_id in step.job_ids}
        own = {step.signal.job_id for step in steps if _is_own(step) and step.signal.job_id}
        self._jobs = jobs_by_id(ids | own)
        self._to_evaluate: set[uuid.UUID] = set()
        self._to_revive: dict[int, set[uuid.UUID]] = defaultdict(set)  # by their box's run
        self._late: set[int] = set()  # parent runs, a lost member of which has its true outcome
        # The parent runs to look at, each with the members that have just failed. None means all.
        self._parents: dict[int, set[uuid.UUID] | None] = {}

    def act(self, done: Sequence[Step]) -> None:
        subjects = _subjects(self._steps)
        for step in self._steps:
            self._read(step, subjects.get(step.signal_id))
        completion = parents.ParentCompletion(self._events, self._now)
        for parent_id in sorted(self._late):
            completion.take_true_outcome(parent_id)
        self._find_open_parents()
        for parent in _fresh(self._parents):
            completion.end_early(parent, self._parents[parent.id])
        for box_run_id, job_ids in self._to_revive.items():
            mending.revive(box_run_id, self._some(job_ids), self._events, self._now)
        if self._to_evaluate:
            plan = dependants.decide(self._some(self._to_evaluate), self._events, self._now)
            dependants.write(plan, self._now)
        inbox.mark_done(done)
        for parent in _fresh(self._parents):
            completion.go_on(parent)

    def _some(self, job_ids: Collection[uuid.UUID]) -> list[Job]:
        return sorted((self._jobs[each] for each in job_ids), key=lambda job: job.name_key)

    def _read(self, step: Step, run: "_Subject | None") -> None:
        signal, now = step.signal, self._now
        box_run_id = run.box_run_id if run and signal.kind in _ENDS else signal.box_run_id
        if box_run_id:
            failed = self._parents.setdefault(box_run_id, set())
            if failed is not None and run and signal.result in UNSUCCESSFUL:
                failed.add(run.job_id)
        self._to_evaluate.update(step.job_ids)
        if _is_own(step) and signal.job_id:
            self._to_evaluate.add(signal.job_id)
        if box_run_id and (signal.mends or signal.kind is SignalKind.MENDING):
            self._to_revive[box_run_id].update(step.job_ids)
            self._late |= {box_run_id} if signal.mends else set()
        match signal.kind:
            case SignalKind.VALUE:
                value = Value(signal.result or "", signal.count, now)
                self._events.values[name_of_global(signal.team_id, signal.name)] = value
            case SignalKind.RESULT | SignalKind.IDLE if run and signal.result:
                self._events.ended[name_of(run.job_id)].append(_ended(signal, run, now))
                if run.mode is Mode.ICE and signal.result in UNSUCCESSFUL and step.is_last:
                    # The failure is read first. After that, runs that wait go on without the job.
                    signals.send(signals.about_job(SignalKind.CHANGED, run.job_id))
            case SignalKind.OPEN if run:
                if _resets_members(step):
                    parents.reset_members(run, now)
                parents.create_members(run, self._some(step.job_ids), step.is_last, now)
            case SignalKind.REOPEN if run:
                self._parents[run.id] = None
                parents.restore_members(run, self._some(step.job_ids), now)
                if run.item_count is None:
                    self._to_revive[run.id].update(step.job_ids)
            case SignalKind.CLOSE if run:
                parents.close_members(run, self._some(step.job_ids), now)

    def _find_open_parents(self) -> None:
        """Adds the open runs of jobs that have changed, and of boxes whose own conditions may have."""
        changed = {
            step.signal.job_id for step in self._steps if step.signal.kind is SignalKind.REEVALUATE
        }
        with_rules = {
            job.id
            for job in self._some(self._to_evaluate)
            if (box := job.spec.box) and (box.success or box.failure)
        }
        if changed or with_rules:
            its = runs.c.job_id.in_(changed | with_rules), runs.c.finished_at.is_(None)
            for run in run_rows(*its, IS_PARENT_RUN):
                if run.job_id in changed:
                    self._parents[run.id] = None
                else:
                    self._parents.setdefault(run.id, set())


def _is_own(step: Step) -> bool:
    """Whether the step is also for the waiting runs of the job that the signal is about."""
    return step.is_last and step.signal.kind in (SignalKind.REEVALUATE, SignalKind.MENDING)


def _fresh(run_ids: Collection[int]) -> list[RunRow]:
    return sorted(run_rows(runs.c.id.in_(run_ids)), key=lambda run: run.id) if run_ids else []


class _Subject(RunRow, Protocol):
    """The run that a signal is about."""

    # These two are its job's.
    newest_date: date | None
    mode: Mode | None


def _subjects(steps: Sequence[Step]) -> dict[int, _Subject]:
    """Returns the runs that these signals are about, by the signal's id."""
    run_ids = {step.signal_id: step.signal.run_id or _last_ended(step.signal) for step in steps}
    if not (wanted := set(run_ids.values()) - {None}):
        return {}
    found = {run.id: run for run in db.session.execute(_SUBJECTS, {"ids": list(wanted)})}
    return {key: found[run_id] for key, run_id in run_ids.items() if run_id in found}


def _last_ended(signal: Signal) -> int | None:
    """Release 0.1.0's signals name only the job, and an upgrade may find some still waiting."""
    if signal.kind not in _ENDS or not signal.result:
        return None
    its = sa.select(Run.id).where(Run.job_id == signal.job_id, Run.state == signal.result)
    return db.session.scalar(its.order_by(Run.due_at.desc(), Run.id.desc()).limit(1))


def _ended(signal: Signal, run: _Subject, now: datetime) -> RunEnded:
    its, result = RunDate.of(run), None
    if signal.kind is SignalKind.RESULT:
        result = result_of(run)._replace(
            state=RunState(signal.result or ""),
            exit_code=signal.code,
            at=run.finished_at or now,
            number=signal.number,
        )
    return RunEnded(
        run.team_id,
        result,
        signal.count if result else 0,
        its if run.counts_for_dependants else None,
        is_for_another_day=its.is_for_another_day(run.newest_date, now),
        was_in_a_box=run.box_run_id is not None,
    )
