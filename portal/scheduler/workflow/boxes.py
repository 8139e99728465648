"""A box's run: its members' runs, the order in which they start, and how it ends."""

import uuid
from datetime import datetime, timedelta

import sqlalchemy as sa
from sqlalchemy.orm import joinedload

from portal.db import db, transaction
from portal.scheduler.jobs import conditions, references
from portal.scheduler.jobs.conditions import Term
from portal.scheduler.jobs.models import Job, JobState, Mode
from portal.scheduler.jobs.spec import Box
from portal.scheduler.runs import completion, creation, reasons, signals
from portal.scheduler.runs.admission.checks import WAITS_FOR_STATUS
from portal.scheduler.runs.creation import NewRun
from portal.scheduler.runs.job_status import JobStatus
from portal.scheduler.runs.models import (
    FAILURES,
    IS_BOX_RUN,
    Run,
    RunState,
    Trigger,
    WaitsFor,
    correlation_of,
    is_box_run,
)
from portal.scheduler.runs.reasons import Reason, ReasonCode
from portal.scheduler.runs.transitions import Transitions
from portal.scheduler.workflow.condition_evaluator import ConditionEvaluator, UpstreamStatus
from portal.timetable import words
from portal.timetable.slots import TICK

_BOX_ENDED = Reason(ReasonCode.BOX_ENDED, "Its box ended first.")
_PAUSED = Reason(ReasonCode.JOB_CHANGED, "The job is paused, or not approved yet.")
# A member that was skipped for one of these stays skipped when its box's run is reopened.
_OWN_REASONS = (ReasonCode.ON_ICE, ReasonCode.NOT_DUE_WITH_BOX)
UNSUCCESSFUL = {*FAILURES, RunState.CANCELLED}


def outermost(job: Job) -> Job:
    while job.box_id:
        job = db.session.get_one(Job, job.box_id)
    return job


def tree_of(top: Job) -> set[uuid.UUID]:
    """Returns the ids of this job and of all the jobs within it, at any depth."""
    found, level = set(), [top.id]
    while level:
        found.update(level)
        level = list(db.session.scalars(sa.select(Job.id).where(Job.box_id.in_(level))))
    return found


def member_runs(box_run: Run) -> dict[uuid.UUID, Run]:
    """Returns each member's latest run, since a rerun takes the place of the run before it."""
    found = sa.select(Run).filter_by(box_run_id=box_run.id).order_by(Run.id)
    found = found.options(joinedload(Run.job).joinedload(Job.live))
    return {
        run.job_id: run
        for run in db.session.scalars(found.execution_options(populate_existing=True))
    }


def settle_wait(
    transitions: Transitions, run: Run, evaluator: ConditionEvaluator, unmet: list[Term]
) -> None:
    """Makes a run ready if its condition is met, or else records what it still waits for."""
    if not unmet:
        if run.counts_for_dependants:
            evaluator.mark_results_used()
        transitions.move(
            run,
            RunState.WAITING,
            None,
            "Its condition holds.",
            condition_met=True,
            ready_at=max(run.due_at, transitions.now),
        )
    elif (text := f"Waits for {evaluator.in_words(unmet)}.") != run.reason:
        reason = Reason(ReasonCode.CONDITION, text)
        transitions.move(run, RunState.WAITING, reason, waits_for=WaitsFor.CONDITION)


def reevaluate_open_boxes() -> None:
    """No event marks the end of a box's time limit, so each open box is evaluated now and then."""
    running = sa.select(Run.job_id).where(Run.state == RunState.RUNNING, IS_BOX_RUN)
    if job_ids := set(db.session.scalars(running)):
        with transaction():
            for job_id in job_ids:
                signals.reevaluate(job_id)


def advance(top: Job, now: datetime) -> None:
    """Moves on every open run of this box and of the boxes in it. Their jobs must be locked."""
    running = (
        sa.select(Run)
        .join(Job)
        .where(
            Job.id.in_(tree_of(top)),
            IS_BOX_RUN,
            Run.finished_at.is_(None),
            Run.state == RunState.RUNNING,
        )
    )
    found = db.session.scalars(running.execution_options(populate_existing=True)).all()
    # An inner box may be running by itself: it was run manually, or the outer box has ended.
    for box_run in [run for run in found if run.box_run_id not in {each.id for each in found}]:
        within = {key: UpstreamStatus() for key in tree_of(box_run.job) - {box_run.job_id}}
        runs = _gather(box_run, within, now)
        transitions = Transitions(now)
        for each in runs:
            if each.run.state is RunState.RUNNING:
                each.step(transitions)
        completion.apply(transitions)


def _gather(
    box_run: Run, within: dict[uuid.UUID, UpstreamStatus], now: datetime
) -> list["_BoxRun"]:
    members = member_runs(box_run)
    if not members and box_run.state is RunState.RUNNING:
        members = _open(box_run, now)
    found = [_BoxRun(box_run, members, within, now)]
    for run in members.values():
        running = run.is_open and bool(run.started_at or run.condition_met)
        result = None if run.is_open else run.state
        within[run.job_id] = UpstreamStatus(
            result, run.exit_code, run.finished_at, True, running, run.job.mode is Mode.ICE
        )
        if is_box_run(run):
            found += _gather(run, within, now)
    return found


def _open(box_run: Run, now: datetime) -> dict[uuid.UUID, Run]:
    if box_run.counts_for_dependants:
        inside = JobStatus.job_id.in_(tree_of(box_run.job) - {box_run.job_id})
        db.session.execute(sa.update(JobStatus).where(inside).values(result=None, result_code=None))
    members = references.members_of(box_run.job_id)
    creation.create_all([_member_run(member, box_run) for member in members], now)
    return member_runs(box_run)


def _member_run(member: Job, box_run: Run) -> NewRun:
    run = NewRun(
        member,
        Trigger.CONDITION,
        box_run.due_at,
        waits_for=WaitsFor.CONDITION,
        box_run_id=box_run.id,
        backfill_id=box_run.backfill_id,
        counts_for_dependants=box_run.counts_for_dependants,
        correlation=correlation_of(box_run),
    )
    if schedule := (member.live or member.current).spec.schedule:
        # A member's schedule is always cron, whose slots do not depend on the anchor.
        slot = schedule.slots(box_run.due_at).next(box_run.due_at - TICK)
        if slot and slot < box_run.due_at + timedelta(days=1):
            run.due_at = slot
        else:
            text = "Its own schedule has no slot within a day of its box's."
            run.skip(Reason(ReasonCode.NOT_DUE_WITH_BOX, text))
    return run


class _BoxRun:
    def __init__(
        self,
        run: Run,
        members: dict[uuid.UUID, Run],
        within: dict[uuid.UUID, UpstreamStatus],
        now: datetime,
    ) -> None:
        self.run, self.members, self.within, self.now = run, list(members.values()), within, now
        self.spec = (run.job.live or run.job.current).spec

    def step(self, transitions: Transitions) -> None:
        if verdict := self._early_verdict():
            self._end(transitions, *verdict)
            return
        active, stuck = False, {}
        for run in (run for run in self.members if run.is_open):
            if run.waits_for is not WaitsFor.CONDITION:
                active = True
            elif (
                run.job.state is JobState.PAUSED
                or not run.job.live
                or run.job.live.spec.is_placeholder
            ):
                active = True
                reason = WAITS_FOR_STATUS if run.job.current.spec.is_placeholder else _PAUSED
                if reason.text != run.reason:
                    transitions.move(run, RunState.WAITING, reason, waits_for=WaitsFor.CONDITION)
            else:
                evaluator, condition = (
                    ConditionEvaluator(run.job, self.now, within=self.within),
                    run.job.live.spec.condition,
                )
                unmet = [] if run.job.mode is Mode.ICE else evaluator.unmet(condition)
                if unmet and condition and not self._could_hold(condition, evaluator):
                    stuck[run] = evaluator.in_words(unmet)
                else:
                    active = True
                    settle_wait(transitions, run, evaluator, unmet)
                    if not unmet:
                        self.within[run.job_id] = self.within[run.job_id]._replace(running=True)
        # Each of these sends a signal as it ends, and the members that wait for it are then evaluated.
        for run, terms in stuck.items():
            text = f"Its condition can no longer hold in this run of the box: {terms}."
            transitions.move(run, RunState.SKIPPED, Reason(ReasonCode.CONDITION_UNREACHABLE, text))
        if not active and not stuck:
            self._conclude(transitions)

    def _could_hold(self, condition: str, evaluator: ConditionEvaluator) -> bool:
        return not conditions.unmet(
            conditions.parse(condition),
            lambda term: evaluator.is_true(term) or self._may_change(term),
        )

    def _may_change(self, term: Term) -> bool:
        if term.kind == "v" or (status := self.within.get(references.id_of(term.name))) is None:
            return True
        # A job in an inner box that ended without opening will get no run.
        box = db.session.get_one(Job, references.id_of(term.name)).box_id
        return status.result is None and not (box in self.within and self.within[box].result)

    def _failed(self) -> list[Run]:
        return [run for run in self.members if run.state in UNSUCCESSFUL]

    def _early_verdict(self) -> tuple[RunState, Reason] | None:
        """Returns how the box ends, if it must end before all of its members have."""
        limit, box = self.run.timeout or self.spec.timeout, self.spec.box or Box()
        if self.run.stop_reason:
            return RunState.CANCELLED, reasons.stopped(self.run.stop_reason)
        opened = max(event.at for event in self.run.events if event.state is RunState.RUNNING)
        if limit and self.now - opened > timedelta(seconds=limit):
            text = f"Stopped at its time limit of {words.duration(limit)}."
            return RunState.TIMED_OUT, _result(text)
        for run in self._failed():
            if run.job.live and run.job.live.spec.box_terminator:
                return RunState.FAILED, _result(f"{run.job.name} failed, which ends its box.")
        if box.failure and not self._evaluator().unmet(box.failure):
            return RunState.FAILED, _result("Its condition for failure holds.")
        if box.success and not self._evaluator().unmet(box.success):
            return RunState.SUCCEEDED, _result("Its condition for success holds.")
        return None

    def _evaluator(self) -> ConditionEvaluator:
        return ConditionEvaluator(self.run.job, self.now, within=self.within)

    def _conclude(self, transitions: Transitions) -> None:
        """Decides how the box ends, now that no member can run any more."""
        box, failed = self.spec.box or Box(), ", ".join(run.job.name for run in self._failed()[:10])
        could_succeed = box.success and self._could_hold(box.success, self._evaluator())
        if could_succeed and (box.failure or not failed):
            return  # it waits for something outside the box
        if box.success:
            reason = _result("Its condition for success can no longer hold.")
            self._end(transitions, RunState.FAILED, reason)
        elif failed and not box.failure:
            reason = _result(f"Not all of its members succeeded: {failed}.")
            self._end(transitions, RunState.FAILED, reason)
        else:
            self._end(transitions, RunState.SUCCEEDED, None)

    def _end(self, transitions: Transitions, state: RunState, reason: Reason | None) -> None:
        for run in (run for run in self.members if run.is_open):
            terminates = (
                state is RunState.FAILED and run.job.live and run.job.live.spec.job_terminator
            )
            if not run.started_at:
                transitions.move(run, RunState.SKIPPED, _BOX_ENDED)
            elif terminates or state in (RunState.CANCELLED, RunState.TIMED_OUT):
                transitions.cancel(run, "Its box ended.")
        transitions.move(self.run, state, reason, exit_code=None)


def _result(text: str) -> Reason:
    return Reason(ReasonCode.BOX_RESULT, text)


def reopen(box_run: Run, note: str, now: datetime) -> None:
    """Reopens a box's run, since one of its members is run again. Its jobs must all be locked."""
    if box_run.state is RunState.SUCCEEDED:
        return  # a success is final, so the member runs by itself
    if not box_run.is_open:
        transitions = Transitions(now)
        transitions.move(box_run, RunState.RUNNING, None, note, finished_at=None, stop_reason=None)
        transitions.write()
        db.session.refresh(box_run)  # in case another member is run again in this transaction
    skipped = [run for run in member_runs(box_run).values() if run.state is RunState.SKIPPED]
    again = [
        _member_run(run.job, box_run)
        for run in skipped
        if reasons.stored_code(run.reason_code, run.reason) not in _OWN_REASONS
    ]
    creation.create_all(again, now)
    if box_run.box_run_id:
        reopen(db.session.get_one(Run, box_run.box_run_id), note, now)
