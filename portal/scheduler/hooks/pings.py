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
from portal.scheduler.actions import manual_runs
from portal.scheduler.hooks import deliveries, ping_dates
from portal.scheduler.hooks.models import Delivery, Hook, HookKind, Outcome
from portal.scheduler.hooks.ping_requests import Ping, PingKind
from portal.scheduler.jobs.models import Job, JobState
from portal.scheduler.runs.attempts import attempt_results, output
from portal.scheduler.runs.models import PING, Attempt, Run, RunState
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
        ping_dates.place_before_its_end(run, ping.business_date, now)
    else:
        last, day = _newest_run(hook, ping), ping.business_date
        if last and last.finished_at and day in (None, last.business_date):
            age, is_alike = now - last.finished_at, _has_result_of(last, ping)
            if ping.rid and is_alike and age < REPEATED_END:
                detail = "This run has ended already."
                return deliveries.record(hook, ping.kind, Outcome.REPEATED, detail, now, last.id)
            if last.state is RunState.TIMED_OUT and age < LATE_END:
                day = day or ping_dates.date_of_late_end(last, now)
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


def _begin(hook: Hook, ping: Ping, day: date | None, note: str, now: datetime) -> Run:
    job = hook.job
    run = ping_dates.awaited(job, day, now) or ping_dates.new_run(job, day, now)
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
