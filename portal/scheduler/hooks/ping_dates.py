"""Finds what a ping's run is for: its business date, its box's run, and any failure that it mends."""

from datetime import date, datetime

import sqlalchemy as sa

from portal.db import db
from portal.scheduler.actions import manual_runs, operator_actions
from portal.scheduler.jobs.models import Job, boxes_around
from portal.scheduler.jobs.spec import DAY
from portal.scheduler.runs import completion, creation
from portal.scheduler.runs.creation import NewRun
from portal.scheduler.runs.models import PING, Run, RunState, Trigger, WaitsFor
from portal.scheduler.runs.reasons import Reason, ReasonCode
from portal.scheduler.runs.run_date import RunDate
from portal.scheduler.runs.transitions import Transitions
from portal.scheduler.workflow.deadlines.models import Outcome

_NEVER_PINGED = Reason(ReasonCode.COULD_NOT_START, "No ping came before its box fell due again.")
# The `ping_key` of a run whose ping never came. No ping's key equals it. With a key the run counts
# as pinged, so its failure raises an alert and makes no dead letter.
_KEY_OF_NO_PING = "none"


def awaited(job: Job, day: date | None, now: datetime) -> Run | None:
    """Returns the run that waits in its box for a ping with this date, or with none.

    One whose box has fallen due again is failed instead. Otherwise one missing ping would put all
    later ones a day behind, or keep the box open for ever.
    """
    if not job.box_id:
        return None
    waiting = sa.select(Run).filter_by(job_id=job.id, finished_at=None)
    waiting = waiting.where(Run.waits_for == WaitsFor.CONDITION, Run.box_run_id.is_not(None))
    newest = None
    for run in db.session.scalars(waiting.order_by(Run.business_date, Run.id)).all():
        if run.business_date != day and _is_overtaken(run, now):
            if not run.date_is_chosen:  # a person who chose its date settles it too
                _fail_for_lack_of_a_ping(run, now)
        elif day in (None, run.business_date):
            newest = run
    return newest


def _fail_for_lack_of_a_ping(run: Run, now: datetime) -> None:
    run.ping_key = _KEY_OF_NO_PING
    db.session.flush()
    transitions = Transitions(now)
    transitions.move(run, RunState.FAILED, _NEVER_PINGED)
    completion.apply(transitions)


def _is_overtaken(member: Run, now: datetime) -> bool:
    later = sa.exists().where(
        Run.job_id == boxes_around(member.job)[-1].id,
        Run.business_date > RunDate.of(member).day,
        Run.slot <= now,
    )
    return bool(db.session.scalar(sa.select(later)))


def new_run(job: Job, day: date | None, now: datetime) -> Run:
    new, box_run = _planned(job, day, now)
    manual_runs.take_up(box_run, run := creation.create(new, now), now)
    return run


def _planned(job: Job, day: date | None, now: datetime) -> tuple[NewRun, Run | None]:
    """Returns a ping's new run, and its box's run if it makes up for a failure in one."""
    its = manual_runs.date_for(job, day, now)
    new = NewRun(job, Trigger.AD_HOC, now, date=its, requested_by=PING)
    target = operator_actions.target_of(job, its.day, now) if job.box_id or day else None
    if not (target and (failed := target.unmended)):
        return new, None
    if day and (due_at := _due_at_of_rerun(failed, now)):
        new.trigger, new.due_at = Trigger.REPLAY, due_at
        new.replay_of = failed.replay_of or failed.id
    manual_runs.join(target.box_run, new)
    return new, target.box_run


def _due_at_of_rerun(failed: Run, now: datetime) -> datetime | None:
    """A rerun meets only the deadline before which it was due, so it cannot hide the next miss.

    Returns None if a day has several deadlines, as a date then does not say which it is for.
    """
    deadline = failed.job.spec.deadline
    if not deadline or (deadline.shortest_gap(now) or DAY) < DAY - 3600:  # a day may have 23 hours
        return None
    before = sa.select(Outcome).where(Outcome.job_id == failed.job_id, Outcome.at < failed.due_at)
    last = db.session.scalar(before.order_by(Outcome.at.desc()).limit(1))
    was_late = last and not last.is_met and last.goal.is_nearer_than_the_next(failed.due_at)
    return last.at if last and was_late else failed.due_at


def place_before_its_end(run: Run, day: date | None, now: datetime) -> None:
    """The ping that ends a run may name a date, and its box may have opened since it started."""
    if run.box_run_id:
        return
    job, its = run.job, RunDate.of(run)
    if waiting := awaited(job, its.day if its.is_chosen else day, now):
        _take_place_of(run, waiting, RunDate.of(waiting))
        db.session.execute(sa.delete(Run).filter_by(id=waiting.id))  # it has nothing of its own
    elif day and not its.is_chosen:
        new, box_run = _planned(job, day, now)
        run.trigger, run.replay_of = new.trigger, new.replay_of
        _take_place_of(run, new, new.date)
        manual_runs.take_up(box_run, run, now)


def _take_place_of(run: Run, other: Run | NewRun, its: RunDate) -> None:
    run.box_run_id, run.backfill_id = other.box_run_id, other.backfill_id
    run.due_at = min(run.due_at, other.due_at) if other.box_run_id is None else other.due_at
    run.counts_for_dependants = other.counts_for_dependants
    db.session.execute(sa.update(Run).filter_by(id=run.id).values(its.columns))


def date_of_late_end(timed_out: Run, now: datetime) -> date | None:
    """Returns None if the end is for a box that has opened since the start, as one in time is."""
    if timed_out.box_run_id or timed_out.date_is_chosen:
        return timed_out.business_date
    return None if awaited(timed_out.job, None, now) else timed_out.business_date
