"""Turns slots into runs, a few seconds ahead, and accounts for those that an outage hid."""

import logging
import random
import time
from collections.abc import Iterator, Sequence
from datetime import datetime, timedelta
from itertools import islice
from typing import Any

import sqlalchemy as sa
from sqlalchemy.exc import DBAPIError
from sqlalchemy.orm import selectinload

from portal.db import db, insert, table, transaction
from portal.scheduler.jobs.models import UNREADABLE, Job
from portal.scheduler.jobs.spec import JobSpec, Missed
from portal.scheduler.runs import completion, enqueue
from portal.scheduler.runs.job_status import FailureStatus
from portal.scheduler.runs.models import MaintenanceWindow, Run, RunState, Trigger
from portal.timetable import words
from portal.timetable.slots import TICK, Slots

log = logging.getLogger(__name__)

HORIZON = timedelta(seconds=5)
# A slot that no scheduler planned within this long is missed.
GRACE = timedelta(seconds=60)
MAX_CATCH_UP = 10_000
BATCH = 200

_NO_SCHEDULER = "No scheduler was running at the time"
_RESTORED = "It fell due before the restored Rota was released, so may have run already."
_RELEASED = sa.select(sa.func.max(MaintenanceWindow.ends_at)).where(MaintenanceWindow.after_restore)
_DUE = (Job.next_slot_at <= sa.bindparam("until")) & ~sa.exists().where(
    MaintenanceWindow.after_restore, MaintenanceWindow.ends_at > sa.bindparam("now")
)
_FIRST = sa.select(Job.next_slot_at).where(_DUE).order_by(Job.next_slot_at).limit(1)
Row = dict[str, Any]


def plan_due(now: datetime) -> bool:
    """Plan one batch of jobs, and say whether more may be waiting."""
    times = {"now": now, "until": now + HORIZON}
    first = db.session.scalar(_FIRST, times)
    if first is None:
        return False
    # While there is time, in small bites: SQLite has one writer, and runs must start meanwhile.
    size = BATCH // 8 if first > now + HORIZON / 2 else BATCH
    with transaction():
        query = sa.select(Job).where(_DUE).order_by(Job.next_slot_at).limit(size)
        # Not joined: had an edit just committed, the lock would pair its job with no version.
        query = query.options(selectinload(Job.live))
        jobs = db.session.scalars(
            query.with_for_update(of=Job, key_share=True, skip_locked=True), times
        ).all()
        plan(jobs, now, now + HORIZON)
    return bool(jobs)


def plan(jobs: Sequence[Job], now: datetime, until: datetime) -> None:
    """Give each slot up to `until` its run, and move the cursors on. The jobs are locked."""
    rows: list[Row] = []
    due = [job for job in jobs if job.next_slot_at and job.next_slot_at <= until]
    released_at = db.session.scalar(_RELEASED) if due else None
    # A transaction that is silent for long is taken for a frozen scheduler's, and is ended.
    deadline = time.monotonic() + 0.5
    for job in due:
        if time.monotonic() > deadline and rows:
            break
        try:
            rows += list(_rows(job, now, until, released_at and min(released_at, now)))
        except DBAPIError:
            raise
        except Exception:
            # One bad row must not stop the others, nor stop without a word.
            log.exception("Job %s cannot be planned", job.id)
            rows.append(_missed(job, job.next_slot_at or now, now, UNREADABLE) | {"pool": ""})
            job.next_slot_at = None
    if rows:
        runs = table(Run)
        added = insert(runs).on_conflict_do_nothing()
        made = db.session.execute(
            added.returning(
                runs.c.id,
                runs.c.pool,
                runs.c.team_id,
                runs.c.ready_at,
                runs.c.trigger,
                runs.c.backfill_id,
            ),
            rows,
        ).all()
        completion.notify_triage([run.id for run in made if not run.ready_at])
        enqueue.send(enqueue.ReadyRun.of(run) for run in made if run.ready_at)


def _rows(job: Job, now: datetime, until: datetime, released_at: datetime | None) -> Iterator[Row]:
    assert job.next_slot_at and job.live and job.live.spec.schedule
    spec, schedule = job.live.spec, job.live.spec.schedule
    slots, after = schedule.slots(job.anchor_at), job.next_slot_at - TICK
    # The Rota from which this one was restored may have run the slots before the release.
    doubtful = max(after, released_at or after)
    edge = max(now - GRACE, doubtful)
    late = _late_slots(spec, slots, doubtful, edge, now)
    gaps = [(after, late[0] - TICK), (late[-1], edge)] if late else [(after, edge)]
    for start, end in gaps:
        if stretch := slots.stretch(start, end):
            why = _RESTORED if stretch.first <= doubtful else _why_missed(spec, stretch.last, now)
            row = _missed(job, stretch.first, now, why)
            yield row | {"pool": spec.pool, "slots": stretch.size, "last_slot": stretch.last}
            FailureStatus.of(job).after_missing(stretch.last).store_in(job)
            if job.chained:  # no run will end, to set the next slot
                job.anchor_at, job.next_slot_at = now, schedule.slots(now).next(now)
                return
    for slot in [*late, *slots.between(max(after, edge), until)]:
        ready_at = slot + timedelta(seconds=random.uniform(0, schedule.jitter))
        reason = f"{_NO_SCHEDULER}, so it runs late." if slot <= edge else None
        yield _row(job, slot, RunState.SCHEDULED, reason) | {
            "pool": spec.pool,
            "ready_at": ready_at,
        }
    job.next_slot_at = slots.next(until)


def _late_slots(
    spec: JobSpec, slots: Slots, after: datetime, edge: datetime, now: datetime
) -> list[datetime]:
    """Those of the missed slots that are to run all the same."""
    if spec.max_late is not None:
        after = max(after, now - timedelta(seconds=spec.max_late) - TICK)
    if after >= edge or spec.missed is Missed.SKIP:
        return []
    if spec.missed is Missed.ALL:
        return list(islice(slots.between(after, edge), MAX_CATCH_UP))
    stretch = slots.stretch(after, edge)
    return [stretch.last] if stretch else []


def _why_missed(spec: JobSpec, last: datetime, now: datetime) -> str:
    if spec.missed is Missed.SKIP:
        rule = "this job does not make up for missed slots"
    elif spec.max_late is not None and (now - last).total_seconds() > spec.max_late:
        rule = f"this job runs nothing more than {words.duration(spec.max_late)} late"
    elif spec.missed is Missed.LATEST:
        rule = "this job makes up for the latest missed slot only"
    else:
        rule = f"no more than {MAX_CATCH_UP:,} slots are made up for"
    return f"{_NO_SCHEDULER}, and {rule}."


def _missed(job: Job, slot: datetime, now: datetime, reason: str) -> Row:
    return _row(job, slot, RunState.MISSED, reason) | {"finished_at": now}


def _row(job: Job, slot: datetime, state: RunState, reason: str | None) -> Row:
    return {
        "job_id": job.id,
        "team_id": job.team_id,
        "version": job.live_version,
        "trigger": Trigger.SCHEDULE,
        "state": state,
        "reason": reason,
        "due_at": slot,
        "slot": slot,
        "slots": 1,
        "last_slot": None,
        "ready_at": None,
        "finished_at": None,
    }
