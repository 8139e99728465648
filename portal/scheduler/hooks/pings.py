"""Turns the pings of a job that runs elsewhere into runs of its placeholder.

Such a run has one attempt, which waits for the ping that ends it as an asynchronous call waits for
its callback. So it is timed out, cancelled and recorded by the same code as that.
"""

from datetime import date, datetime, timedelta

import sqlalchemy as sa

from portal.db import db, transaction
from portal.errors import Conflict
from portal.executor.attempt import AttemptResult, AttemptState
from portal.executor.spool import Output
from portal.runtime.encryption import digest
from portal.scheduler.actions import manual_runs, operator_actions
from portal.scheduler.hooks import deliveries
from portal.scheduler.hooks.models import Delivery, Hook, HookKind, Outcome
from portal.scheduler.hooks.ping_requests import Ping, PingKind
from portal.scheduler.jobs.models import Job, JobState, boxes_around
from portal.scheduler.jobs.spec import DAY
from portal.scheduler.runs import creation
from portal.scheduler.runs.attempts import attempt_results, output
from portal.scheduler.runs.creation import NewRun
from portal.scheduler.runs.models import PING, Attempt, Run, RunState, Trigger
from portal.scheduler.runs.run_date import RunDate
from portal.scheduler.runs.transitions import Transitions
from portal.timetable.slots import END_OF_TIME

# Within these times a second start, or a second end with the same rid, is taken for curl's retry.
REPEATED_START = timedelta(seconds=30)
REPEATED_END = timedelta(minutes=10)
# For this long after a run has timed out, an end with no start of its own is taken to be that run's.
LATE_END = timedelta(days=1)

_STARTED_AGAIN = (
    "The job started again before this run reported its end, so the outcome is unknown. "
    "If its runs can overlap, give each a ?rid= of its own."
)


@transaction()
def receive(url_key: str, ping: Ping, now: datetime) -> Delivery:
    """A ping is a fact, so it is recorded even while the placeholder is paused or on hold."""
    manual_runs.lock_with_box(PING, deliveries.hook_for(HookKind.PING, url_key).job)
    hook = deliveries.hook_for(HookKind.PING, url_key)  # it may have been rotated meanwhile
    run = _open_run(hook, ping)
    if run is None or ping.kind is PingKind.START:  # an open run can end whatever its job is now
        _require_a_placeholder(hook.job)
    if ping.kind is PingKind.START:
        return _start(hook, run, ping, now)
    if ping.kind is not PingKind.LOG:
        return _end(hook, run, ping, now)
    if run is None:
        detail = "No run is open. Send /start first, or send the output with the result."
        return deliveries.record(hook, ping.kind, Outcome.IGNORED, detail, now)
    _append(run, ping)
    return deliveries.record(hook, ping.kind, Outcome.RECORDED, "", now, run.id)


def _require_a_placeholder(job: Job) -> None:
    if job.state is JobState.DELETED:
        raise Conflict("This job is deleted.")
    if not (job.live and job.spec.is_placeholder):
        why = "is no longer a placeholder" if job.live else "has no approved version yet"
        raise Conflict(f"This job {why}, so it takes no pings.")


def _key(hook: Hook, ping: Ping) -> str:
    """Each URL has its own runs, as a job may run on several machines with one URL each."""
    return digest(f"{hook.id} {ping.rid}")


def _newest_run(hook: Hook, ping: Ping, *where: sa.ColumnElement[bool]) -> Run | None:
    its = sa.select(Run).where(Run.ping_key.is_not(None), Run.ping_key == _key(hook, ping), *where)
    return db.session.scalar(its.order_by(Run.id.desc()).limit(1))


def _open_run(hook: Hook, ping: Ping) -> Run | None:
    """Returns the run that this ping's start began. A date may be given on the end alone."""
    is_open = (Run.job_id == hook.job_id, Run.finished_at.is_(None))
    if ping.business_date is None:
        return _newest_run(hook, ping, *is_open)
    run = _newest_run(hook, ping, *is_open, Run.business_date == ping.business_date)
    if run or ping.kind is PingKind.START:
        return run
    return _newest_run(hook, ping, *is_open, ~Run.date_is_chosen, Run.box_run_id.is_(None))


def _start(hook: Hook, earlier: Run | None, ping: Ping, now: datetime) -> Delivery:
    if earlier and earlier.started_at and now - earlier.started_at < REPEATED_START:
        detail = "This run has started already."
        return deliveries.record(hook, ping.kind, Outcome.REPEATED, detail, now, earlier.id)
    if earlier:
        _finish(earlier, AttemptState.LOST, _STARTED_AGAIN, None, now)
    run = _begin(hook, ping, ping.business_date, "A ping said that it has started.", now)
    _append(run, ping)
    return deliveries.record(hook, ping.kind, Outcome.STARTED, "", now, run.id)


def _end(hook: Hook, started: Run | None, ping: Ping, now: datetime) -> Delivery:
    if run := started:
        _settle_date(run, ping.business_date, now)
    else:
        last, day = _newest_run(hook, ping), ping.business_date
        if last and last.finished_at and day in (None, last.business_date):
            age, is_alike = now - last.finished_at, _has_result_of(last, ping)
            if ping.rid and is_alike and age < REPEATED_END:
                detail = "This run has ended already."
                return deliveries.record(hook, ping.kind, Outcome.REPEATED, detail, now, last.id)
            if last.state is RunState.TIMED_OUT and age < LATE_END:
                day = last.business_date
        run = _begin(hook, ping, day, "Its start was not reported.", now)
    _append(run, ping)
    if ping.kind is PingKind.SUCCESS:
        _finish(run, AttemptState.SUCCEEDED, None, 0, now)
    else:
        why = f"Exit code {ping.exit_code}." if ping.exit_code else "A ping said that it failed."
        _finish(run, AttemptState.FAILED, why, ping.exit_code, now)
    if not started:
        run.run_seconds = None  # a duration of nothing would spoil the usual one
    return deliveries.record(hook, ping.kind, Outcome.RECORDED, run.reason or "", now, run.id)


def _has_result_of(run: Run, ping: Ping) -> bool:
    return run.state in (RunState.SUCCEEDED, RunState.FAILED) and run.exit_code == ping.exit_code


def _awaited(job: Job, day: date | None, now: datetime) -> Run | None:
    """Returns the run that waits in its box for this ping.

    With no date, that is not one whose box has since fallen due for a later date. Otherwise one
    missing ping would put all later ones a day behind.
    """
    run = operator_actions.target_of(job, day, now).waiting if job.box_id else None
    if run is None or day:
        return run
    later = sa.exists().where(
        Run.job_id == boxes_around(job)[-1].id,
        Run.business_date > RunDate.of(run).day,
        Run.slot <= now,
    )
    return None if db.session.scalar(sa.select(later)) else run


def _settle_date(run: Run, day: date | None, now: datetime) -> None:
    """Gives a run the date that its end names, and its place in a box that has opened meanwhile."""
    if run.box_run_id:
        return
    its = RunDate.of(run)
    if day and day != its.day:
        its = manual_runs.date_for(run.job, day, now)
    if awaited := _awaited(run.job, its.day if day or its.is_chosen else None, now):
        its, run.box_run_id = RunDate.of(awaited), awaited.box_run_id
        run.due_at, run.backfill_id = awaited.due_at, awaited.backfill_id
        run.counts_for_dependants = awaited.counts_for_dependants
        db.session.execute(sa.delete(Run).filter_by(id=awaited.id))  # it has nothing of its own
    db.session.execute(sa.update(Run).filter_by(id=run.id).values(its.columns))


def _new_run(job: Job, day: date | None, now: datetime) -> Run:
    new = NewRun(job, Trigger.AD_HOC, now, date=manual_runs.date_for(job, day, now))
    new.requested_by = PING
    if not (job.box_id or day):
        return creation.create(new, now)
    target = operator_actions.target_of(job, new.date.day, now)
    if (failed := target.unmended) and day and _has_one_deadline_a_day(job, now):
        # As a rerun it is for the deadline that the failure missed, and cannot meet the next.
        new.trigger, new.due_at = Trigger.REPLAY, failed.due_at
        new.replay_of = failed.replay_of or failed.id
    box_run = target.box_run if failed else None
    manual_runs.join(box_run, new)
    manual_runs.take_up(box_run, run := creation.create(new, now), now)
    return run


def _has_one_deadline_a_day(job: Job, now: datetime) -> bool:
    """Only then does a date say which of them a ping is for. A day may have 23 hours."""
    deadline = job.spec.deadline
    return bool(deadline and (deadline.shortest_gap(now) or DAY) >= DAY - 3600)


def _begin(hook: Hook, ping: Ping, day: date | None, note: str, now: datetime) -> Run:
    job = hook.job
    run = _awaited(job, day, now) or _new_run(job, day, now)
    run.ping_key = _key(hook, ping)
    db.session.flush()
    transitions = Transitions(now)
    transitions.move(
        run, RunState.RUNNING, None, note, started_at=now, attempts=1, requested_by=PING
    )
    transitions.write()
    limit = job.spec.timeout
    attempt = Attempt(run_id=run.id, number=1, worker=PING, shown_state=RunState.RUNNING)
    attempt.started_at = now
    attempt.callback_due_at = now + timedelta(seconds=limit) if limit else END_OF_TIME
    db.session.add(attempt)
    db.session.flush()
    db.session.refresh(run)
    return run


def _append(run: Run, ping: Ping) -> None:
    if ping.body:
        attempt_id = run.attempt_rows[-1].id
        end = output.size_of(attempt_id)
        output.store([Output(attempt_id, end + start, data) for start, data in ping.body])


def _finish(
    run: Run, state: AttemptState, reason: str | None, exit_code: int | None, now: datetime
) -> None:
    result = AttemptResult(run.attempt_rows[-1].id, state, now, reason, exit_code)
    attempt_results.record([result], now)
    db.session.refresh(run)
