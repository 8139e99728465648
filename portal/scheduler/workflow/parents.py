"""Opens, ends and reopens the runs of boxes and fan-outs. The caller has locked their jobs."""

import uuid
from collections.abc import Collection, Sequence
from datetime import datetime, timedelta

import sqlalchemy as sa

from portal.db import db, transaction
from portal.runtime.sweeps import TimeInSql, now_in_sql
from portal.scheduler.jobs.models import Job, JobState, lock_jobs, tree_of
from portal.scheduler.runs import completion, creation, members, reasons, signals
from portal.scheduler.runs.job_status import jobs as job_rows
from portal.scheduler.runs.job_status import status_of
from portal.scheduler.runs.models import (
    OPEN,
    UNSUCCESSFUL,
    RunEvent,
    RunRow,
    RunState,
    Trigger,
    WaitsFor,
    run_rows,
    runs,
)
from portal.scheduler.runs.run_date import RunDate
from portal.scheduler.runs.signals import SignalKind
from portal.scheduler.runs.transitions import RunUpdate, Transitions
from portal.scheduler.workflow import inbox, member_runs
from portal.scheduler.workflow.evaluator import parent_results
from portal.scheduler.workflow.evaluator.parent_results import Closing, End, Parent
from portal.scheduler.workflow.snapshot import Events, Snapshot, jobs_by_id

FAILED = runs.c.state.in_(UNSUCCESSFUL)
_TRUE_OUTCOME = "Taken up again, as the true outcome of a lost run has come."


def reset_members(box_run: RunRow, now: datetime) -> None:
    """A box's start takes away its members' results, unless it is for another day."""
    box, its = db.session.get_one(Job, box_run.job_id), RunDate.of(box_run)
    status = status_of(box)
    is_current = its.is_current(box_run.due_at, status.newest_date, status.newest_due_at, now)
    if box_run.counts_for_dependants and is_current and not box_run.members_created:
        inside = job_rows.c.id.in_(tree_of([box.id])) & (job_rows.c.id != box.id)
        reset = job_rows.update().where(inside).values(result=None, result_code=None)
        db.session.execute(
            reset.values(newest_date=its.day, newest_due_at=its.origin_slot or box_run.due_at)
        )


def create_members(box_run: RunRow, jobs: Sequence[Job], is_last: bool, now: datetime) -> None:
    """This is safe to repeat, as a member that has a run in this run of the box gets no other."""
    if box_run.members_created:
        return
    has_one = sa.select(runs.c.job_id).where(
        runs.c.box_run_id == box_run.id, runs.c.job_id.in_([job.id for job in jobs])
    )
    had = set(db.session.scalars(has_one))
    creation.create_all(
        [member_runs.first(job, box_run, now) for job in jobs if job.id not in had], now
    )
    if is_last:
        transitions = Transitions(now)
        transitions.set(box_run, members_created=True)
        transitions.write()
    else:  # n() cannot be told until all the members have runs
        signals.reevaluate_after_opening([job.id for job in jobs if _tests_n(job)], box_run)


def _tests_n(job: Job) -> bool:
    return any(term.kind == "n" for term in job.spec.terms)


def restore_members(parent: RunRow, jobs: Sequence[Job], now: datetime) -> None:
    """Gives new runs to the members that were skipped because the parent had ended."""
    if parent.finished_at is None:
        by_id = {job.id: job for job in jobs if job.state is not JobState.DELETED}
        skipped = members.latest(parent.id, members.CUT_SHORT, runs.c.job_id.in_(by_id))
        again = [member_runs.again(by_id[run.job_id], run, parent) for run in skipped]
        made = creation.create_all(again, now)
        signals.mending([run for run in made if run.item is None], parent)


def close_members(parent: RunRow, jobs: Sequence[Job], now: datetime) -> None:
    if parent.finished_at is None:
        return  # it has been reopened since
    by_id, transitions = {job.id: job for job in jobs}, Transitions(now)
    is_box = parent.item_count is None
    still_open = (runs.c.box_run_id == parent.id, runs.c.state.in_(OPEN))
    for run in run_rows(*still_open, runs.c.job_id.in_(by_id)):
        match parent_results.on_close(
            parent.state, run, is_box and by_id[run.job_id].spec.job_terminator
        ):
            case Closing.SKIP:
                why = reasons.BOX_ENDED if is_box else reasons.FAN_OUT_ENDED
                transitions.move(run, RunState.SKIPPED, why)
            case Closing.CANCEL:
                transitions.cancel(
                    run, "Its box ended." if is_box else "Its fan-out was cancelled."
                )
    completion.apply(transitions)


def reopen(parent_id: int, note: str, now: datetime) -> None:
    """Reopens a parent run, and those around it as far as the first that has succeeded."""
    for run in members.outwards(parent_id):
        if run.state is RunState.SUCCEEDED and run.id != parent_id:
            return
        if run.finished_at:
            _reopen_alone(run, note, now)
        if is_replaced(run):
            return


def is_replaced(run: RunRow) -> bool:
    """Whether the run has since been rerun as a whole."""
    if run.box_run_id is not None:
        return not members.is_latest(run)
    rerun = sa.exists().where(
        runs.c.job_id == run.job_id,
        runs.c.business_date == run.business_date,
        runs.c.id > run.id,
        runs.c.trigger == Trigger.REPLAY,
        runs.c.replay_of == (run.replay_of or run.id),
        runs.c.started_at.is_not(None),
    )
    return bool(db.session.scalar(sa.select(rerun)))


def _reopen_alone(run: RunRow, note: str, now: datetime) -> None:
    transitions = Transitions(now)
    # From here on it is a repeat of its date's work, and no longer the run of the present slot.
    values = RunUpdate(finished_at=None, stop_reason=None, date_is_chosen=True)
    transitions.move(run, RunState.RUNNING, None, note, **values)
    transitions.write()
    signals.send(signals.about_members(SignalKind.REOPEN, run))
    if run.box_run_id and not is_replaced(run):
        signals.reopened(run, next(members.outwards(run.box_run_id)))


def _is_out_of_time(now: TimeInSql) -> sa.ColumnElement[bool]:
    return runs.c.times_out_at.is_not(None) & (runs.c.times_out_at <= now)


HAS_TIMEOUTS = sa.exists().where(_is_out_of_time(now_in_sql()))


def signal_timeouts(now: datetime) -> None:
    """No event marks the end of a box's time limit, so this looks for those that have passed."""
    over = _is_out_of_time(now)
    if job_ids := set(db.session.scalars(sa.select(runs.c.job_id).where(over).limit(200))):
        with transaction():
            lock_jobs(job_ids)
            # A box that a worker of release 0.1.0 has ended still has its time.
            due = runs.update().where(over, runs.c.job_id.in_(job_ids))
            db.session.execute(due.values(times_out_at=None))
            signals.send(*(signals.about_job(SignalKind.REEVALUATE, each) for each in job_ids))


class ParentCompletion:
    """Applies the rules for a parent run's end."""

    def __init__(self, events: Events, now: datetime) -> None:
        self._events, self._now = events, now

    def end_early(self, parent: RunRow, failed_jobs: Collection[uuid.UUID] | None) -> None:
        """`failed_jobs` are the members that have just failed. With None, all are looked at."""
        if parent.state is not RunState.RUNNING:
            return
        if not parent.members_created and not inbox.is_pending(parent.id):
            # A worker of release 0.1.0 opened it, or its opening failed and is tried again.
            signals.send(signals.about_members(SignalKind.OPEN, parent))
        limit = self._exceeded_limit(parent, is_thorough=failed_jobs is None)
        self._end(parent, parent_results.early(self._read(parent, failed_jobs, limit)))

    def go_on(self, parent: RunRow) -> None:
        """Lets more of a fan-out's items start, and ends a parent run that has nothing left to do."""
        if parent.state is not RunState.RUNNING or not parent.members_created:
            return
        if parent.item_count is not None:
            self._release_items(parent)
        # A member's signal commits with its end, so the members must be read first.
        if not _has_work_left(parent) and not inbox.is_pending(parent.id):
            self._end(parent, parent_results.final(self._read(parent, ()), _failures(parent)))

    def may_be_reopened(self, parent_id: int) -> bool:
        """Whether Rota may reopen the run itself: no person, time limit or rule has ended it."""
        for run in members.outwards(parent_id):
            if not run.finished_at:
                break  # it was left to finish, however the boxes around it have ended
            if run.state in (RunState.CANCELLED, RunState.TIMED_OUT) or is_replaced(run):
                return False
            if parent_results.early(self._read(run, None)):
                return False
        return True

    def take_true_outcome(self, parent_id: int) -> None:
        """Reopens each parent run around a lost member that would not have ended as it did."""
        around = list(members.outwards(parent_id))
        if any(map(is_replaced, around)):
            return  # or the work of its members would be done twice
        for run in around:
            if self._would_end_differently(run):
                _reopen_alone(run, _TRUE_OUTCOME, self._now)

    def _would_end_differently(self, parent: RunRow) -> bool:
        if parent.state not in (RunState.FAILED, RunState.SUCCEEDED):
            return False
        if any(
            run.state in (RunState.CANCELLED, RunState.TIMED_OUT)
            for run in members.outwards(parent.box_run_id)
        ):
            return False
        state = self._read(parent, None)
        end = parent_results.early(state)
        if end is None and not _has_work_left(parent):
            end = parent_results.final(state, _failures(parent))
        return end is None or end.state is not parent.state

    def _read(
        self, parent: RunRow, failed_jobs: Collection[uuid.UUID] | None, limit: float | None = None
    ) -> Parent:
        if parent.item_count is not None:
            return Parent(stop_reason=parent.stop_reason, is_fan_out=True)
        job, success, failure = db.session.get_one(Job, parent.job_id), None, None
        if (box := job.spec.box) and (box.success or box.failure):
            snapshot = Snapshot([job], self._events, self._now)
            within = snapshot.within(parent.id, [job.id])
            success, failure = (
                snapshot.reader(job, text, RunDate.of(parent), within).truth if text else None
                for text in (box.success, box.failure)
            )
        return Parent(
            stop_reason=parent.stop_reason,
            exceeded_limit=limit,
            failed_terminator=_failed_terminator(parent, failed_jobs),
            success=success,
            failure=failure,
        )

    def _exceeded_limit(self, parent: RunRow, is_thorough: bool) -> float | None:
        """Returns the box's time limit if that has passed, and keeps `times_out_at` up to date.

        A fan-out has no limit, as each item has its own.
        """
        if parent.item_count is not None:
            return None
        limit = parent.timeout or db.session.get_one(Job, parent.job_id).spec.timeout
        ends_at = parent.times_out_at if limit else None
        if limit and (is_thorough or ends_at is None):
            opened = sa.select(sa.func.max(RunEvent.at)).filter_by(
                run_id=parent.id, state=RunState.RUNNING
            )
            ends_at = (db.session.scalar(opened) or self._now) + timedelta(seconds=limit)
        if ends_at != parent.times_out_at:
            transitions = Transitions(self._now)
            transitions.set(parent, times_out_at=ends_at)
            transitions.write()
        return limit if ends_at and ends_at <= self._now else None

    def _end(self, parent: RunRow, end: End | None) -> None:
        if end:
            transitions = Transitions(self._now)
            transitions.move(parent, end.state, end.reason, exit_code=None)
            completion.apply(transitions)
            if not parent.members_created or _has(parent, runs.c.state.in_(OPEN)):
                signals.send(signals.about_members(SignalKind.CLOSE, parent))

    def _release_items(self, parent: RunRow) -> None:
        is_open = (runs.c.box_run_id == parent.id) & runs.c.state.in_(OPEN)
        waits = runs.c.waits_for.is_not_distinct_from(WaitsFor.OTHER_ITEMS)
        going = db.session.execute(sa.select(sa.func.count()).where(is_open, ~waits)).scalar_one()
        room = db.session.get_one(Job, parent.job_id).spec.max_parallel - going
        if room > 0:
            transitions = Transitions(self._now)
            first = runs.select().where(is_open, waits).order_by(runs.c.item_index).limit(room)
            for item in db.session.execute(first).all():
                transitions.move(item, RunState.WAITING, None, "Its turn came.", ready_at=self._now)
            transitions.write()


def _has(parent: RunRow, *where: sa.ColumnElement[bool]) -> bool:
    found = sa.select(runs.c.id).where(runs.c.box_run_id == parent.id, *where)
    return db.session.scalar(found.limit(1)) is not None


def _has_work_left(parent: RunRow) -> bool:
    not_deleted = sa.exists().where(Job.id == runs.c.job_id, Job.state != JobState.DELETED)
    return _has(parent, runs.c.state.in_(OPEN)) or _has(
        parent, members.CUT_SHORT, members.IS_LATEST, not_deleted
    )


def _failures(parent: RunRow) -> list[str]:
    named = sa.select(sa.func.coalesce(runs.c.item, Job.name)).join_from(runs, Job)
    query = named.where(runs.c.box_run_id == parent.id, FAILED, members.IS_LATEST)
    first = query.order_by(runs.c.item_index, Job.name_key).limit(parent_results.NAMED + 1)
    return [name[:100] for name in db.session.scalars(first)]


def _failed_terminator(parent: RunRow, among: Collection[uuid.UUID] | None) -> str | None:
    if among is not None and not among:
        return None
    only = () if among is None else (runs.c.job_id.in_(among),)
    failed = jobs_by_id({run.job_id for run in members.latest(parent.id, FAILED, *only)})
    return min((job.name for job in failed.values() if job.spec.box_terminator), default=None)
