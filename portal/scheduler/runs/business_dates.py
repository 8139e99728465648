"""Works out the business date of a run that takes it from the clock, or from a person."""

import uuid
from datetime import UTC, date, datetime, time, timedelta, tzinfo
from typing import Annotated, NamedTuple

import sqlalchemy as sa
from pydantic import BeforeValidator

from portal.db import db
from portal.scheduler.jobs.models import Dependency, Job, boxes_around, with_their_boxes
from portal.scheduler.jobs.spec import JobSpec
from portal.scheduler.runs.job_status import JobStatus
from portal.scheduler.runs.models import Run, RunRow
from portal.scheduler.runs.run_date import RunDate
from portal.timetable import dates
from portal.timetable.days import Days
from portal.timetable.schedule import Schedule

# How many jobs upstream are searched for a schedule whose zone a job can use.
_FURTHEST = 50


def _day(given: object) -> date:
    if not isinstance(given, str | date):
        raise ValueError("Give a date, such as 2027-03-25.")
    day = dates.read_one(given) if isinstance(given, str) else given
    if not 1971 <= day.year <= 2199:
        raise ValueError("Give a year from 1971 to 2199.")
    return day


BusinessDate = Annotated[date, BeforeValidator(_day)]


class DateRule(NamedTuple):
    """How one job turns a moment into a business date."""

    schedule: Schedule | None  # for its zone and its calendar
    offset: int

    @property
    def zone(self) -> tzinfo:
        return self.schedule.zone if self.schedule else UTC

    @property
    def closed(self) -> Days:
        return self.schedule.closed_days if self.schedule and self.offset else Days()

    def day_of(self, moment: datetime) -> date:
        return moment.astimezone(self.zone).date()

    def date_at(self, moment: datetime) -> date:
        return self.closed.add_business_days(self.day_of(moment), self.offset)

    def day_on_which_it_runs(self, business_date: date) -> date:
        """Returns the first day whose runs have this business date, or a later one."""
        day = self.closed.add_business_days(business_date, -self.offset)
        while self.closed.add_business_days(day - timedelta(1), self.offset) >= business_date:
            day -= timedelta(1)
        return day


def of_slot(spec: JobSpec, slot: datetime) -> RunDate:
    return RunDate(DateRule(spec.schedule, spec.date_offset).date_at(slot), origin_slot=slot)


def rule_of(job: Job) -> DateRule:
    """A member follows its boxes. A job with no schedule uses the zone of the nearest upstream."""
    outermost_first = [*reversed(boxes_around(job)), job]
    specs = [each.spec for each in outermost_first]
    schedule = next((spec.schedule for spec in specs if spec.schedule), None)
    schedule = schedule or _upstream_schedule(outermost_first[0]) or job.spec.deadline
    return DateRule(schedule, next((spec.date_offset for spec in specs if spec.date_offset), 0))


def _followed_by(job_ids: list[uuid.UUID] | sa.Select[uuid.UUID]) -> sa.Select[uuid.UUID | None]:
    return sa.select(Dependency.upstream_id).where(
        Dependency.job_id.in_(job_ids), Dependency.follows
    )


def _upstream_schedule(job: Job) -> Schedule | None:
    unvisited, visited = [job], {job.id}
    while unvisited and len(visited) <= _FURTHEST:
        job = unvisited.pop(0)
        if job.spec.schedule:
            return job.spec.schedule
        if job.spec.condition:
            query = sa.select(Job).where(Job.id.in_(_followed_by([job.id])))
            for other in db.session.scalars(query.order_by(Job.name_key).limit(5)).all():
                head = [other, *boxes_around(other)][-1]
                unvisited += [head] if head.id not in visited else []
                visited.add(head.id)
    return None


def at(job: Job, moment: datetime) -> RunDate:
    """The date of a run that falls due at this moment, if nobody chooses another."""
    return RunDate(rule_of(job).date_at(moment))


def of_undated(run: RunRow) -> date:
    """The date of a run that a process of release 0.1.0 has created since the migration."""
    of_its_box = db.session.scalar(sa.select(Run.business_date).filter_by(id=run.box_run_id))
    return of_its_box or at(db.session.get_one(Job, run.job_id), run.due_at).day


def chosen(job: Job, day: date, now: datetime) -> RunDate:
    rule = rule_of(job)
    if day <= rule.date_at(now) or _has_been_reached(job, day):
        return RunDate(day, is_chosen=True)
    begins_at = datetime.combine(rule.day_on_which_it_runs(day), time(), rule.zone)
    return RunDate(day, is_chosen=True, future_until=begins_at)


def _has_been_reached(job: Job, day: date) -> bool:
    """An upstream job in another zone, or with another offset, may be a day ahead of this one."""
    own = with_their_boxes([job.id])
    near = JobStatus.job_id.in_(own) | JobStatus.job_id.in_(_followed_by(own))
    return bool(db.session.scalar(sa.select(sa.exists().where(near, JobStatus.newest_date >= day))))
