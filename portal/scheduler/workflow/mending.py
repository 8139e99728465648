"""Gives new runs to the members of a box that a failure held up, once it is being mended.

Each new run sends a signal of its own, so the mending spreads along the edges that it touches.
"""

from collections import defaultdict
from collections.abc import Collection
from datetime import datetime

from portal.scheduler.jobs.models import Job, JobState
from portal.scheduler.runs import creation, members, signals
from portal.scheduler.runs.models import RunRow, RunState
from portal.scheduler.runs.reasons import ReasonCode
from portal.scheduler.runs.run_date import RunDate
from portal.scheduler.workflow import member_runs, parents
from portal.scheduler.workflow.evaluator.terms import Truth
from portal.scheduler.workflow.snapshot import Events, Snapshot

NOTE = "Taken up again, because a member that blocked it was rerun or has a new result."


def revive(box_run_id: int, jobs: Collection[Job], events: Events, now: datetime) -> None:
    """`jobs` name a member of this box's run. They may be in the boxes around or within it."""
    by_id = {job.id: job for job in jobs if job.live and job.state is not JobState.DELETED}
    skipped: dict[int, list[RunRow]] = defaultdict(list)
    for run, box_run, _ in members.find(box_run_id, by_id).values():
        if run and run.state is RunState.SKIPPED and _was_held_up(run):
            skipped[box_run.id].append(run)
    for parent_id, runs in skipped.items():
        snapshot = Snapshot([by_id[run.job_id] for run in runs], events, now)
        within = snapshot.within(parent_id, [run.job_id for run in runs])
        may_run = [
            run
            for run in runs
            if not (condition := by_id[run.job_id].spec.condition)
            or snapshot.reader(by_id[run.job_id], condition, RunDate.of(run), within).truth
            is not Truth.NEVER
        ]
        if may_run and parents.ParentCompletion(events, now).may_be_reopened(parent_id):
            boxes = list(members.outwards(parent_id))
            parent = boxes[0]
            # A box that is still open must wait for this, through any within it that succeeded.
            ended = next((n for n, box in enumerate(boxes) if not box.finished_at), 1)
            for box in boxes[:ended]:
                parents.reopen(box.id, NOTE, now)
            again = [member_runs.again(by_id[run.job_id], run, parent) for run in may_run]
            signals.mending(creation.create_all(again, now), parent)


def _was_held_up(run: RunRow) -> bool:
    return run.reason_code is ReasonCode.CONDITION_UNREACHABLE
