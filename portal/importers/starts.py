"""A job's starts in the coming week, day by day, to hold against the system that it comes from."""

from collections.abc import Callable
from datetime import date, datetime, time, timedelta
from itertools import islice
from typing import NamedTuple

from portal.errors import Invalid
from portal.scheduler.jobs.spec import JobSpec
from portal.timetable import zones
from portal.timetable.schedule import Schedule
from portal.timetable.slots import TICK

DAYS = 7


class Day(NamedTuple):
    date: date
    starts: int
    times: list[str]  # the first of them, in the schedule's zone


class Week(NamedTuple):
    days: list[Day]  # those on which it starts
    zone: str = ""
    note: str = ""


class Weeks:
    """Works each schedule out once, as a file's jobs share few."""

    def __init__(self, now: datetime, times_a_day: int, box: Callable[[str], JobSpec]) -> None:
        """`box` gives the spec of the box that a spec's `in_box` refers to."""
        self._now, self._most, self._box = now, times_a_day, box
        self._known: dict[str, list[Day]] = {}

    def of(self, spec: JobSpec) -> Week:
        note, its = "", spec
        while its.in_box and not its.schedule:
            its = self._box(its.in_box)
            note = f"These are the starts of the box {its.name}."
        if not its.schedule:
            return Week([], note=f"The box {its.name} has no schedule." if note else "")
        if its.in_box:
            note += f" It starts then only while the box {self._box(its.in_box).name} runs."
        if spec.window:
            note += f" It starts only from {spec.window.describe()}."
        key = its.schedule.model_dump_json()
        try:
            if key not in self._known:
                self._known[key] = self._days(its.schedule)
        except Invalid as refusal:
            return Week([], note=refusal.message)
        none = "" if self._known[key] else " It has no start in the coming week."
        return Week(self._known[key], its.schedule.timezone, f"{note}{none}".strip())

    def _days(self, schedule: Schedule) -> list[Day]:
        now, zone = self._now, schedule.zone
        slots, until, days = schedule.slots(now), now + timedelta(DAYS), []
        after = now
        while (first := slots.next(after)) and first <= until:
            day = first.astimezone(zone).date()
            midnight = zones.resolve(datetime.combine(day + timedelta(1), time()), zone)
            end = min(midnight - TICK, until)
            listed = list(islice(slots.between(after, end), self._most + 1))
            stretch = slots.stretch(after, end) if len(listed) > self._most else None
            times = [f"{slot.astimezone(zone):%H:%M:%S}" for slot in listed[: self._most]]
            count = stretch.size if stretch else len(listed)
            days.append(Day(day, count, [each.removesuffix(":00") for each in times]))
            after = end
        return days
