"""How long a job will take, and how busy each pool will be."""

import uuid
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta
from itertools import accumulate, islice
from math import ceil

import sqlalchemy as sa
from sqlalchemy.orm import joinedload

from portal.clock import utcnow
from portal.db import batches
from portal.ops import system_health
from portal.scheduler.jobs.models import Job, JobState
from portal.scheduler.runs import history
from portal.scheduler.runs.job_status import JobStatus, statuses_of
from portal.scheduler.runs.models import Run, RunState
from portal.timetable.schedule import Schedule

MINUTES = 24 * 60
MINUTE = timedelta(minutes=1)


@dataclass(frozen=True)
class Expectation:
    seconds: float  # the median
    unusual_after: float
    runs: int

    def end_of(self, run: Run) -> datetime | None:
        start = _attempt_start(run)
        return start and start + timedelta(seconds=self.seconds)

    def is_overrun(self, run: Run) -> bool:
        start = _attempt_start(run) if run.state is RunState.RUNNING else None
        return bool(start and (utcnow() - start).total_seconds() > self.unusual_after)


def _attempt_start(run: Run) -> datetime | None:
    """A retry begins the work again, so what came before it says nothing of when it will end."""
    if run.attempts and run.state is RunState.WAITING:
        return run.ready_at
    return run.attempt_rows[-1].started_at if run.attempts > 1 else run.started_at


def expectations(job_ids: Sequence[uuid.UUID]) -> dict[uuid.UUID, Expectation]:
    """Predicts each job's duration from its last successes. A job with too few is left out."""
    return {key: Expectation(*usual) for key, usual in history.usual_durations(job_ids).items()}


@dataclass
class PoolForecast:
    pool: str
    capacity: int
    jobs: int
    jobs_with_too_little_history: int
    # Each hour's start, its mean number of runs at once, and that number in its busiest minute.
    hours: list[tuple[datetime, float, float]]


def _add_load(
    steps: list[float],
    peaks: list[float],
    schedule: Schedule,
    job: Job,
    anchor_at: datetime,
    length: float,
    start: datetime,
) -> None:
    """Both lists hold how the load changes at each minute, so that a long run is two entries.

    In `steps` a run counts for the share of a minute that it takes. In `peaks` it counts whole.
    """
    end = start + MINUTES * MINUTE
    if schedule.delay:
        steps[0] += length / (length + schedule.delay)
        peaks[0] += 1
        return
    slots = schedule.slots(anchor_at)
    times = list(islice(slots.between(start, end), 300))
    if len(times) == 300:  # too many to place one by one, and close enough together not to need it
        for hour in range(24):
            found = slots.stretch(start + hour * 60 * MINUTE, start + (hour + 1) * 60 * MINUTE)
            load = (found.size if found else 0) * length / 3600
            load = load if job.live and job.live.spec.overlap == "allow" else min(load, 1)
            for each, size in ((steps, load), (peaks, ceil(load))):
                each[hour * 60] += size
                each[hour * 60 + 60] -= size
        return
    free_at = 0.0
    for time in times:
        begins = (time - start) / MINUTE
        if begins < free_at and job.live and job.live.spec.overlap != "allow":
            begins = free_at
        first = max(int(begins), ceil(free_at)) if begins >= free_at else int(begins)
        free_at = begins + length / 60
        peaks[min(first, MINUTES)] += 1
        peaks[min(max(ceil(free_at), int(begins) + 1), MINUTES)] -= 1
        for edge, sign in ((begins, 1), (free_at, -1)):
            if edge < MINUTES:
                steps[int(edge)] += sign * (1 - edge % 1)
                steps[int(edge) + 1] += sign * (edge % 1)


def forecast(now: datetime) -> list[PoolForecast]:
    """Covers only scheduled jobs, since what conditions and people will start cannot be known."""
    start = now.replace(second=0, microsecond=0)
    found = {
        pool.name: PoolForecast(
            pool.name, min(pool.capacity, pool.max_running or pool.capacity), 0, 0, []
        )
        for pool in system_health.pools(now)
    }
    steps: dict[str, list[float]] = defaultdict(lambda: [0.0] * (MINUTES + 1))
    peaks: dict[str, list[float]] = defaultdict(lambda: [0.0] * (MINUTES + 1))
    soon = (JobStatus.next_slot_at < start + MINUTES * MINUTE) | JobStatus.chained
    scheduled = (
        sa.select(Job)
        .where(Job.state == JobState.ACTIVE, Job.pool.is_not(None), soon)
        .options(joinedload(Job.live))
    )
    for jobs in batches(scheduled, Job.id, 200):
        usual = expectations([job.id for job in jobs])
        statuses = statuses_of(job.id for job in jobs)
        for job in jobs:
            pool = found.setdefault(job.pool or "", PoolForecast(job.pool or "", 0, 0, 0, []))
            pool.jobs += 1
            if job.id not in usual:
                pool.jobs_with_too_little_history += 1
            elif job.live and job.live.spec.schedule:
                _add_load(
                    steps[pool.pool],
                    peaks[pool.pool],
                    job.live.spec.schedule,
                    job,
                    statuses[job.id].anchor_at,
                    usual[job.id].seconds,
                    start,
                )
    for pool in found.values():
        load, most = (list(accumulate(each[pool.pool])) for each in (steps, peaks))
        pool.hours = [
            (start + n * MINUTE, abs(round(sum(load[n : n + 60]) / 60, 2)), max(most[n : n + 60]))
            for n in range(0, MINUTES, 60)
        ]
    return list(found.values())
