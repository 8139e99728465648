"""When one run is expected to start and to end. These are pure rules."""

from datetime import datetime, timedelta
from math import ceil

from portal.executor.payloads.file_wait import FilePayload
from portal.scheduler.runs.models import RunState
from portal.scheduler.workflow.deadlines.state import KnownJob, KnownRun, State


def allowing_for_overrun(usual_end: datetime, now: datetime) -> datetime:
    """Returns the expected end. A run that is a minute overdue is expected in another minute.

    If it were expected at any moment, a last step that hangs would give no warning at all.
    """
    return usual_end if usual_end >= now else now + (now - usual_end)


def admitted_at(state: State, job: KnownJob, run: KnownRun | None, at: datetime) -> datetime:
    """Moves a start past maintenance, and into the job's run window."""
    window = None if run and (run.is_forced or run.started_at) else job.spec.window
    at = window.opens_at(at, state.days_of) if window else at
    for pool, starts_at, ends_at, _ in state.maintenance:
        if pool in (None, job.spec.pool) and starts_at <= at < ends_at:
            at = window.opens_at(ends_at, state.days_of) if window else ends_at
    return at


def usual_end(job: KnownJob, run: KnownRun | None, start: datetime) -> datetime:
    """With too little history, this is the earliest that the run could end."""
    usual = timedelta(seconds=job.usual or 0)
    if run and run.is_rerun and isinstance(job.spec.payload, FilePayload):
        # A file comes at its usual time, however late the wait for it begins.
        return max(run.due_at + usual, start + timedelta(seconds=job.spec.payload.file.steady_for))
    return start + usual


def end_of_running(job: KnownJob, run: KnownRun, now: datetime) -> datetime:
    start = run.started_at or now
    end = now if job.usual is None else allowing_for_overrun(usual_end(job, run, start), now)
    if run.items and run.items.succeeded and not run.is_rerun:
        # It may have more items than usual. The round that is under way counts as done.
        rounds, done = (ceil(n / job.spec.max_parallel) for n in run.items[:2])
        end = max(end, start + (now - start) * rounds / (done + 1))
    return end


def end_of_all_running(job: KnownJob, now: datetime) -> datetime | None:
    running = (run for run in job.runs if run.state is RunState.RUNNING)
    return max((end_of_running(job, run, now) for run in running), default=None)
