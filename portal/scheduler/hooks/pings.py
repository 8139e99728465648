"""Turns the pings of a job that runs elsewhere into runs of its placeholder.

Such a run has one attempt, which waits for the ping that ends it as an asynchronous call waits for
its callback. So it is timed out, cancelled and recorded by the same code as that.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import date, datetime, timedelta
from enum import StrEnum

import sqlalchemy as sa

from portal.db import db, transaction
from portal.errors import Conflict
from portal.executor.attempt import AttemptResult, AttemptState
from portal.executor.spool import Output
from portal.runtime.encryption import digest
from portal.scheduler.actions import manual_runs, operator_actions
from portal.scheduler.hooks import deliveries
from portal.scheduler.hooks.models import Delivery, Hook, HookKind, Outcome
from portal.scheduler.jobs.models import Job, JobState
from portal.scheduler.runs import creation
from portal.scheduler.runs.attempts import attempt_results, output
from portal.scheduler.runs.creation import NewRun
from portal.scheduler.runs.models import PING, Attempt, Run, RunState, Trigger
from portal.scheduler.runs.transitions import Transitions
from portal.timetable.slots import END_OF_TIME

# Within these times a second start, or a second end with the same rid, is taken for curl's retry.
REPEATED_START = timedelta(seconds=30)
REPEATED_END = timedelta(minutes=10)

_STARTED_AGAIN = (
    "The job started again before this run reported its end, so the outcome is unknown. "
    "If its runs can overlap, give each a ?rid= of its own."
)


class Signal(StrEnum):
    START = "start"
    LOG = "log"
    SUCCESS = "success"
    FAIL = "fail"


@dataclass(frozen=True)
class Ping:
    signal: Signal
    exit_code: int | None = None
    rid: str | None = None  # the sender's own id for the run
    business_date: date | None = None
    body: Sequence[tuple[int, bytes]] = ()  # pieces, each with its offset

    def key(self, part: str) -> str | None:
        return self.rid and digest(f"{part} {self.rid}")


@transaction()
def receive(url_key: str, ping: Ping, now: datetime) -> Delivery:
    """A ping is a fact, so it is recorded even while the placeholder is paused or on hold."""
    manual_runs.lock_with_box(PING, deliveries.hook_for(HookKind.PING, url_key).job)
    hook = deliveries.hook_for(HookKind.PING, url_key)
    job = hook.job
    if job.state is JobState.DELETED:
        raise Conflict("This job is deleted.")
    if not (job.live and job.spec.is_placeholder):
        why = "is no longer a placeholder" if job.live else "has no approved version yet"
        raise Conflict(f"This job {why}, so it takes no pings.")
    run = _open_run(hook, ping)
    if ping.signal is Signal.START:
        return _start(hook, run, ping, now)
    if ping.signal is not Signal.LOG:
        return _end(hook, run, ping, now)
    if run is None:
        detail = "No run is open. Send /start first, or send the output with the result."
        return deliveries.record(hook, ping.signal, Outcome.IGNORED, detail, now)
    _append(run, ping)
    return deliveries.record(hook, ping.signal, Outcome.RECORDED, "", now, run.id)


def _open_run(hook: Hook, ping: Ping) -> Run | None:
    """Returns the run that this ping's start began. Without a rid, that is one with none."""
    going = sa.select(Run).filter_by(job_id=hook.job_id, finished_at=None, requested_by=PING)
    if ping.rid:
        started = deliveries.with_key(hook, ping.key("start"))
        return started and db.session.scalar(going.filter_by(id=started.run_id))
    found = db.session.scalars(going.order_by(Run.id.desc())).all()
    # Each URL has its own runs, as a job may run on several machines with one URL each.
    others = sa.select(Delivery.run_id).join(Hook).where(Hook.job_id == hook.job_id)
    others = others.where(Delivery.run_id.in_([run.id for run in found]))
    others = others.where(Delivery.key.is_not(None) | (Delivery.hook_id != hook.id))
    taken = set(db.session.scalars(others)) if found else set()
    return next((run for run in found if run.id not in taken), None)


def _start(hook: Hook, earlier: Run | None, ping: Ping, now: datetime) -> Delivery:
    if earlier and earlier.started_at and now - earlier.started_at < REPEATED_START:
        detail = "This run has started already."
        return deliveries.record(hook, ping.signal, Outcome.REPEATED, detail, now, earlier.id)
    if earlier:
        _finish(earlier, AttemptState.LOST, _STARTED_AGAIN, None, now)
    run = _begin(hook.job, ping, "A ping said that it has started.", now)
    _append(run, ping)
    for part in ("start", "end"):
        deliveries.forget(hook, ping.key(part))
    return deliveries.record(hook, ping.signal, Outcome.STARTED, "", now, run.id, ping.key("start"))


def _end(hook: Hook, run: Run | None, ping: Ping, now: datetime) -> Delivery:
    first = deliveries.with_key(hook, ping.key("end"))
    if first and run is None and now - first.at < REPEATED_END:
        detail = "This run has ended already."
        return deliveries.record(hook, ping.signal, Outcome.REPEATED, detail, now, first.run_id)
    has_started = run is not None
    run = run or _begin(hook.job, ping, "Its start was not reported.", now)
    _append(run, ping)
    if ping.signal is Signal.SUCCESS:
        _finish(run, AttemptState.SUCCEEDED, None, 0, now)
    else:
        why = f"Exit code {ping.exit_code}." if ping.exit_code else "A ping said that it failed."
        _finish(run, AttemptState.FAILED, why, ping.exit_code, now)
    if not has_started:
        run.run_seconds = None  # a duration of nothing would spoil the usual one
    deliveries.forget(hook, ping.key("end"))
    detail = run.reason or ""
    return deliveries.record(
        hook, ping.signal, Outcome.RECORDED, detail, now, run.id, ping.key("end")
    )


def _begin(job: Job, ping: Ping, note: str, now: datetime) -> Run:
    """Takes the run for which its box waits, if there is one, and otherwise makes a new one."""
    target = operator_actions.target_of(job, ping.business_date, now)
    if (run := target.waiting) is None:
        # A mark would be for the day of an earlier failure, but a ping is for today.
        its = manual_runs.date_for(job, ping.business_date, now)
        mends = operator_actions.target_of(job, its.day, now) if job.box_id else None
        box_run = mends.box_run if mends and mends.unmended else None
        new = NewRun(job, Trigger.AD_HOC, now, date=its, requested_by=PING)
        manual_runs.join(box_run, new)
        manual_runs.take_up(box_run, run := creation.create(new, now), now)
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
