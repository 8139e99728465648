"""The recent runs and the coming slots and deadlines of some teams' jobs, along one axis of time."""

import uuid
from collections import Counter
from collections.abc import Collection, Iterator
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from typing import NamedTuple
from zoneinfo import ZoneInfo

import sqlalchemy as sa
from sqlalchemy.orm import joinedload

from portal.db import db
from portal.scheduler.jobs.models import Job, JobState
from portal.scheduler.runs import history
from portal.scheduler.runs.job_status import JobStatus, next_runs, statuses_of
from portal.scheduler.runs.models import FAILURES, OPEN, Run, RunState
from portal.scheduler.workflow.deadlines.models import Deadline

ROWS = 20
MOST_MARKS = 60  # of a row, each way from now. More than that are drawn as one band.
MOST_FAILURES = 500
PAST_SHARE = 0.25  # of the time that is shown ahead
THINNEST = 0.6


class Bar(NamedTuple):
    """Its start and its width are hundredths of the axis."""

    start: float
    width: float
    state: str


@dataclass
class Row:
    job: Job
    bars: list[Bar] = field(default_factory=list)
    next_at: datetime | None = None
    deadline_at: datetime | None = None


@dataclass
class Timeline:
    start: datetime
    now: datetime
    end: datetime
    rows: list[Row] = field(default_factory=list)
    total: int = 0  # jobs, including those that have no row

    def place(self, moment: datetime) -> float:
        return round(min(max(100 * (moment - self.start) / (self.end - self.start), 0), 100), 1)

    def bar(self, start: datetime, end: datetime, state: str) -> Bar:
        width = self.place(end) - self.place(start)
        return Bar(self.place(start), round(max(width, THINNEST), 2), state)

    def ticks(self, zone: ZoneInfo) -> Iterator[tuple[float, str]]:
        """Yields a few whole hours of the reader's clock."""
        step = max(1, (self.end - self.now) // timedelta(hours=4))
        moment = self.start.replace(minute=0)
        while (moment := moment + timedelta(minutes=15)) < self.end:  # as some zones are offset
            local = moment.astimezone(zone)
            if not local.minute and not local.hour % step and 4 < self.place(moment) < 96:
                yield self.place(moment), f"{local:%H:%M}"


def build(teams: Collection[int], now: datetime, ahead: timedelta) -> Timeline:
    """Boxes and jobs with deadlines get their rows first, so frequent jobs cannot crowd them out."""
    minute = now.replace(second=0, microsecond=0)  # or the drawing would change at every poll
    timeline = Timeline(minute - ahead * PAST_SHARE, minute, minute + ahead)
    which = (Job.id.in_(_busy_before(timeline.end)), Job.team_id.in_(teams))
    has_deadline = Job.id.in_(sa.select(Deadline.job_id))
    ranked = sa.select(Job.id, sa.func.count().over()).where(*which)
    ranked = ranked.order_by(
        ~has_deadline, ~Job.is_box, JobStatus.next_slot_at.nulls_first(), Job.id
    )
    found = db.session.execute(ranked.limit(ROWS)).all()
    ids, timeline.total = [job_id for job_id, _ in found], found[0][1] if found else 0
    jobs = sa.select(Job).where(Job.id.in_(ids)).options(joinedload(Job.team), joinedload(Job.live))
    rows = {job.id: Row(job) for job in db.session.scalars(jobs.order_by(Job.name_key))}
    lengths = {key: it.seconds for key, it in history.usual_durations(ids).items()}
    _add_runs(timeline, rows, lengths)
    for key, status in statuses_of(ids).items():
        _add_slots(timeline, rows[key], status, now, timedelta(seconds=lengths.get(key, 0)))
    due = sa.select(Deadline.job_id, Deadline.next_at).where(Deadline.job_id.in_(ids))
    for job_id, at in db.session.execute(due.where(Deadline.next_at <= timeline.end)):
        rows[job_id].deadline_at = at
    timeline.rows = sorted(rows.values(), key=lambda row: _quarter_of(row, timeline))
    return timeline


def _quarter_of(row: Row, timeline: Timeline) -> int:
    """Rows go by their next starts, but only roughly, or frequent jobs would keep changing places."""
    return ((row.next_at or timeline.now) - timeline.now) // timedelta(minutes=15)


def _busy_before(end: datetime) -> sa.CompoundSelect[uuid.UUID]:
    """Selects the jobs outside boxes that run or are due by then, and any job whose deadline is."""
    is_open = Run.state.in_(OPEN)
    return sa.union(
        sa.select(Job.id).where(JobStatus.next_slot_at <= end, Job.state == JobState.ACTIVE),
        sa.select(Run.job_id).where(is_open, Run.due_at <= end, Run.box_run_id.is_(None)),
        sa.select(Deadline.job_id).where(Deadline.next_at <= end),
    )


def _add_runs(
    timeline: Timeline, rows: dict[uuid.UUID, Row], lengths: dict[uuid.UUID, float]
) -> None:
    recent = history.latest(list(rows), MOST_MARKS, Run.item.is_(None), Run.due_at <= timeline.end)
    query = sa.select(Run.job_id, Run.state, Run.due_at, Run.started_at, Run.finished_at, Run.id)
    query = query.where(Run.finished_at.is_(None) | (Run.finished_at > timeline.start))
    runs = db.session.execute(query.where(recent).order_by(Run.due_at.desc())).all()
    for job_id, count in Counter(run.job_id for run in runs).items():
        if count == MOST_MARKS:
            oldest = min(run.due_at for run in runs if run.job_id == job_id)
            rows[job_id].bars.append(timeline.bar(timeline.start, oldest, "frequent"))
    # No failure is lost in a band, and no rerun of an old date is left out while it runs.
    its = query.where(Run.job_id.in_(rows), Run.item.is_(None)).limit(MOST_FAILURES)
    failed = its.where(Run.state.in_(FAILURES), Run.finished_at > timeline.start)
    others = db.session.execute(failed).all()
    others = [*others, *db.session.execute(its.where(Run.state == RunState.RUNNING))]
    # Failures are drawn last, so that no success beside one can cover it.
    in_order = sorted({*runs, *others}, key=lambda run: (run.state in FAILURES, run.id))
    for job_id, state, due_at, started_at, finished_at, _ in in_order:
        row, length = rows[job_id], timedelta(seconds=lengths.get(job_id, 0))
        if state is RunState.SCHEDULED:
            row.next_at = min(due_at, row.next_at or due_at)
            bars = [timeline.bar(due_at, due_at + length, "coming")]
        elif state is RunState.RUNNING and started_at:
            bars = [timeline.bar(started_at, started_at + length, "coming")]
            bars.append(timeline.bar(started_at, timeline.now, state))
        else:
            start = started_at or finished_at or due_at
            bars = [timeline.bar(start, finished_at or timeline.now, state)]
        row.bars += [bar for bar in bars if bar not in row.bars[-1:]]


def _add_slots(
    timeline: Timeline, row: Row, status: JobStatus, now: datetime, length: timedelta
) -> None:
    times = next_runs(row.job, status, now, MOST_MARKS + 1, until=timeline.end)
    if not times:
        return
    row.next_at = min(times[0], row.next_at or times[0])
    if len(times) > MOST_MARKS:
        row.bars.insert(0, timeline.bar(times[0], timeline.end, "frequent"))
    else:
        row.bars[:0] = [timeline.bar(at, at + length, "coming") for at in times]
