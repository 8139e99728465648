"""A box's run: its members' runs, the order in which they start, and how it ends."""

import uuid
from datetime import datetime, timedelta

import sqlalchemy as sa
from sqlalchemy.orm import joinedload

from portal.db import db
from portal.scheduler.jobs import conditions, references
from portal.scheduler.jobs.conditions import Term
from portal.scheduler.jobs.models import Job, JobState, Mode
from portal.scheduler.jobs.spec import Box
from portal.scheduler.runs import completion
from portal.scheduler.runs.attempts import claims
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
from portal.scheduler.runs.transitions import Transitions
from portal.scheduler.workflow.condition_evaluator import ConditionEvaluator, Status
from portal.timetable import words
from portal.timetable.slots import TICK

UNREACHABLE = "Its condition can no longer hold in this run of the box"
BOX_ENDED = "Its box ended first."
BAD = {*FAILURES, RunState.CANCELLED}


def outermost(job: Job) -> Job:
    while job.box_id:
        job = db.session.get_one(Job, job.box_id)
    return job


def tree_of(top: Job) -> set[uuid.UUID]:
    found, level = set(), [top.id]
    while level:
        found.update(level)
        level = list(db.session.scalars(sa.select(Job.id).where(Job.box_id.in_(level))))
    return found


def member_runs(box_run: Run) -> dict[uuid.UUID, Run]:
    """Each member's latest run, as a rerun stands in for the one before it."""
    found = sa.select(Run).filter_by(box_run_id=box_run.id).order_by(Run.id)
    found = found.options(joinedload(Run.job).joinedload(Job.live))
    return {
        run.job_id: run
        for run in db.session.scalars(found.execution_options(populate_existing=True))
    }


def settle_wait(
    transitions: Transitions, run: Run, facts: ConditionEvaluator, unmet: list[Term]
) -> None:
    """Let a run that waits for its condition go, or say what it still waits for."""
    if not unmet:
        if run.releases:
            facts.use_up()
        transitions.move(
            run,
            RunState.WAITING,
            None,
            "Its condition holds.",
            cleared=True,
            ready_at=max(run.due_at, transitions.now),
        )
    elif (reason := f"Waits for {facts.in_words(unmet)}.") != run.reason:
        transitions.move(run, RunState.WAITING, reason, hold=WaitsFor.CONDITION)


def advance(top: Job, now: datetime) -> None:
    """All the jobs of the tree are locked."""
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
    # An inner box may run alone: by hand, or on after the outer one has ended.
    for box_run in [run for run in found if run.box_run_id not in {each.id for each in found}]:
        within = {key: Status() for key in tree_of(box_run.job) - {box_run.job_id}}
        runs = _gather(box_run, within, now)
        transitions = Transitions(now)
        for each in runs:
            if each.run.state is RunState.RUNNING:
                each.step(transitions)
        completion.apply(transitions)


def _gather(box_run: Run, within: dict[uuid.UUID, Status], now: datetime) -> list["_BoxRun"]:
    members = member_runs(box_run)
    if not members and box_run.state is RunState.RUNNING:
        members = _open(box_run, now)
    found = [_BoxRun(box_run, members, within, now)]
    for run in members.values():
        running = run.is_open and bool(run.started_at or run.cleared)
        result = None if run.is_open else run.state
        within[run.job_id] = Status(
            result, run.exit_code, run.finished_at, True, running, run.job.mode is Mode.ICE
        )
        if is_box_run(run):
            found += _gather(run, within, now)
    return found


def _open(box_run: Run, now: datetime) -> dict[uuid.UUID, Run]:
    if box_run.releases:
        inside = Job.id.in_(tree_of(box_run.job) - {box_run.job_id})
        db.session.execute(sa.update(Job).where(inside).values(result=None, result_code=None))
    for member in references.members_of(box_run.job_id):
        db.session.add(waiting_run(member, box_run, now))
    return member_runs(box_run)


def waiting_run(member: Job, box_run: Run, now: datetime) -> Run:
    spec = (member.live or member.current).spec
    run = Run(
        job_id=member.id,
        team_id=member.team_id,
        pool=spec.pool,
        version=member.live_version or member.version,
        trigger=Trigger.CONDITION,
        state=RunState.WAITING,
        hold=WaitsFor.CONDITION,
        due_at=box_run.due_at,
        box_run_id=box_run.id,
        backfill_id=box_run.backfill_id,
        releases=box_run.releases,
        correlation=correlation_of(box_run),
    )
    if spec.schedule:
        slot = spec.schedule.slots(member.anchor_at).next(box_run.due_at - TICK)
        if slot and slot < box_run.due_at + timedelta(days=1):
            run.due_at = slot
        else:
            run.state, run.hold, run.finished_at = RunState.SKIPPED, None, now
            run.reason = "Its own schedule has no slot within a day of its box's."
    return run


class _BoxRun:
    def __init__(
        self,
        run: Run,
        members: dict[uuid.UUID, Run],
        within: dict[uuid.UUID, Status],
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
            if run.hold is not WaitsFor.CONDITION:
                active = True
            elif (
                run.job.state is JobState.PAUSED
                or not run.job.live
                or run.job.live.spec.placeholder
            ):
                active = True
                reason = (
                    "Waits for its status to be set."
                    if run.job.current.spec.placeholder
                    else "The job is paused, or not approved yet."
                )
                if reason != run.reason:
                    transitions.move(run, RunState.WAITING, reason, hold=WaitsFor.CONDITION)
            else:
                facts, condition = (
                    ConditionEvaluator(run.job, self.now, within=self.within),
                    run.job.live.spec.condition,
                )
                unmet = [] if run.job.mode is Mode.ICE else facts.unmet(condition)
                if unmet and condition and not self._could_hold(condition, facts):
                    stuck[run] = f"{UNREACHABLE}: {facts.in_words(unmet)}."
                else:
                    active = True
                    settle_wait(transitions, run, facts, unmet)
                    if not unmet:
                        self.within[run.job_id] = self.within[run.job_id]._replace(running=True)
        # Each of these ends is a signal, after which those that wait for them are looked at.
        for run, reason in stuck.items():
            transitions.move(run, RunState.SKIPPED, reason)
        if not active and not stuck:
            self._conclude(transitions)

    def _could_hold(self, condition: str, facts: ConditionEvaluator) -> bool:
        return not conditions.unmet(
            conditions.parse(condition), lambda term: facts.is_true(term) or self._may_change(term)
        )

    def _may_change(self, term: Term) -> bool:
        if term.kind == "v" or (status := self.within.get(references.id_of(term.name))) is None:
            return True
        # A job in an inner box that ended without opening will get no run.
        box = db.session.get_one(Job, references.id_of(term.name)).box_id
        return status.result is None and not (box in self.within and self.within[box].result)

    def _failed(self) -> list[Run]:
        return [run for run in self.members if run.state in BAD]

    def _early_verdict(self) -> tuple[RunState, str] | None:
        limit, box = self.run.timeout or self.spec.timeout, self.spec.box or Box()
        if self.run.stop_reason:
            return RunState.CANCELLED, self.run.stop_reason
        opened = max(event.at for event in self.run.events if event.state is RunState.RUNNING)
        if limit and self.now - opened > timedelta(seconds=limit):
            return RunState.TIMED_OUT, f"Stopped at its time limit of {words.duration(limit)}."
        for run in self._failed():
            if run.job.live and run.job.live.spec.box_terminator:
                return RunState.FAILED, f"{run.job.name} failed, which ends its box."
        for text, state in ((box.failure, RunState.FAILED), (box.success, RunState.SUCCEEDED)):
            if text and not ConditionEvaluator(self.run.job, self.now, within=self.within).unmet(
                text
            ):
                return (
                    state,
                    f"Its condition for {'failure' if state is RunState.FAILED else 'success'} holds.",
                )
        return None

    def _conclude(self, transitions: Transitions) -> None:
        """Nothing more can run."""
        box, failed = self.spec.box or Box(), ", ".join(run.job.name for run in self._failed()[:10])
        if (
            box.success
            and self._could_hold(
                box.success, ConditionEvaluator(self.run.job, self.now, within=self.within)
            )
            and (box.failure or not failed)
        ):
            return  # it waits for something outside the box
        if box.success:
            self._end(transitions, RunState.FAILED, "Its condition for success can no longer hold.")
        elif failed and not box.failure:
            self._end(transitions, RunState.FAILED, f"Not all of its members succeeded: {failed}.")
        else:
            self._end(transitions, RunState.SUCCEEDED, None)

    def _end(self, transitions: Transitions, state: RunState, reason: str | None) -> None:
        for run in (run for run in self.members if run.is_open):
            terminates = (
                state is RunState.FAILED and run.job.live and run.job.live.spec.job_terminator
            )
            if not run.started_at:
                transitions.move(run, RunState.SKIPPED, BOX_ENDED)
            elif terminates or state in (RunState.CANCELLED, RunState.TIMED_OUT):
                claims.stop(transitions, run, "Its box ended.")
        transitions.move(self.run, state, reason, exit_code=None)


def reopen(box_run: Run, note: str, now: datetime) -> None:
    """Take up a box's run again, as one of its members is. The tree is locked."""
    if box_run.state is RunState.SUCCEEDED:
        return  # a success is final, so what is inside goes on alone
    if not box_run.is_open:
        transitions = Transitions(now)
        transitions.move(box_run, RunState.RUNNING, None, note, finished_at=None, stop_reason=None)
        transitions.write()
        db.session.refresh(box_run)  # for the next member that is taken up
    for run in member_runs(box_run).values():
        if run.state is RunState.SKIPPED and (run.reason or "").startswith(
            (UNREACHABLE, BOX_ENDED)
        ):
            db.session.add(waiting_run(run.job, box_run, now))
    if box_run.box_run_id:
        reopen(db.session.get_one(Run, box_run.box_run_id), note, now)
