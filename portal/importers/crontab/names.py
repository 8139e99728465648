"""Gives each of a crontab's jobs a name of its own."""

from collections import Counter, defaultdict
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from portal.importers.crontab.command_words import command_words
from portal.importers.drafts import JobDraft
from portal.timetable import cron

_MAX_NAME = 90  # which leaves room for a number
_MAX_OTHER_NAMES = 4


@dataclass
class _Job:
    name: str
    details: list[str]  # of its command and its user, with the most telling first
    times: list[str]

    def unused(self, details: list[str]) -> list[str]:
        name = f"-{self.name}-".casefold()
        room = _MAX_NAME - len(self.name)
        return [each for each in details if f"-{each.casefold()}-" not in name and len(each) < room]


def give_names(drafts: Sequence[JobDraft]) -> None:
    """Sets each draft's name, which is unique among them in any letter case, and its other names."""
    jobs = list(map(_describe, drafts))
    _tell_apart(jobs, lambda job: job.details)
    _tell_apart(jobs, lambda job: job.times)
    others = [
        [f"{job.name}-{each}" for each in job.unused(job.details + job.times)] for job in jobs
    ]
    taken = _number(jobs)
    for draft, job, names in zip(drafts, jobs, others, strict=True):
        draft.body["name"] = job.name
        free = [name for name in dict.fromkeys(names) if name.casefold() not in taken]
        draft.other_names = free[:_MAX_OTHER_NAMES]


def _namesakes(jobs: list[_Job]) -> list[list[_Job]]:
    groups = defaultdict(list)
    for job in jobs:
        groups[job.name.casefold()].append(job)
    return [group for group in groups.values() if len(group) > 1]


def _tell_apart(jobs: list[_Job], details_of: Callable[[_Job], list[str]]) -> None:
    """Lengthens each shared name by its first detail that not all of its namesakes have."""
    for _ in range(3):
        for group in _namesakes(jobs):
            counts = Counter(
                each for job in group for each in set(map(str.casefold, details_of(job)))
            )
            for job in group:
                for detail in job.unused(details_of(job)):
                    if counts[detail.casefold()] < len(group):
                        job.name += f"-{detail}"
                        break


def _number(jobs: list[_Job]) -> set[str]:
    """Numbers the names that are still shared, and returns all names in lower case."""
    taken = {job.name.casefold() for job in jobs}
    for group in _namesakes(jobs):
        number = 2
        for job in group[1:]:
            while f"{job.name}-{number}".casefold() in taken:
                number += 1
            job.name += f"-{number}"
            taken.add(job.name.casefold())
    return taken


def _describe(draft: JobDraft) -> _Job:
    name, details = command_words(draft.body["command"], draft.body["env"], draft.owner)
    return _Job(name[:_MAX_NAME].rstrip("-"), details, _time_words(draft.body["schedule"]))


def _time_words(schedule: Mapping[str, Any]) -> list[str]:
    """Returns short words for a schedule's days and its time of day, such as "sun" and "0230"."""
    if "cron" not in schedule:
        return [f"every-{schedule.get('every') or schedule['delay']}s"]
    times = cron.parse(schedule["cron"])
    return list(
        filter(
            None, (_day_word(times), _frequency_word(times), _start_word(times), _month_word(times))
        )
    )


def _day_word(times: cron.Cron) -> str:
    if len(times.days) < 31:
        return "-".join(["day", *map(str, times.days)]) if 1 <= len(times.days) <= 3 else ""
    if len(times.weekdays) == 7:
        return "daily" if len(times.hours) == len(times.minutes) == 1 else ""
    named = {(1, 2, 3, 4, 5): "weekdays", (0, 6): "weekends"}
    days = "-".join(cron.WEEKDAYS[day][:3].lower() for day in times.weekdays)
    return named.get(times.weekdays, days)


def _frequency_word(times: cron.Cron) -> str:
    for values, size, unit in (
        (times.seconds, 60, "s"),
        (times.minutes, 60, "m"),
        (times.hours, 24, "h"),
    ):
        if len(values) > 1:
            step = values[1] - values[0]
            if values != tuple(range(values[0], values[0] + size, step)):
                return ""
            return "hourly" if len(values) == 24 and unit == "h" else f"every-{step}{unit}"
    return ""


def _start_word(times: cron.Cron) -> str:
    if len(times.hours) == 24:
        return f"minute-{times.minutes[0]}" if len(times.minutes) < 60 else ""
    start = f"{times.hours[0]:02}{times.minutes[0]:02}"
    return start if len(times.hours) == len(times.minutes) == 1 else f"from-{start}"


def _month_word(times: cron.Cron) -> str:
    return cron.MONTHS[times.months[0] - 1][:3].lower() if len(times.months) == 1 else ""
