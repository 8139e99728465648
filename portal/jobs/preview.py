"""A schedule's next runs, with what a reader should know about each."""

from dataclasses import dataclass
from datetime import datetime

from portal.jobs.models import Job
from portal.timetable import words, zones
from portal.timetable.schedule import Schedule
from portal.timetable.slots import CronSlots


@dataclass(frozen=True)
class Coming:
    at: datetime
    local: str
    note: str | None


def annotated(schedule: Schedule, times: list[datetime]) -> list[Coming]:
    return [
        Coming(at, f"{at.astimezone(schedule.zone):%a %-d %b %Y, %H:%M:%S %Z}", _note(schedule, at))
        for at in times
    ]


def _note(schedule: Schedule, at: datetime) -> str | None:
    slots = schedule.slots(at)
    if schedule.delay:
        return "at the earliest"
    if not isinstance(slots, CronSlots):
        return None
    if slots.moved(at):
        return "moved: the clocks go forward over its usual time"
    passes = zones.passes(at.astimezone(schedule.zone).replace(tzinfo=None), schedule.zone)
    if len(passes) > 1:
        return f"the clocks go back: this is the {'first' if at == passes[0] else 'second'} pass"
    return None


def cost(schedule: Schedule, now: datetime) -> str:
    if schedule.at or schedule.after:
        return "1 run"
    count = schedule.runs_a_day(now)
    if count < 1:
        return "Less than 1 run a day"
    return f"{'Up to ' if schedule.delay else ''}{words.plural(round(count), 'run')} a day"


def of_job(job: Job, now: datetime, count: int) -> list[Coming]:
    schedule = job.live and job.live.spec.schedule
    return annotated(schedule, job.next_runs(now, count)) if schedule else []
