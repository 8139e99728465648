"""Records whether each time of a deadline was met, and the late success that settles a miss."""

import logging
import uuid
from collections.abc import Collection, Container, Mapping, Sequence
from datetime import datetime, timedelta
from functools import partial

import sqlalchemy as sa

from portal.db import db, insert_all, table, transaction, update_all
from portal.isolation import catch_failure
from portal.scheduler.runs.admission.models import MaintenanceWindow
from portal.scheduler.runs.job_status import JobStatus
from portal.scheduler.workflow.deadlines import known_runs, loading
from portal.scheduler.workflow.deadlines.goals import Goal, Slot, Timetable, last_before
from portal.scheduler.workflow.deadlines.models import Deadline, Outcome
from portal.scheduler.workflow.deadlines.state import KnownRun
from portal.scheduler.workflow.evaluator.state import name_of
from portal.timetable.schedule import Schedule
from portal.timetable.slots import TICK

log = logging.getLogger(__name__)

BATCH = 200
KEPT = 100  # outcomes for each job. An outage's times are judged as far back as that too.
# A run that ends just in time takes a moment to be recorded.
GRACE = timedelta(seconds=0.5)

HAS_NEW_RESULT = (
    (JobStatus.job_id == Deadline.job_id)
    & Deadline.results_seen.is_not(None)
    & (JobStatus.last_result_number > Deadline.results_seen)
)
_RESTORED_AT = sa.select(sa.func.max(MaintenanceWindow.starts_at)).where(
    MaintenanceWindow.after_restore
)


class Judge:
    """Reads all that is needed to judge or predict some deadlines. It writes nothing."""

    def __init__(self, job_ids: Collection[uuid.UUID], now: datetime) -> None:
        self.state = loading.load(job_ids, now)
        self.timetable = Timetable(self.state)
        self._restored_at = db.session.scalar(_RESTORED_AT)
        self._last = {each.job_id: each for each in _last_outcomes(job_ids)}

    def schedule_of(self, job_id: uuid.UUID) -> Schedule | None:
        schedule = self.state.jobs[name_of(job_id)].spec.deadline
        return loading.with_days(schedule, self.state.days_of) if schedule else None

    def next_time(self, deadline: Deadline, after: datetime) -> datetime | None:
        schedule = self.schedule_of(deadline.job_id)
        after = self._unjudged(deadline, after)
        return schedule.slots(deadline.set_at).next(after) if schedule else None

    def _unjudged(self, deadline: Deadline, after: datetime) -> datetime:
        """A scheduler whose clock was ahead may have judged a later time already."""
        last = self._last.get(deadline.job_id)
        return max(after, last.at) if last else after

    def goal(self, deadline: Deadline, at: datetime) -> Goal:
        schedule = self.schedule_of(deadline.job_id)
        assert schedule
        return self.timetable.goal(name_of(deadline.job_id), schedule, deadline.set_at, at)

    def outcome(self, job_id: uuid.UUID, goal: Goal) -> Outcome:
        """Returns how this time stands now. Ask for a job's times in order."""
        last = self._last.get(job_id)
        is_missed = last and not last.is_met and last.at == goal.since.at and not goal.due
        found = known_runs.successes_for(goal, name_of(job_id), self.state)
        outcome = Outcome(job_id=job_id, at=goal.at, is_new=True)
        outcome.goal = goal
        if run := goal.first_success(found, last.goal if last and is_missed else None):
            outcome.run_id, outcome.succeeded_at = run.id, run.finished_at
        elif last and last.run_id and goal.due and _same_slot(last.goal, goal):
            # The run may have been removed for its age.
            outcome.run_id, outcome.succeeded_at = last.run_id, last.succeeded_at
        return outcome

    def with_late_success(self, missed: Outcome) -> Outcome:
        """Returns a miss as it will be once a success that has just come is recorded."""
        found = known_runs.successes_for(missed.goal, name_of(missed.job_id), self.state)
        late = (run for run in found if run.finished_at and run.finished_at > missed.at)
        if not (run := missed.goal.first_success(late)):
            return missed
        settled = Outcome(at=missed.at, run_id=run.id, succeeded_at=run.finished_at)
        settled.goal = missed.goal
        return settled

    def passed(self, deadline: Deadline, until: datetime) -> list[Outcome]:
        """Judges the times that have passed, and are not yet recorded."""
        schedule = self.schedule_of(deadline.job_id)
        if not schedule or not deadline.next_at or deadline.next_at > until:
            return []
        # What happened between a backup and its restore is not known here.
        after = max(deadline.next_at - TICK, self._restored_at or deadline.set_at)
        after = self._unjudged(deadline, after)
        slots, times = schedule.slots(deadline.set_at), [until + TICK]
        while len(times) <= KEPT and (at := last_before(slots, times[-1], after)):
            times.append(at)
        outcomes = []
        for at in reversed(times[1:]):
            outcomes.append(self.outcome(deadline.job_id, self.goal(deadline, at)))
            self._last[deadline.job_id] = outcomes[-1]
        return outcomes


def _same_slot(one: Goal, other: Goal) -> bool:
    return bool(one.due and other.due and one.due.newest == other.due.newest)


def _last_outcomes(job_ids: Collection[uuid.UUID]) -> Sequence[Outcome]:
    its = table(Outcome).alias()
    newest = sa.select(sa.func.max(its.c.at)).where(its.c.job_id == Deadline.job_id)
    its_newest = (Outcome.job_id == Deadline.job_id) & (
        Outcome.at == newest.correlate(Deadline).scalar_subquery()
    )
    query = sa.select(Outcome).join_from(Deadline, Outcome, its_newest)
    return db.session.scalars(query.where(Deadline.job_id.in_(job_ids))).all()


def judge_due(now: datetime) -> bool:
    """Records one batch of the times that have passed. Returns whether there were any."""
    due = sa.select(Deadline).where(Deadline.next_at <= now - GRACE).order_by(Deadline.next_at)
    found = db.session.scalars(due.limit(BATCH).execution_options(populate_existing=True)).all()
    if found:
        _judge(found, now - GRACE, now)
    return bool(found)


def _judge(deadlines: Sequence[Deadline], until: datetime, now: datetime) -> None:
    judge = Judge([each.job_id for each in deadlines], now)
    decided = []
    for deadline in deadlines:
        # A time that cannot be judged counts as missed, or silence would look like good news.
        outcomes, next_at = [_unjudgeable(deadline)], None
        with catch_failure(partial(log.error, "A deadline of %s failed. %s", deadline.job_id)):
            next_at = judge.next_time(deadline, until)
            outcomes = judge.passed(deadline, until)
        decided.append((deadline.job_id, deadline.next_at, next_at, outcomes))
    with transaction():
        for job_id, was_at, next_at, outcomes in sorted(decided, key=lambda each: each[0]):
            # Of several schedulers, the one that moves the cursor records the outcomes.
            move = sa.update(table(Deadline)).filter_by(job_id=job_id, next_at=was_at)
            if not all(each.run_id for each in outcomes):
                number = judge.state.jobs[name_of(job_id)].last_result_number
                seen = sa.case(
                    (Deadline.results_seen < number, Deadline.results_seen), else_=number
                )
                move = move.values(results_seen=seen)
            if db.session.connection().execute(move.values(next_at=next_at)).rowcount:
                db.session.add_all(outcomes)
        db.session.flush()
        _forget_old([each[0] for each in decided])


def _unjudgeable(deadline: Deadline) -> Outcome:
    assert deadline.next_at
    at = deadline.next_at
    outcome = Outcome(job_id=deadline.job_id, at=at)
    outcome.goal = Goal(at, Slot(at, at.date()), None, None)
    return outcome


def _forget_old(job_ids: Sequence[uuid.UUID]) -> None:
    outcomes, job_id = table(Outcome), sa.bindparam("job", type_=sa.Uuid)
    its = outcomes.alias()
    kept = sa.select(its.c.at).where(its.c.job_id == job_id).order_by(its.c.at.desc())
    too_old = outcomes.c.at < kept.offset(KEPT - 1).limit(1).scalar_subquery()
    old = outcomes.delete().where(outcomes.c.job_id == job_id, too_old)
    db.session.connection().execute(old, [{"job": each} for each in job_ids])


def settle_late() -> bool:
    """Looks at the new results of jobs that have missed a time. Returns whether there were any."""
    query = sa.select(Deadline.job_id, JobStatus.last_result_number).where(HAS_NEW_RESULT)
    found = db.session.execute(query.limit(BATCH)).all()
    for job_id, number in found:
        with transaction():
            deadline = db.session.get(Deadline, job_id, with_for_update=True)
            if deadline and deadline.results_seen is not None and deadline.results_seen < number:
                new = known_runs.successes_since(job_id, deadline.results_seen)
                deadline.results_seen = None if _settle(job_id, new) else number
    return bool(found)


def _settle(job_id: uuid.UUID, successes: Sequence[KnownRun]) -> bool:
    """Gives each success to the newest miss that it is for. Returns whether none is left."""
    if not successes:
        return False
    query = sa.select(Outcome).filter_by(job_id=job_id, run_id=None).order_by(Outcome.at.desc())
    missed = [(outcome, outcome.goal) for outcome in db.session.scalars(query)]
    for run in successes:
        its = next((goal for _, goal in missed if goal.is_for(run)), None)
        for outcome, goal in missed:
            if its and not outcome.run_id and (goal is its or _same_slot(goal, its)):
                outcome.run_id, outcome.succeeded_at, outcome.is_new = run.id, run.finished_at, True
    return all(outcome.run_id for outcome, _ in missed)


def judge_before_change(job_ids: Collection[uuid.UUID], now: datetime) -> None:
    """Judges the past times of locked jobs that are about to change.

    Call `follow` after the change.
    """
    theirs = sa.select(Deadline.job_id, Deadline.next_at).where(Deadline.job_id.in_(job_ids))
    locked = db.session.execute(theirs.order_by(Deadline.job_id).with_for_update())
    if passed := [job_id for job_id, at in locked if at and at <= now]:
        query = sa.select(Deadline).where(Deadline.job_id.in_(passed))
        _judge(db.session.scalars(query.execution_options(populate_existing=True)).all(), now, now)


def follow(
    in_force: Mapping[uuid.UUID, Schedule | None], changed: Container[uuid.UUID], now: datetime
) -> None:
    """Gives each job its deadline, or none. One that has not `changed` counts on as it did."""
    theirs = sa.select(Deadline.job_id, Deadline.set_at).where(Deadline.job_id.in_(in_force))
    set_at = dict(db.session.execute(theirs).all())
    if gone := [job_id for job_id in set_at if not in_force[job_id]]:
        db.session.execute(table(Deadline).delete().where(Deadline.job_id.in_(gone)))
    schedules = {job_id: schedule for job_id, schedule in in_force.items() if schedule}
    if not schedules:
        return
    # `now` was read before the wait for the jobs' locks, so a later time may be judged already.
    newest = sa.select(Outcome.job_id, sa.func.max(Outcome.at)).group_by(Outcome.job_id)
    judged = dict(db.session.execute(newest.where(Outcome.job_id.in_(schedules))).all())
    rows = {}
    for job_id, schedule in schedules.items():
        since = now if job_id in changed else set_at.get(job_id, now)
        next_at = schedule.slots(since).next(max(now, judged.get(job_id, now)))
        rows[job_id] = {"set_at": since, "next_at": next_at}
    update_all(Deadline, {job_id: row for job_id, row in rows.items() if job_id in set_at})
    insert_all(Deadline, [{"job_id": key, **row} for key, row in rows.items() if key not in set_at])


def move_cursor(job_id: uuid.UUID, was_at: datetime | None, next_at: datetime | None) -> None:
    """Moves the next time after a calendar's change, which a paused job does not follow."""
    with transaction():
        moved = sa.update(Deadline).filter_by(job_id=job_id, next_at=was_at)
        db.session.execute(moved.values(next_at=next_at))
