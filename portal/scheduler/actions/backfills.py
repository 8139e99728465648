"""Running a job once for each slot of a past range."""

import uuid
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta
from itertools import islice
from typing import Literal

import sqlalchemy as sa
from pydantic_core import to_jsonable_python

from portal.accounts.models import Right, User
from portal.clock import utcnow
from portal.db import db, transaction
from portal.errors import Conflict, Invalid
from portal.fields import Moment
from portal.scheduler.actions import manual_runs
from portal.scheduler.jobs import job_access
from portal.scheduler.jobs.models import Job, lock_jobs
from portal.scheduler.runs import business_dates, completion, reasons
from portal.scheduler.runs.backfills import Backfill
from portal.scheduler.runs.creation import NewRun
from portal.scheduler.runs.job_status import status_of
from portal.scheduler.runs.models import OPEN, Run, RunState, Trigger, run_rows
from portal.scheduler.runs.transitions import Transitions
from portal.tasks.models import MAX_INLINE_ITEMS, Task, submit
from portal.tasks.runner import Progress, describe_refusals
from portal.text import iso
from portal.timetable.slots import TICK
from portal.timetable.words import plural

MAX_SLOTS = 1000
TASK = "backfill"


class BackfillRange(manual_runs.RunOptions):
    start: Moment
    end: Moment
    repeat_succeeded: bool = False
    with_dependants: manual_runs.WithDependants = False


@dataclass(frozen=True)
class Preview:
    slots: list[datetime]
    left_out: int  # slots that have a run which succeeded, or is still open


def applies_to(job: Job) -> bool:
    return bool((schedule := job.spec.schedule) and (schedule.cron or schedule.every))


def preview(job: Job, given: BackfillRange, now: datetime) -> Preview:
    spec = manual_runs.runnable(job)
    if not spec.schedule or not applies_to(job):
        raise Invalid("Only a cron or fixed-rate schedule has slots to backfill.")
    if given.end < given.start:
        raise Invalid("The end is before the start.", "end")
    manual_runs.require_time_limit(spec, given.timeout, "these runs")
    anchor = status_of(job).anchor_at
    if spec.schedule.every and given.start <= anchor:
        # A fixed rate has slots only after its anchor, so move that back by whole intervals.
        step = timedelta(seconds=spec.schedule.every)
        anchor -= step * ((anchor - given.start) // step + 2)
    slots = spec.schedule.slots(anchor).between(given.start - TICK, min(given.end, now))
    wanted = list(islice(slots, MAX_SLOTS + 1))
    if len(wanted) > MAX_SLOTS:
        raise Invalid(
            f"That range holds more than {MAX_SLOTS:,} slots, the most for one backfill. "
            f"End it by {iso(wanted[-2])}.",
            "end",
        )
    covered = _covered(job, given, wanted)
    return Preview([slot for slot in wanted if slot not in covered], len(covered))


def _covered(job: Job, given: BackfillRange, slots: list[datetime]) -> set[datetime]:
    """Returns the slots that have an open run, or a success that is not to be repeated."""
    covering = OPEN if given.repeat_succeeded else {*OPEN, RunState.SUCCEEDED}
    taken = sa.select(Run.due_at).where(
        Run.job_id == job.id, Run.due_at.in_(slots), Run.item.is_(None)
    )
    return set(
        db.session.scalars(taken.where(Run.state.in_(covering), Run.trigger != Trigger.AD_HOC))
    )


def start(
    actor: User, job: Job, given: BackfillRange, now: datetime, previewed: Preview | None = None
) -> Backfill | None:
    """Returns None if no slot needs a run. The slots are worked out before the write lock is taken."""
    slots = (previewed or preview(job, given, now)).slots
    with transaction():
        job_access.authorize_and_lock(actor, job, Right.OPERATE)
        # Another backfill may have taken some of the slots since the preview.
        slots = sorted(set(slots) - _covered(job, given, slots))
        if not slots:
            return None
        manual_runs.require_room(job, len(slots))
        backfill = Backfill(
            job=job,
            requested_by=actor.email,
            created_at=now,
            first_slot=slots[0],
            last_slot=slots[-1],
            total=len(slots),
        )
        db.session.add(backfill)
        db.session.flush()
        detail = f"{len(slots)} slots from {iso(given.start)} to {iso(given.end)}"
        detail += ", with its dependants" if given.with_dependants else ""
        job_access.record_audit(actor, "backfilled", job, now, detail)
        if len(slots) <= MAX_INLINE_ITEMS:
            for slot in slots:
                _request_run(actor, job, backfill.id, given, slot, now)
        else:
            args = {"job": job.id, "given": given, "slots": slots}
            title, link = f"Queueing the backfill of {job.name}", f"/backfills/{backfill.id}"
            task = submit(
                actor, TASK, title, to_jsonable_python(args), now, total=len(slots), link=link
            )
            # Its end needs no announcement, as the backfill's own page shows the progress.
            backfill.task_id, task.seen = task.id, True
    return backfill


def _request_run(
    actor: User,
    job: Job,
    backfill_id: int | None,
    given: BackfillRange,
    slot: datetime,
    now: datetime,
) -> None:
    run_date = business_dates.of_slot(job.spec, slot).chosen()
    new = NewRun(
        job,
        Trigger.BACKFILL,
        slot,
        date=run_date._replace(along_from=job.id if given.with_dependants else None),
        timeout=given.timeout,
        counts_for_dependants=given.with_dependants,
        backfill_id=backfill_id,
    )
    manual_runs.request(actor, new, now)


def work(progress: Progress) -> str:
    task, args = progress.task, progress.task.args
    job, given = db.session.get_one(Job, uuid.UUID(args["job"])), BackfillRange(**args["given"])
    its_backfill = sa.select(Backfill.id, Backfill.stop_reason).filter_by(task_id=task.id)

    def one(slot: datetime) -> None:
        job_access.authorize_and_lock(task.owner, job, Right.OPERATE)
        backfill_id, stopped = db.session.execute(its_backfill).first() or (None, None)
        if stopped or _covered(job, given, [slot]):
            task.unchanged += 1
        else:
            _request_run(task.owner, job, backfill_id, given, slot, utcnow())

    refused = progress.each([datetime.fromisoformat(slot) for slot in args["slots"]], one)
    queued = len(args["slots"]) - len(refused) - task.unchanged
    return f"Runs were queued for {queued:,} of {plural(len(args['slots']), 'slot')}. {describe_refusals(refused)}".strip()


@dataclass(frozen=True)
class BackfillProgress:
    """How far a backfill has got."""

    backfill: Backfill
    counts: dict[RunState, int]  # of its runs
    queueing: bool  # its task is still making them

    @property
    def ended(self) -> int:
        return sum(count for state, count in self.counts.items() if state not in OPEN)

    @property
    def is_open(self) -> bool:
        return self.queueing or bool(self.counts.keys() & OPEN)

    @property
    def state(self) -> Literal["running", "cancelled", "finished"]:
        return (
            "cancelled" if self.backfill.stop_reason else "running" if self.is_open else "finished"
        )


_QUEUEING = Backfill.stop_reason.is_(None) & sa.exists().where(
    Task.id == Backfill.task_id, Task.next_try_at.is_not(None)
)
# A backfill's own runs, as opposed to their reruns and the members of its boxes.
IS_BACKFILLED_SLOT = Run.trigger == Trigger.BACKFILL
_TAKEN_ALONG = (
    Run.backfill_id.is_not(None) & (Run.trigger == Trigger.CONDITION) & Run.box_run_id.is_(None)
)
_WAITING = (
    (IS_BACKFILLED_SLOT | _TAKEN_ALONG)
    & Run.finished_at.is_(None)
    & (Run.state == RunState.WAITING)
)


def progress_of(backfills: Sequence[Backfill]) -> list[BackfillProgress]:
    if not (ids := [backfill.id for backfill in backfills]):
        return []
    counts: dict[int | None, dict[RunState, int]] = defaultdict(dict)
    by_state = sa.select(Run.backfill_id, Run.state, sa.func.count()).where(
        Run.backfill_id.in_(ids), IS_BACKFILLED_SLOT
    )
    for backfill_id, state, count in db.session.execute(
        by_state.group_by(Run.backfill_id, Run.state)
    ):
        counts[backfill_id][state] = count
    queueing = set(
        db.session.scalars(sa.select(Backfill.id).where(Backfill.id.in_(ids), _QUEUEING))
    )
    return [BackfillProgress(each, counts[each.id], each.id in queueing) for each in backfills]


def _with_runs(job: Job, which: sa.ColumnElement[bool]) -> Sequence[Backfill]:
    """Returns the job's backfills that have such runs, or are still creating their runs."""
    such = sa.select(Run.backfill_id).where(Run.job_id == job.id, which)
    found = sa.select(Backfill).filter_by(job_id=job.id, stop_reason=None)
    return db.session.scalars(
        found.where(Backfill.id.in_(such) | _QUEUEING).order_by(Backfill.id)
    ).all()


def under_way(job: Job) -> list[BackfillProgress]:
    return progress_of(_with_runs(job, IS_BACKFILLED_SLOT & Run.finished_at.is_(None)))


@transaction()
def cancel(actor: User, backfill: Backfill, now: datetime) -> None:
    """Cancels the backfill's waiting runs, with those of its dependants. A running one goes on."""
    job_access.authorize_and_lock(actor, backfill.job, Right.OPERATE)
    waiting = sa.select(Run.job_id).where(Run.backfill_id == backfill.id, _WAITING)
    lock_jobs(waiting)
    if backfill not in _with_runs(backfill.job, _WAITING) and not db.session.scalar(
        waiting.limit(1)
    ):
        raise Conflict("This backfill has no run left to start.")
    reason = f"Cancelled by {actor.email}."
    _stop(actor, backfill, reason, now)
    _drop_runs(Run.backfill_id == backfill.id, reason, now)


def to_be_stopped(job_ids: Sequence[uuid.UUID]) -> Sequence[Job]:
    """Returns the jobs that have a backfill, or a backfill's run, for `stop_all` to stop."""
    waits = sa.exists().where(Run.job_id == Job.id, _WAITING)
    queues = sa.exists().where(Backfill.job_id == Job.id, _QUEUEING)
    return db.session.scalars(sa.select(Job).where(Job.id.in_(job_ids), waits | queues)).all()


def stop_all(actor: User, job: Job, reason: str, now: datetime) -> bool:
    """Returns whether there was anything to stop. The job must be locked."""
    stopped = _with_runs(job, _WAITING)
    for backfill in stopped:
        _stop(actor, backfill, reason, now)
    dropped = _drop_runs(Run.job_id == job.id, reason, now)
    return bool(stopped or dropped)


def _stop(actor: User, backfill: Backfill, reason: str, now: datetime) -> None:
    backfill.stop_reason = reason
    job_access.record_audit(
        actor, "backfill_cancelled", backfill.job, now, f"backfill {backfill.id}"
    )


def _drop_runs(which: sa.ColumnElement[bool], reason: str, now: datetime) -> int:
    transitions = Transitions(now)
    for run in run_rows(which, _WAITING):
        transitions.move(run, RunState.CANCELLED, reasons.stopped(reason))
    completion.apply(transitions)
    return len(transitions.endings)
