"""Turns slots into runs, a few seconds ahead, and records the slots that an outage missed."""

import logging
import random
import time
from collections.abc import Sequence
from contextlib import suppress
from datetime import datetime, timedelta
from itertools import islice

import sqlalchemy as sa
from sqlalchemy.exc import DBAPIError
from sqlalchemy.orm import joinedload
from sqlalchemy.orm.attributes import set_committed_value

from portal.db import db, table, transaction
from portal.runtime.sweeps import TimeInSql, now_in_sql
from portal.scheduler.jobs.models import Job
from portal.scheduler.jobs.spec import UNREADABLE, JobSpec, Missed
from portal.scheduler.runs import business_dates, creation
from portal.scheduler.runs.admission.maintenance_windows import MAY_HAVE_RUN, restore_window_is_open
from portal.scheduler.runs.admission.models import MaintenanceWindow
from portal.scheduler.runs.creation import NewRun
from portal.scheduler.runs.job_status import JobStatus
from portal.scheduler.runs.models import RunState, Trigger
from portal.scheduler.runs.reasons import Reason, ReasonCode
from portal.scheduler.runs.run_date import RunDate
from portal.timetable import words
from portal.timetable.slots import END_OF_TIME, TICK, Slots
from portal.writes import Writes

log = logging.getLogger(__name__)

HORIZON = timedelta(seconds=5)
# A slot that no scheduler planned within this long is missed.
GRACE = timedelta(seconds=60)
MAX_CATCH_UP = 10_000
BATCH, SMALL_BATCH = 200, 50

_NO_SCHEDULER = "No scheduler was running at the time"
_RUNS_LATE = Reason(ReasonCode.NO_SCHEDULER, f"{_NO_SCHEDULER}, so it runs late.")
_RESTORE_RELEASED_AT = sa.select(sa.func.max(MaintenanceWindow.ends_at)).where(
    MaintenanceWindow.after_restore
)


def _due_jobs(now: TimeInSql, until: TimeInSql) -> sa.Select[Job, JobStatus]:
    is_held = restore_window_is_open(now)
    due = sa.select(Job, JobStatus).where(JobStatus.next_slot_at <= until, ~is_held)
    return due.order_by(JobStatus.next_slot_at)


_DUE_JOBS = (
    _due_jobs(sa.bindparam("now"), sa.bindparam("until"))
    .limit(sa.bindparam("size"))
    .options(joinedload(Job.live))
    .with_for_update(of=Job, key_share=True, skip_locked=True)
)
# Not EXISTS, which drops the order: PostgreSQL might then read every job to find that none is due.
_FIRST_SLOT = _due_jobs(now_in_sql(), now_in_sql(HORIZON)).with_only_columns(JobStatus.next_slot_at)
HAS_WORK = _FIRST_SLOT.limit(1).scalar_subquery().is_not(None)


class Planner:
    """Plans in small batches while there is time, to leave SQLite's one writer free for claims."""

    def __init__(self) -> None:
        self._size = SMALL_BATCH

    def plan_due(self, now: datetime) -> bool:
        """Plans one batch of jobs. Returns whether more may be waiting."""
        size, until = self._size, now + HORIZON
        with transaction():
            due = db.session.execute(_DUE_JOBS, {"now": now, "until": until, "size": size}).all()
            for job, _ in due:
                if job.live is None:  # an edit that committed during the query hides its version
                    db.session.expire(job, ["live"])
                else:
                    with suppress(Exception):  # `plan` meets the same failure, and records it
                        job.live.use_shared_spec()
            is_pressing = bool(_due_by(due, now + HORIZON / 2))
            plan(due, now, until)
        self._size = BATCH if is_pressing else SMALL_BATCH
        return len(due) == size or bool(_due_by(due, until))


def _due_by(jobs: Sequence[tuple[Job, JobStatus]], at: datetime) -> list[tuple[Job, JobStatus]]:
    return [(job, status) for job, status in jobs if (status.next_slot_at or END_OF_TIME) <= at]


def plan(jobs: Sequence[tuple[Job, JobStatus]], now: datetime, until: datetime) -> None:
    """Gives each slot up to `until` its run, and moves the cursors on. The jobs must be locked."""
    new_runs: list[NewRun] = []
    due = _due_by(jobs, until)
    released_at = db.session.scalar(_RESTORE_RELEASED_AT) if _due_by(due, now) else None
    cursors = Writes()
    # PostgreSQL ends a transaction that is silent for long, taking it for a frozen scheduler's.
    deadline = time.monotonic() + 0.5
    for job, status in due:
        if time.monotonic() > deadline and new_runs:
            break
        try:
            its_runs, cursor = _runs(job, status, now, until, released_at and min(released_at, now))
            new_runs += its_runs
        except DBAPIError:
            raise
        except Exception:
            # One bad job must not stop the others. Its missed run raises an alert.
            log.exception("Job %s cannot be planned", job.id)
            reason = Reason(ReasonCode.UNREADABLE_JOB, UNREADABLE)
            slot = status.next_slot_at or now
            date = RunDate(slot.date())  # its own rule may be the very thing that fails
            new_runs.append(
                NewRun(job, Trigger.SCHEDULE, slot, RunState.MISSED, reason, slot=slot, date=date)
            )
            cursor = None
        cursors.update(table(Job), {"id": job.id}, {"next_slot_at": cursor})
        set_committed_value(status, "next_slot_at", cursor)
    creation.create_all(new_runs, now, cursors)


def _runs(
    job: Job, status: JobStatus, now: datetime, until: datetime, released_at: datetime | None
) -> tuple[list[NewRun], datetime | None]:
    """Returns the job's new runs, and its next slot after them."""
    assert status.next_slot_at and job.live and job.live.spec.schedule
    spec, schedule = job.live.spec, job.live.spec.schedule
    slots, after = schedule.slots(status.anchor_at), status.next_slot_at - TICK
    # The Rota from which this one was restored may have run the slots before the release.
    doubtful = max(after, released_at or after)
    edge = max(now - GRACE, doubtful)
    late = _late_slots(spec, slots, doubtful, edge, now)
    gaps = [(after, late[0] - TICK), (late[-1], edge)] if late else [(after, edge)]
    new_runs = []
    for start, end in gaps:
        if stretch := slots.stretch(start, end):
            why = (
                MAY_HAVE_RUN if stretch.first <= doubtful else _why_missed(spec, stretch.last, now)
            )
            missed = _for_slot(job, stretch.first, RunState.MISSED, why)
            missed.slots, missed.last_slot = stretch.size, stretch.last
            new_runs.append(missed)
    for slot in [*late, *slots.between(max(after, edge), until)]:
        run = _for_slot(job, slot, RunState.SCHEDULED, _RUNS_LATE if slot <= edge else None)
        run.ready_at = slot + timedelta(seconds=random.uniform(0, schedule.jitter))
        new_runs.append(run)
    return new_runs, slots.next(until)


def _late_slots(
    spec: JobSpec, slots: Slots, after: datetime, edge: datetime, now: datetime
) -> list[datetime]:
    """Returns the missed slots that the job's settings say to run late."""
    if spec.max_late is not None:
        after = max(after, now - timedelta(seconds=spec.max_late) - TICK)
    if after >= edge or spec.missed is Missed.SKIP:
        return []
    if spec.missed is Missed.ALL:
        return list(islice(slots.between(after, edge), MAX_CATCH_UP))
    stretch = slots.stretch(after, edge)
    return [stretch.last] if stretch else []


def _why_missed(spec: JobSpec, last: datetime, now: datetime) -> Reason:
    if spec.missed is Missed.SKIP:
        rule = "this job does not make up for missed slots"
    elif spec.max_late is not None and (now - last).total_seconds() > spec.max_late:
        rule = f"this job runs nothing more than {words.duration(spec.max_late)} late"
    elif spec.missed is Missed.LATEST:
        rule = "this job makes up for the latest missed slot only"
    else:
        rule = f"no more than {MAX_CATCH_UP:,} slots are made up for"
    return Reason(ReasonCode.NO_SCHEDULER, f"{_NO_SCHEDULER}, and {rule}.")


def _for_slot(job: Job, slot: datetime, state: RunState, reason: Reason | None) -> NewRun:
    date = business_dates.of_slot(job.spec, slot)
    return NewRun(job, Trigger.SCHEDULE, slot, state, reason, slot=slot, date=date)
