"""Creates the runs of a fan-out's items. `workflow/parents.py` lets them start, and ends it."""

from collections.abc import Sequence
from datetime import datetime

from portal.db import db
from portal.scheduler.jobs.models import Job
from portal.scheduler.runs import creation, signals
from portal.scheduler.runs.creation import NewRun
from portal.scheduler.runs.models import RunRow, Trigger, WaitsFor, correlation_of
from portal.scheduler.runs.reasons import Reason, ReasonCode
from portal.scheduler.runs.run_date import RunDate

WAITS_ITS_TURN = Reason(ReasonCode.OTHER_ITEMS, "Waits for its turn among its fan-out's items.")


def item_run(job: Job, parent: RunRow, index: int, item: str) -> NewRun:
    return NewRun(
        job,
        Trigger.CONDITION,
        parent.due_at,
        reason=WAITS_ITS_TURN,
        waits_for=WaitsFor.OTHER_ITEMS,
        date=RunDate.of(parent),
        from_outside=parent.from_outside,
        env=parent.env,
        timeout=parent.timeout,
        correlation=correlation_of(parent),
        box_run_id=parent.id,
        backfill_id=parent.backfill_id,
        counts_for_dependants=False,
        item=item,
        item_index=index,
    )


def create_items(parent: RunRow, items: Sequence[str], now: datetime) -> None:
    job = db.session.get_one(Job, parent.job_id)
    creation.create_all([item_run(job, parent, *each) for each in enumerate(items)], now)
    signals.reevaluate(job.id)
