"""JIL's time keys, as a schedule and a window."""

import re
from collections import defaultdict
from collections.abc import Collection, Iterable
from dataclasses import dataclass, field
from functools import cache
from typing import Any

from portal.importers.jil.keys import Keys
from portal.timetable import zones
from portal.timetable.windows import WEEKDAYS

DAY = 1440  # minutes
EVERY_DAY = frozenset(range(7))

_TIME_KEYS = (
    "days_of_week",
    "start_times",
    "start_mins",
    "run_window",
    "run_calendar",
    "exclude_calendar",
)
_DAY_NAMES = ("monday", "tuesday", "wednesday", "thursday", "friday", "saturday", "sunday")
# AutoSys's own names for the usual ones.
_ZONES = {
    "eastern": "America/New_York",
    "central": "America/Chicago",
    "mountain": "America/Denver",
    "pacific": "America/Los_Angeles",
}


@dataclass(frozen=True)
class Timetable:
    zone: str
    starts: list[int] = field(default_factory=list)  # minutes of the day, in the order given
    days: frozenset[int] = EVERY_DAY  # Monday is 0
    calendars: dict[str, str] = field(default_factory=dict)  # as a schedule's fields
    window: tuple[int, int] | None = None

    @property
    def picks_days(self) -> bool:
        return self.days != EVERY_DAY or bool(self.calendars)


def minute_of(text: str, hours: int = 24) -> int:
    found = re.fullmatch(r"([0-9]{1,2}):([0-5][0-9])", text.strip(" \t\"'"))
    if not found or int(found[1]) >= hours:
        raise ValueError("Write a time like 18:30.")
    return int(found[1]) * 60 + int(found[2])


def listed(text: str) -> list[str]:
    return re.findall(r"""[^\s,"']+""", text)


def _minutes(text: str) -> list[int]:
    parts = listed(text)
    if not parts or not all(re.fullmatch("[0-5]?[0-9]", part) for part in parts):
        raise ValueError("Write minutes from 0 to 59, like 0, 30.")
    return sorted(set(map(int, parts)))


def _window(text: str) -> tuple[int, int]:
    if len(edges := re.split("[-–]", text)) != 2:
        raise ValueError("Write it like 22:00-02:00.")
    return minute_of(edges[0]), minute_of(edges[1])


def _weekday(word: str) -> int:
    for number, name in enumerate(_DAY_NAMES):
        if len(word) > 1 and name.startswith(word):
            return number
    raise ValueError("Write days like mo, we, fr or mo-fr, or all.")


def weekdays(text: str) -> frozenset[int]:
    """A range may pass the end of the week, as fr-mo does."""
    days: set[int] = set()
    tight = "-".join(part.strip() for part in re.split("[-–]", text.lower()))
    for word in listed(tight) or [""]:
        first, dash, last = ("mo-su" if word == "all" else word).partition("-")
        start, end = _weekday(first), _weekday(last if dash else first)
        days.update((start + ahead) % 7 for ahead in range((end - start) % 7 + 1))
    return frozenset(days)


@cache
def _zones_by_city() -> dict[str, str]:
    by_name = reversed(zones.names().items())
    return {low.rpartition("/")[2].replace("_", ""): full for low, full in by_name} | _ZONES


def zone_named(text: str) -> str:
    """Finds a zone by its IANA name or, as AutoSys allows, by its city alone."""
    low = text.lower()
    by_name = zones.names().get(low) or zones.names().get(low.replace(" ", "/"))
    return by_name or _zones_by_city().get(re.sub("[ _]", "", low)) or zones.canonical(text)


def cron_lines(times: Iterable[int], days: Collection[int]) -> list[str]:
    """06:00 and 18:30 are two times and not four, so only minutes with the same hours share a line."""
    hours_of, minutes_of, in_hour = defaultdict(list), defaultdict(list), defaultdict(list)
    for time in sorted(set(times)):
        hours_of[time % 60].append(time // 60)
        in_hour[str(time // 60)].append(time % 60)
    for minute, hours in hours_of.items():
        minutes_of["*" if len(hours) == 24 else ",".join(map(str, hours))].append(minute)
    names = "*" if len(days) == 7 else ",".join(WEEKDAYS[day] for day in sorted(days)).upper()
    # A schedule holds only so many lines, and one for each hour always fits.
    return [
        f"{','.join(map(str, sorted(minutes)))} {hours} * * {names}"
        for hours, minutes in (minutes_of if len(minutes_of) <= 24 else in_hour).items()
    ]


def schedule(lines: list[str], zone: str, calendars: dict[str, str]) -> dict[str, Any]:
    return {"cron": lines[0] if len(lines) == 1 else lines, "timezone": zone, **calendars}


def read(keys: Keys) -> Timetable | None:
    """Returns None while date_conditions is off."""
    if not keys.switch("date_conditions"):
        keys.text("timezone")
        for key in filter(keys.text, _TIME_KEYS):
            keys.approximate(
                key, f"As in AutoSys, {key} counts for nothing while date_conditions is off."
            )
        return None
    window = keys.get("run_window", _window)
    starts = keys.get("start_times", lambda text: list(map(minute_of, listed(text)))) or []
    minutes = keys.get("start_mins", _minutes) or []
    opens, closes = window or (0, DAY - 1)
    hourly = (hour * 60 + minute for hour in range(24) for minute in minutes)
    starts += [time for time in hourly if (time - opens) % DAY <= (closes - opens) % DAY]
    calendars = {
        name: calendar
        for name, key in (("only_on", "run_calendar"), ("except_on", "exclude_calendar"))
        if (calendar := keys.reference(key, "calendar"))
    }
    days = keys.get("days_of_week", weekdays) or EVERY_DAY
    zone = keys.get("timezone", zone_named) or keys.reading.zone_for(keys.statement.place)
    return Timetable(zone, starts, days, calendars, window)


def fields(keys: Keys, table: Timetable) -> dict[str, Any]:
    found: dict[str, Any] = {}
    if table.window:
        start, end = (f"{edge // 60:02}:{edge % 60:02}" for edge in table.window)
        found["window"] = {"start": start, "end": end, "timezone": table.zone}
    starts, is_hourly = table.starts, bool(keys.text("start_mins"))
    is_member = bool(keys.text("box_name"))
    if not starts and not is_hourly and table.picks_days:
        # In a box, midnight stands for no time: it runs when its box's run falls on those days.
        starts = [table.window[0] if table.window and not is_member else 0]
        if not is_member:
            keys.approximate(
                "date_conditions",
                "With days but no start time, it falls due once on each of those days, as "
                f"{'its window opens' if table.window else 'they begin'}.",
            )
    if starts:
        found["schedule"] = schedule(cron_lines(starts, table.days), table.zone, table.calendars)
    elif is_hourly or not (table.window or is_member):
        keys.approximate("date_conditions", "This leaves it no start time, so it has no schedule.")
    return found
