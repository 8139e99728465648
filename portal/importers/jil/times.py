"""JIL's time keys, as a schedule and a window."""

import re
from collections import defaultdict
from typing import Any

from portal.importers.jil.keys import Keys, slug
from portal.timetable import zones
from portal.timetable.windows import WEEKDAYS

_TIME_KEYS = (
    "days_of_week",
    "start_times",
    "start_mins",
    "run_window",
    "run_calendar",
    "exclude_calendar",
    "timezone",
)
# AutoSys's own names for the usual ones.
_ZONES = {
    "eastern": "America/New_York",
    "central": "America/Chicago",
    "mountain": "America/Denver",
    "pacific": "America/Los_Angeles",
}


def _minute_of_day(text: str) -> int:
    found = re.fullmatch(r"([01]?[0-9]|2[0-3]):([0-5][0-9])", text.strip(' "'))
    if not found:
        raise ValueError("Write a time like 18:30.")
    return int(found[1]) * 60 + int(found[2])


def _times(text: str) -> list[int]:
    return sorted({_minute_of_day(part) for part in text.split(",") if part.strip()})


def _minutes(text: str) -> list[int]:
    minutes = sorted({int(part) for part in text.split(",") if part.strip()})
    if not minutes or not 0 <= minutes[0] <= minutes[-1] <= 59:
        raise ValueError("Minutes go from 0 to 59.")
    return minutes


def _window(text: str) -> tuple[int, int]:
    start, end = map(_minute_of_day, text.split("-"))
    return start, end


def _days(text: str) -> list[str]:
    by_start = {day[:2]: day for day in WEEKDAYS}
    words = re.findall(r"[^\s,]+", text.lower())
    return list(WEEKDAYS) if "all" in words else [by_start[word[:2]] for word in words]


def _zone(text: str) -> str:
    """Finds a zone by its IANA name or, as AutoSys allows, by its city alone."""
    name = _ZONES.get(text.lower(), text)
    cities = (
        full
        for low, full in zones.names().items()
        if low.rpartition("/")[2]
        in (name.lower(), re.sub("(?<=[a-z])(?=[A-Z])", "_", name).lower())
    )
    return zones.names().get(name.lower()) or next(cities, None) or zones.canonical(name)


def _cron(times: list[int], days: list[str]) -> str | list[str]:
    """ "06:00, 18:30" is two times and not four, so only minutes with the same hours share a line."""
    hours_of, minutes_of = defaultdict(list), defaultdict(list)
    for time in times:
        hours_of[time % 60].append(time // 60)
    for minute, hours in hours_of.items():
        minutes_of["*" if len(hours) == 24 else ",".join(map(str, hours))].append(minute)
    weekdays = "*" if len(set(days)) == 7 else ",".join(days).upper()
    lines = [
        f"{','.join(map(str, sorted(minutes)))} {hours} * * {weekdays}"
        for hours, minutes in minutes_of.items()
    ]
    return lines[0] if len(lines) == 1 else lines


def read(keys: Keys) -> dict[str, Any]:
    if not keys.switch("date_conditions"):
        for key in _TIME_KEYS:
            if keys.get(key) and key != "timezone":
                keys.approximate(
                    key, f"As in AutoSys, {key} counts for nothing while date_conditions is off."
                )
        return {}
    zone = keys.get("timezone", _zone) or keys.reading.zone_for(keys.statement.line)
    days, window = (
        keys.get("days_of_week", _days) or list(WEEKDAYS),
        keys.get("run_window", _window),
    )
    calendars = {
        "only_on": keys.get("run_calendar", slug),
        "except_on": keys.get("exclude_calendar", slug),
    }
    times = keys.get("start_times", _times) or []
    each_hour = [
        hour * 60 + minute
        for hour in range(24)
        for minute in keys.get("start_mins", _minutes) or ()
    ]
    times += [
        t
        for t in each_hour
        if not window or (t - window[0]) % 1440 <= (window[1] - window[0]) % 1440
    ]
    found: dict[str, Any] = {}
    if window:
        start, end = (f"{edge // 60:02}:{edge % 60:02}" for edge in window)
        found["window"] = {"start": start, "end": end, "timezone": zone}
    if not times and not each_hour and (len(days) < 7 or any(calendars.values())):
        # In a box, midnight stands for no time: it runs when its box's run falls on those days.
        is_member = bool(keys.get("box_name"))
        times = [window[0] if window and not is_member else 0]
        if not is_member:
            keys.approximate(
                "date_conditions",
                "With days but no start time, it falls due once on each of those days, as they begin.",
            )
    if times:
        found["schedule"] = {"cron": _cron(sorted(set(times)), days), "timezone": zone} | {
            k: v for k, v in calendars.items() if v
        }
    elif not window or each_hour:
        keys.approximate("date_conditions", "This leaves it no start time, so it has no schedule.")
    return found


def alarms(keys: Keys) -> dict[str, int]:
    """must_start_times and must_complete_times, as seconds from its first start time."""
    limits = {}
    for key, event in (("must_start_times", "late"), ("must_complete_times", "too_long")):
        text = keys.get(key) or ""
        if relative := re.fullmatch(r"\+([0-9]{1,4})", text):
            minutes = int(relative[1])
        elif (
            text
            and (starts := keys.get("start_times", _times))
            and (first := re.match(r"([0-9]{1,2}):([0-9]{2})", text))
        ):
            minutes = (int(first[1]) * 60 + int(first[2]) - starts[0]) % 1440
        else:
            if text:
                keys.approximate(
                    key, f"{key} has no start time to count from, so it raises no alert."
                )
            continue
        limits[event] = max(minutes, 1) * 60
        keys.approximate(
            key,
            f"{key} becomes an alert for a run that is {event.replace('_', ' ')} by {minutes} minutes.",
        )
    return limits
