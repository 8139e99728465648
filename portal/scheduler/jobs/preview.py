"""A schedule's next runs, with what a reader should know about each."""

from dataclasses import dataclass
from datetime import datetime, timedelta

from portal.timetable import words, zones
from portal.timetable.schedule import Schedule
from portal.timetable.slots import TICK, CronSlots


@dataclass(frozen=True)
class NextRun:
    at: datetime
    local: str
    note: str | None


def annotated(schedule: Schedule, times: list[datetime]) -> list[NextRun]:
    return [
        NextRun(
            at, f"{at.astimezone(schedule.zone):%a %-d %b %Y, %H:%M:%S %Z}", _note(schedule, at)
        )
        for at in times
    ]


def _note(schedule: Schedule, at: datetime) -> str | None:
    slots = schedule.slots(at)
    if schedule.delay:
        return "at the earliest"
    if not isinstance(slots, CronSlots):
        return None
    if slots.moved_by_a_calendar(at):
        return "moved to a business day"
    if slots.moved(at):
        return "moved: the clocks go forward over its usual time"
    passes = zones.occurrences(at.astimezone(schedule.zone).replace(tzinfo=None), schedule.zone)
    if len(passes) > 1:
        return f"the clocks go back: this is the {'first' if at == passes[0] else 'second'} pass"
    return None


def cost(schedule: Schedule, now: datetime) -> str:
    if schedule.at or schedule.after:
        return "1 run"
    slots = schedule.model_copy(
        update={"every": schedule.every or schedule.delay, "delay": None}
    ).slots(now)
    start = (slots.next(now) or now) - TICK
    week, year = (
        found.size if (found := slots.stretch(start, start + timedelta(days))) else 0
        for days in (7, 364)
    )
    if year >= 364:
        count, period = round(schedule.runs_a_day(now)), "day"
    else:
        count, period = (week, "week") if year >= 50 else (year, "year")
    return f"{'Up to ' if schedule.delay else ''}{words.plural(count, 'run')} a {period}"
