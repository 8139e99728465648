"""Running a job once for each slot of a past range."""

import uuid
from dataclasses import dataclass
from datetime import datetime, timedelta
from itertools import islice

import sqlalchemy as sa

from portal.accounts.models import User
from portal.clock import utcnow
from portal.db import db, transaction
from portal.errors import Invalid
from portal.fields import Moment, iso
from portal.jobs import editing
from portal.jobs.models import Job
from portal.runs import by_hand
from portal.runs.models import OPEN, Run, State, Trigger
from portal.tasks.models import INLINE, Task, submit
from portal.tasks.working import Progress
from portal.timetable.slots import TICK
from portal.timetable.words import plural

MAX_SLOTS = 1000
TASK = "backfill"


class Backfill(by_hand.Limited):
    start: Moment
    end: Moment
    repeat_succeeded: bool = False


@dataclass(frozen=True)
class Preview:
    slots: list[datetime]
    left_out: int  # slots that have a run which succeeded, or is still open


def preview(job: Job, given: Backfill, now: datetime) -> Preview:
    spec = by_hand.runnable(job)
    if not spec.schedule or not (spec.schedule.cron or spec.schedule.every):
        raise Invalid("Only a cron or fixed-rate schedule has slots to backfill.")
    if given.end < given.start:
        raise Invalid("The end is before the start.", "end")
    if not (given.timeout or spec.timeout or spec.box):
        raise Invalid("This job has no time limit. Give one for these runs.", "timeout")
    anchor = job.anchor_at
    if spec.schedule.every and given.start <= anchor:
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


def _covered(job: Job, given: Backfill, slots: list[datetime]) -> set[datetime]:
    covering = OPEN if given.repeat_succeeded else {*OPEN, State.SUCCEEDED}
    taken = sa.select(Run.due_at).where(Run.job_id == job.id, Run.due_at.in_(slots))
    return set(
        db.session.scalars(taken.where(Run.state.in_(covering), Run.trigger != Trigger.AD_HOC))
    )


@transaction()
def start(actor: User, job: Job, given: Backfill, now: datetime) -> list[Run] | Task:
    editing.hold(actor, job)
    slots = preview(job, given, now).slots
    by_hand.require_room(job, len(slots))
    editing.record(
        actor,
        "backfilled",
        job,
        now,
        f"{len(slots)} slots from {iso(given.start)} to {iso(given.end)}",
    )
    if len(slots) <= INLINE:
        return [_ask_for(actor, job, given, slot, now) for slot in slots]
    args = {
        "job": str(job.id),
        "given": given.model_dump(mode="json"),
        "slots": list(map(iso, slots)),
    }
    return submit(
        actor, TASK, f"Backfill of {job.name}", args, now, total=len(slots), link=f"/jobs/{job.id}"
    )


def _ask_for(actor: User, job: Job, given: Backfill, slot: datetime, now: datetime) -> Run:
    return by_hand.request(actor, job, given, slot, now, trigger=Trigger.BACKFILL, releases=False)


def work(progress: Progress) -> str:
    task, args = progress.task, progress.task.args
    job, given = db.session.get_one(Job, uuid.UUID(args["job"])), Backfill(**args["given"])

    def one(slot: datetime) -> None:
        editing.hold(task.owner, job)
        if not _covered(job, given, [slot]):
            _ask_for(task.owner, job, given, slot, utcnow())

    progress.each([datetime.fromisoformat(slot) for slot in args["slots"]], one)
    return f"Runs for {plural(len(args['slots']), 'slot')} are queued."
